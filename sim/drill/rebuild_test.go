package drill

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/verify"
	"github.com/freshet-db/freshet/sim/harness"
)

// upgrade restarts on a release that has changed what age edits, and leaves time for the rebuilds.
func upgrade(d *Drill, age harness.Aging) {
	d.Client.Disconnect()
	if err := d.Sim.Cluster.Upgrade(age); err != nil {
		d.Sim.World.Fail(err)
	}
	if err := d.Sim.Eventually(d.Client.Connect); err != nil {
		d.Sim.World.Fail(err)
	}
	d.Client.Sleep(3 * time.Second)
}

func newLayouts(_ *catalog.Relation, job *plan.Job) bool { return harness.AgeLayouts(job) }

// leastBecomesGreatest plays a release in which one function gives other results.
func leastBecomesGreatest(_ *catalog.Relation, job *plan.Job) (calls bool) {
	job.Walk(func(n *plan.Node) {
		for _, root := range n.Exprs() {
			root.Walk(func(e *expr.Expr) bool {
				if e.Name == "least" {
					e.Name = "greatest"
					job.Functions["greatest"] = 0
					calls = true
				}
				return true
			})
		}
	})
	return calls
}

func expectNoneOutdated(d *Drill) {
	d.T.Helper()
	for _, job := range d.Sim.Audit.Durable.Jobs() {
		if r := d.Sim.Audit.Durable.Catalog.Relation(job.ID); job.Outdated || r.Replacement != nil {
			d.T.Errorf("%s is not rebuilt: %v", r.Name, job.Failure)
		}
	}
}

func TestDependantsGetOnlyTheDifference(t *testing.T) {
	Run(t, func(d *Drill) {
		// Of the 100 rows, only ids 1 and 2 have another result under the new function.
		d.Expect("CREATE MATERIALIZED VIEW v AS SELECT id, least(id, id + (id < 3)::int) AS n FROM t", "")
		d.Expect("CREATE MATERIALIZED VIEW above AS SELECT sum(n) FROM v", "")
		d.Expect("CREATE SUBSCRIPTION changes FROM v WITH (retention = '1 day')", "")
		d.Expect("SELECT * FROM above", "5050")
		upgrade(d, leastBecomesGreatest)
		d.Expect("SELECT * FROM above", "5052")
		d.Expect("DECLARE c SUBSCRIPTION CURSOR FOR changes SINCE BEGIN()", "")
		a, err := d.Client.Query("FETCH 1000 FROM c")
		var changes []string
		for _, row := range a.Rows {
			changes = append(changes, strings.Join(row[:3], " "))
		}
		slices.Sort(changes)
		if got := strings.Join(changes, ", "); got != "1 1 UpdateDelete, 1 2 UpdateInsert, 2 2 UpdateDelete, 2 3 UpdateInsert" {
			t.Errorf("the subscriber got %s (%v)", got, err)
		}
		d.Expect("DELETE FROM t WHERE id = 1", "")
		d.Expect("SELECT * FROM above", "5050")
		expectNoneOutdated(d)
	})
}

func TestEveryKindOfStateIsRebuilt(t *testing.T) {
	queries := []string{
		"SELECT id % 7 AS k, count(DISTINCT v), min(v), string_agg(v, '' ORDER BY id) FROM t GROUP BY 1",
		"SELECT a.id, b.v FROM t a LEFT JOIN t b ON b.id = a.id + 1 AND b.v > a.v",
		"SELECT id FROM t ORDER BY v LIMIT 5",
		"SELECT id, rank() OVER (PARTITION BY id % 3 ORDER BY v) FROM t",
		"SELECT id FROM t WHERE to_timestamp(id * 1e9) > now()",
		"SELECT id, 100 / (id - 50), count FROM t, total WHERE id <> 50",
		"SELECT count(*) FROM (VALUES (1), (2)) pair",
	}
	Run(t, func(d *Drill) {
		for i, query := range queries {
			d.Expect(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, query), "")
		}
		upgrade(d, newLayouts)
		expectNoneOutdated(d)
		d.Expect("DELETE FROM t WHERE id % 4 = 1", "")
		d.Expect("SELECT * FROM total", "75")
		for i, query := range queries {
			d.Expect(fmt.Sprintf("(TABLE v%[1]d EXCEPT ALL (%[2]s)) UNION ALL ((%[2]s) EXCEPT ALL TABLE v%[1]d)", i, query), "")
		}
	})
}

func TestAnIndexIsRebuilt(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE INDEX capped ON t (least(id, 98))", "")
		upgrade(d, leastBecomesGreatest)
		expectNoneOutdated(d)
		d.Expect("DELETE FROM t WHERE id = 1", "")
		d.Expect("SELECT count(*) FROM capped WHERE least = 98", "97")
		d.Expect("DROP TABLE t CASCADE", "")
	})
}

func TestAViewThatWasBehindMissesNoEpoch(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE SUBSCRIPTION changes FROM total WITH (retention = '1 day')", "")
		d.Expect("ALTER MATERIALIZED VIEW total PAUSE", "")
		for _, id := range []string{"1", "2", "3"} {
			d.Expect("DELETE FROM t WHERE id = "+id, "")
			d.Client.Sleep(2 * time.Second)
		}
		upgrade(d, newLayouts)
		d.Expect("SELECT * FROM total", "55000")
		d.Expect("ALTER MATERIALIZED VIEW total RESUME", "")
		d.Expect("SELECT * FROM total", "97")
		d.Expect("DECLARE c SUBSCRIPTION CURSOR FOR changes SINCE BEGIN()", "")
		for _, count := range []string{"100", "99", "99", "98", "98", "97", ""} {
			d.Expect("FETCH 1 FROM c", count)
		}
	})
}

func TestUnfinishedWorkAtAnUpgrade(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("SET background_ddl = true", "")
		d.Expect("CREATE MATERIALIZED VIEW slow WITH (backfill_rate_limit = 10) AS SELECT sum(least(id, 0)) FROM t", "")
		d.Expect("CREATE OR REPLACE MATERIALIZED VIEW total WITH (backfill_rate_limit = 0) AS SELECT count(least(id, 0)) - 1 AS count FROM t", "")
		d.Client.Sleep(4 * time.Second)
		upgrade(d, leastBecomesGreatest)
		d.Client.Sleep(15 * time.Second)
		d.Expect("SELECT * FROM slow", "5050")
		d.Expect("SELECT * FROM total", "100")
		expectNoneOutdated(d)
	})
}

func TestARebuildThatMayLoseRowsAsksFirst(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE TABLE visit (id int) APPEND ONLY", "")
		d.Expect("CREATE MATERIALIZED VIEW seen AS SELECT count(*) FROM visit JOIN t FOR SYSTEM_TIME AS OF PROCTIME() ON t.id = visit.id", "")
		d.Expect("INSERT INTO visit VALUES (1), (2)", "")
		d.Expect("SELECT * FROM seen", "2")
		d.Expect("DELETE FROM t WHERE id = 1", "")
		upgrade(d, newLayouts)
		d.Restart() // which is no answer
		d.Expect("INSERT INTO visit VALUES (3)", "")
		if message := d.Expect("SELECT * FROM seen", "55000"); !strings.Contains(message, "this release has changed the state layout") {
			t.Errorf("the error is %s", message)
		}
		d.Expect("SET visibility_mode = checkpoint", "")
		d.Expect("SELECT * FROM seen", "2")
		d.Expect("RESET visibility_mode", "")
		d.Expect("ALTER MATERIALIZED VIEW seen RESUME", "")
		d.Client.Sleep(time.Second)
		d.Expect("SELECT * FROM seen", "2") // rows 2 and 3
		d.Expect("INSERT INTO visit VALUES (4)", "")
		d.Expect("SELECT * FROM seen", "3")
		expectNoneOutdated(d)
	})
}

func TestJobsThatCannotBeRebuilt(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE TABLE event (id int) APPEND ONLY", "")
		d.Expect("CREATE MATERIALIZED VIEW stamped AS SELECT least(id, 10) AS n FROM event", "")
		d.Expect("CREATE MATERIALIZED VIEW firsts AS SELECT DISTINCT id FROM event", "")
		d.Expect("CREATE MATERIALIZED VIEW sums AS SELECT sum(n) FROM stamped", "")
		d.Expect("CREATE MATERIALIZED VIEW reader AS SELECT id FROM firsts", "")
		d.Expect("CREATE TABLE copy (id int PRIMARY KEY, n int)", "")
		d.Expect("CREATE SINK copier INTO copy AS SELECT id, least(id, 10) FROM t", "")
		d.Expect("INSERT INTO event VALUES (1)", "")
		d.Expect("FLUSH", "")
		upgrade(d, func(r *catalog.Relation, job *plan.Job) bool {
			return leastBecomesGreatest(r, job) || r.Name == "firsts" && harness.AgeLayouts(job)
		})
		d.Expect("INSERT INTO event VALUES (2)", "")

		// Each row passes the function once, so the view goes on: 1 by the old function, 10 by the new.
		d.Expect("SELECT * FROM sums", "11")

		// The sink would retract rows that it never delivered.
		d.Expect("SELECT count(*) FROM freshet.jobs WHERE name = 'copier' AND last_error LIKE '%has changed the function%'", "1")

		// The reader counts on getting no retraction.
		d.Expect("SELECT * FROM reader", "55000")
		d.Expect("DROP MATERIALIZED VIEW reader", "")
		d.Client.Sleep(time.Second)
		d.Expect("SELECT count(*) FROM firsts", "2")
	})
}

func TestAViewWhoseInputWasReplacedWhileItWasBehind(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE MATERIALIZED VIEW most AS SELECT max(count) FROM total", "")
		d.Expect("ALTER MATERIALIZED VIEW most PAUSE", "")
		d.Expect("DELETE FROM t WHERE id = 1", "")
		d.Expect("SET background_ddl = true", "")
		d.Expect("CREATE MATERIALIZED VIEW waiting AS SELECT max + 1 FROM most", "")
		d.Expect("RESET background_ddl", "")
		d.Expect("CREATE OR REPLACE MATERIALIZED VIEW total AS SELECT count(*) * 2 AS count FROM t", "")
		upgrade(d, func(r *catalog.Relation, job *plan.Job) bool { return r.Name == "most" && harness.AgeLayouts(job) })
		d.Expect("ALTER MATERIALIZED VIEW most RESUME", "")
		d.Expect("WAIT", "")
		d.Expect("SELECT * FROM waiting", "199")
		d.Expect("DELETE FROM t WHERE id = 2", "")
		d.Expect("SELECT * FROM waiting", "197")
		expectNoneOutdated(d)
	})
}

func TestVerifyPassesOverAViewThatIsBehindItsRebuiltInput(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE MATERIALIZED VIEW twice AS SELECT count * 2 FROM total", "")
		d.Expect("ALTER MATERIALIZED VIEW twice PAUSE", "")
		d.Expect("DELETE FROM t WHERE id = 1", "")
		d.Expect("SELECT * FROM total", "99")
		upgrade(d, newLayouts)
		report, err := verify.Store(d.Sim.Driver, new(env.Cancel), d.Objects, 16<<20)
		if err != nil || report.Views[0].Verdict != verify.Equal || !strings.Contains(report.Views[1].Reason, "has yet to take in") {
			t.Errorf("verify found %+v, %v", report, err)
		}
	})
}

func TestATableIsUsableWhileItsIndexIsRebuilt(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE USER ann", "")
		d.Expect("ALTER TABLE t OWNER TO ann", "")
		d.Expect("CREATE UNIQUE INDEX capped ON t (least(id, id))", "")
		// No node is in this group, so the rebuild cannot start.
		d.Expect("ALTER INDEX capped SET RESOURCE_GROUP = 'absent'", "")
		upgrade(d, leastBecomesGreatest)
		d.Expect("SELECT count(*) FROM freshet.jobs WHERE name = 'capped (rebuild)'", "1")
		d.Expect("SET ROLE ann", "")
		d.Expect("INSERT INTO t VALUES (101, 'new')", "")
		d.Expect("INSERT INTO t VALUES (102, 'newer')", "")
		d.Expect("SELECT v FROM t WHERE least(id, id) = 102", "newer")
		d.Expect("ALTER INDEX capped SET PARALLELISM = 1", "")
		d.Expect("RESET ROLE", "")
		successor := d.Sim.Audit.Durable.Catalog.NextID - 2
		if message := d.Expect(fmt.Sprint("CANCEL JOB ", successor), "55000"); !strings.Contains(message, "is a rebuild") {
			t.Errorf("the error is %s", message)
		}
		d.Expect("ALTER INDEX capped SET RESOURCE_GROUP = 'default'", "")
		d.Client.Sleep(time.Second)
		expectNoneOutdated(d)
	})
}

func TestAHeldBackfillDoesNotHoldUpARebuild(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE MATERIALIZED VIEW v AS SELECT id, least(id, 50) AS n FROM t", "")
		d.Expect("ALTER SYSTEM SET max_concurrent_creating_streaming_jobs = 1", "")
		d.Expect("SET background_ddl = true", "")
		d.Expect("CREATE MATERIALIZED VIEW slow WITH (backfill_rate_limit = 10) AS SELECT sum(n) FROM v", "")
		d.Client.Sleep(4 * time.Second)
		d.Expect("ALTER MATERIALIZED VIEW slow SET BACKFILL_RATE_LIMIT = 0", "")
		upgrade(d, leastBecomesGreatest)
		d.Expect("DELETE FROM t WHERE id = 1", "")
		d.Expect("SELECT sum(n) FROM v", "6225")
		d.Expect("ALTER MATERIALIZED VIEW slow SET BACKFILL_RATE_LIMIT = DEFAULT", "")
		d.Expect("WAIT", "")
		d.Expect("SELECT * FROM slow", "6225")
	})
}

func TestAViewThatAwaitsAnAnswerKeepsItsRowsWhenItsInputIsRebuilt(t *testing.T) {
	Run(t, func(d *Drill) {
		const query = "SELECT count(*) FROM v JOIN t FOR SYSTEM_TIME AS OF PROCTIME() ON t.id = v.id"
		d.Expect("CREATE MATERIALIZED VIEW v AS SELECT id, max(v) FROM t GROUP BY id", "")
		d.Expect("CREATE MATERIALIZED VIEW paired AS "+query, "")
		upgrade(d, newLayouts)
		d.Expect("DELETE FROM t WHERE id = 1", "")
		d.Expect("SELECT count(*) FROM v", "99")
		if message := d.Expect("CREATE OR REPLACE MATERIALIZED VIEW paired AS "+query, "55000"); !strings.Contains(message, "must be rebuilt") {
			t.Errorf("the error is %s", message)
		}
		d.Expect("SET visibility_mode = checkpoint", "")
		d.Expect("SELECT * FROM paired", "100")
	})
}
