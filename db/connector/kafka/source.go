package kafka

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	modeOption       = "scan.startup.mode"
	timeOption       = "scan.startup.timestamp.millis"
	fetchBytesOption = "properties.fetch.max.bytes"
	fetchWaitOption  = "properties.fetch.wait.max.ms"
)

// SourceOptions are all that a source takes.
var SourceOptions = slices.Concat(ConnectionOptions, option.Table{
	{Name: modeOption, Default: "earliest", Choices: []string{"earliest", "latest"}},
	{Name: timeOption},
	{Name: fetchBytesOption, Default: "8388608"},
	{Name: fetchWaitOption, Default: "500"},
})

// Source implements connector.Source.
type Source struct {
	env    env.Env
	client Client
	topic  string
	format *format.Format
	// startMillis is a time, Earliest or Latest.
	startMillis int64
	listed      []listing
	fetcher     fetcher
}

// A listing is what was last seen of a partition, and when its end last moved.
type listing struct {
	start, end int64
	movedAt    time.Duration
}

// New returns the source that SourceOptions describe, or nil with a fault in them.
func New(e env.Env, cancel *env.Cancel, dial Dial, v *option.Values, f *format.Format) *Source {
	connection := ReadConnection(v, e.Files())
	s := &Source{env: e, topic: connection.Topic, format: f, startMillis: Earliest}
	if v.Has(timeOption) {
		s.startMillis = v.Int(timeOption, 0, math.MaxInt64)
	} else if v.Choice(modeOption) == "latest" {
		s.startMillis = Latest
	}
	if f.Header {
		v.Fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "Kafka's CSV messages have no header").WithHint("Write ENCODE CSV (without_header = 'true')."))
	}
	tuning := Tuning{
		FetchBytes: int32(v.Int(fetchBytesOption, 1<<10, 64<<20)),
		FetchWait:  v.Duration(fetchWaitOption, time.Millisecond, 10*time.Millisecond, time.Minute),
	}
	if v.Err() != nil {
		return nil
	}
	s.fetcher = fetcher{stop: cancel.Child(), readers: map[int32]*reader{}}
	client, err := dial(e, s.fetcher.stop, connection, tuning)
	s.client = client
	if err != nil {
		s.fetcher.stop.Release()
		v.Fail(err)
		return nil
	}
	return s
}

// Splits implements connector.Source.
func (s *Source) Splits() ([]connector.Split, error) {
	firsts, err := s.client.Offsets(Earliest)
	if err != nil {
		return nil, err
	}
	ends, err := s.client.Offsets(Latest)
	if err != nil {
		return nil, err
	}
	starts := firsts
	if s.listed == nil && s.startMillis == Latest {
		starts = ends
	} else if s.listed == nil && s.startMillis != Earliest {
		starts, err = s.client.Offsets(s.startMillis)
		if err != nil {
			return nil, err
		}
	}
	now := s.env.Monotonic()
	splits := make([]connector.Split, min(len(firsts), len(ends), len(starts)))
	for i := range splits {
		if i == len(s.listed) {
			s.listed = append(s.listed, listing{start: starts[i], end: firsts[i], movedAt: now - connector.IdleTime})
			if starts[i] < 0 {
				s.listed[i].start = ends[i]
			}
		}
		seen := &s.listed[i]
		if seen.end != ends[i] {
			seen.end, seen.movedAt = ends[i], now
		}
		splits[i] = connector.Split{
			ID: strconv.Itoa(i), First: firsts[i], Start: max(seen.start, firsts[i]), End: ends[i],
			Live: true, Growing: now-seen.movedAt < connector.IdleTime, Version: s.client.Version(),
		}
	}
	return splits, nil
}

// Open implements connector.Source. A partition is opened at most once.
func (s *Source) Open(split string, offset int64, r connector.Reading) (connector.SplitReader, error) {
	partition, err := strconv.ParseInt(split, 10, 32)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a partition's number", split)
	}
	opened := &reader{source: s, split: split, partition: int32(partition), offset: offset, mark: r.Mark, decoder: s.format.NewDecoder(split, r), wake: r.Wake}
	s.fetcher.add(s.env, s.client, opened)
	return opened, nil
}

// Decoder implements connector.Source.
func (s *Source) Decoder(split string, r connector.Reading) (connector.Decoder, error) {
	return s.format.NewDecoder(split, r), nil
}

// Close implements connector.Source.
func (s *Source) Close() {
	s.fetcher.stop.Fire(errClosed)
	s.fetcher.task.Wait(s.env)
	s.client.Close()
}
