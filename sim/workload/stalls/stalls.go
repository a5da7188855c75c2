// Package stalls is the workload of readers that stay behind. It pauses views while their inputs are overwritten,
// so that old versions are dropped around them and the changes that they wait for are netted. Each view must equal
// its query at every epoch at which it can be read, and a long transaction must go on seeing what it first saw.
package stalls

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

const (
	stalledViewsAreExact promise.Checker = "stalled-views-are-exact"
	snapshotsStay        promise.Checker = "snapshots-stay"
)

// A view has the query that defines it, and the same in terms of the tables alone.
type view struct{ name, query, overTables string }

const (
	totals = "SELECT k, sum(v) AS total, max(v) AS most FROM stall_rows GROUP BY k"
	kinds  = "SELECT k, v % 3 AS kind FROM stall_rows"
)

func priced(totals string) string {
	return "SELECT t.k, t.total * r.rate AS price FROM " + totals + " t JOIN stall_rates r ON r.k = t.k"
}

func mixed(priced, kinds string) string {
	return "SELECT kind, count(*) AS n, min(price) AS least FROM " + priced + " p JOIN " + kinds + " k USING (k) GROUP BY kind"
}

var views = []view{
	{"stall_totals", totals, totals},
	{"stall_kinds", kinds, kinds},
	{"stall_priced", priced("stall_totals"), priced("(" + totals + ")")},
	{"stall_mixed", mixed("stall_priced", "stall_kinds"), mixed("("+priced("("+totals+")")+")", "("+kinds+")")},
}

// The views belong to a user of their own, so that a paused one fails nobody's FLUSH.
const owner = "stall_owner"

type stalls struct{ sim *harness.Simulation }

// New returns the workload.
func New(sim *harness.Simulation) harness.Workload { return &stalls{sim: sim} }

func (*stalls) Schema() []string {
	schema := []string{
		"CREATE USER " + owner,
		"CREATE TABLE stall_rows (id int PRIMARY KEY, k int, v int)",
		"CREATE TABLE stall_rates (k int PRIMARY KEY, rate int)",
		"GRANT SELECT ON stall_rows, stall_rates TO " + owner,
		"GRANT CREATE ON SCHEMA public TO " + owner,
		"INSERT INTO stall_rows SELECT g, g % 4, g FROM generate_series(1, 12) g",
		"INSERT INTO stall_rates SELECT g, 1 FROM generate_series(0, 3) g",
	}
	for _, v := range views {
		schema = append(schema, "CREATE MATERIALIZED VIEW "+v.name+" AS "+v.query, "ALTER MATERIALIZED VIEW "+v.name+" OWNER TO "+owner)
	}
	return schema
}

func (s *stalls) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "overwriter", Pace: 200 * time.Millisecond, Step: s.write},
		{Name: "staller", Pace: time.Second, Step: s.stall},
		{Name: "second staller", Pace: 5 * time.Second, Step: s.stall},
		{Name: "stall examiner", Pace: 500 * time.Millisecond, Step: s.examine},
		{Name: "idler", Pace: 4 * time.Second, Step: s.idle},
	}
}

func (s *stalls) write(c *harness.Client) error {
	random := s.sim.World.Rand
	_, err := c.Query(fmt.Sprintf(world.Pick(s.sim.World,
		"UPDATE stall_rows SET k = %[2]d, v = %[3]d WHERE id = %[1]d",
		"UPDATE stall_rows SET v = (v + %[1]d + %[3]d) %% 50 WHERE k <> %[2]d",
		"INSERT INTO stall_rows VALUES (%[1]d, %[2]d, %[3]d) ON CONFLICT (id) DO NOTHING",
		"DELETE FROM stall_rows WHERE id = %[1]d AND k + v > %[2]d + %[3]d",
		"UPDATE stall_rates SET rate = %[1]d + %[3]d WHERE k = %[2]d",
	), 1+random.IntN(16), random.IntN(4), random.IntN(50)))
	return err
}

func (s *stalls) stall(c *harness.Client) error {
	alter := "ALTER MATERIALIZED VIEW " + world.Pick(s.sim.World, views...).name
	if _, err := c.Query(alter + " PAUSE"); err != nil {
		return err
	}
	c.Sleep(s.sim.World.Between(time.Second, 6*time.Second))
	_, err := c.Query(alter + " RESUME")
	return err
}

// examine reads a view's last commit, and the tables at that epoch.
func (s *stalls) examine(c *harness.Client) error {
	err := c.QueryEach("SET visibility_mode = checkpoint", "SET statement_timeout = '2s'")
	if err == nil {
		err = compare(c, world.Pick(s.sim.World, views...))
	}
	// Until a view has made up for a stall, its inputs may have no version at its epoch.
	if harness.HasCode(err, sqlerr.ObjectNotInPrerequisiteState, sqlerr.QueryCanceled) {
		return nil
	}
	return err
}

func compare(c *harness.Client, v view) error {
	a, err := c.Query(fmt.Sprintf("(TABLE %[1]s EXCEPT ALL (%[2]s)) UNION ALL ((%[2]s) EXCEPT ALL TABLE %[1]s)", v.name, v.overTables))
	if err == nil && len(a.Rows) > 0 {
		return stalledViewsAreExact.Violated("%s and its query differ in %v", v.name, a.Rows)
	}
	return err
}

// idle reads a table before and after a long rest. The view that it reads in between may have caught up
// meanwhile, and then the table is read from a later state.
func (s *stalls) idle(c *harness.Client) error {
	const read = "SELECT id, k, v FROM stall_rows ORDER BY id"
	c.Linger = 4 * time.Second
	answers, err := c.TransactOnSnapshot(read, "SELECT 1", "SELECT count(*) FROM stall_kinds", read)
	if harness.HasCode(err, sqlerr.ObjectNotInPrerequisiteState) {
		return nil
	} else if err != nil {
		return err
	}
	first, counted, last := answers[0].Rows, answers[2].Rows[0][0], answers[3].Rows
	if !slices.EqualFunc(first, last, slices.Equal) || counted != fmt.Sprint(len(first)) {
		return snapshotsStay.Violated("a transaction read %v, then counted %s rows, and then read %v", first, counted, last)
	}
	return nil
}

func (s *stalls) Verify(c *harness.Client) error {
	for _, v := range views {
		if _, err := c.Query("ALTER MATERIALIZED VIEW " + v.name + " RESUME"); err != nil {
			return err
		}
	}
	for _, v := range views {
		if err := compare(c, v); err != nil {
			return err
		}
	}
	return nil
}
