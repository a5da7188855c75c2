package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/sim/world"
)

const (
	// A territory has this many ids, of which it uses the first usedIDs.
	territoryIDs = 100
	usedIDs      = 10
	keyedTables  = 2
)

// tableNames lists the tables with a primary key first.
var tableNames = [...]string{"keyed1", "keyed2", "heap"}

// contents is a territory's rows in each table.
type contents [len(tableNames)]bag

// A territory is a range of ids that one writer changes, one transaction after another. A writer
// that is left in doubt moves to a new territory, since its transaction may land at any later time.
type territory struct {
	first value
	// history ends with the transaction that is in flight or in doubt, if there is one.
	history []contents
	// acknowledged and seen are the latest positions in history that were, by a writer and a reader.
	acknowledged, seen int
}

// tables is the workload of INSERT, UPDATE and DELETE. It checks that every read shows each
// territory as it was after some transaction, and no earlier than it is known to have been.
type tables struct {
	*world.World
	territories []*territory
	final       contents
}

func newTables(w *world.World) *tables { return &tables{World: w} }

func (t *tables) schema() (statements []string) {
	for i, name := range tableNames {
		key := ""
		if i < keyedTables {
			key = ", PRIMARY KEY (id)"
		}
		statements = append(statements,
			fmt.Sprintf("CREATE TABLE %s (%s%s)", name, rowColumns, key),
			fmt.Sprintf("CREATE MATERIALIZED VIEW %s_copy AS SELECT * FROM %[1]s", name))
	}
	return statements
}

func (t *tables) relations() (relations []*relation) {
	for i, name := range tableNames {
		relations = append(relations, &relation{name: name, final: func() bag { return t.final[i] }})
	}
	return relations
}

func (t *tables) activities() []activity {
	return []activity{
		{"writer1", time.Second, t.writer()},
		{"writer2", time.Second, t.writer()},
		{"reader1", 2 * time.Second, t.readSome},
		{"reader2", 2 * time.Second, t.readSome},
		{"lingerer", time.Second, t.readSlowly},
		{"holder", time.Second, holdSnapshot},
	}
}

func (t *tables) writer() func(*client) error {
	var own *territory
	return func(c *client) error {
		if own == nil {
			own = &territory{first: value(len(t.territories) * territoryIDs), history: []contents{{}}}
			t.territories = append(t.territories, own)
		}
		err := t.write(c, own)
		if inDoubt(err) {
			c.driver.Probe("client: write in doubt")
			own = nil
		}
		return err
	}
}

func (t *tables) write(c *client, own *territory) error {
	next := own.history[own.acknowledged]
	var statements, tags []string
	for range pick(t.World, 1, 1, 1, 2, 4) {
		table := t.Rand.IntN(len(tableNames))
		statement, tag := pick(t.World, t.insert, t.insert, t.update, t.delete)(table, own.first, &next[table])
		statements, tags = append(statements, statement), append(tags, tag)
	}
	own.history = append(own.history, next)
	answers, err := c.atomically(statements...)
	if err == nil {
		own.acknowledged++
		for i, a := range answers {
			if a.tag != tags[i] {
				return readsAreCurrent.violated("%s answered %s, not %s", statements[i], a.tag, tags[i])
			}
		}
	} else if !inDoubt(err) {
		own.history = own.history[:own.acknowledged+1]
		if own.seen > own.acknowledged {
			return acknowledgedSurvives.violated("a transaction was read, and then failed for certain: %v", err)
		}
	}
	return err
}

// insert, update and delete each draw a statement, apply it to rows, and return it with its command tag.
func (t *tables) insert(table int, first value, rows *bag) (statement, tag string) {
	var values []string
	for _, offset := range t.Rand.Perm(usedIDs)[:pick(t.World, 1, 1, 2, 6)] {
		added := drawRow(t.World, first+value(offset))
		*rows = append(rows.where(func(r row) bool { return table >= keyedTables || r.id != added.id }), added)
		values = append(values, added.String())
	}
	return fmt.Sprintf("INSERT INTO %s VALUES %s", tableNames[table], strings.Join(values, ", ")), fmt.Sprint("INSERT 0 ", len(values))
}

func (t *tables) update(table int, first value, rows *bag) (statement, tag string) {
	condition, chosen := t.drawCondition(first)
	k, changed := drawRow(t.World, 0).k, rows.where(chosen)
	*rows = rows.minus(changed)
	for _, r := range changed {
		*rows = append(*rows, row{r.id, k, plus(r.v, 1)})
	}
	return fmt.Sprintf("UPDATE %s SET k = %v, v = v + 1 WHERE %s", tableNames[table], k, condition), fmt.Sprint("UPDATE ", len(changed))
}

func (t *tables) delete(table int, first value, rows *bag) (statement, tag string) {
	condition, chosen := t.drawCondition(first)
	gone := rows.where(chosen)
	*rows = rows.minus(gone)
	return fmt.Sprintf("DELETE FROM %s WHERE %s", tableNames[table], condition), fmt.Sprint("DELETE ", len(gone))
}

func (t *tables) drawCondition(first value) (sql string, holds func(row) bool) {
	low := first + value(t.Rand.IntN(usedIDs))
	high := low + pick[value](t.World, 0, 2, usedIDs)
	sql = fmt.Sprintf("id BETWEEN %v AND %v", low, high)
	if low == high {
		sql = fmt.Sprintf("id = %v", low)
	}
	return sql, func(r row) bool { return low <= r.id && r.id <= high }
}

func (t *tables) readSome(c *client) error {
	_, err := t.read(c, t.Rand.Perm(len(tableNames))[:1+t.Rand.IntN(len(tableNames))], readsAreCurrent)
	return err
}

// readSlowly holds one snapshot through compactions and collections.
func (t *tables) readSlowly(c *client) error {
	c.lingers = 5 * time.Second
	_, err := t.read(c, t.Rand.Perm(len(tableNames)), readsAreCurrent)
	return err
}

func (t *tables) verify(c *client) (err error) {
	t.final, err = t.read(c, t.Rand.Perm(len(tableNames)), acknowledgedSurvives)
	return err
}

// read checks some tables, each as itself or through its copy. It blames old contents on stale.
func (t *tables) read(c *client, chosen []int, stale checker) (got contents, err error) {
	var froms []string
	for _, table := range chosen {
		froms = append(froms, tableNames[table]+pick(t.World, "", "_copy"))
	}
	floors := map[*territory]int{}
	for _, each := range t.territories {
		floors[each] = max(each.acknowledged, each.seen)
	}
	bags, err := c.readTogether(froms...)
	if err != nil {
		return got, err
	}
	for i, table := range chosen {
		got[table] = bags[i]
	}
	for _, each := range t.territories {
		if err := each.observe(got, chosen, floors[each], stale); err != nil {
			return got, fmt.Errorf("%w, when %s read %v", err, c.name, froms)
		}
	}
	return got, nil
}

// observe finds what was read in the territory's history, from floor on.
func (t *territory) observe(got contents, chosen []int, floor int, stale checker) error {
	for table, rows := range got {
		got[table] = rows.where(func(r row) bool { return t.first <= r.id && r.id < t.first+territoryIDs })
	}
	matches := func(state contents) bool {
		return !slices.ContainsFunc(chosen, func(table int) bool { return !state[table].equal(got[table]) })
	}
	if i := slices.IndexFunc(t.history[floor:], matches); i >= 0 {
		t.seen = max(t.seen, floor+i)
		return nil
	}
	if i := slices.IndexFunc(t.history, matches); i >= 0 {
		return stale.violated("ids from %v are as after transaction %d, though %d was known to be in", t.first, i, floor)
	}
	return acknowledgedSurvives.violated("ids from %v are %v, which no whole transaction left; the candidates are %v", t.first, got, t.history[floor:])
}
