package workload

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/world"
)

// The constraints workload adds and drops constraints while clients write rows that break them. It checks
// that the rows obey whichever constraints the catalog lists, and that an ALTER with several actions leaves
// all of them or none.

// constraints needs no model, since a query can show any violation.
type constraints struct{ world *world.World }

// A rule is a constraint on the table ruled.
type rule struct {
	name, add string
	// offenders selects the rows that break it.
	offenders string
}

var rules = []rule{
	{"positive", "ADD CONSTRAINT positive CHECK (v > 0)", "SELECT * FROM ruled WHERE v <= 0"},
	{"one_k", "ADD CONSTRAINT one_k UNIQUE (k), ADD CONSTRAINT one_k_twin CHECK (true)",
		"SELECT a.* FROM ruled a JOIN ruled b ON a.k = b.k AND a.id <> b.id"},
	{"by_id", "ADD CONSTRAINT by_id PRIMARY KEY (id)",
		"SELECT id, count(*) AS k, 0::bigint AS v FROM ruled GROUP BY id HAVING count(*) > 1 OR id IS NULL"},
}

// refusals are the errors that follow from the constraints and the rows of the moment.
var refusals = []sqlerr.Code{sqlerr.CheckViolation, sqlerr.UniqueViolation, sqlerr.NotNullViolation}

func newConstraints(sim *harness.Simulation) harness.Workload { return &constraints{sim.World} }

func (*constraints) Schema() []string {
	return []string{"CREATE TABLE ruled (" + model.Columns + ")"}
}

func (w *constraints) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "breaker1", Pace: 2 * time.Second, Step: w.write},
		{Name: "breaker2", Pace: 2 * time.Second, Step: w.write},
		{Name: "legislator", Pace: 2 * time.Second, Step: w.alter},
		{Name: "inspector", Pace: 2 * time.Second, Step: w.Verify},
	}
}

func (w *constraints) write(c *harness.Client) error {
	statements := make([]string, 1+w.world.Rand.IntN(2))
	for i := range statements {
		id, k, v := w.world.Rand.IntN(4), w.world.Rand.IntN(4), w.world.Rand.IntN(3)
		statements[i] = world.Pick(w.world,
			fmt.Sprintf("INSERT INTO ruled VALUES (%d, %d, %d)", id, k, v),
			fmt.Sprintf("INSERT INTO ruled VALUES (nullif(%d, 0), %d, %d)", id, k, v),
			fmt.Sprintf("UPDATE ruled SET k = %d, v = %d WHERE id = %d", k, v, id),
			"DELETE FROM ruled")
	}
	_, err := c.Transact(statements...)
	return except(err, refusals...)
}

func (w *constraints) alter(c *harness.Client) error {
	actions := world.Pick(w.world,
		rules[0].add, rules[1].add, rules[2].add,
		"DROP CONSTRAINT IF EXISTS positive",
		"DROP CONSTRAINT IF EXISTS one_k, DROP CONSTRAINT IF EXISTS one_k_twin",
		"DROP CONSTRAINT IF EXISTS by_id, ALTER id DROP NOT NULL")
	_, err := c.Query("ALTER TABLE ruled " + actions)
	// The constraint may be there already.
	return except(except(err, refusals...), sqlerr.DuplicateObject, sqlerr.DuplicateTable, sqlerr.InvalidTableDefinition)
}

func (*constraints) Verify(c *harness.Client) error {
	err := expectNone(c, `SELECT count(*) AS id, 0::bigint AS k, 0::bigint AS v FROM pg_constraint
		WHERE conname IN ('one_k', 'one_k_twin') HAVING count(*) = 1`)
	for _, r := range rules {
		if err == nil {
			err = r.verify(c)
		}
	}
	return err
}

// verify looks for offenders, which count if the same constraint was there before the read and after it.
func (r rule) verify(c *harness.Client) error {
	listed := "(SELECT oid::bigint AS id, 0::bigint AS k, 0::bigint AS v FROM pg_constraint WHERE conname = '" + r.name + "') AS listed"
	before, err := c.ReadTogether(listed)
	if err != nil || len(before[0]) == 0 {
		return err
	}
	violation := expectNone(c, r.offenders)
	after, err := c.ReadTogether(listed)
	if err != nil || !slices.Equal(before[0], after[0]) {
		return err
	}
	return violation
}
