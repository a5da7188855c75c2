package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// optionalPerSeed is how many optional workloads a seed draws. It keeps the cost of a seed level
// however many there are, while every pair of them still meets.
const optionalPerSeed = 2

// A workload is a schema, things to do to it, and a model of what should come of them.
type workload interface {
	// schema returns the statements that set it up.
	schema() []string
	// activities returns what its clients do again and again, a client each.
	activities() []activity
	// verify checks the end state, once the clients have stopped.
	verify(c *client) error
}

// A provider is a workload whose relations the later ones may build on.
type provider interface{ relations() []*relation }

type activity struct {
	name string
	// pace is the longest usual rest between steps.
	pace time.Duration
	step func(*client) error
}

type presence bool

const (
	core     presence = true
	optional presence = false
)

type workloadKind struct {
	name     string
	presence presence
	build    func(*simulation) workload
}

// WorkloadNames lists what Options.Workloads may name.
func WorkloadNames() (names []string) {
	for _, kind := range workloadKinds {
		names = append(names, kind.name)
	}
	return names
}

func checkWorkloadNames(names []string) error {
	for _, name := range names {
		if !slices.Contains(WorkloadNames(), name) {
			return fmt.Errorf("there is no workload %q: choose from %s", name, strings.Join(WorkloadNames(), ", "))
		}
	}
	return nil
}

// buildWorkloads builds the core workloads and the named ones, or some that it draws if none is named.
func (s *simulation) buildWorkloads(names []string) {
	if len(names) == 0 {
		s.Apart("workloads", func() { names = s.drawWorkloads() })
	}
	for _, kind := range workloadKinds {
		if kind.presence == core || slices.Contains(names, kind.name) {
			s.Apart(kind.name, func() { s.add(kind.name, kind.build(s)) })
		}
	}
}

func (s *simulation) drawWorkloads() (names []string) {
	for _, i := range s.Rand.Perm(len(workloadKinds)) {
		if kind := workloadKinds[i]; kind.presence == optional && len(names) < optionalPerSeed {
			names = append(names, kind.name)
		}
	}
	return names
}

func (s *simulation) add(name string, w workload) {
	s.workloads, s.workloadNames = append(s.workloads, w), append(s.workloadNames, name)
}

// relations returns what the workloads built so far provide.
func (s *simulation) relations() (all []*relation) {
	for _, w := range s.workloads {
		if p, ok := w.(provider); ok {
			all = append(all, p.relations()...)
		}
	}
	return all
}
