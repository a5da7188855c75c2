// Package datagen makes up rows at a steady rate. Row n belongs to split n modulo their number, and
// its values follow from n alone, unless they follow the clock. An offset counts a split's rows.
package datagen

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

const (
	rateOption   = "datagen.rows.per.second"
	splitsOption = "datagen.split.num"
	// leastTick is the shortest time between wakes of a reader.
	leastTick = 20 * time.Millisecond
)

var errClosed = errors.New("the generator is closed")

// Definition describes the datagen connector.
func Definition() connector.Definition {
	return connector.Definition{
		Name:  "datagen",
		Reach: connector.Contained,
		Source: &connector.SourceDefinition{
			Options: option.Table{
				{Name: rateOption, Default: "10"},
				{Name: splitsOption, Default: "1"},
			},
			ColumnOptions: func(r *catalog.Relation) option.Table { return appendOptions(nil, "fields", rowType(r)) },
			FixedOptions:  []string{splitsOption},
			Formats: []connector.FormatClause{
				{},
				{Format: format.Plain, Encode: format.JSON},
				{Format: format.Plain, Encode: format.Bytes},
				{Format: "native", Encode: "native"},
			},
			NonReplayable: true,
			Open:          open,
		},
	}
}

// rowType returns a struct of the columns that are generated here.
func rowType(r *catalog.Relation) types.Type {
	var fields []types.Field
	for _, c := range r.Columns {
		if !c.Hidden && c.Generated == nil {
			fields = append(fields, types.Field{Name: c.Name, Type: c.Type})
		}
	}
	return types.StructOf(fields...)
}

// source implements connector.Source.
type source struct {
	env          env.Env
	cancel       *env.Cancel
	format       *format.Format
	rate, splits int64
	// rows is how many there are in all: the length of the shortest sequence, if a column is one.
	rows int64
	row  generator
}

func open(c connector.Config) (connector.Source, error) {
	f, err := format.OfJSON(c)
	if err != nil {
		return nil, err
	}
	v := c.Options
	s := &source{env: c.Env, cancel: c.Cancel, format: f}
	s.rate = v.Int(rateOption, 1, 1e9)
	s.splits = v.Int(splitsOption, 1, 1024)
	b := builder{env: c.Env, values: v, relation: c.Relation, rows: math.MaxInt64}
	s.row = b.build("fields", rowType(c.Relation), 1)
	s.rows = b.rows
	return s, v.Err()
}

func (s *source) Splits() ([]connector.Split, error) {
	splits := make([]connector.Split, s.splits)
	for i := range splits {
		splits[i] = connector.Split{ID: strconv.Itoa(i), Live: true}
	}
	return splits, nil
}

func (s *source) Open(split string, offset int64, r connector.Reading) (connector.SplitReader, error) {
	index, err := strconv.ParseInt(split, 10, 64)
	if err != nil {
		return nil, err
	}
	opened := &reader{
		source:   s,
		index:    index,
		offset:   offset,
		decoder:  s.format.NewDecoder(split, r),
		stop:     s.cancel.Child(),
		earnedAt: s.env.Monotonic(),
	}
	opened.credit = opened.perSecond()
	tick := max(time.Second*time.Duration(s.splits)/time.Duration(s.rate), leastTick)
	s.env.Go("datagen clock", func() {
		for env.Pause(s.env, opened.stop, tick) == nil {
			r.Wake(split)
		}
	})
	return opened, nil
}

func (s *source) Decoder(split string, r connector.Reading) (connector.Decoder, error) {
	return s.format.NewDecoder(split, r), nil
}

func (s *source) Close() {}

// A reader generates the rows of one split. It earns credit as time passes, and spends one for each row.
type reader struct {
	source        *source
	index, offset int64
	decoder       connector.Decoder
	stop          *env.Cancel
	// credit is how many rows are due. A reader that is held up saves at most a second's worth.
	credit   float64
	earnedAt time.Duration
	taken    []connector.Message
}

func (r *reader) perSecond() float64 { return float64(r.source.rate) / float64(r.source.splits) }

func (r *reader) Read(_ connector.Split, maxRows int) (*connector.Batch, error) {
	// Earning at each call would trickle out a row at a time.
	if now := r.source.env.Monotonic(); now-r.earnedAt >= leastTick/2 {
		earned := (now - r.earnedAt).Seconds() * r.perSecond()
		r.credit = min(r.credit+earned, r.perSecond()+1)
		r.earnedAt = now
	}
	start := r.offset
	batch := &connector.Batch{}
	r.taken = r.taken[:0]
	for r.credit >= 1 && r.offset-start < int64(maxRows) {
		n := r.offset*r.source.splits + r.index
		if n >= r.source.rows {
			r.stop.Fire(errClosed) // there will be no more, so stop the wakes
			break
		}
		m := connector.Message{Offset: r.offset, Value: r.source.row(nil, n, uint64(n))}
		if err := r.decoder.Add(&m); err != nil {
			batch.Rejected = append(batch.Rejected, connector.Rejected{Message: m, Reason: err.Error()})
		} else {
			r.taken = append(r.taken, m)
		}
		r.offset++
		r.credit--
	}
	if r.offset == start {
		return nil, nil
	}
	batch.Chunk = r.decoder.Take()
	batch.Offset = r.offset
	return batch, nil
}

func (r *reader) Message(row int) (connector.Message, error) { return r.taken[row], nil }
func (r *reader) Close()                                     { r.stop.Fire(errClosed) }
