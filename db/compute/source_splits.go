package compute

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

// maxShownSplits bounds what one actor tells meta of its splits.
const maxShownSplits = 1000

// A split is stored as varints: offset | watermark | reset | the mark's version, size and digest.
type split struct {
	connector.Split
	offset, watermark int64
	mark              connector.Mark
	// reset is the number of the last reset of its offset.
	reset uint64
	// saved is the offset at the last checkpoint.
	saved              int64
	reader             connector.SplitReader
	readable, advanced bool
	// owedThrough is the split's end in the first deal, or 0 once it has been read that far.
	owedThrough int64
	// trouble is the error of the last of so many failures in a row. A resting split awaits another try.
	trouble  string
	failures int
	resting  bool
}

func offsetKey(id string) []byte { return append([]byte{0}, id...) }

func (s *split) encode() []byte {
	stored := binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(nil, s.offset), s.watermark), s.reset)
	return binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(stored, s.mark.Version), s.mark.Size), s.mark.Digest)
}

func (s *split) decode(stored []byte) {
	r := bytes.NewReader(stored) // the store has checked it
	s.offset, _ = binary.ReadVarint(r)
	s.watermark, _ = binary.ReadVarint(r)
	s.reset, _ = binary.ReadUvarint(r)
	s.mark.Version, _ = binary.ReadVarint(r)
	s.mark.Size, _ = binary.ReadVarint(r)
	s.mark.Digest, _ = binary.ReadUvarint(r)
}

// A wakeUp says that a split has news or, if rested, is due another try.
type wakeUp struct {
	split  string
	rested bool
}

// wake may be called by any task.
func (f *sourceFeed) wake(w wakeUp) {
	f.woken.Put(w)
	f.actor.splits.Put(nil)
}

// takeDeals notes which splits are new, have changed or have been woken.
func (f *sourceFeed) takeDeals() error {
	dealt := false
	for _, deal := range f.actor.splits.Drain() {
		if deal == nil {
			continue
		}
		for _, listed := range deal.Splits {
			if f.splits[listed.ID] == nil {
				if err := f.adopt(listed); err != nil {
					return err
				}
			}
			s := f.splits[listed.ID]
			s.Split = listed
			if s.End != s.offset || s.Live || s.Version != s.mark.Version {
				f.markReadable(s)
			}
		}
		dealt, f.dealt, f.unreported = true, true, f.gate != nil
	}
	for _, w := range f.woken.Drain() {
		s := f.splits[w.split]
		s.resting = s.resting && !w.rested
		f.markReadable(s)
	}
	if dealt {
		f.showStatus()
	}
	return nil
}

func (f *sourceFeed) markReadable(s *split) {
	if !s.readable && !s.resting {
		s.readable, f.readable = true, append(f.readable, s)
	}
}

// adopt finds where a split is to be read from. The start mode holds only for the splits that
// there are when the job is made: one that comes later is all news.
func (f *sourceFeed) adopt(listed connector.Split) error {
	stored, found, err := f.offsets.Get(offsetKey(listed.ID))
	if err != nil {
		return err
	}
	reset := f.relation.Connector.Resets[listed.ID]
	s := &split{offset: listed.First, watermark: types.NoWatermark, reset: reset.Number, mark: connector.Mark{Version: listed.Version}}
	if found {
		s.decode(stored)
	} else if !f.dealt && f.creating() {
		s.offset = listed.Start
	}
	moved := s.reset < reset.Number
	if moved && (!reset.Forward || s.offset < reset.Offset) {
		s.offset, s.mark = reset.Offset, connector.Mark{Version: listed.Version}
	}
	s.reset, s.saved = reset.Number, s.offset
	if moved || !found && listed.Live {
		f.markAdvanced(s)
		f.actor.intake.ask(false)
	}
	f.splits[listed.ID], f.all = s, append(f.all, s)
	if !f.dealt && listed.End > s.offset {
		s.owedThrough = listed.End
		f.owed++
	}
	return nil
}

func (f *sourceFeed) markAdvanced(s *split) {
	if !s.advanced {
		s.advanced, f.advanced = true, append(f.advanced, s)
	}
}

// creating reports whether the job has yet to take in what its inputs first held.
func (f *sourceFeed) creating() bool {
	job := f.actor.host.job
	return job.Backfill != nil || job.Loading
}

// rest puts a split aside after an outage, and has it woken for another try.
func (f *sourceFeed) rest(s *split, outage error) {
	a := f.actor
	a.env.Probe("compute.split_outage")
	s.trouble, s.resting = outage.Error(), true
	delay := env.Backoff(a.env, s.failures+3)
	s.failures++
	woken := wakeUp{split: s.ID, rested: true}
	a.tasks.Go(a.env, "rest of a split", func() {
		if env.Pause(a.env, a.stop, delay) == nil {
			f.wake(woken)
		}
	})
	f.showStatus()
}

// showStatus tells meta of the splits, if there is anything new to say.
func (f *sourceFeed) showStatus() {
	var shown []protocol.SplitStatus
	for _, s := range f.all {
		if s.trouble != "" || len(shown) < maxShownSplits && (s.Live || s.saved != s.End) {
			shown = append(shown, protocol.SplitStatus{ID: s.ID, Position: s.saved, End: s.End, Error: s.trouble})
		}
	}
	a := f.actor
	if !slices.Equal(shown, f.shown) {
		f.shown = shown
		a.session.Send(protocol.ToMeta{Source: &protocol.SourceStatus{Run: a.id, Node: f.leaf.ID, Actor: a.index, Splits: shown}})
	}
}
