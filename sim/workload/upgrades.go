package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The upgrades workload restarts the cluster on "later releases", which have changed state layouts or what a
// function returns. It checks that the views are rebuilt by themselves, and that each equals its query at every
// epoch: the rebuilt one under the old function or the new, and the ones that read it throughout.

const rebuildsAreExact promise.Checker = "rebuilds-are-exact"

// firstFactor is the constant by which the view "scaled" multiplies. A changed function is played
// by raising it in the stored plan.
const firstFactor = 1000

const (
	peaksQuery  = "SELECT s.k, max(s.total + l.v) AS peak FROM scaled s JOIN amounts l ON l.k = s.k GROUP BY s.k"
	podiumQuery = "SELECT k, peak FROM peaks ORDER BY peak DESC, k LIMIT 2"
)

func scaledQuery(factor int64) string {
	return fmt.Sprintf("SELECT k, sum(v * %d) AS total FROM amounts GROUP BY k", factor)
}

type upgrades struct {
	sim *harness.Simulation
	// factor is that of the newest release, and seen the greatest that a read has shown.
	factor, seen int64
}

func newUpgrades(sim *harness.Simulation) harness.Workload {
	return &upgrades{sim: sim, factor: firstFactor, seen: firstFactor}
}

func (*upgrades) Schema() []string {
	return []string{
		"CREATE TABLE amounts (id int PRIMARY KEY, k int, v bigint)",
		"INSERT INTO amounts SELECT g, g % 4, g FROM generate_series(1, 20) g",
		"CREATE MATERIALIZED VIEW scaled AS " + scaledQuery(firstFactor),
		"CREATE MATERIALIZED VIEW peaks AS " + peaksQuery,
		"CREATE MATERIALIZED VIEW podium AS " + podiumQuery,
		// This one is still backfilling at the first upgrades.
		"SET background_ddl = true",
		"CREATE MATERIALIZED VIEW straggler WITH (backfill_rate_limit = 3) AS " + peaksQuery,
		"RESET background_ddl",
	}
}

func (w *upgrades) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "bookkeeper", Pace: 400 * time.Millisecond, Step: w.write},
		{Name: "examiner", Pace: time.Second, Step: w.check},
		{Name: "upgrader", Pace: 4 * time.Second, Step: w.upgrade},
	}
}

// write leaves row 1 alone, so that the table is never empty.
func (w *upgrades) write(c *harness.Client) error {
	random := w.sim.World.Rand
	_, err := c.Query(fmt.Sprintf(world.Pick(w.sim.World,
		"UPDATE amounts SET k = %[2]d, v = %[3]d WHERE id = %[1]d",
		"INSERT INTO amounts VALUES (%[1]d, %[2]d, %[3]d) ON CONFLICT (id) DO NOTHING",
		"DELETE FROM amounts WHERE id = %[1]d AND k + v > %[2]d + %[3]d",
	), 2+random.IntN(24), random.IntN(5), 1+random.IntN(50)))
	return err
}

func (w *upgrades) upgrade(*harness.Client) error {
	// Writes must get between two upgrades, or the second would have little to disturb.
	w.sim.Driver.Sleep(w.sim.World.Between(200*time.Millisecond, 4*time.Second))
	if _, done := w.sim.Done.Get(); done {
		return nil
	}
	w.sim.Nemesis.Struck = true
	factor := w.factor
	return w.sim.Cluster.Upgrade(func(r *catalog.Relation, job *plan.Job) bool {
		switch {
		case r.Name == "scaled (rebuild)" && w.factor != factor:
			job.Functions["*"]-- // it calls the function that has just changed
			return true
		case !slices.Contains([]string{"scaled", "peaks", "podium", "straggler", "scaled (rebuild)"}, r.Name), w.sim.World.Chance(0.4):
			return false
		case r.Name == "scaled" && job.Functions["*"] > 0 && w.sim.World.Chance(0.7):
			w.changeFunction(r, job)
			return true
		}
		return harness.AgeLayouts(job)
	})
}

func (w *upgrades) changeFunction(r *catalog.Relation, job *plan.Job) {
	w.factor++
	r.Definition = "CREATE MATERIALIZED VIEW scaled AS " + scaledQuery(w.factor)
	job.Functions["*"]--
	job.Walk(func(n *plan.Node) {
		for _, root := range n.Exprs() {
			root.Walk(func(e *expr.Expr) bool {
				if e.Op == expr.OpConst && e.Value.Int >= firstFactor {
					e.Value = new(types.IntDatum(w.factor))
				}
				return true
			})
		}
	})
}

// differs returns a subquery that counts the rows on which a view and a query disagree.
func differs(view, query string) string {
	return fmt.Sprintf("(SELECT count(*) FROM ((TABLE %[1]s EXCEPT ALL (%[2]s)) UNION ALL ((%[2]s) EXCEPT ALL TABLE %[1]s)) d)", view, query)
}

// check reads every view beside its query, in one statement.
func (w *upgrades) check(c *harness.Client) error {
	seen := w.seen
	const factor = "(SELECT sum(total) FROM scaled)::bigint / (SELECT sum(v) FROM amounts)::bigint"
	a, err := c.Query("SELECT " + strings.Join([]string{
		factor,
		differs("scaled", "SELECT k, sum(v) * ("+factor+") FROM amounts GROUP BY k"),
		differs("peaks", peaksQuery),
		differs("podium", podiumQuery),
	}, ", "))
	if err != nil {
		return err
	}
	var shown int64
	if _, err := fmt.Sscan(a.Rows[0][0], &shown); err != nil || shown < seen || shown > w.factor {
		return rebuildsAreExact.Violated("scaled has the factor %s, and not one from %d to %d", a.Rows[0][0], seen, w.factor)
	}
	if wrong := a.Rows[0][1:]; !slices.Equal(wrong, []string{"0", "0", "0"}) {
		return rebuildsAreExact.Violated("scaled, peaks and podium differ from their queries in %v rows", wrong)
	}
	w.seen = max(w.seen, shown)
	return nil
}

func (w *upgrades) Verify(c *harness.Client) error {
	if err := w.check(c); err != nil {
		return err
	}
	if err := w.checkStraggler(c); err != nil {
		return err
	}
	for _, job := range w.sim.Audit.Durable.Jobs() {
		if job.Outdated {
			return rebuildsAreExact.Violated("the rebuild of job %d has %w", job.ID, promise.ErrBehind)
		}
	}
	if w.seen != w.factor {
		return rebuildsAreExact.Violated("scaled has %w: its factor is %d, and not %d", promise.ErrBehind, w.seen, w.factor)
	}
	return nil
}

func (w *upgrades) checkStraggler(c *harness.Client) error {
	if _, err := c.Query("WAIT MATERIALIZED VIEW straggler"); err != nil {
		return err
	}
	a, err := c.Query("SELECT " + differs("straggler", peaksQuery))
	if err == nil && a.Rows[0][0] != "0" {
		return rebuildsAreExact.Violated("straggler differs from its query in %s rows", a.Rows[0][0])
	}
	return err
}
