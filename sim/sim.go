// Package sim runs a whole cluster inside one seeded world, and checks the promises made to users.
//
// A seed draws a topology, tiny sizes that make rare paths common, and a mix of faults. Clients that
// speak the real protocol then run the workloads, each of which keeps a model of its own and checks
// every answer against it. At the end the world heals, and the cluster must catch up.
// docs/simulator.md lists the faults and the checkers.
//
// This package runs one seed or a range of them, and shrinks failures. The parts are below it:
//
//	world     tasks, clocks, a network, a bucket and files, all driven by the seed
//	harness   the cluster, its clients, the faults, and the phases of a run
//	workload  what the clients do and check, a file each
//	script    a user's own statements, in place of the workloads
//	model     rows and queries in plain Go, which answers are compared with
//	outside   models of Kafka, PostgreSQL and the targets of sinks
//	promise   the names of the properties that are checked
//	record    a run kept as frames, for the console to play
//	drill     one process that a test operates by hand
package sim

import (
	"io"
	"time"

	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/script"
	"github.com/freshet-db/freshet/sim/workload"
	"github.com/freshet-db/freshet/sim/world"
)

// Options vary a run. With the seed, they decide its trace.
type Options struct {
	// Workloads names the optional workloads to run, in place of those that the seed would draw.
	Workloads []string
	// Script, unless nil, runs in place of all workloads.
	Script *script.Script
	// Only, unless nil, lists the steps to take, in place of those that the seed would draw.
	Only harness.Steps
	// Schedule picks another interleaving of the same topology, statements and faults.
	Schedule uint64
	// Log receives the timeline as it happens.
	Log io.Writer
	// Watcher may be nil. It does not change the trace.
	Watcher Watcher
}

// A Watcher follows a run from outside, under the rules of world.Watcher.
type Watcher interface {
	world.Watcher
	// Attach is called once, before the run begins.
	Attach(*harness.Simulation)
}

// Result is the outcome of one seed.
type Result struct {
	// Trace is a hash of all that happened. It is equal for equal runs.
	Trace uint64
	// Err is the first violation, panic or hang.
	Err error
	// Timeline has every statement, log message and fault, and Incidents only the faults.
	Timeline, Incidents []string
	Workloads           []string
	// Notes say what could not be checked.
	Notes  []string
	Steps  harness.Steps
	Probes map[string]int
	// Statements counts those that were acknowledged, and Faults those that were injected.
	Statements, Faults int
}

// Run simulates one seed.
func Run(seed uint64, o Options) Result {
	options := world.Options{Log: o.Log, Schedule: o.Schedule, Watcher: o.Watcher}
	if o.Script != nil {
		options.TimeLimit = 24 * time.Hour
		options.SwitchLimit = 200_000_000
	}
	w := world.New(seed, options)
	s := harness.New(w, o.Only)
	if o.Watcher != nil {
		o.Watcher.Attach(s)
	}
	var play func()
	if o.Script == nil {
		workload.Build(s, o.Workloads)
	} else {
		player := script.NewPlayer(s, o.Script)
		s.Add("script", player)
		play = player.Play
	}
	err := s.Run(play)
	return Result{
		Trace:      w.Trace(),
		Err:        err,
		Timeline:   w.Timeline(),
		Incidents:  w.Announced(),
		Workloads:  s.WorkloadNames(),
		Notes:      s.Notes(),
		Steps:      s.Taken(),
		Probes:     w.Probes(),
		Statements: s.Acknowledged(),
		Faults:     s.Nemesis.Strikes,
	}
}
