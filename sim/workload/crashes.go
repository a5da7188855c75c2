package workload

import (
	"fmt"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The crashes workload makes a view panic, or kill its process, at every step from some write on. It checks
// that one job's trouble stays its own: that view is quarantined with its error, its sibling is not, and it
// can then be resumed or dropped.

const crashesAreQuarantined promise.Checker = "crashes-are-set-aside"

// crashes has what this seed does to the view, and how far that has got.
type crashes struct {
	sim *harness.Simulation
	// kills says that the view kills its process, and does not just panic. drops says that it is dropped in
	// the end.
	kills, drops bool
	// poisoned makes the view crash. It lasts from the first write until the quarantine has been seen, when
	// cured is set.
	poisoned, cured bool
}

func newCrashes(sim *harness.Simulation) harness.Workload {
	w := &crashes{sim: sim, kills: sim.World.Chance(0.5), drops: sim.World.Chance(0.5)}
	others := sim.World.OnPoint
	sim.World.OnPoint = func(by *world.Node, point string) {
		others(by, point)
		if w.poisoned && point == "compute.fail_after_upload" && sim.World.TaskName() == "upload of culprit" {
			w.crash(by)
		}
	}
	return w
}

func (w *crashes) crash(by *world.Node) {
	if !w.kills {
		panic(world.PlantedPanic)
	}
	if m := w.sim.Cluster.MachineOf(by); m != nil {
		w.sim.Nemesis.Struck = true
		w.sim.Cluster.Kill(m, 0)
		w.sim.Driver.Go("supervisor", func() {
			w.sim.Driver.Sleep(w.sim.World.Between(0, 300*time.Millisecond))
			if m.Node == by {
				w.sim.Cluster.Start(m)
			}
		})
	}
}

func (*crashes) Schema() []string {
	return []string{
		"CREATE TABLE bait (id bigint PRIMARY KEY) ON CONFLICT OVERWRITE",
		"CREATE MATERIALIZED VIEW witness AS SELECT count(*) FROM bait",
		"CREATE MATERIALIZED VIEW culprit AS SELECT count(*) FROM bait",
	}
}

func (w *crashes) Activities() []harness.Activity {
	return []harness.Activity{{Name: "poisoner", Pace: 6 * time.Second, Step: w.poison}}
}

func (w *crashes) poison(c *harness.Client) error {
	w.poisoned = true
	_, err := c.Query("INSERT INTO bait VALUES (1)")
	return err
}

func (w *crashes) Verify(c *harness.Client) error {
	if !w.cured {
		if err := w.awaitQuarantine(c); err != nil {
			return err
		}
		w.poisoned, w.cured = false, true
		w.sim.Cluster.StartAll()
	}
	if w.drops {
		_, err := c.Query("DROP MATERIALIZED VIEW IF EXISTS culprit")
		return err
	}
	if _, err := c.Query("ALTER MATERIALIZED VIEW culprit RESUME"); err != nil {
		return err
	}
	return expectOne(c, "culprit")
}

func (w *crashes) awaitQuarantine(c *harness.Client) error {
	if err := w.poison(c); err != nil {
		return err
	}
	if err := expectOne(c, "witness"); err != nil {
		return err
	}
	cause := world.PlantedPanic
	if w.kills {
		cause = "died"
	}
	_, err := c.Query("SELECT * FROM culprit")
	switch {
	case harness.HasCode(err, sqlerr.InternalError):
		return crashesAreQuarantined.Violated("the leader has %w with the crashes: %v", promise.ErrBehind, err)
	case harness.CausedByFault(err):
		return err
	case !harness.HasCode(err, sqlerr.ObjectNotInPrerequisiteState),
		// If the nemesis caused the last crash, the error may give another cause.
		!strings.Contains(fmt.Sprint(err), cause) && w.sim.Nemesis.Strikes == 0:
		return crashesAreQuarantined.Violated("reading the view that keeps crashing gave %v", err)
	}
	c.Probe("checker: a crashing job was set aside")
	return nil
}

func expectOne(c *harness.Client, view string) error {
	a, err := c.Query("SELECT * FROM " + view)
	if err == nil && a.Rows[0][0] != "1" {
		return crashesAreQuarantined.Violated("%s counts %s rows, and not 1", view, a.Rows[0][0])
	}
	return err
}
