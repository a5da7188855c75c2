// Package sim runs a whole cluster inside one seeded world, and checks the promises made to users.
//
// A seed draws a topology, tiny sizes that make rare paths common, and a mix of faults. Clients that
// speak the real protocol then run the workloads, each of which keeps a model of its own and checks
// every answer against it. At the end the world heals, and the cluster must catch up.
//
//	checker               what it holds the cluster to
//	view-equals-query     a view holds what its query gives on its inputs, read at one epoch
//	acknowledged-survives acknowledged writes and DDL are there; others are whole or absent
//	reads-are-current     a read has all that was acknowledged or read before it began
//	no-lost-update        concurrent increments and transfers all count
//	sources-count-once    a job has taken a prefix of each file, and in the end all of it
//	nothing-vanishes      each bad line is in freshet.rejected_rows, once per job
//	progress              once healed, statements succeed and processes stop when asked
package sim

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

// patience is how long a healed cluster has to meet each demand.
const patience = time.Minute

// A checker names one property.
type checker string

const (
	viewEqualsQuery      checker = "view-equals-query"
	acknowledgedSurvives checker = "acknowledged-survives"
	readsAreCurrent      checker = "reads-are-current"
	noLostUpdate         checker = "no-lost-update"
	sourcesCountOnce     checker = "sources-count-once"
	nothingVanishes      checker = "nothing-vanishes"
	progress             checker = "progress"
)

func (c checker) violated(format string, args ...any) error {
	return fmt.Errorf("%s: %w", c, fmt.Errorf(format, args...))
}

// errBehind marks a difference that the cluster may yet make up, such as unread lines of a file.
var errBehind = errors.New("not caught up")

// Options vary a run. With the seed, they decide its trace.
type Options struct {
	// Workloads names the optional workloads to run, in place of those that the seed would draw.
	Workloads []string
	// Log receives the timeline as it happens.
	Log io.Writer

	recorder *recorder
}

// Result is the outcome of one seed.
type Result struct {
	// Trace is equal for equal runs.
	Trace uint64
	// Err is the first violation, panic or hang.
	Err      error
	Timeline []string
	Probes   map[string]int
	// Statements counts those that were acknowledged, and Faults the nemesis's strikes.
	Statements, Faults int
}

// simulation is one seed's run.
type simulation struct {
	*world.World
	// driver is the node of the clients and the nemesis. No fault touches it.
	driver    *world.Node
	cluster   *cluster
	nemesis   *nemesis
	workloads []workload
}

// Run simulates one seed.
func Run(seed uint64, o Options) Result {
	s, options := &simulation{}, world.Options{Log: o.Log}
	if o.recorder != nil {
		o.recorder.simulation, options.Watcher = s, o.recorder
	}
	s.World = world.New(seed, options)
	s.cluster = newCluster(s.World)
	s.nemesis = newNemesis(s.World, s.cluster)
	s.buildWorkloads(o.Workloads)
	err := s.Run(s.drive)
	s.cluster.free()
	return Result{
		Trace: s.Trace(), Err: err, Timeline: s.Timeline(), Probes: s.Probes(),
		Statements: s.Probes()[acknowledgedProbe], Faults: s.nemesis.strikes,
	}
}

func (s *simulation) drive(driver *world.Node) error {
	s.driver = driver
	s.cluster.startAll()
	admin := s.newClient("admin")
	if err := s.setUp(admin); err != nil {
		return err
	}
	s.storm(s.Between(4*time.Second, 20*time.Second))
	if s.Chance(0.5) {
		s.Announce("every process is lost")
		s.cluster.killAll()
		s.cluster.startAll()
	}
	if err := s.eventually(func() error { return s.verify(admin) }); err != nil {
		return err
	}
	return s.cluster.stopAll(driver)
}

// verify checks the workloads in order: the views are held to the tables as they were just read.
func (s *simulation) verify(admin *client) error {
	for _, w := range s.workloads {
		if err := w.verify(admin); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) setUp(admin *client) error {
	if err := s.eventually(admin.connect); err != nil {
		return err
	}
	statements := []string{fmt.Sprintf("ALTER SYSTEM SET barrier_interval_ms = %d", pick(s.World, 10, 100, 250, 1000))}
	for _, w := range s.workloads {
		statements = append(statements, w.schema()...)
	}
	for _, statement := range statements {
		if _, err := admin.query(statement); err != nil {
			return progress.violated("in a calm cluster: %w", err)
		}
	}
	return nil
}

// storm runs the clients under faults for a while, heals the world, and lets the clients finish.
func (s *simulation) storm(length time.Duration) {
	var over env.Latch
	var clients env.Group
	for _, w := range s.workloads {
		for _, a := range w.activities() {
			clients.Go(s.driver, a.name, func() { s.repeat(a, &over) })
		}
	}
	s.nemesis.rage(s.driver, s.Now()+length)
	s.nemesis.heal()
	s.driver.Sleep(s.Between(0, 2*time.Second))
	over.Set(struct{}{})
	clients.Wait(s.driver)
}

// repeat takes an activity's steps in bursts, so that there are both races and quiet spells.
func (s *simulation) repeat(a activity, over *env.Latch) {
	c := s.newClient(a.name)
	defer c.disconnect()
	for rest := a.pace; env.WaitAny(s.driver, s.Between(0, rest), over) == env.TimedOut; {
		if err := a.step(c); err != nil && !s.excuses(err) {
			s.Fail(err)
		}
		if rest = pick(s.World, a.pace/100, a.pace); s.Chance(0.1) {
			c.disconnect() // so that its next step may go to another frontend
		}
	}
}

// excuses reports whether a statement was allowed to fail with an error.
func (s *simulation) excuses(err error) bool {
	return hasCode(err, sqlerr.SerializationFailure) || s.nemesis.struck && causedByFault(err)
}

// eventually repeats an attempt for as long as it is merely early.
func (s *simulation) eventually(attempt func() error) error {
	for deadline := s.Now() + patience; ; s.driver.Sleep(500 * time.Millisecond) {
		err := attempt()
		if !errors.Is(err, errBehind) && !causedByFault(err) {
			return err
		}
		if s.Now() > deadline {
			return progress.violated("%w: after %v of calm: %w", world.ErrHang, patience, err)
		}
	}
}

func pick[T any](w *world.World, choices ...T) T { return choices[w.Rand.IntN(len(choices))] }
