package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The tables workload inserts, updates and deletes, alone and in transactions, and reads the tables and their
// copies. It checks that acknowledged writes survive, that transactions are atomic, and that reads are
// current: each read must show a writer's rows as they were after one of its transactions, and no earlier one
// than is known to have happened.

const (
	// An idRange has this many ids, of which it uses the first usedIDs.
	rangeIDs    = 100
	usedIDs     = 10
	keyedTables = 2
)

// tableNames lists the tables with a primary key first.
var tableNames = [...]string{"keyed1", "keyed2", "heap"}

// contents is an idRange's rows in each table.
type contents [len(tableNames)]model.Multiset

// An idRange is the ids that one writer changes, one transaction after another. A writer that is left in doubt
// moves to a new range, since its transaction may land at any later time.
type idRange struct {
	first model.Value
	// history ends with the transaction that is in flight or in doubt, if there is one.
	history []contents
	// acknowledged is the latest position in history that the writer was told of, and seen the latest that a
	// reader has found.
	acknowledged, seen int
}

// tables has a model for each writer's range of ids, and what the last check read.
type tables struct {
	world  *world.World
	ranges []*idRange
	final  contents
}

func newTables(sim *harness.Simulation) harness.Workload { return &tables{world: sim.World} }

func (t *tables) Schema() (statements []string) {
	for i, name := range tableNames {
		key := ""
		if i < keyedTables {
			key = ", PRIMARY KEY (id)"
		}
		statements = append(statements,
			fmt.Sprintf("CREATE TABLE %s (%s%s) ON CONFLICT OVERWRITE", name, model.Columns, key),
			fmt.Sprintf("CREATE MATERIALIZED VIEW %s_copy AS SELECT * FROM %[1]s", name))
	}
	return statements
}

func (t *tables) relations() (relations []*relation) {
	for i, name := range tableNames {
		relations = append(relations, &relation{name: name, final: func() model.Multiset { return t.final[i] }})
	}
	return relations
}

func (t *tables) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "writer1", Pace: time.Second, Step: t.writer()},
		{Name: "writer2", Pace: time.Second, Step: t.writer()},
		{Name: "reader1", Pace: 2 * time.Second, Step: t.readSome},
		{Name: "reader2", Pace: 2 * time.Second, Step: t.readSome},
		{Name: "lingerer", Pace: time.Second, Step: t.readSlowly},
		{Name: "holder", Pace: time.Second, Step: holdSnapshot},
	}
}

func (t *tables) writer() func(*harness.Client) error {
	var own *idRange
	return func(c *harness.Client) error {
		if own == nil {
			own = &idRange{first: model.Value(len(t.ranges) * rangeIDs), history: []contents{{}}}
			t.ranges = append(t.ranges, own)
		}
		err := t.write(c, own)
		if harness.InDoubt(err) {
			c.Probe("client: write in doubt")
			own = nil
		}
		return err
	}
}

func (t *tables) write(c *harness.Client, own *idRange) error {
	next := own.history[own.acknowledged]
	var statements, tags []string
	for range world.Pick(t.world, 1, 1, 1, 2, 4) {
		table := t.world.Rand.IntN(len(tableNames))
		statement, tag := world.Pick(t.world, t.insert, t.insert, t.update, t.delete)(table, own.first, &next[table])
		statements = append(statements, statement)
		tags = append(tags, tag)
	}
	own.history = append(own.history, next)
	answers, err := c.Transact(statements...)
	if err == nil {
		own.acknowledged++
		for i, a := range answers {
			if a.Tag != tags[i] {
				return promise.ReadsAreCurrent.Violated("%s answered %s, not %s", statements[i], a.Tag, tags[i])
			}
		}
	} else if !harness.InDoubt(err) {
		own.history = own.history[:own.acknowledged+1]
		if own.seen > own.acknowledged {
			return promise.AcknowledgedSurvives.Violated("a transaction was read, and then failed for certain: %v", err)
		}
	}
	return err
}

// insert, update and delete each draw a statement, apply it to rows, and return it with its command tag.
func (t *tables) insert(table int, first model.Value, rows *model.Multiset) (statement, tag string) {
	var values []string
	for _, offset := range t.world.Rand.Perm(usedIDs)[:world.Pick(t.world, 1, 1, 2, 6)] {
		added := model.DrawRow(t.world, first+model.Value(offset))
		*rows = append(rows.Where(func(r model.Row) bool { return table >= keyedTables || r.ID != added.ID }), added)
		values = append(values, added.String())
	}
	return fmt.Sprintf("INSERT INTO %s VALUES %s",
		tableNames[table], strings.Join(values, ", ")), fmt.Sprint("INSERT 0 ", len(values))
}

func (t *tables) update(table int, first model.Value, rows *model.Multiset) (statement, tag string) {
	condition, chosen := t.drawCondition(first)
	k := model.DrawRow(t.world, 0).K
	changed := rows.Where(chosen)
	*rows = rows.Minus(changed)
	for _, r := range changed {
		*rows = append(*rows, model.Row{ID: r.ID, K: k, V: model.Plus(r.V, 1)})
	}
	return fmt.Sprintf("UPDATE %s SET k = %v, v = v + 1 WHERE %s",
		tableNames[table], k, condition), fmt.Sprint("UPDATE ", len(changed))
}

func (t *tables) delete(table int, first model.Value, rows *model.Multiset) (statement, tag string) {
	condition, chosen := t.drawCondition(first)
	gone := rows.Where(chosen)
	*rows = rows.Minus(gone)
	return fmt.Sprintf("DELETE FROM %s WHERE %s", tableNames[table], condition), fmt.Sprint("DELETE ", len(gone))
}

func (t *tables) drawCondition(first model.Value) (sql string, holds func(model.Row) bool) {
	low := first + model.Value(t.world.Rand.IntN(usedIDs))
	high := low + world.Pick[model.Value](t.world, 0, 2, usedIDs)
	sql = fmt.Sprintf("id BETWEEN %v AND %v", low, high)
	if low == high {
		sql = fmt.Sprintf("id = %v", low)
	}
	ids := fmt.Sprint(high)
	for id := low; id <= high; id++ {
		ids += fmt.Sprint(", ", id)
	}
	sql = world.Pick(t.world, sql, sql, sql,
		fmt.Sprintf("id IN (SELECT unnest(ARRAY[%s]))", ids),
		// The clock keeps the array from being known before the statement runs, as a parameter would be.
		fmt.Sprintf("id = ANY (array_append(ARRAY[%s], CASE WHEN now() < '1900-01-01' THEN 0 END))", ids))
	return sql, func(r model.Row) bool { return low <= r.ID && r.ID <= high }
}

func (t *tables) readSome(c *harness.Client) error {
	_, err := t.read(c, t.world.Rand.Perm(len(tableNames))[:1+t.world.Rand.IntN(len(tableNames))], promise.ReadsAreCurrent)
	return err
}

// readSlowly holds one snapshot through compactions and collections.
func (t *tables) readSlowly(c *harness.Client) error {
	c.Linger = 5 * time.Second
	_, err := t.read(c, t.world.Rand.Perm(len(tableNames)), promise.ReadsAreCurrent)
	return err
}

func (t *tables) Verify(c *harness.Client) (err error) {
	t.final, err = t.read(c, t.world.Rand.Perm(len(tableNames)), promise.AcknowledgedSurvives)
	return err
}

// read reads some tables, each as itself or through its copy, and checks them. Contents that are whole but too
// old are a violation of the checker stale.
func (t *tables) read(c *harness.Client, chosen []int, stale promise.Checker) (got contents, err error) {
	var froms []string
	for _, table := range chosen {
		froms = append(froms, tableNames[table]+world.Pick(t.world, "", "_copy"))
	}
	floors := map[*idRange]int{}
	for _, each := range t.ranges {
		floors[each] = max(each.acknowledged, each.seen)
	}
	reads, err := c.ReadTogether(froms...)
	if err != nil {
		return got, err
	}
	for i, table := range chosen {
		got[table] = reads[i]
	}
	for _, each := range t.ranges {
		if err := each.observe(got, chosen, floors[each], stale); err != nil {
			return got, fmt.Errorf("%w, when %s read %v", err, c.Name, froms)
		}
	}
	return got, nil
}

// observe finds what was read in the range's history, from floor on.
func (t *idRange) observe(got contents, chosen []int, floor int, stale promise.Checker) error {
	for table, rows := range got {
		got[table] = rows.Where(func(r model.Row) bool { return t.first <= r.ID && r.ID < t.first+rangeIDs })
	}
	matches := func(state contents) bool {
		return !slices.ContainsFunc(chosen, func(table int) bool { return !state[table].Equal(got[table]) })
	}
	if i := slices.IndexFunc(t.history[floor:], matches); i >= 0 {
		t.seen = max(t.seen, floor+i)
		return nil
	}
	if i := slices.IndexFunc(t.history, matches); i >= 0 {
		return stale.Violated("ids from %v are as after transaction %d, though %d was known to be in", t.first, i, floor)
	}
	return promise.AcknowledgedSurvives.Violated("ids from %v are %v, which no whole transaction left; the candidates are %v",
		t.first, got, t.history[floor:])
}

// holdSnapshot keeps a transaction open, and checks that the objects of its snapshot stay in the bucket. It
// looks at the bucket, since caches could hide their loss from a read. A fault may end the frontend's session,
// and then the objects may go.
func holdSnapshot(c *harness.Client) error {
	held := slices.Sorted(maps.Keys(c.Sim.Audit.Live))
	c.Sleep(500 * time.Millisecond) // for every node to hear of them
	defer c.Disconnect()
	if err := c.QueryEach("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT count(*) FROM heap"); err != nil {
		return err
	}
	held = slices.DeleteFunc(held, func(name string) bool { return !c.Sim.Audit.Live[name] })
	env.WaitAny(c.Sim.Driver, c.Sim.World.Between(2*time.Second, 8*time.Second), &c.Sim.Done)
	for _, name := range held {
		if !c.Sim.Audit.Stored[name] && !c.Sim.Nemesis.Struck {
			return harness.NoLiveObjectCollected.Violated("%s was deleted, though an open transaction's snapshot refers to it",
				name)
		}
	}
	return nil
}
