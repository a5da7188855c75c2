package state

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/storage"
)

// A view that has stalled would keep every change of its inputs for ever. So the changes that it has yet to
// take are netted: those of many epochs are replaced by their sum, which is logged under the last.
//
// The input's rows at the epochs in between are then unknown to its dependants. A dependant must take them all in
// one step, with what its other inputs did meanwhile, and its own rows at those epochs are unknown in turn.
// Say that a view is at epoch 10, and the changes of table a from 12 through 40 are netted:
//
//	table a   .  .  12 ================ 40 .  .  .
//	table b   11 .  .  .  25 .  .  38 .  .  .  47
//	steps     11    (12, 25, 38 and 40)         47

// Net is the op that replaces a job's logged changes by their sum.
type Net struct {
	Job catalog.ID `cbor:"Job"`
	// Epochs starts with the first change that is replaced. The last is at Epochs.To, which Log takes the place of.
	Epochs storage.EpochSpan `cbor:"Epochs"`
	Log    []storage.Blob    `cbor:"Log,omitempty"`
}

func (op *Net) check(s *State) {
	for _, dependant := range s.Dependants(op.Job) {
		invariant.Check(!op.Epochs.Contains(dependant.Epoch), "state: changes are netted that a job has taken in part")
	}
}

func (e editor) net(op *Net) {
	job := e.edit(op.Job)
	job.Log = job.Log.Replace(op.Epochs.From, op.Epochs.To, op.Log)
	replaced := func(span storage.EpochSpan) bool { return op.Epochs.Contains(span.From) }
	job.Netted = append(slices.DeleteFunc(slices.Clone(job.Netted), replaced), op.Epochs)
}

// NextStep returns the epochs that a job's next step after the given one takes in. They are
// the same, unless an input's changes have been netted.
func (s *State) NextStep(job *Job, after Epoch) (first, last Epoch, ok bool) {
	first, ok = s.NextDue(job, after)
	if !ok {
		return 0, 0, false
	}
	return first, s.pastNetted(job, first), true
}

// pastNetted returns the first epoch, from the given one on, at which the change logs tell the rows of all of a job's inputs.
func (s *State) pastNetted(job *Job, epoch Epoch) Epoch {
	for _, input := range job.Inputs {
		for _, span := range s.Job(input).Netted {
			if span.Contains(epoch) {
				return s.pastNetted(job, span.To)
			}
		}
	}
	return epoch
}

// FirstReadable returns the first epoch, from the given one on, at which a job's inputs can be read and then followed.
// While the job was behind, one may have been replaced, or have had its old versions dropped and its changes netted.
func (s *State) FirstReadable(job *Job, epoch Epoch) Epoch {
	later := s.pastNetted(job, epoch)
	for _, id := range job.Inputs {
		input := s.Job(id)
		later = max(later, input.Start, input.Tree(RelationTable).ReadableSince(epoch))
	}
	if later == epoch {
		return epoch
	}
	return s.FirstReadable(job, later)
}

// skip records that a job has no rows of its own for some epochs, since one step took them all in.
// Nobody else sees its Tables yet.
func (e editor) skip(job *Job, epochs storage.EpochSpan) {
	job.Netted = append(slices.Clip(job.Netted), epochs)
	e.setTree(job, RelationTable, job.Tree(RelationTable).Without(epochs))
}

// trimNetted forgets the netted epochs that all of a job's dependants are past.
func (e editor) trimNetted(job *Job, consumed Epoch) {
	passed := func(span storage.EpochSpan) bool { return span.To <= consumed }
	if slices.ContainsFunc(job.Netted, passed) {
		e.edit(job.ID).Netted = slices.DeleteFunc(slices.Clone(job.Netted), passed)
	}
}
