package ingest

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// maxShownSplits bounds what one actor tells meta of its splits.
	maxShownSplits = 1000
	// skippedBackoffs leaves out the shortest delays of env.Backoff, which no outage is over in.
	skippedBackoffs = 3
)

// A wakeUp says that a split has new messages or, with retry, that it is due another try.
type wakeUp struct {
	split string
	retry bool
}

// wake may be called by any task.
func (f *sourceFeed) wake(w wakeUp) {
	f.wakeUps.Put(w)
	f.assignments.Put(nil)
}

// takeAssignments notes which splits are new, have changed or have been woken.
func (f *sourceFeed) takeAssignments() error {
	changed := false
	for _, assignment := range f.assignments.Drain() {
		if assignment == nil {
			continue
		}
		f.inOrder = f.inOrder || assignment.InOrder
		for some := range slices.Chunk(assignment.Splits, types.ChunkRows) {
			if err := f.takeSplits(some); err != nil {
				return err
			}
		}
		changed = true
		f.assigned = true
		f.time.noteNews()
	}
	for _, w := range f.wakeUps.Drain() {
		s := f.splitsByID[w.split]
		invariant.Check(s != nil, "ingest: a connector woke a split that was never opened")
		if w.retry {
			s.backingOff = false
		}
		f.markReadable(s)
	}
	if changed {
		f.showStatus()
	}
	return nil
}

// takeSplits reads at once what is stored of the splits that are new to this run.
func (f *sourceFeed) takeSplits(splits []connector.Split) error {
	var keys [][]byte
	var places []int // of each split's key, if it has one
	var hasFiles bool
	for _, listed := range splits {
		places = append(places, len(keys))
		if f.splitsByID[listed.ID] == nil {
			keys = append(keys, offsetKey(listed.ID))
			hasFiles = hasFiles || listed.File.Found != 0
		}
	}
	positions, err := f.offsets.GetAll(keys)
	records := make([][]byte, len(keys))
	if hasFiles && err == nil {
		records, err = f.actor.Table(f.leaf.ID, filesTable).GetAll(keys)
	}
	if err != nil {
		return err
	}
	for i, listed := range splits {
		if f.splitsByID[listed.ID] == nil {
			if err := f.addSplit(listed, positions[places[i]], records[places[i]]); err != nil {
				return err
			}
		}
		f.takeSplit(listed)
	}
	return nil
}

func (f *sourceFeed) takeSplit(listed connector.Split) {
	s := f.splitsByID[listed.ID]
	if listed.End > max(s.listed.End, s.offset) {
		s.noteGrowth(listed, f.run.Env.Now())
	}
	f.takeFile(s, listed)
	s.listed = listed
	f.markReadableIfUnread(s)
}

func (f *sourceFeed) markReadableIfUnread(s *split) {
	if listed := s.listed; listed.End != s.offset || listed.Live || listed.Version != s.mark.Version || s.file.needsMending() {
		f.markReadable(s)
	}
}

// addSplit finds where a split that is new to this run is to be read from.
// Its stored position and file record are nil if it has none.
func (f *sourceFeed) addSplit(listed connector.Split, position, record []byte) error {
	found := position != nil
	reset := f.relation.Connector.Resets[listed.Name()]
	s := &split{listed: listed, offset: listed.First, watermark: types.NoWatermark, reset: reset.Number, mark: connector.Mark{Version: listed.Version}}
	if found {
		s.decode(position)
	} else if !f.assigned && f.creating() {
		// The start mode holds only for the splits that exist when the job is created.
		// One that appears later is read from its first message.
		s.offset = listed.Start
	}
	if err := f.resumeFile(s, record, found); err != nil {
		return err
	}
	newReset := s.reset < reset.Number
	if newReset && (!reset.Forward || s.offset < reset.Offset) {
		s.offset = reset.Offset
		s.watermark = types.NoWatermark
		s.mark = connector.Mark{Version: listed.Version}
		s.file.forgetRows()
	}
	newReset = s.reset < f.lastReset(s)
	s.reset = f.lastReset(s)
	s.savedOffset = s.offset
	if f.time != nil {
		if err := f.time.resume(s, !f.assigned); err != nil {
			return err
		}
	}
	// A live split's starting point moves with time, so it is saved even if nothing is read.
	if newReset || !found && listed.Live {
		f.markUnsaved(s)
		f.control.askForStep(false)
	}
	f.splitsByID[listed.ID] = s
	f.splits = append(f.splits, s)
	if !f.assigned && listed.End > s.offset {
		s.catchUpTo = listed.End
		f.catchingUp++
	}
	return nil
}

func (f *sourceFeed) markReadable(s *split) {
	if !s.readable && !s.backingOff {
		s.readable = true
		place := len(f.readable)
		if f.inOrder {
			place = f.placeInOrder(s)
		}
		f.readable = slices.Insert(f.readable, place, s)
	}
}

func (f *sourceFeed) markUnsaved(s *split) {
	if !s.unsaved {
		s.unsaved = true
		f.unsaved = append(f.unsaved, s)
	}
}

func (f *sourceFeed) markCaughtUp(s *split) {
	if s.catchUpTo > 0 {
		s.catchUpTo = 0
		f.catchingUp--
		invariant.Check(f.catchingUp >= 0, "ingest: more splits caught up than were behind")
	}
}

// backOff stops reading a split after an outage, and has it woken for another try.
func (f *sourceFeed) backOff(s *split, outage error) {
	e := f.run.Env
	e.Probe("compute.split_outage")
	s.outage = outage.Error()
	s.backingOff = true
	delay := env.Backoff(e, s.failures+skippedBackoffs)
	s.failures++
	retry := wakeUp{split: s.listed.ID, retry: true}
	f.run.Tasks.Go(e, "backoff of a split", func() {
		if env.Pause(e, f.run.Stop, delay) == nil {
			f.wake(retry)
		}
	})
	f.showStatus()
}

// proofTime is how long a live split has to fail again, before its job's failure is taken to be over.
const proofTime = 2 * time.Second

// seemsMended reports whether a job that has failed can be said to run, though it has read nothing since. A live
// split's trouble comes only with its first fetch, and perhaps to another actor, so that takes a while to tell.
func (f *sourceFeed) seemsMended() bool {
	e := f.run.Env
	if f.mendedAt == 0 && slices.ContainsFunc(f.splits, func(s *split) bool { return s.listed.Live }) {
		f.mendedAt = e.Monotonic() + proofTime
		f.run.Tasks.Go(e, "wait for a failure to recur", func() {
			if env.Pause(e, f.run.Stop, proofTime) == nil {
				f.assignments.Put(nil)
			}
		})
	}
	return e.Monotonic() >= f.mendedAt
}

// showStatus tells meta of the splits that are failing, live or behind, if that has changed.
func (f *sourceFeed) showStatus() {
	var shown []protocol.SplitStatus
	for _, s := range f.splits {
		active := s.listed.Live || s.savedOffset != s.listed.End && !s.listed.File.Gone
		if s.outage != "" || active && len(shown) < maxShownSplits {
			shown = append(shown, protocol.SplitStatus{ID: s.listed.Name(), Position: s.savedOffset, End: s.listed.End, Error: s.outage})
		}
	}
	if !slices.Equal(shown, f.shown) {
		f.shown = shown
		f.run.Send(protocol.ToMeta{Source: &protocol.SourceStatus{Run: f.run.ID, Node: f.leaf.ID, Actor: f.place.Index, Splits: shown}})
	}
}
