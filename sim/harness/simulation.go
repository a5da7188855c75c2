// Package harness runs workloads against a simulated cluster under faults. A Simulation has a Cluster of
// machines, a Nemesis that injects the faults, an Audit of the bucket, and Clients that speak the real
// protocol. A run goes through these phases:
//
//	set-up    the processes start, and each workload's schema is created, with no faults
//	storm     each activity takes steps on a client of its own, while the nemesis injects faults
//	healing   every fault ends; in half of the seeds every process and cache is then lost
//	checking  each workload verifies its end state, and the garbage must be collected
//	shutdown  every process must stop when asked
//
// Each step draws its choices from the seed and its own name alone (see world.Apart). So the shrinker can
// leave steps out, and those that remain still do the same.
//
// Everything here runs in the world's tasks, of which only one runs at a time. Nothing needs a lock.
package harness

import (
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/sim/outside"
	"github.com/freshet-db/freshet/sim/world"
)

// Simulation is one seed's run.
type Simulation struct {
	World *world.World
	// Driver is the node on which the clients and the nemesis run. No fault touches it.
	Driver  *world.Node
	Cluster *Cluster
	Nemesis *Nemesis
	Audit   *Audit
	// Done is set when the workloads' clients should stop.
	Done env.Latch

	workloads     []Workload
	workloadNames []string
	clients       []*Client
	notes         []string

	// only, unless nil, lists the steps to take. taken lists those that have been taken.
	only, taken Steps
	// stormBegan is on the driver's clock.
	stormBegan time.Duration
}

// New draws a cluster and a mix of faults. Unless only is nil, the run takes just those steps.
func New(w *world.World, only Steps) *Simulation {
	s := &Simulation{World: w, only: only}
	w.Apart("cluster", func() { s.Cluster = newCluster(w) })
	s.Audit = newAudit(w)
	w.Apart("nemesis", func() { s.Nemesis = newNemesis(w, s.Cluster, s.Audit) })
	return s
}

// NewSingleProcess returns a simulation of one machine that has every role, for a test to Drive.
func NewSingleProcess(w *world.World, config node.Config) *Simulation {
	s := &Simulation{World: w, Cluster: &Cluster{world: w, Outside: outside.NewSystems()}}
	s.Cluster.add("all", config, node.AllRoles...)
	s.Audit = newAudit(w)
	s.Nemesis = newNemesis(w, s.Cluster, s.Audit)
	return s
}

// Drive runs main on the driver, and ends the world when it returns. It starts no process and
// injects no fault: that is left to main.
func (s *Simulation) Drive(main func() error) error {
	defer s.Cluster.free()
	return s.World.Run(func(driver *world.Node) error {
		s.Driver = driver
		s.Nemesis.driver = driver
		return main()
	})
}

// Run takes the workloads through the phases that the package comment lists, and returns the first
// violation, panic or hang. If play is not nil, the storm lasts for as long as that call does.
func (s *Simulation) Run(play func()) error {
	s.World.Announce("workloads: %s", strings.Join(s.workloadNames, ", "))
	return s.Drive(func() error {
		s.Cluster.StartAll()
		admin := s.NewClient("admin")
		if err := s.setUp(admin); err != nil {
			return err
		}
		s.storm(play)
		s.Maybe(FaultActorPrefix+"blackout", 0.5, s.Cluster.ReplaceAll)
		if err := s.Eventually(func() error { return s.verifyWorkloads(admin) }); err != nil {
			return err
		}
		for _, c := range s.clients {
			c.Disconnect() // an open transaction would keep its objects
		}
		if err := s.Audit.AwaitCollection(s.Driver); err != nil {
			return err
		}
		return s.Cluster.stopAll(s.Driver)
	})
}

// Notes returns what Note has been told, without repeats.
func (s *Simulation) Notes() []string { return s.notes }

// Taken returns the steps that have been taken.
func (s *Simulation) Taken() Steps { return s.taken }

// WorkloadNames returns the names of the workloads, in the order in which they were added.
func (s *Simulation) WorkloadNames() []string { return s.workloadNames }

// Workloads returns the workloads that have been added so far.
func (s *Simulation) Workloads() []Workload { return s.workloads }

// Acknowledged counts the statements that have succeeded.
func (s *Simulation) Acknowledged() int { return s.World.Probes()[acknowledgedProbe] }
