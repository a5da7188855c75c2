// Package bulk is the workload of statements that are large for the simulator's small limits: they spill, lock all
// of a table's rows, and are uploaded in pieces. Small writers, readers on old snapshots and TRUNCATE run beside them.
//
// It checks that a large write is whole, that neither it nor a small one is lost, that keys and references
// hold, and that a snapshot keeps the rows of a table that is truncated later.
package bulk

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

const largeWritesAreWhole promise.Checker = "large-writes-are-whole"

// rows is more than a transaction lists keys for, under the least of the limits that a run draws.
const rows = 40

// count is how often something has been done: for certain, and at most.
type count struct{ acknowledged, sent int }

func (n *count) do(write func() error) error {
	n.sent++
	err := write()
	switch {
	case err == nil:
		n.acknowledged++
	case !harness.InDoubt(err):
		n.sent--
	}
	return unlessDeadlock(err)
}

func unlessDeadlock(err error) error {
	if harness.HasCode(err, sqlerr.DeadlockDetected) {
		return nil
	}
	return err
}

type workload struct {
	world *world.World
	// sweeps raise the first rows of bulk_stock, and touches raise single ones.
	sweeps, touches count
	// loads counts those that have begun to replace the rows of bulk_loads, each with its own number.
	loads int
}

// New returns the workload.
func New(sim *harness.Simulation) harness.Workload { return &workload{world: sim.World} }

func (*workload) Schema() []string {
	return []string{
		"CREATE TABLE bulk_stock (id int PRIMARY KEY, tag int UNIQUE, swept int, touched int)",
		fmt.Sprintf("INSERT INTO bulk_stock SELECT g, g, 0, 0 FROM generate_series(0, %d) g", rows+3),
		"CREATE TABLE bulk_crates (id int PRIMARY KEY, label int)",
		"CREATE TABLE bulk_parcels (label int PRIMARY KEY, crate int REFERENCES bulk_crates ON UPDATE CASCADE)",
		fmt.Sprintf("INSERT INTO bulk_crates SELECT g, g FROM generate_series(1, %d) g", rows),
		"INSERT INTO bulk_parcels SELECT label, id FROM bulk_crates",
		"CREATE TABLE bulk_loads (id int PRIMARY KEY, load int)",
		"CREATE INDEX bulk_loads_by_load ON bulk_loads (load)",
	}
}

func (w *workload) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "sweeper", Pace: time.Second, Step: w.sweep},
		{Name: "toucher", Pace: 300 * time.Millisecond, Step: w.touch},
		{Name: "shifter", Pace: 2 * time.Second, Step: w.shift},
		{Name: "reloader", Pace: time.Second, Step: w.reload},
		{Name: "watcher", Pace: 4 * time.Second, Step: w.toggleView},
		{Name: "stocktaker", Pace: time.Second, Step: w.Verify},
	}
}

// sweep raises the first rows by one, in one of several ways, and passes their unique tags round.
func (w *workload) sweep(c *harness.Client) error {
	set := fmt.Sprintf("SET swept = s.swept + 1, tag = (s.tag + 1) %% %d", rows)
	first := fmt.Sprintf("generate_series(0, %d) g", rows-1)
	update := fmt.Sprintf("UPDATE bulk_stock s %s WHERE id < %d", set, rows)
	statements := world.Pick(w.world,
		[]string{update},
		[]string{update, "SELECT count(*) FROM bulk_stock"},
		[]string{"SAVEPOINT s", update, "ROLLBACK TO s", update},
		[]string{fmt.Sprintf("INSERT INTO bulk_stock AS s SELECT g FROM %s ON CONFLICT (id) DO UPDATE %s", first, set)},
		[]string{fmt.Sprintf("MERGE INTO bulk_stock s USING %s ON s.id = g WHEN MATCHED THEN UPDATE %s", first, set)},
	)
	return w.sweeps.do(func() error {
		_, err := c.Transact(statements...)
		return err
	})
}

// touch raises one row, which may be one that no sweep writes.
func (w *workload) touch(c *harness.Client) error {
	id := world.Pick(w.world, w.world.Rand.IntN(rows), rows+w.world.Rand.IntN(4))
	statements := []string{fmt.Sprintf("UPDATE bulk_stock SET touched = touched + 1 WHERE id = %d", id)}
	if w.world.Chance(0.5) {
		// This one adds a child to a parent that is being given another key.
		statements = append(statements, fmt.Sprintf(
			"INSERT INTO bulk_parcels SELECT label + %d, id FROM bulk_crates WHERE label = %d FOR KEY SHARE ON CONFLICT DO NOTHING", rows, id))
	}
	return w.touches.do(func() error {
		_, err := c.Transact(statements...)
		return err
	})
}

// shift gives each crate the key of the next, which its parcels must follow exactly once.
func (w *workload) shift(c *harness.Client) error {
	_, err := c.Query("UPDATE bulk_crates SET id = id + 1")
	return unlessDeadlock(err)
}

// reload empties bulk_loads, or replaces all its rows.
func (w *workload) reload(c *harness.Client) error {
	w.loads++
	insert := func(from, to int) string {
		return fmt.Sprintf("INSERT INTO bulk_loads SELECT g, %d FROM generate_series(%d, %d) g", w.loads, from, to)
	}
	switch w.world.Rand.IntN(4) {
	case 0:
		_, err := c.Query("TRUNCATE bulk_loads")
		return err
	case 1:
		return w.copyIn(c)
	}
	answers, err := c.Transact(
		"TRUNCATE bulk_loads", insert(1, rows/2),
		"SAVEPOINT s", insert(rows/2+1, rows+9), world.Pick(w.world, "TRUNCATE bulk_loads", "DELETE FROM bulk_loads WHERE id < 5"), "ROLLBACK TO s",
		insert(rows/2+1, rows), fmt.Sprintf("SELECT count(*) FROM bulk_loads WHERE load = %d", w.loads),
	)
	if err == nil && answers[len(answers)-1].Rows[0][0] != strconv.Itoa(rows) {
		return largeWritesAreWhole.Violated("a transaction sees %s of its %d rows", answers[len(answers)-1].Rows[0][0], rows)
	}
	return unlessDeadlock(err)
}

func (w *workload) copyIn(c *harness.Client) error {
	if _, err := c.Query("SELECT 1"); err != nil { // Send needs a connection
		return err
	}
	var data strings.Builder
	for id := 1; id <= rows; id++ {
		fmt.Fprintf(&data, "%d\t%d\n", id, w.loads)
	}
	const sql = "TRUNCATE bulk_loads; COPY bulk_loads FROM STDIN"
	_, err := c.Send(sql, &pgproto3.Query{String: sql}, &pgproto3.CopyData{Data: []byte(data.String())}, &pgproto3.CopyDone{})
	return unlessDeadlock(err)
}

// toggleView decides whether TRUNCATE must delete each row.
func (w *workload) toggleView(c *harness.Client) error {
	if w.world.Chance(0.6) {
		return c.QueryEach("DROP MATERIALIZED VIEW IF EXISTS bulk_loaded")
	}
	if err := c.QueryEach("CREATE MATERIALIZED VIEW IF NOT EXISTS bulk_loaded AS SELECT id, load FROM bulk_loads"); err != nil {
		return err
	}
	c.Sleep(w.world.Between(0, time.Second))
	a, err := c.Query("SELECT count(*) FROM bulk_loaded v FULL JOIN bulk_loads t USING (id, load) WHERE v.id IS NULL OR t.id IS NULL")
	if harness.HasCode(err, sqlerr.ObjectNotInPrerequisiteState, sqlerr.UndefinedTable) {
		return nil // an earlier CREATE was interrupted
	}
	if err == nil && a.Rows[0][0] != "0" {
		return largeWritesAreWhole.Violated("bulk_loaded differs from its table in %s rows", a.Rows[0][0])
	}
	return err
}

// Verify reads all the tables in one snapshot, and bulk_loads again after the others.
func (w *workload) Verify(c *harness.Client) error {
	const loaded = "SELECT count(*), count(DISTINCT load), coalesce(max(load), 0) FROM bulk_loads"
	sweeps, touches := w.sweeps.acknowledged, w.touches.acknowledged
	answers, err := c.TransactOnSnapshot(
		fmt.Sprintf("SELECT min(swept), max(swept), count(*) FILTER (WHERE tag <> (id + swept) %% %[1]d) FROM bulk_stock WHERE id < %[1]d", rows),
		loaded,
		"SELECT sum(touched) FROM bulk_stock",
		fmt.Sprintf("SELECT count(*) FROM bulk_parcels p LEFT JOIN bulk_crates c ON c.id = p.crate WHERE c.label %% %[1]d IS DISTINCT FROM p.label %% %[1]d", rows),
		"SELECT count(*) FROM bulk_loads_by_load",
		loaded,
	)
	if err != nil {
		return err
	}
	number := func(answer, column int) int {
		n, _ := strconv.Atoi(answers[answer].Rows[0][column]) // all are integers
		return n
	}
	switch swept, touched := number(0, 0), number(2, 0); {
	case swept != number(0, 1) || number(0, 2) != 0:
		return largeWritesAreWhole.Violated("bulk_stock shows a part of a sweep: %v", answers[0].Rows)
	case swept < sweeps || swept > w.sweeps.sent:
		return largeWritesAreWhole.Violated("bulk_stock has had %d sweeps, and not from %d to %d", swept, sweeps, w.sweeps.sent)
	case touched < touches || touched > w.touches.sent:
		return largeWritesAreWhole.Violated("bulk_stock has had %d touches, and not from %d to %d", touched, touches, w.touches.sent)
	case number(3, 0) != 0:
		return largeWritesAreWhole.Violated("%d parcels are not in their crates", number(3, 0))
	case number(1, 0) != rows*number(1, 1) || number(1, 1) > 1:
		return largeWritesAreWhole.Violated("bulk_loads shows a part of a load: %v", answers[1].Rows)
	case number(4, 0) != number(1, 0) || !slices.Equal(answers[1].Rows[0], answers[5].Rows[0]):
		return largeWritesAreWhole.Violated("in one snapshot bulk_loads has %v and then %v, and its index %v", answers[1].Rows, answers[5].Rows, answers[4].Rows)
	}
	return nil
}
