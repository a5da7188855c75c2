package harness

import "time"

// A workload is a schema, things to do to it, and a model of what should come of them.
type Workload interface {
	// Schema returns the statements that set it up.
	Schema() []string
	// Activities returns what its clients do again and again, a client each.
	Activities() []Activity
	// Verify checks the end state, once the clients have stopped.
	Verify(c *Client) error
}

type Activity struct {
	Name string
	// Pace is the longest usual rest between steps.
	Pace time.Duration
	Step func(*Client) error
}

func (s *Simulation) Add(name string, w Workload) {
	s.workloads = append(s.workloads, w)
	s.workloadNames = append(s.workloadNames, name)
}
