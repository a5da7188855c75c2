package state

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/storage"
)

// maxFailureIntervals bounds what a job remembers. Beyond it the two oldest intervals count as one.
const maxFailureIntervals = 256

// A FailureInterval is the epochs from From up to but excluding Until, which is MaxEpoch while it lasts.
type FailureInterval struct {
	From  Epoch `cbor:"From"`
	Until Epoch `cbor:"Until"`
}

// countErrors applies a commit's change in the number of rows that fail the job's expressions.
func (j *Job) countErrors(commit *Commit) {
	j.Errors += commit.Errors
	last := len(j.Failing) - 1
	switch wasFailing := last >= 0 && j.Failing[last].Until == storage.MaxEpoch; {
	case wasFailing && j.Errors == 0:
		j.Failing = slices.Clone(j.Failing)
		j.Failing[last].Until = commit.Epoch
	case !wasFailing && j.Errors != 0:
		j.Failing = append(slices.Clip(j.Failing), FailureInterval{From: commit.Epoch, Until: storage.MaxEpoch})
		if len(j.Failing) > maxFailureIntervals {
			j.Failing[1].From = j.Failing[0].From
			j.Failing = j.Failing[1:]
		}
	}
}

// CleanFrom returns the first epoch, from a given one on, at which no row fails an expression of a
// job or of one upstream of it. A view with on_error = 'null' accepts its inputs' failures as well as
// its own. The answer is final once the job's frontier has reached it; ok is false if there is none yet.
func (s *State) CleanFrom(id catalog.ID, epoch Epoch) (clean Epoch, ok bool) {
	var intervals []FailureInterval
	var visited []catalog.ID
	for pending := []catalog.ID{id}; len(pending) > 0; pending = pending[1:] {
		if id := pending[0]; !slices.Contains(visited, id) && !s.Catalog.Relation(id).NullOnError {
			job := s.Job(id)
			visited, pending, intervals = append(visited, id), append(pending, job.Inputs...), append(intervals, job.Failing...)
		}
	}
	for {
		i := slices.IndexFunc(intervals, func(s FailureInterval) bool { return s.From <= epoch && epoch < s.Until })
		if i < 0 {
			return epoch, epoch != storage.MaxEpoch
		}
		epoch = intervals[i].Until
	}
}
