package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

const (
	followsTheClock checker = "follows-the-clock"

	// In this workload a time is a number of beats from a start, which no node's clock is ever before.
	beat           = 500 * time.Millisecond
	beatsAtDawn    = value(24 * time.Hour / beat)
	firstBeat      = "timestamptz '2029-12-31 00:00:00+00'"
	timeOfV        = firstBeat + " + v * INTERVAL '500 ms'"
	beatsASlowTick = value(time.Hour / beat)
	// The ids of the rows that come from the two series.
	beatID, slowTickID value = -1, -2
)

// A clockTest is a condition on a row's time v, and its meaning once a number of beats have passed.
type clockTest struct {
	condition string
	holds     func(r row, beats value) bool
}

func isRecent(r row, beats value) bool { return r.v != null && r.v > beats-4 }

var clockTests = []clockTest{
	{timeOfV + " > now() - INTERVAL '2 s'", isRecent},
	// The same around dawn, by a reading that can fall.
	{timeOfV + " > now() - INTERVAL '1 month' + INTERVAL '31 days' - INTERVAL '2 s'", isRecent},
	{timeOfV + " <= now()", func(r row, beats value) bool { return r.v <= beats }},
	{
		"k = 0 OR " + timeOfV + " <= now() AND extract(epoch FROM " + timeOfV + ") * 1000 + 2000 > mz_now()",
		func(r row, beats value) bool { return r.k == 0 || r.v <= beats && isRecent(r, beats) },
	},
}

// clocks is the workload of now(). Its view also has the latest beat, and so says what time it thinks it is.
type clocks struct {
	*world.World
	test clockTest
	// beats is the latest that a read has shown.
	beats value
}

func newClocks(w *world.World) *clocks { return &clocks{World: w, test: pick(w, clockTests...)} }

func (s *clocks) view() string {
	series := "SELECT %d, 0, n - 1 FROM generate_series(" + firstBeat + ", now(), INTERVAL '%s') WITH ORDINALITY AS s (at, n)"
	return "MATERIALIZED VIEW timely AS " + strings.Join([]string{
		"SELECT id, k, v FROM dated WHERE " + s.test.condition,
		fmt.Sprintf(series, beatID, "500 ms") + " WHERE at > now() - INTERVAL '500 ms'",
		fmt.Sprintf(series, slowTickID, "1 hour"),
	}, " UNION ALL ")
}

func (s *clocks) schema() []string {
	return []string{
		"CREATE TABLE dated (" + rowColumns + ", PRIMARY KEY (id))",
		"INSERT INTO dated VALUES " + s.drawRows(),
		"CREATE " + s.view(),
	}
}

func (s *clocks) activities() []activity {
	return []activity{
		{"dated writer", 2 * time.Second, s.write},
		{"clock reader", 2 * time.Second, s.verify},
		{"clock steerer", 15 * time.Second, s.steer},
	}
}

func (s *clocks) drawRows() string {
	var rows []string
	for _, id := range s.Rand.Perm(20)[:pick(s.World, 1, 3, 8)] {
		near := max(s.beats, beatsAtDawn) + value(s.Rand.IntN(16)-6)
		rows = append(rows, row{value(id), value(s.Rand.IntN(5)), pick(s.World, near, near, near, near, null)}.String())
	}
	return strings.Join(rows, ", ")
}

func (s *clocks) write(c *client) error {
	insert := "INSERT INTO dated VALUES " + s.drawRows()
	_, err := c.query(pick(s.World, insert, insert, fmt.Sprint("DELETE FROM dated WHERE k = ", s.Rand.IntN(5))))
	return err
}

func (s *clocks) steer(c *client) error {
	_, err := c.query(pick(s.World, fmt.Sprint("ALTER MATERIALIZED VIEW timely SET PARALLELISM = ", 1+s.Rand.IntN(3)), "CREATE OR REPLACE "+s.view()))
	if hasCode(err, sqlerr.ObjectNotInPrerequisiteState) {
		return nil // an earlier replacement is still under way
	}
	return err
}

func (s *clocks) verify(c *client) error {
	floor := s.beats
	bags, err := c.readTogether("dated", "timely")
	if err != nil {
		return err
	}
	shown := bags[1].where(func(r row) bool { return r.id == beatID })
	if len(shown) != 1 || shown[0].v < floor {
		return followsTheClock.violated("the latest beat is %v, after %v", shown, floor)
	}
	beats := shown[0].v
	want := append(bags[0].where(func(r row) bool { return s.test.holds(r, beats) }), shown...)
	for tick := range beats/beatsASlowTick + 1 {
		want = append(want, row{slowTickID, 0, tick})
	}
	if !bags[1].equal(want) {
		return followsTheClock.violated("at beat %v, with %s, %s", beats, s.test.condition, bags[1].differenceFrom(want))
	}
	s.beats = max(s.beats, beats)
	if floor > 0 && beats > floor {
		c.driver.Probe("checker: a view followed the clock")
	}
	return nil
}
