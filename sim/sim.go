// Package sim runs a whole cluster inside one seeded world, and checks the promises made to users.
//
// A seed draws a topology, tiny sizes that make rare paths common, and a mix of faults. Clients that
// speak the real protocol then run the workloads, each of which keeps a model of its own and checks
// every answer against it. At the end the world heals, and the cluster must catch up.
// docs/simulator.md lists the faults and the checkers.
package sim

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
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

func (c checker) Error() string { return string(c) }

func (c checker) violated(format string, args ...any) error {
	return fmt.Errorf("%w: %w", c, fmt.Errorf(format, args...))
}

// errBehind marks a difference that the cluster may yet make up, such as unread lines of a file.
var errBehind = errors.New("not caught up")

// Options vary a run. With the seed, they decide its trace.
type Options struct {
	// Workloads names the optional workloads to run, in place of those that the seed would draw.
	Workloads []string
	// Script, unless nil, runs in place of all workloads.
	Script *Script
	// Only, unless nil, lists the steps to take, in place of those that the seed would draw.
	Only Steps
	// Schedule picks another interleaving of the same topology, statements and faults.
	Schedule uint64
	// Log receives the timeline as it happens.
	Log io.Writer

	recorder *recorder
}

// Result is the outcome of one seed.
type Result struct {
	// Trace is equal for equal runs.
	Trace uint64
	// Err is the first violation, panic or hang.
	Err error
	// Timeline has every statement, log message and fault, and Incidents only the faults.
	Timeline, Incidents []string
	Workloads           []string
	// Notes say what could not be checked.
	Notes  []string
	Steps  Steps
	Probes map[string]int
	// Statements counts those that were acknowledged, and Faults the nemesis's strikes.
	Statements, Faults int
}

// simulation is one seed's run.
type simulation struct {
	*world.World
	// driver is the node of the clients and the nemesis. No fault touches it.
	driver  *world.Node
	cluster *cluster
	nemesis *nemesis
	audit   *audit
	options Options

	workloads     []workload
	workloadNames []string
	// stormBegan is on the driver's clock. over tells the clients to stop.
	stormBegan time.Duration
	over       env.Latch
	player     *player
	notes      []string
	clients    []*client
	taken      Steps
}

// Run simulates one seed.
func Run(seed uint64, o Options) Result {
	s, options := &simulation{options: o}, world.Options{Log: o.Log, Schedule: o.Schedule}
	if o.recorder != nil {
		o.recorder.simulation, options.Watcher = s, o.recorder
	}
	if o.Script != nil {
		options.TimeLimit, options.SwitchLimit = 24*time.Hour, 200_000_000
	}
	s.World = world.New(seed, options)
	s.Apart("cluster", func() { s.cluster = newCluster(s.World) })
	s.audit = newAudit(s.World)
	s.Apart("nemesis", func() { s.nemesis = newNemesis(s.World, s.cluster, s.audit) })
	if o.Script == nil {
		s.buildWorkloads(o.Workloads)
	} else {
		s.player = newPlayer(s)
		s.add("script", s.player)
	}
	s.Announce("workloads: %s", strings.Join(s.workloadNames, ", "))
	err := s.Run(s.drive)
	s.cluster.free()
	return Result{
		Trace: s.Trace(), Err: err, Timeline: s.Timeline(), Incidents: s.Announced(), Workloads: s.workloadNames, Steps: s.taken, Notes: s.notes,
		Probes:     s.Probes(),
		Statements: s.Probes()[acknowledgedProbe], Faults: s.nemesis.strikes,
	}
}

func (s *simulation) drive(driver *world.Node) error {
	s.driver, s.nemesis.driver = driver, driver
	s.cluster.startAll()
	admin := s.newClient("admin")
	if err := s.setUp(admin); err != nil {
		return err
	}
	s.storm()
	s.maybe(faultActors+"blackout", 0.5, s.cluster.replaceAll)
	if err := s.eventually(func() error { return s.verify(admin) }); err != nil {
		return err
	}
	for _, c := range s.clients {
		c.disconnect() // an open transaction would keep its objects
	}
	if err := s.audit.awaitCollection(driver); err != nil {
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
	var statements []string
	s.Apart("settings", func() {
		statements = []string{fmt.Sprintf("ALTER SYSTEM SET barrier_interval_ms = %d", pick(s.World, 10, 100, 250, 1000))}
	})
	for i, w := range s.workloads {
		s.Apart(s.workloadNames[i]+" schema", func() { statements = append(statements, w.schema()...) })
	}
	for _, statement := range statements {
		if _, err := admin.query(statement); err != nil {
			return progress.violated("in a calm cluster: %w", err)
		}
	}
	return nil
}

// storm runs the clients under faults for a while, heals the world, and lets the clients finish.
func (s *simulation) storm() {
	var length, lull time.Duration
	s.Apart("storm", func() { length, lull = s.Between(3*time.Second, 15*time.Second), s.Between(0, 2*time.Second) })
	var clients env.Group
	s.stormBegan = s.driver.Monotonic()
	for i, w := range s.workloads {
		for _, a := range w.activities() {
			clients.Go(s.driver, a.name, func() { s.repeat(s.workloadNames[i]+"."+a.name, a) })
		}
	}
	if s.player != nil {
		s.rage(s.player.play)
	} else {
		s.rage(func() { s.driver.Sleep(max(length, s.nemesis.leastStorm)) })
	}
	s.driver.Sleep(lull)
	s.over.Set(struct{}{})
	clients.Wait(s.driver)
}

// rage lets the nemesis strike for as long as a call takes, and then heals the world.
func (s *simulation) rage(during func()) {
	var spent env.Latch
	if n := s.nemesis; len(n.faults) > 0 {
		s.maybe(faultActors+"points", 0.5, n.armFaultPoints)
		s.maybe(faultActors+"jitter", 0.5, n.addJitter)
		s.driver.Go("nemesis", func() { s.act(faultActors+"strike", &spent, n.rest, n.strike) })
	}
	during()
	spent.Set(struct{}{})
	s.nemesis.heal()
}

// repeat takes an activity's steps in bursts, so that there are both races and quiet spells.
func (s *simulation) repeat(actor string, a activity) {
	c := s.newClient(a.name)
	defer c.disconnect()
	rest := func() time.Duration { return s.Between(0, pick(s.World, a.pace/100, a.pace)) }
	s.act(actor, &s.over, rest, func() {
		if s.Chance(0.1) {
			c.disconnect() // so that this step may go to another frontend
		}
		if err := a.step(c); err != nil && !s.excuses(err) {
			s.Fail(err)
		}
	})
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

func (s *simulation) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}

func pick[T any](w *world.World, choices ...T) T { return choices[w.Rand.IntN(len(choices))] }
