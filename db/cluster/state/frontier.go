package state

import (
	"sort"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
)

// NextDue returns the first epoch after the given one in which a job is known to have work:
// a write, a tick, or a change of an input or of its watermarks.
func (s *State) NextDue(job *Job, after Epoch) (due Epoch, ok bool) {
	consider := func(epoch Epoch) {
		if !ok || epoch < due {
			due, ok = epoch, true
		}
	}
	if writes := job.WritesAfter(after); len(writes) > 0 {
		consider(writes[0].Epoch)
	}
	if ticks := ticksAfter(job.Ticks, after); len(ticks) > 0 {
		consider(ticks[0])
	}
	for _, id := range job.Inputs {
		input := s.Job(id)
		if epoch, changed := input.Log.Next(after); changed {
			consider(epoch)
		}
		for _, span := range input.Netted {
			if span.From > after {
				consider(span.From)
			}
		}
		if n := input.watermarksThrough(after); n < len(input.Watermarks) {
			consider(input.Watermarks[n].Epoch)
		}
	}
	return due, ok
}

// Lag returns how much older than the newest epoch the oldest work of some jobs is.
func (s *State) Lag(jobs []*Job) time.Duration {
	oldest := s.Epoch
	for _, job := range jobs {
		if due, ok := s.NextDue(job, job.Epoch); ok {
			oldest = min(oldest, due)
		}
	}
	return time.Duration(s.Epoch-oldest) * time.Microsecond
}

// WritesAfter returns the unapplied writes of later epochs, oldest first.
func (j *Job) WritesAfter(epoch Epoch) []Write {
	return j.Writes[sort.Search(len(j.Writes), func(i int) bool { return j.Writes[i].Epoch > epoch }):]
}

func ticksAfter(ticks []Epoch, epoch Epoch) []Epoch {
	return ticks[sort.Search(len(ticks), func(i int) bool { return ticks[i] > epoch }):]
}

// Frontiers computes the frontiers of one state's jobs, remembering each.
//
// A job's frontier is the newest epoch at which its contents are final. It can be past the job's
// last commit, since a job takes no step in an epoch where nothing happens to it. Say that the
// newest epoch is 50, and that a table has committed 20 and has a write in 40 still to apply. Its
// frontier is 39, and so is that of a view that has taken in all its changes so far.
type Frontiers struct {
	state *State
	known map[catalog.ID]Epoch
}

// Frontiers returns a calculator for one task's use.
func (s *State) Frontiers() Frontiers { return Frontiers{state: s, known: map[catalog.ID]Epoch{}} }

// Of returns a job's frontier, which is 0 while it backfills.
func (f Frontiers) Of(job *Job) Epoch {
	frontier, ok := f.known[job.ID]
	if ok || job.Backfill != nil {
		return frontier
	}
	frontier = f.OfInputs(job)
	if due, ok := f.state.NextDue(job, job.Epoch); ok {
		frontier = min(frontier, due-1)
	}
	if job.WakeAt != 0 {
		frontier = min(frontier, job.WakeAt-1)
	}
	f.known[job.ID] = frontier
	return frontier
}

// OfInputs returns the newest epoch for which everything that a job reads is final.
func (f Frontiers) OfInputs(job *Job) Epoch {
	frontier := f.state.Epoch
	for _, id := range job.Inputs {
		frontier = min(frontier, f.Of(f.state.Job(id)))
	}
	return frontier
}

// CanBackfill reports whether the snapshot that a backfilling job reads is final.
func (f Frontiers) CanBackfill(job *Job) bool {
	if r := f.state.Catalog.Relation(job.ID); r.IsDifference() && r.InRebuild() {
		// The view never reaches the epoch by itself. It is read as it was just before.
		return f.Of(f.state.Job(r.Replacement.Successor)) >= job.Start
	}
	return f.OfInputs(job) >= job.Start
}
