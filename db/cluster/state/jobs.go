package state

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/codec"
)

// A state keeps its jobs in two lists, so that an op need not copy the list of all jobs in order to change one.
// FoldedJobs is shared between many states. A state's own short list, edited, has the jobs that have changed since:
//
//	FoldedJobs   1   2   3   4   5 ...
//	edited           2'      4'
//	Jobs()       1   2'  3   4'  5 ...

// maxEdited is how long the short list gets before it is folded into a new long one.
const maxEdited = 32

// Jobs returns every job, sorted by id. That takes time in proportion to their number, so it is not for the
// path of a write. A view that has been replaced may read a later job: see InputsFirst.
func (s *State) Jobs() []*Job {
	jobs := slices.Clone(s.FoldedJobs)
	for _, job := range s.edited {
		i, _ := searchJobs(jobs, job.ID)
		jobs[i] = job
	}
	return jobs
}

// Job returns the job with this id, or nil.
func (s *State) Job(id catalog.ID) *Job {
	if i, ok := searchJobs(s.edited, id); ok {
		return s.edited[i]
	}
	if i, ok := searchJobs(s.FoldedJobs, id); ok {
		return s.FoldedJobs[i]
	}
	return nil
}

func searchJobs(jobs []*Job, id catalog.ID) (int, bool) {
	return slices.BinarySearchFunc(jobs, id, func(j *Job, id catalog.ID) int { return cmp.Compare(j.ID, id) })
}

// MarshalCBOR stores the jobs as one list.
func (s *State) MarshalCBOR() ([]byte, error) {
	type plainState State
	folded := plainState(*s)
	if len(s.edited) > 0 {
		folded.FoldedJobs = s.Jobs()
	}
	return codec.Encode(&folded), nil
}

// ChangedSince returns the jobs that are new or have changed since an ancestor of the state, sorted by id.
// With nil it returns them all. It is quick unless jobs have been added, dropped or folded meanwhile.
func (s *State) ChangedSince(ancestor *State) (changed []*Job) {
	if ancestor == nil {
		return s.Jobs()
	}
	now, before := s.edited, ancestor.edited
	if n := len(s.FoldedJobs); n != len(ancestor.FoldedJobs) || n > 0 && &s.FoldedJobs[0] != &ancestor.FoldedJobs[0] {
		now, before = s.Jobs(), ancestor.Jobs()
	}
	for _, job := range now {
		for len(before) > 0 && before[0] != job && before[0].ID < job.ID {
			before = before[1:]
		}
		if len(before) > 0 && before[0] == job {
			before = before[1:]
		} else {
			changed = append(changed, job)
		}
	}
	return changed
}

// An edge says that one job reads another's change log.
type edge struct{ input, reader catalog.ID }

// A graph has the edges between a state's jobs, sorted by input and then by reader.
type graph struct{ edges []edge }

func graphOf(s *State) *graph {
	g := new(graph)
	for _, job := range s.Jobs() {
		for _, input := range job.Inputs {
			g.edges = append(g.edges, edge{input, job.ID})
		}
	}
	slices.SortStableFunc(g.edges, func(a, b edge) int { return cmp.Compare(a.input, b.input) })
	return g
}

// Dependants returns the jobs that read a job's change log, sorted by id.
func (s *State) Dependants(id catalog.ID) (dependants []*Job) {
	g := s.graph
	if g == nil {
		g = graphOf(s)
	}
	first, _ := slices.BinarySearchFunc(g.edges, id, func(e edge, id catalog.ID) int { return cmp.Compare(e.input, id) })
	for _, e := range g.edges[first:] {
		if e.input != id {
			break
		}
		dependants = append(dependants, s.Job(e.reader))
	}
	return dependants
}

// InputsFirst returns the jobs, each after all that it reads.
func (s *State) InputsFirst() []*Job { return s.withInputsFirst(s.Jobs()) }

// Around returns some jobs, all that are downstream of them, and all that any of those read. Each comes after its inputs.
func (s *State) Around(jobs []*Job) []*Job {
	downstream := slices.Clone(jobs)
	found := make(map[catalog.ID]bool, len(jobs))
	for _, job := range jobs {
		found[job.ID] = true
	}
	for i := 0; i < len(downstream); i++ {
		for _, dependant := range s.Dependants(downstream[i].ID) {
			if !found[dependant.ID] {
				found[dependant.ID] = true
				downstream = append(downstream, dependant)
			}
		}
	}
	return s.withInputsFirst(downstream)
}

func (s *State) withInputsFirst(jobs []*Job) []*Job {
	ordered := make([]*Job, 0, len(jobs))
	placed := make(map[catalog.ID]bool, len(jobs))
	var place func(job *Job)
	place = func(job *Job) {
		if placed[job.ID] {
			return
		}
		placed[job.ID] = true
		for _, input := range job.Inputs {
			place(s.Job(input))
		}
		ordered = append(ordered, job)
	}
	for _, job := range jobs {
		place(job)
	}
	return ordered
}

// edit replaces a job by a copy, and returns that.
func (e editor) edit(id catalog.ID) *Job {
	s := e.state
	job := *s.mustJob(id)
	if len(s.edited) == maxEdited {
		e.setJobs(s.Jobs())
	}
	if i, ok := searchJobs(s.edited, id); ok {
		s.edited[i] = &job
	} else {
		s.edited = slices.Insert(s.edited, i, &job)
	}
	return &job
}

// add puts in a job that has a new id.
func (e editor) add(job *Job) {
	jobs := e.state.Jobs()
	i, _ := searchJobs(jobs, job.ID)
	e.setJobs(slices.Insert(jobs, i, job))
	if len(job.Inputs) > 0 {
		e.inputsChanged()
	}
}

// setJobs replaces all the jobs.
func (e editor) setJobs(sorted []*Job) {
	e.state.FoldedJobs = sorted
	e.state.edited = nil
}

// inputsChanged must follow any change in which jobs read which. Apply builds the graph again before it returns.
func (e editor) inputsChanged() { e.state.graph = nil }
