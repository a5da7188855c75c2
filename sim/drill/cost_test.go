package drill

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/world"
)

// roundTrip is the median time of a request to the slow bucket, which takes from 30 to 60 ms.
const roundTrip = 45 * time.Millisecond

// A slowDrill is a process on a slow and metered bucket, with a table t and a chain of views v1 to v6.
type slowDrill struct {
	*Drill
	lastID int
}

func onSlowBucket(t *testing.T, steps func(*slowDrill)) {
	t.Parallel()
	s := harness.NewSingleProcess(world.New(1, world.Options{TimeLimit: time.Hour}), node.Config{Meta: meta.Options{Metered: true}})
	s.World.Network.Latency = 50 * time.Microsecond
	s.World.Bucket.MinLatency = 30 * time.Millisecond
	s.World.Bucket.Latency = 15 * time.Millisecond
	err := s.Drive(func() error {
		d := &slowDrill{Drill: &Drill{Sim: s, Client: s.NewClient("operator"), T: t}}
		d.Restart()
		d.Expect("CREATE TABLE t (id int PRIMARY KEY, v int)", "")
		d.Expect("SET query_mode = auto", "") // the simulator's clients draw one
		input := "t"
		for depth := 1; depth <= 6; depth++ {
			d.Expect(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS SELECT sum(v) AS v FROM %s", depth, input), "")
			input = fmt.Sprint("v", depth)
		}
		d.insert()
		s.Driver.Sleep(time.Minute)
		steps(d)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (d *slowDrill) insert() {
	d.lastID++
	d.Expect(fmt.Sprintf("INSERT INTO t VALUES (%d, 1)", d.lastID), "")
}

// timesOf returns how long each of n calls takes, with a rest after each.
func (d *slowDrill) timesOf(n int, rest time.Duration, call func()) (times []time.Duration) {
	for range n {
		began := d.Sim.World.Now()
		call()
		times = append(times, d.Sim.World.Now()-began)
		d.Sim.Driver.Sleep(rest)
	}
	return times
}

func (d *slowDrill) expectRoundTrips(what string, most float64, times []time.Duration) {
	slices.Sort(times)
	got := float64(times[len(times)/2]) / float64(roundTrip)
	d.T.Logf("%s: %.2f round trips", what, got)
	if got > most {
		d.T.Errorf("%s takes more than %v", what, most)
	}
}

// expectCost holds the requests of each second to the price of so many PUTs. A LIST costs as much as one on S3,
// a GET two twenty-fifths, and a DELETE nothing.
func (d *slowDrill) expectCost(what string, most float64, period time.Duration, call func()) {
	const seconds = 20
	before := d.Sim.World.Bucket.Sent
	for next, end := d.Sim.World.Now(), d.Sim.World.Now()+seconds*time.Second; next < end; {
		call()
		next = max(next+period, d.Sim.World.Now())
		d.Sim.Driver.Sleep(next - d.Sim.World.Now())
	}
	after := d.Sim.World.Bucket.Sent
	got := (float64(after.Creates-before.Creates+after.Lists-before.Lists) + 0.08*float64(after.Reads-before.Reads)) / seconds
	d.T.Logf("%s: %.2f PUTs' worth a second", what, got)
	if got > most {
		d.T.Errorf("%s costs more than %v: from %+v to %+v", what, most, before, after)
	}
}

func TestAWriteTakesOneRoundTripAndAViewReadOneMore(t *testing.T) {
	onSlowBucket(t, func(d *slowDrill) {
		for _, rest := range []time.Duration{0, 150 * time.Millisecond, 3 * time.Second} {
			d.expectRoundTrips(fmt.Sprint("an insert after ", rest), 1.3, d.timesOf(15, rest, d.insert))
			d.expectRoundTrips(fmt.Sprint("an update after ", rest), 1.3, d.timesOf(15, rest, func() {
				d.Expect("UPDATE t SET v = 1 WHERE id = 1", "")
			}))
			d.expectRoundTrips(fmt.Sprint("an insert and a view read after ", rest), 2.5, d.timesOf(15, rest, func() {
				d.insert()
				d.Expect("SELECT * FROM v6", fmt.Sprint(d.lastID))
			}))
		}
	})
}

func TestConcurrentWritersDoNotWaitOutEachOthersEntries(t *testing.T) {
	onSlowBucket(t, func(d *slowDrill) {
		for _, rest := range []time.Duration{0, 37 * time.Millisecond} {
			var times []time.Duration
			var writers env.Group
			for i := range 8 {
				own := &slowDrill{Drill: &Drill{Sim: d.Sim, Client: d.Sim.NewClient(fmt.Sprint("writer", i)), T: t}}
				d.lastID += 100
				own.lastID = d.lastID
				writers.Go(d.Sim.Driver, "writer", func() {
					d.Sim.Driver.Sleep(time.Duration(i) * 7 * time.Millisecond)
					if err := own.Client.Connect(); err != nil {
						t.Error(err)
					}
					own.Expect("SET query_mode = auto", "")
					took := own.timesOf(20, rest, own.insert)
					times = append(times, took...)
				})
			}
			writers.Wait(d.Sim.Driver)
			d.expectRoundTrips(fmt.Sprint("an insert among 8 writers that rest ", rest), 1.3, times)
		}
	})
}

func TestAWriteCostsOneRequestAndLittleElseDoes(t *testing.T) {
	onSlowBucket(t, func(d *slowDrill) {
		idle := func() {}
		d.expectCost("an idle server", 0, time.Second, idle)
		d.expectCost("10 reads a second", 0.3, 100*time.Millisecond, func() { d.Expect("SELECT * FROM v6", "1") })
		d.expectCost("a write a second", 1.3, time.Second, d.insert)
		d.expectCost("10 writes a second", 10.3, 100*time.Millisecond, d.insert)

		d.Expect("ALTER SYSTEM SET commit_interval_ms = 250", "")
		d.expectCost("writes without rest, 250 ms apart", 4.6, 0, d.insert)
		d.Expect("ALTER SYSTEM SET commit_interval_ms = 0", "")

		d.Expect("CREATE TABLE moments AS SELECT now() + n * interval '100 ms' AS at FROM generate_series(1, 900) n", "")
		d.Expect("CREATE MATERIALIZED VIEW ticking AS SELECT count(*) FROM moments WHERE at > now()", "")
		d.Sim.Driver.Sleep(time.Minute)
		d.expectCost("a view of the clock", 1.3, time.Second, idle)
		d.Expect("DROP MATERIALIZED VIEW ticking", "")

		d.Expect("CREATE TABLE made (n int) WITH (connector = 'datagen', datagen.rows.per.second = '100') FORMAT PLAIN ENCODE JSON", "")
		d.Expect("CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM made", "")
		d.Sim.Driver.Sleep(time.Minute)
		d.expectCost("a source of 100 rows a second", 2.5, time.Second, idle)
	})
}
