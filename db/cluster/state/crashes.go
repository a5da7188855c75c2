package state

import "github.com/freshet-db/freshet/db/catalog"

const (
	// ProbationAfter is how many crashes in a row make a job wait its turn before it runs again.
	ProbationAfter = 2
	// QuarantineAfter is how many pause it. Users are told that it is "set aside".
	QuarantineAfter = 5
)

// Crashes is a job's crashes since its last commit.
type Crashes struct {
	// Count is how often it has panicked, or its process has died while it had work.
	Count int `cbor:"Count,omitempty"`
	// OnProbation lets a job with ProbationAfter crashes run. If its process then dies, that counts
	// against it whether or not it had work.
	OnProbation bool `cbor:"OnTrial,omitempty"`
}

// SetCrashes is the op that replaces a job's Crashes.
type SetCrashes struct {
	Job     catalog.ID `cbor:"Job"`
	Crashes Crashes    `cbor:"Crashes"`
}

// AwaitsProbation reports whether the job must not run until the leader puts it on probation.
func (c Crashes) AwaitsProbation() bool { return c.Count >= ProbationAfter && !c.OnProbation }

// Quarantined reports whether the job has been paused for its crashes. Its Failure is then the last one's cause.
func (c Crashes) Quarantined() bool { return c.Count >= QuarantineAfter }

// liftQuarantines gives the quarantined jobs that a change resumes a fresh start.
func (e editor) liftQuarantines(change *catalog.Change) {
	for _, r := range change.Relations {
		if job := e.state.Job(r.ID); job != nil && job.Crashes.Quarantined() && !r.Job.Paused {
			job = e.edit(r.ID)
			job.Crashes = Crashes{}
			job.Failure = nil
		}
	}
}
