package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/world"
)

// optionalPerSeed is how many optional workloads a seed draws. It keeps the cost of a seed level
// however many there are, while every pair of them still meets.
const optionalPerSeed = 2

// A provider is a workload whose relations the later ones may build on.
type provider interface{ relations() []*relation }

// presence says whether a workload runs in every seed, or only in those that draw it.
type presence bool

const (
	core     presence = true
	optional presence = false
)

// A kind is a workload's name, as --workload takes it, and its constructor.
type kind struct {
	name     string
	presence presence
	build    func(*harness.Simulation) harness.Workload
}

// Names lists the workloads.
func Names() (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.name)
	}
	return names
}

// CheckNames returns an error if a name is not that of a workload.
func CheckNames(names []string) error {
	for _, name := range names {
		if !slices.Contains(Names(), name) {
			return fmt.Errorf("there is no workload %q: choose from %s", name, strings.Join(Names(), ", "))
		}
	}
	return nil
}

// Build builds the core workloads and the named ones, or some that it draws if none is named.
func Build(s *harness.Simulation, names []string) {
	if len(names) == 0 {
		s.World.Apart("workloads", func() { names = drawNames(s.World) })
	}
	for _, kind := range kinds {
		if kind.presence == core || slices.Contains(names, kind.name) {
			s.World.Apart(kind.name, func() { s.Add(kind.name, kind.build(s)) })
		}
	}
}

func drawNames(w *world.World) (names []string) {
	for _, i := range w.Rand.Perm(len(kinds)) {
		if kind := kinds[i]; kind.presence == optional && len(names) < optionalPerSeed {
			names = append(names, kind.name)
		}
	}
	return names
}

// providedRelations returns the relations of the workloads that have been built so far.
func providedRelations(s *harness.Simulation) (all []*relation) {
	for _, w := range s.Workloads() {
		if p, ok := w.(provider); ok {
			all = append(all, p.relations()...)
		}
	}
	return all
}

// OptionalNames lists the workloads that a run may leave out.
func OptionalNames() (names []string) {
	for _, kind := range kinds {
		if kind.presence == optional {
			names = append(names, kind.name)
		}
	}
	return names
}
