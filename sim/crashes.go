package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

const crashesAreSetAside checker = "crashes-are-set-aside"

// crashes is the workload in which a view panics, or kills its process, at each step from some write
// on. It must be set aside with its error, its sibling must not, and it must then resume or drop.
type crashes struct {
	*simulation
	kills, drops bool
	// poisoned lasts from the first write until the view has been seen set aside.
	poisoned, cured bool
}

func newCrashes(s *simulation) *crashes {
	w := &crashes{simulation: s, kills: s.Chance(0.5), drops: s.Chance(0.5)}
	others := s.OnPoint
	s.OnPoint = func(by *world.Node, point string) {
		others(by, point)
		if w.poisoned && point == "compute.fail_after_upload" && s.TaskName() == "uploader of culprit" {
			w.crash(by)
		}
	}
	return w
}

func (w *crashes) crash(by *world.Node) {
	if !w.kills {
		panic(world.PlantedPanic)
	}
	if i := slices.IndexFunc(w.cluster.machines, func(m *machine) bool { return m.node == by }); i >= 0 {
		m := w.cluster.machines[i]
		w.nemesis.struck = true
		w.cluster.kill(m, 0)
		w.driver.Go("supervisor", func() {
			w.driver.Sleep(w.Between(0, 300*time.Millisecond))
			if m.node == by {
				w.cluster.start(m)
			}
		})
	}
}

func (*crashes) schema() []string {
	return []string{
		"CREATE TABLE bait (id bigint PRIMARY KEY)",
		"CREATE MATERIALIZED VIEW witness AS SELECT count(*) FROM bait",
		"CREATE MATERIALIZED VIEW culprit AS SELECT count(*) FROM bait",
	}
}

func (w *crashes) activities() []activity {
	return []activity{{"poisoner", 6 * time.Second, w.poison}}
}

func (w *crashes) poison(c *client) error {
	w.poisoned = true
	_, err := c.query("INSERT INTO bait VALUES (1)")
	return err
}

func (w *crashes) verify(c *client) error {
	if !w.cured {
		if err := w.awaitSetAside(c); err != nil {
			return err
		}
		w.poisoned, w.cured = false, true
		w.cluster.startAll()
	}
	if w.drops {
		_, err := c.query("DROP MATERIALIZED VIEW IF EXISTS culprit")
		return err
	}
	if _, err := c.query("ALTER MATERIALIZED VIEW culprit RESUME"); err != nil {
		return err
	}
	return expectOne(c, "culprit")
}

func (w *crashes) awaitSetAside(c *client) error {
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
	_, err := c.query("SELECT * FROM culprit")
	switch {
	case hasCode(err, sqlerr.InternalError):
		return crashesAreSetAside.violated("the leader has %w with the crashes: %v", errBehind, err)
	case causedByFault(err):
		return err
	// The nemesis may have dealt the last blow.
	case !hasCode(err, sqlerr.ObjectNotInPrerequisiteState) || !strings.Contains(fmt.Sprint(err), cause) && w.nemesis.strikes == 0:
		return crashesAreSetAside.violated("reading the view that keeps crashing gave %v", err)
	}
	c.driver.Probe("checker: a crashing job was set aside")
	return nil
}

func expectOne(c *client, view string) error {
	a, err := c.query("SELECT * FROM " + view)
	if err == nil && a.rows[0][0] != "1" {
		return crashesAreSetAside.violated("%s counts %s rows, and not 1", view, a.rows[0][0])
	}
	return err
}
