package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	targetsHost  = "targets"
	maxLateSinks = 2
)

// sinks is the workload that delivers two tables. Rows of ledger come and go in pairs whose v sum
// to zero, and now and then have a k of 0, which fails a view. Rows of journal only come.
type sinks struct {
	*targets
	outlets []*outlet
	// lateSinks counts the attempts to create a sink under faults.
	lateSinks, journalRows int
}

// An outlet is a query, and the target that should end up holding its rows.
type outlet struct {
	*target
	query string
	// intoTable outlets have a table of the cluster by that name in place of the model.
	intoTable bool
	// chooses says that the query has several rows for an id, of which the target holds any one.
	chooses bool
}

func newSinks(s *simulation) *sinks {
	t := &targets{remote: remote{World: s.World, name: "the sinks' target"}, byName: map[string]*target{}}
	s.cluster.outside.Producer, s.cluster.databases[targetsHost] = t.dialProducer, t.connect
	return &sinks{targets: t}
}

func balanced(rows bag) error {
	var sum value
	for _, r := range rows {
		sum = plus(sum, r.v)
	}
	if sum != 0 {
		return fmt.Errorf("%v is part of a transaction, or has a failed expression's NULL", rows)
	}
	return nil
}

func distinctIDs(rows bag) error {
	if len(ids(rows)) < len(rows) {
		return fmt.Errorf("%v has a row twice", rows)
	}
	return nil
}

func ids(rows bag) (all []value) {
	for _, r := range rows {
		all = append(all, r.id)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// drawOutlet returns the statements that create a new one.
func (s *sinks) drawOutlet(name string, intoTable bool) (*outlet, []string) {
	o := &outlet{target: &target{name: name, keyed: true, check: balanced}, intoTable: intoTable}
	switch s.Rand.IntN(5) {
	case 0:
		o.query = "SELECT * FROM ledger"
	case 1:
		o.query = "SELECT * FROM ledger_checked"
	case 2:
		o.query = "SELECT k AS id, count(*) AS k, sum(v * k / k)::bigint AS v FROM ledger GROUP BY k"
	case 3:
		o.query, o.chooses, o.check = "SELECT k AS id, id AS k, v FROM ledger", true, distinctIDs
	default:
		o.query, o.keyed, o.check = "SELECT * FROM journal", false, distinctIDs
	}
	s.byName[name] = o.target
	kind, format, tableKey := "type = 'append-only'", "PLAIN", ""
	if o.keyed {
		kind, format, tableKey = "type = 'upsert', primary_key = 'id'", pick(s.World, "UPSERT", "DEBEZIUM", "DEBEZIUM"), ", PRIMARY KEY (id)"
	}
	head := fmt.Sprintf("CREATE SINK %s_sink AS %s WITH ", name, o.query)
	switch {
	case intoTable:
		return o, []string{
			fmt.Sprintf("CREATE TABLE %s (%s%s)", name, rowColumns, tableKey), fmt.Sprintf("CREATE SINK %s_sink INTO %[1]s AS %s", name, o.query),
		}
	case s.Chance(0.5):
		return o, []string{head + fmt.Sprintf("(connector = 'postgres', host = '%s', user = 'u', password = 'p', database = 'd', table = '%s', %s)", targetsHost, name, kind)}
	}
	return o, []string{head + fmt.Sprintf("(connector = 'kafka', properties.bootstrap.server = '%s', topic = '%s', primary_key = 'id') FORMAT %s ENCODE JSON", targetsHost, name, format)}
}

func (s *sinks) schema() []string {
	statements := []string{
		"CREATE TABLE ledger (" + rowColumns + ", PRIMARY KEY (id))",
		"CREATE TABLE journal (" + rowColumns + ") APPEND ONLY",
		"CREATE MATERIALIZED VIEW ledger_checked AS SELECT id, k, v * k / k AS v FROM ledger",
	}
	for i := range 2 {
		o, creation := s.drawOutlet(fmt.Sprint("outlet", i), i == 1 && s.Chance(0.6))
		s.outlets, statements = append(s.outlets, o), append(statements, creation...)
	}
	return statements
}

func (s *sinks) activities() []activity {
	return []activity{{"bookkeeper", 800 * time.Millisecond, s.write}, {"plumber", 6 * time.Second, s.createLate}, s.upsets()}
}

func (s *sinks) write(c *client) error {
	pair, amount := 2*s.Rand.IntN(6), 1+s.Rand.IntN(9)
	statement := fmt.Sprintf("INSERT INTO ledger VALUES (%d, %d, %d), (%d, %d, %d)",
		pair, s.Rand.IntN(8), amount, pair+1, 1+s.Rand.IntN(4), -amount)
	switch s.Rand.IntN(6) {
	case 0:
		statement = fmt.Sprintf("DELETE FROM ledger WHERE id IN (%d, %d)", pair, pair+1)
	case 1:
		statement = "UPDATE ledger SET k = 1 WHERE k = 0"
	case 2, 3:
		s.journalRows += 2
		statement = fmt.Sprintf("INSERT INTO journal VALUES %v, %v", drawRow(s.World, value(s.journalRows)), drawRow(s.World, value(s.journalRows+1)))
	}
	if _, err := c.query(statement); err != nil {
		return err
	}
	if o := s.outlets[1]; o.intoTable && s.Chance(0.3) {
		return s.checkTable(c, o)
	}
	return nil
}

// checkTable holds a table that a sink fills to what a target must be at any time.
func (s *sinks) checkTable(c *client, o *outlet) error {
	bags, err := c.readTogether(o.name)
	if err != nil {
		return err
	}
	if err := o.check(bags[0]); err != nil {
		return deliveredOnce.violated("%s: %w", o.name, err)
	}
	return nil
}

// createLate makes a sink that has a backfill, which may come in several transactions.
func (s *sinks) createLate(c *client) error {
	s.lateSinks++
	if s.lateSinks > maxLateSinks {
		return nil
	}
	o, creation := s.drawOutlet(fmt.Sprint("late_outlet", s.lateSinks), false)
	o.check = distinctIDs
	_, err := c.query(creation[0])
	if err == nil {
		s.outlets = append(s.outlets, o)
	} else if hasCode(err, sqlerr.ConnectionFailure) {
		return nil
	}
	return err
}

func (s *sinks) verify(c *client) error {
	if _, err := c.query("UPDATE ledger SET k = 1 WHERE k = 0"); err != nil {
		return err
	}
	for _, o := range s.outlets {
		if err := s.verifyOutlet(c, o); err != nil {
			return err
		}
	}
	a, err := c.query("SELECT name, state, backlog_bytes FROM freshet.transfers WHERE name LIKE '%outlet%' AND (state <> 'running' OR backlog_bytes > 0)")
	if err == nil && a.rows != nil {
		return deliveredOnce.violated("some sinks have %w: %v", errBehind, a.rows)
	}
	return err
}

func (s *sinks) verifyOutlet(c *client, o *outlet) error {
	froms := []string{"(" + o.query + ") AS q"}
	if o.intoTable {
		froms = append(froms, o.name)
	}
	bags, err := c.readTogether(froms...)
	if hasCode(err, sqlerr.DivisionByZero) {
		return errors.Join(errBehind, err) // a write that was in doubt has come late
	} else if err != nil {
		return err
	}
	want, got := bags[0], o.rows
	if o.intoTable {
		got = bags[1]
	}
	if o.chooses && slices.Equal(ids(got), ids(want)) && len(got.minus(want)) == 0 || got.equal(want) {
		return nil
	}
	return deliveredOnce.violated("%s has %w: %s", o.name, errBehind, got.differenceFrom(want))
}
