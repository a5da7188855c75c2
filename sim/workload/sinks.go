package workload

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/outside"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

const (
	targetsHost  = "targets"
	maxLateSinks = 2
)

// sinks is the workload that delivers two tables. Rows of ledger come and go in pairs whose v sum
// to zero, and now and then have a k of 0, which fails a view. Rows of journal only come.
type sinks struct {
	world      *world.World
	targets    *outside.Targets
	deliveries []*delivery
	// lateSinks counts the attempts to create a sink under faults.
	lateSinks, journalRows int
}

// An outlet is a query, and the target that should end up holding its rows.
type delivery struct {
	target *outside.Target
	query  string
	// intoTable outlets have a table of the cluster by that name in place of the model.
	intoTable bool
	// ambiguous says that the query has several rows for an id, of which the target holds any one.
	ambiguous bool
}

func newSinks(sim *harness.Simulation) harness.Workload {
	t := outside.NewTargets(sim.World)
	sim.Cluster.Outside.AddTargets(targetsHost, t)
	return &sinks{world: sim.World, targets: t}
}

func balanced(rows model.Bag) error {
	var sum model.Value
	for _, r := range rows {
		sum = model.Plus(sum, r.V)
	}
	if sum != 0 {
		return fmt.Errorf("%v is part of a transaction, or has a failed expression's NULL", rows)
	}
	return nil
}

func distinctIDs(rows model.Bag) error {
	if len(ids(rows)) < len(rows) {
		return fmt.Errorf("%v has a row twice", rows)
	}
	return nil
}

// drawDelivery returns the statements that create a new one.
func (s *sinks) drawDelivery(name string, intoTable bool) (*delivery, []string) {
	o := &delivery{target: &outside.Target{Name: name, Keyed: true, Check: balanced}, intoTable: intoTable}
	switch s.world.Rand.IntN(5) {
	case 0:
		o.query = "SELECT * FROM ledger"
	case 1:
		o.query = "SELECT * FROM ledger_checked"
	case 2:
		o.query = "SELECT k AS id, count(*) AS k, sum(v * k / k)::bigint AS v FROM ledger GROUP BY k"
	case 3:
		o.query = "SELECT k AS id, id AS k, v FROM ledger"
		o.ambiguous = true
		o.target.Check = distinctIDs
	default:
		o.query = "SELECT * FROM journal"
		o.target.Keyed = false
		o.target.Check = distinctIDs
	}
	s.targets.ByName[name] = o.target
	kind := "type = 'append-only'"
	format := "PLAIN"
	tableKey := ""
	if o.target.Keyed {
		kind, format, tableKey = "type = 'upsert', primary_key = 'id'", world.Pick(s.world, "UPSERT", "DEBEZIUM", "DEBEZIUM"), ", PRIMARY KEY (id)"
	}
	head := fmt.Sprintf("CREATE SINK %s_sink AS %s WITH ", name, o.query)
	switch {
	case intoTable:
		return o, []string{
			fmt.Sprintf("CREATE TABLE %s (%s%s)", name, model.Columns, tableKey),
			fmt.Sprintf("CREATE SINK %s_sink INTO %[1]s AS %s", name, o.query),
		}
	case s.world.Chance(0.5):
		return o, []string{head + fmt.Sprintf("(connector = 'postgres', host = '%s', user = 'u', password = 'p', database = 'd', table = '%s', %s)",
			targetsHost, name, kind)}
	}
	return o, []string{head + fmt.Sprintf("(connector = 'kafka', properties.bootstrap.server = '%s', topic = '%s', primary_key = 'id') FORMAT %s ENCODE JSON",
		targetsHost, name, format)}
}

func (s *sinks) Schema() []string {
	statements := []string{
		"CREATE TABLE ledger (" + model.Columns + ", PRIMARY KEY (id))",
		"CREATE TABLE journal (" + model.Columns + ") APPEND ONLY",
		"CREATE MATERIALIZED VIEW ledger_checked AS SELECT id, k, v * k / k AS v FROM ledger",
	}
	for i := range 2 {
		o, creation := s.drawDelivery(fmt.Sprint("outlet", i), i == 1 && s.world.Chance(0.6))
		s.deliveries = append(s.deliveries, o)
		statements = append(statements, creation...)
	}
	return statements
}

func (s *sinks) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "bookkeeper", Pace: 800 * time.Millisecond, Step: s.write},
		{Name: "plumber", Pace: 6 * time.Second, Step: s.createLate},
		outages(&s.targets.Server),
	}
}

func (s *sinks) write(c *harness.Client) error {
	pair := 2 * s.world.Rand.IntN(6)
	amount := 1 + s.world.Rand.IntN(9)
	statement := fmt.Sprintf("INSERT INTO ledger VALUES (%d, %d, %d), (%d, %d, %d)",
		pair, s.world.Rand.IntN(8), amount, pair+1, 1+s.world.Rand.IntN(4), -amount)
	switch s.world.Rand.IntN(6) {
	case 0:
		statement = fmt.Sprintf("DELETE FROM ledger WHERE id IN (%d, %d)", pair, pair+1)
	case 1:
		statement = "UPDATE ledger SET k = 1 WHERE k = 0"
	case 2, 3:
		s.journalRows += 2
		statement = fmt.Sprintf("INSERT INTO journal VALUES %v, %v",
			model.DrawRow(s.world, model.Value(s.journalRows)), model.DrawRow(s.world, model.Value(s.journalRows+1)))
	}
	if _, err := c.Query(statement); err != nil {
		return err
	}
	if o := s.deliveries[1]; o.intoTable && s.world.Chance(0.3) {
		return s.checkTable(c, o)
	}
	return nil
}

// checkTable holds a table that a sink fills to what a target must be at any time.
func (s *sinks) checkTable(c *harness.Client, o *delivery) error {
	bags, err := c.ReadTogether(o.target.Name)
	if err != nil {
		return err
	}
	if err := o.target.Check(bags[0]); err != nil {
		return promise.DeliveredOnce.Violated("%s: %w", o.target.Name, err)
	}
	return nil
}

// createLate makes a sink that has a backfill, which may come in several transactions.
func (s *sinks) createLate(c *harness.Client) error {
	s.lateSinks++
	if s.lateSinks > maxLateSinks {
		return nil
	}
	o, creation := s.drawDelivery(fmt.Sprint("late_outlet", s.lateSinks), false)
	o.target.Check = distinctIDs
	_, err := c.Query(creation[0])
	if err == nil {
		s.deliveries = append(s.deliveries, o)
	} else if harness.HasCode(err, sqlerr.ConnectionFailure) {
		return nil
	}
	return err
}

func (s *sinks) Verify(c *harness.Client) error {
	if _, err := c.Query("UPDATE ledger SET k = 1 WHERE k = 0"); err != nil {
		return err
	}
	for _, o := range s.deliveries {
		if err := s.verifyDelivery(c, o); err != nil {
			return err
		}
	}
	a, err := c.Query("SELECT name, state, backlog_bytes FROM freshet.transfers WHERE name LIKE '%outlet%' AND (state <> 'running' OR backlog_bytes > 0)")
	if err == nil && a.Rows != nil {
		return promise.DeliveredOnce.Violated("some sinks have %w: %v", promise.ErrBehind, a.Rows)
	}
	return err
}

func (s *sinks) verifyDelivery(c *harness.Client, o *delivery) error {
	froms := []string{"(" + o.query + ") AS q"}
	if o.intoTable {
		froms = append(froms, o.target.Name)
	}
	bags, err := c.ReadTogether(froms...)
	if harness.HasCode(err, sqlerr.DivisionByZero) {
		return errors.Join(promise.ErrBehind, err) // a write that was in doubt has come late
	} else if err != nil {
		return err
	}
	want, got := bags[0], o.target.Rows
	if o.intoTable {
		got = bags[1]
	}
	if o.ambiguous && slices.Equal(ids(got), ids(want)) && len(got.Minus(want)) == 0 || got.Equal(want) {
		return nil
	}
	return promise.DeliveredOnce.Violated("%s has %w: %s", o.target.Name, promise.ErrBehind, got.DifferenceFrom(want))
}
