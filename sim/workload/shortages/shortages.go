// Package shortages is the workload that leaves a process almost no memory for a while, as a greedy statement
// would. A view meanwhile computes values of megabytes. It checks that the view's job fails rather than record a
// row's error or skip the row, that it recovers, and that a query either fails with 53200 or is right.
package shortages

import (
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

const shortageChangesNothing promise.Checker = "shortage-changes-nothing"

// leftBytes is what a shortage leaves. It is enough for the other workloads, and not for the widest banner.
const leftBytes = 8 << 20

// bannerLength builds a text of a row's width, in order to measure it.
const bannerLength = "octet_length(repeat('x', width))"

type shortages struct{ sim *harness.Simulation }

// New returns the workload.
func New(sim *harness.Simulation) harness.Workload { return &shortages{sim} }

func (*shortages) Schema() []string {
	return []string{
		"CREATE TABLE banners (id int PRIMARY KEY, width int)",
		"INSERT INTO banners VALUES (0, 10), (1, 3000000), (2, 2000000)",
		"CREATE MATERIALIZED VIEW banner_lengths AS SELECT id, " + bannerLength + " AS length FROM banners",
	}
}

func (w *shortages) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "painter", Pace: 2 * time.Second, Step: w.write},
		{Name: "surveyor", Pace: 3 * time.Second, Step: w.survey},
		{Name: "hog", Pace: 3 * time.Second, Step: w.squeeze},
	}
}

func (w *shortages) write(c *harness.Client) error {
	_, err := c.Query(fmt.Sprintf("UPDATE banners SET width = %d + id WHERE id <= %d",
		world.Pick(w.sim.World, 10, 2_500_000, 5_000_000), w.sim.World.Rand.IntN(3)))
	return err
}

func (w *shortages) squeeze(*harness.Client) error {
	w.sim.Nemesis.Struck = true
	release := w.sim.Cluster.TakeMemory(world.Pick(w.sim.World, w.sim.Cluster.Machines...), leftBytes)
	w.sim.Driver.Sleep(w.sim.World.Between(500*time.Millisecond, 3*time.Second))
	release()
	return nil
}

// survey may be refused, for its own lack of memory or because the view's job has stopped for the same.
func (w *shortages) survey(c *harness.Client) error {
	err := check(c)
	if harness.HasCode(err, sqlerr.OutOfMemory) {
		c.Probe("shortages.query_refused")
		return nil
	}
	return err
}

func check(c *harness.Client) error {
	if err := expectNone(c, "the view", "banners FULL JOIN banner_lengths USING (id) WHERE length IS DISTINCT FROM width"); err != nil {
		return err
	}
	return expectNone(c, "a query", "banners WHERE "+bannerLength+" <> width")
}

func expectNone(c *harness.Client, what, wrongRows string) error {
	a, err := c.Query("SELECT count(*) FROM " + wrongRows)
	if err == nil && a.Rows[0][0] != "0" {
		return shortageChangesNothing.Violated("%s has %s wrong lengths", what, a.Rows[0][0])
	}
	return err
}

func (*shortages) Verify(c *harness.Client) error {
	err := check(c)
	if harness.HasCode(err, sqlerr.OutOfMemory) { // the job has yet to restart
		return errors.Join(err, promise.ErrBehind)
	}
	return err
}
