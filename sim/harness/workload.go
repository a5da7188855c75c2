package harness

import "time"

// A Workload is a schema, things to do to it, and a model of what should come of them.
type Workload interface {
	// Schema returns the statements that set it up.
	Schema() []string
	// Activities returns what its clients do again and again, a client each.
	Activities() []Activity
	// Verify checks the end state, once the clients have stopped and the faults have ended. It is called again
	// if any workload's fails with promise.ErrBehind or as after a fault.
	Verify(c *Client) error
}

// An Activity is what one client does again and again during the storm.
type Activity struct {
	Name string
	// Pace is the longest usual rest between steps.
	Pace time.Duration
	// Step fails the run with any error but a conflict or, once there has been a fault, one that faults cause.
	Step func(*Client) error
}

// Add adds a workload, before Run.
func (s *Simulation) Add(name string, w Workload) {
	s.workloads = append(s.workloads, w)
	s.workloadNames = append(s.workloadNames, name)
}
