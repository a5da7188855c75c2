package state

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/storage"
)

// maxFailureIntervals bounds what a job remembers. Beyond it the two oldest intervals count as one.
const maxFailureIntervals = 256

// A FailureInterval is a range of epochs in which some row fails an expression of a job. It includes
// From and not Until, which is MaxEpoch while the failure lasts.
type FailureInterval struct {
	From  Epoch `cbor:"From"`
	Until Epoch `cbor:"Until"`
}

// countErrors applies a commit's change in the number of rows that fail the job's expressions.
func (j *Job) countErrors(commit *Commit) {
	j.Errors += commit.Errors
	last := len(j.Failing) - 1
	wasFailing := last >= 0 && j.Failing[last].Until == storage.MaxEpoch
	switch {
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
	intervals := s.failuresUpstream(id)
	for {
		i := slices.IndexFunc(intervals, func(f FailureInterval) bool { return f.From <= epoch && epoch < f.Until })
		if i < 0 {
			return epoch, epoch != storage.MaxEpoch
		}
		epoch = intervals[i].Until
	}
}

// failuresUpstream returns the failure intervals of a job and of all that it reads, short of the
// views that accept failures.
func (s *State) failuresUpstream(id catalog.ID) []FailureInterval {
	var intervals []FailureInterval
	var visited []catalog.ID
	for pending := []catalog.ID{id}; len(pending) > 0; pending = pending[1:] {
		next := pending[0]
		if slices.Contains(visited, next) || s.Catalog.Relation(next).NullOnError {
			continue
		}
		job := s.Job(next)
		visited = append(visited, next)
		pending = append(pending, job.Inputs...)
		intervals = append(intervals, job.Failing...)
	}
	return intervals
}

// FailedAt reports whether a row failed one of the job's expressions at an epoch.
func (j *Job) FailedAt(epoch Epoch) bool {
	return slices.ContainsFunc(j.Failing, func(i FailureInterval) bool { return i.From <= epoch && epoch < i.Until })
}
