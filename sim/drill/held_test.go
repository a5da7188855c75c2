package drill

import (
	"fmt"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/sim/harness"
)

const (
	wideRows = "SELECT g, (SELECT string_agg(md5(g || '.' || n || '.' || random()), '') FROM generate_series(1, 100) n) FROM generate_series(1, 300) g"
	// snapshotBytes is the size of those rows.
	snapshotBytes = 300 * 100 * 32
)

// expectHeldAtMost overwrites the table wide 20 times, and checks how many snapshots' worth the store then has.
// All the versions would be 20, and all the changes 40 more.
func expectHeldAtMost(d *Drill, snapshots int) {
	d.T.Helper()
	for range 20 {
		d.Expect("INSERT INTO wide "+wideRows+" ON CONFLICT (id) DO UPDATE SET v = excluded.v", "")
		d.Client.Sleep(time.Second)
	}
	d.Client.Sleep(3 * time.Minute)
	stored := 0
	for _, object := range d.Contents(protocol.DataPrefix) {
		stored += len(object)
	}
	if stored > snapshots*snapshotBytes {
		d.T.Errorf("the store has %.1f snapshots' worth, and not at most %d", float64(stored)/snapshotBytes, snapshots)
	}
}

func createWide(d *Drill) {
	d.Expect("CREATE TABLE wide (id int PRIMARY KEY, v text); INSERT INTO wide "+wideRows, "")
}

func connectAnother(d *Drill) *Drill {
	other := *d
	other.Client = d.Sim.NewClient("another")
	if err := other.Client.Connect(); err != nil {
		d.Sim.World.Fail(err)
	}
	return &other
}

func firstValue(d *Drill, c *harness.Client, sql string) string {
	a, err := c.Query(sql)
	if err != nil {
		d.Sim.World.Fail(err)
	}
	return a.Rows[0][0]
}

func TestAnIdleTransactionHoldsOneSnapshot(t *testing.T) {
	Run(t, func(d *Drill) {
		createWide(d)
		const greatest = "SELECT max(v) FROM wide"
		before := firstValue(d, d.Client, greatest)
		d.Client.Sleep(10 * time.Second) // until the garbage of the first write is gone
		idler := connectAnother(d)
		idler.Expect("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM total", "100")
		d.Client.Sleep(time.Second) // what is uploaded before the next heartbeat is held too
		expectHeldAtMost(d, 4)
		idler.Expect(greatest, before)
	})
}

func TestAPausedViewHoldsAFewSnapshots(t *testing.T) {
	Run(t, func(d *Drill) {
		createWide(d)
		const agrees = "SELECT max = (SELECT max(v) FROM wide) FROM greatest"
		d.Expect("CREATE MATERIALIZED VIEW greatest AS SELECT max(v) FROM wide", "")
		d.Expect("ALTER MATERIALIZED VIEW greatest PAUSE", "")
		expectHeldAtMost(d, 15)
		d.Expect("SET visibility_mode = checkpoint; "+agrees, "t")
		d.Restart()
		d.Expect("ALTER MATERIALIZED VIEW greatest RESUME", "")
		d.Expect(agrees, "t")
		d.Expect("DROP MATERIALIZED VIEW greatest", "")
	})
}

func TestAPausedViewTakesTheRowsThatHaveExpiredMeanwhile(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect(`CREATE TABLE brief (id int PRIMARY KEY, v text, at timestamp,
			WATERMARK FOR at AS at - INTERVAL '1 hour' WITH TTL)`, "")
		d.Expect("CREATE MATERIALIZED VIEW ever AS SELECT count(*) FROM brief", "")
		d.Expect("ALTER MATERIALIZED VIEW ever PAUSE", "")
		for day := range 10 {
			const insert = "INSERT INTO brief SELECT %[1]d * 1000 + g, v, DATE '2020-01-01' + %[1]d FROM (%[2]s) r (g, v)"
			d.Expect(fmt.Sprintf(insert, day, wideRows), "")
			d.Client.Sleep(3 * time.Second)
		}
		d.Expect("ALTER MATERIALIZED VIEW ever RESUME", "")
		d.Expect("SELECT * FROM ever", "3000")
	})
}

func TestAViewWhoseChangesWereNettedIsRebuilt(t *testing.T) {
	Run(t, func(d *Drill) {
		createWide(d)
		d.Expect("CREATE MATERIALIZED VIEW greatest AS SELECT max(v) FROM wide", "")
		d.Expect("CREATE MATERIALIZED VIEW holders AS SELECT count(*) FROM wide JOIN greatest ON v = max", "")
		d.Expect("ALTER MATERIALIZED VIEW greatest PAUSE", "")
		expectHeldAtMost(d, 15)
		upgrade(d, newLayouts)
		d.Expect("ALTER MATERIALIZED VIEW greatest RESUME", "")
		d.Expect("SELECT max = (SELECT max(v) FROM wide) FROM greatest", "t")
		d.Expect("SELECT * FROM holders", "1")
	})
}

func TestAReadOfASlowViewAndABusyTableWaitsOnlyForEarlierWrites(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE TABLE naps (n int); CREATE TABLE busy (n int); INSERT INTO busy VALUES (0)", "")
		d.Expect("CREATE MATERIALIZED VIEW slow AS SELECT n, pg_sleep(n) AS nap FROM naps", "")
		d.Expect("INSERT INTO naps VALUES (20)", "")
		writer := connectAnother(d)
		var writing env.Group
		writing.Go(d.Sim.Driver, "writer", func() {
			writer.Client.Sleep(4 * time.Second)
			for i := range 20 {
				writer.Expect("UPDATE busy SET n = n + 1", "")
				writer.Client.Sleep(time.Second / 2)
				if i == 1 {
					writer.Expect("INSERT INTO naps VALUES (1000)", "")
				}
			}
		})
		if got := firstValue(d, d.Client, "SELECT slow.n + busy.n FROM slow, busy"); got != "20" {
			t.Errorf("the read gave %s, and not the rows as they were when it began", got)
		}
		writing.Wait(d.Sim.Driver)
	})
}

func TestATruncationCommitsWithANewSubscription(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("CREATE TABLE alone (id int); INSERT INTO alone VALUES (1)", "")
		d.Expect("BEGIN; TRUNCATE alone; CREATE SUBSCRIPTION s FROM alone WITH (retention = '1 day'); COMMIT", "")
		d.Expect("SELECT count(*) FROM alone", "0")
	})
}

func TestFlushPassesOverTheStuckViewsOfOthers(t *testing.T) {
	for name, trouble := range map[string]string{
		"paused":   "ALTER MATERIALIZED VIEW hers PAUSE",
		"unplaced": "ALTER MATERIALIZED VIEW hers SET resource_group = 'nowhere'",
		"slow":     "INSERT INTO naps VALUES (1000)",
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(d *Drill) {
				d.Expect("CREATE USER ann; CREATE TABLE naps (n int); GRANT SELECT ON naps TO ann; GRANT CREATE ON SCHEMA public TO ann", "")
				d.Expect("CREATE MATERIALIZED VIEW hers AS SELECT n, pg_sleep(n) AS nap FROM naps", "")
				d.Expect("ALTER MATERIALIZED VIEW hers OWNER TO ann", "")
				// While her view keeps up, it is waited for.
				d.Expect("SET visibility_mode = checkpoint; INSERT INTO naps VALUES (1); FLUSH", "")
				d.Expect("SELECT count(*) FROM hers", "1")

				d.Expect(trouble, "")
				d.Expect("INSERT INTO naps VALUES (0); DELETE FROM t WHERE id = 1", "")
				if name == "slow" {
					d.Client.Sleep(4 * time.Second) // until it is too far behind to be waited for
				}
				d.Expect("SET statement_timeout = '1s'; FLUSH", "")
				d.Expect("SELECT * FROM total", "99")
				if _, err := d.Client.Query("SET ROLE ann; FLUSH"); err == nil {
					t.Error("the owner's FLUSH has passed over her view")
				}
			})
		})
	}
}
