package state

import "github.com/freshet-db/freshet/db/catalog"

const (
	// ProbationAfter is how many crashes in a row make a job wait for a trial before it runs again.
	ProbationAfter = 2
	// QuarantineAfter is how many pause it.
	QuarantineAfter = 5
)

// Crashes is a job's record since its last commit.
type Crashes struct {
	// Count is how often it has panicked, or its process has died while it had work.
	Count int `cbor:"Count,omitempty"`
	// OnProbation lets a suspect run, and makes it answer for the next death.
	OnProbation bool `cbor:"OnTrial,omitempty"`
}

// SetCrashes is the op that replaces a job's record.
type SetCrashes struct {
	Job     catalog.ID `cbor:"Job"`
	Crashes Crashes    `cbor:"Crashes"`
}

// AwaitsProbation reports whether the job may not run yet.
func (c Crashes) AwaitsProbation() bool { return c.Count >= ProbationAfter && !c.OnProbation }

// Quarantined reports whether the job has been paused for its crashes. Its Failure tells the last.
func (c Crashes) Quarantined() bool { return c.Count >= QuarantineAfter }

// liftQuarantines gives the jobs that a change resumes a fresh start.
func (s *State) liftQuarantines(change *catalog.Change) {
	for _, r := range change.Relations {
		if job := s.Job(r.ID); job != nil && job.Crashes.Quarantined() && !r.Job.Paused {
			job = s.edit(r.ID)
			job.Crashes, job.Failure = Crashes{}, nil
		}
	}
}
