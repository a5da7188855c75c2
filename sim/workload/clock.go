package workload

import (
	"fmt"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The clock workload keeps a view whose condition reads now(), while its table changes and it is rescaled and
// replaced. It checks that the view follows the clock. The view has a row with the latest beat, so each read
// says what time the view takes it to be. That must never go back, and the other rows must be right for it.

const (
	followsTheClock promise.Checker = "follows-the-clock"

	// In this workload a time is a number of beats since firstBeat, which is a day before the run starts. No
	// node's clock is ever set back that far.
	beat           = 500 * time.Millisecond
	beatsAtStart   = model.Value(24 * time.Hour / beat)
	firstBeat      = "timestamptz '2029-12-31 00:00:00+00'"
	timeOfV        = firstBeat + " + v * INTERVAL '500 ms'"
	beatsASlowTick = model.Value(time.Hour / beat)
	// The ids of the rows that come from the two series.
	beatID, slowTickID model.Value = -1, -2
)

// A clockTest is a condition on a row's time v, and its meaning once a number of beats have passed.
type clockTest struct {
	condition string
	holds     func(r model.Row, beats model.Value) bool
}

func isRecent(r model.Row, beats model.Value) bool { return r.V != model.Null && r.V > beats-4 }

var clockTests = []clockTest{
	{timeOfV + " > now() - INTERVAL '2 s'", isRecent},
	// The same test near the start of the run, by an expression that does not always grow with now().
	{timeOfV + " > now() - INTERVAL '1 month' + INTERVAL '31 days' - INTERVAL '2 s'", isRecent},
	{timeOfV + " <= now()", func(r model.Row, beats model.Value) bool { return r.V <= beats }},
	{
		"k = 0 OR " + timeOfV + " <= now() AND extract(epoch FROM " + timeOfV + ") * 1000 + 2000 > mz_now()",
		func(r model.Row, beats model.Value) bool { return r.K == 0 || r.V <= beats && isRecent(r, beats) },
	},
}

// clocks has the view's condition, and the latest time that it has shown.
type clocks struct {
	world *world.World
	test  clockTest
	// beats is the latest that a read has shown.
	beats model.Value
}

func newClocks(sim *harness.Simulation) harness.Workload {
	return &clocks{world: sim.World, test: world.Pick(sim.World, clockTests...)}
}

func (s *clocks) view() string {
	series := "SELECT %d, 0, n - 1 FROM generate_series(" + firstBeat + ", now(), INTERVAL '%s') WITH ORDINALITY AS s (at, n)"
	return "MATERIALIZED VIEW timely AS " + strings.Join([]string{
		"SELECT id, k, v FROM dated WHERE " + s.test.condition,
		fmt.Sprintf(series, beatID, "500 ms") + " WHERE at > now() - INTERVAL '500 ms'",
		fmt.Sprintf(series, slowTickID, "1 hour"),
	}, " UNION ALL ")
}

func (s *clocks) Schema() []string {
	return []string{
		"CREATE TABLE dated (" + model.Columns + ", PRIMARY KEY (id)) ON CONFLICT OVERWRITE",
		"INSERT INTO dated VALUES " + s.drawRows(),
		"CREATE " + s.view(),
	}
}

func (s *clocks) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "dated writer", Pace: 2 * time.Second, Step: s.write},
		{Name: "clock reader", Pace: 2 * time.Second, Step: s.Verify},
		{Name: "clock steerer", Pace: 15 * time.Second, Step: s.alter},
	}
}

func (s *clocks) drawRows() string {
	var rows []string
	for _, id := range s.world.Rand.Perm(20)[:world.Pick(s.world, 1, 3, 8)] {
		near := max(s.beats, beatsAtStart) + model.Value(s.world.Rand.IntN(16)-6)
		rows = append(rows, model.Row{
			ID: model.Value(id),
			K:  model.Value(s.world.Rand.IntN(5)),
			V:  world.Pick(s.world, near, near, near, near, model.Null),
		}.String())
	}
	return strings.Join(rows, ", ")
}

func (s *clocks) write(c *harness.Client) error {
	insert := "INSERT INTO dated VALUES " + s.drawRows()
	_, err := c.Query(world.Pick(s.world, insert, insert, fmt.Sprint("DELETE FROM dated WHERE k = ", s.world.Rand.IntN(5))))
	return err
}

func (s *clocks) alter(c *harness.Client) error {
	rescale := fmt.Sprint("ALTER MATERIALIZED VIEW timely SET PARALLELISM = ", 1+s.world.Rand.IntN(3))
	_, err := c.Query(world.Pick(s.world, rescale, "CREATE OR REPLACE "+s.view()))
	if harness.HasCode(err, sqlerr.ObjectNotInPrerequisiteState) {
		return nil // an earlier replacement is still under way
	}
	return err
}

func (s *clocks) Verify(c *harness.Client) error {
	floor := s.beats
	reads, err := c.ReadTogether("dated", "timely")
	if err != nil {
		return err
	}
	shown := reads[1].Where(func(r model.Row) bool { return r.ID == beatID })
	if len(shown) != 1 || shown[0].V < floor {
		return followsTheClock.Violated("the latest beat is %v, after %v", shown, floor)
	}
	beats := shown[0].V
	want := append(reads[0].Where(func(r model.Row) bool { return s.test.holds(r, beats) }), shown...)
	for tick := range beats/beatsASlowTick + 1 {
		want = append(want, model.Row{ID: slowTickID, K: 0, V: tick})
	}
	if !reads[1].Equal(want) {
		return followsTheClock.Violated("at beat %v, with %s, %s", beats, s.test.condition, reads[1].DifferenceFrom(want))
	}
	s.beats = max(s.beats, beats)
	if floor > 0 && beats > floor {
		c.Probe("checker: a view followed the clock")
	}
	return nil
}
