package state

import "github.com/freshet-db/freshet/db/catalog"

const (
	// SuspectAfter is how many crashes in a row make a job wait for a trial before it runs again.
	SuspectAfter = 2
	// SetAsideAfter is how many pause it.
	SetAsideAfter = 5
)

// Crashes is a job's record since its last commit.
type Crashes struct {
	// Count is how often it has panicked, or its process has died while it had work.
	Count int `cbor:"Count,omitempty"`
	// OnTrial lets a suspect run, and makes it answer for the next death.
	OnTrial bool `cbor:"OnTrial,omitempty"`
}

// Blame is the op that replaces a job's record.
type Blame struct {
	Job     catalog.ID `cbor:"Job"`
	Crashes Crashes    `cbor:"Crashes"`
}

// AwaitsTrial reports whether the job may not run yet.
func (c Crashes) AwaitsTrial() bool { return c.Count >= SuspectAfter && !c.OnTrial }

// SetAside reports whether the job has been paused for its crashes. Its Failure tells the last.
func (c Crashes) SetAside() bool { return c.Count >= SetAsideAfter }

// forgiveResumed gives the jobs that a change resumes a fresh start.
func (s *State) forgiveResumed(change *catalog.Change) {
	for _, r := range change.Relations {
		if job := s.Job(r.ID); job != nil && job.Crashes.SetAside() && !r.Job.Paused {
			job = s.edit(r.ID)
			job.Crashes, job.Failure = Crashes{}, nil
		}
	}
}
