package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const mirrorsUpstream checker = "mirrors-upstream"

const (
	upstreamHost = "upstream"
	// clockID is the row of north whose v counts the upstream transactions.
	clockID value = 0
)

// cdc is the workload that mirrors two upstream tables, the second from some time during the faults.
// Together they must always be what they were upstream after some transaction.
type cdc struct {
	*upstream
	// history has the tables after each transaction, and seen is the latest that has been read.
	history [][2]bag
	seen    int
	// southReady says that south has been read, and dropping that the end state has been checked.
	southReady, dropping bool
}

func newCDC(s *simulation) *cdc {
	u := &upstream{remote: remote{World: s.World, name: "the upstream database"}, end: 1, grown: new(env.Latch), slots: map[string]*slot{}}
	s.cluster.databases[upstreamHost] = u.connect
	m := &cdc{upstream: u}
	for range 4 {
		m.transact()
	}
	return m
}

func mirrorOf(table string) string {
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (*) FROM upstream TABLE '%[1]s'", table)
}

func (*cdc) schema() []string {
	return []string{
		"CREATE SOURCE upstream WITH (connector = 'postgres-cdc', hostname = '" + upstreamHost + "', username = 'u', password = 'p', database.name = 'd')",
		mirrorOf("north"),
	}
}

func (m *cdc) activities() []activity {
	return []activity{
		{"application", 700 * time.Millisecond, func(*client) error { m.transact(); return nil }},
		{"mirrorer", 3 * time.Second, m.renewSouth},
		{"comparer", 1500 * time.Millisecond, m.compare},
		m.upsets(),
	}
}

// transact makes a few changes upstream, and moves the clock.
func (m *cdc) transact() {
	var changes []postgres.Event
	for range pick(m.World, 1, 2, 5) {
		changes = append(changes, m.change(uint32(m.Rand.IntN(2))))
	}
	changes = append(changes, m.put(0, clockID, row{clockID, 0, value(len(m.history))}))
	m.Logf("upstream transaction %d at %d leaves %v", len(m.history), m.end, m.tables)
	m.history = append(m.history, m.tables)
	m.write(changes)
}

func (m *cdc) change(table uint32) postgres.Event {
	id, rows := value(1+m.Rand.IntN(6)), m.tables[table]
	r := drawRow(m.World, id)
	i := slices.IndexFunc(rows, func(r row) bool { return r.id == id })
	moved := value(1 + m.Rand.IntN(9))
	switch {
	case m.Chance(0.04):
		m.tables[table] = nil
		return postgres.Event{Kind: postgres.Truncate, Table: table}
	case i < 0:
	case m.Chance(0.25):
		m.tables[table] = rows.minus(rows[i : i+1])
		return postgres.Event{Kind: postgres.Delete, Table: table, Columns: upstreamColumns, Old: textOf(row{id, null, null})}
	default:
		r.k = pick(m.World, r.k, rows[i].k)
		if m.Chance(0.3) && !slices.Contains(ids(rows), moved) {
			r.id = moved
		}
	}
	return m.put(table, id, r)
}

// put inserts a row, or updates the one with an id. An update leaves out k if that stays, as if it were large.
func (m *cdc) put(table uint32, id value, r row) postgres.Event {
	old := m.tables[table].where(func(r row) bool { return r.id == id })
	m.tables[table] = append(m.tables[table].minus(old), r)
	event := postgres.Event{Kind: postgres.Insert, Table: table, Columns: upstreamColumns, New: textOf(r)}
	if len(old) > 0 {
		event.Kind = postgres.Update
		if old[0].k == r.k {
			event.New[1] = postgres.Value{Unchanged: true}
		}
		if r.id != id {
			event.Old = textOf(row{id, null, null})
		}
	}
	return event
}

// renewSouth sometimes drops the table first, so that a run takes several snapshots.
func (m *cdc) renewSouth(c *client) error {
	if m.southReady && m.Chance(0.7) {
		if _, err := c.query("DROP TABLE IF EXISTS south"); err != nil {
			return err
		}
		m.southReady = false
	}
	return m.createSouth(c)
}

func (m *cdc) createSouth(c *client) error {
	if m.southReady {
		return nil
	}
	_, err := c.query(mirrorOf("south"))
	if hasCode(err, sqlerr.ConnectionFailure, sqlerr.ObjectInUse) {
		return nil
	}
	return err
}

func (m *cdc) compare(c *client) error {
	floor := m.seen
	bags, err := c.readTogether(upstreamTables...)
	m.southReady = err == nil
	if hasCode(err, sqlerr.UndefinedTable, sqlerr.ObjectNotInPrerequisiteState) {
		bags, err = c.readTogether("north")
	}
	if err != nil {
		return err
	}
	clock := bags[0].where(func(r row) bool { return r.id == clockID })
	if len(clock) != 1 {
		return mirrorsUpstream.violated("north holds %v, which is part of a transaction", bags[0])
	}
	at := int(clock[0].v)
	for i, got := range bags {
		if want := m.history[at][i]; !got.equal(want) {
			return mirrorsUpstream.violated("%s is not as it was after transaction %d: %s", upstreamTables[i], at, got.differenceFrom(want))
		}
	}
	m.seen = max(m.seen, at)
	if at < floor {
		return mirrorsUpstream.violated("the tables went back from transaction %d to %d", floor, at)
	}
	return nil
}

// verify waits for the tables to catch up and for the slot to pass what is of no concern to them.
// Then it drops the source, which must take the slot along.
func (m *cdc) verify(c *client) error {
	if !m.dropping {
		if err := m.caughtUp(c); err != nil {
			return err
		}
		m.dropping = true
	}
	if _, err := c.query("DROP SOURCE IF EXISTS upstream CASCADE"); err != nil {
		return err
	}
	if len(m.slots) > 0 {
		return mirrorsUpstream.violated("the dropping of the slot has %w", errBehind)
	}
	return nil
}

func (m *cdc) caughtUp(c *client) error {
	if len(m.log) > 0 && m.end == m.log[len(m.log)-1].commit+1 {
		m.write(nil)
	}
	if err := cmp.Or(m.createSouth(c), m.compare(c)); err != nil {
		return err
	}
	if !m.southReady || m.seen < len(m.history)-1 {
		return mirrorsUpstream.violated("the tables have %w: they are at transaction %d of %d", errBehind, m.seen, len(m.history)-1)
	}
	for _, name := range slices.Sorted(maps.Keys(m.slots)) {
		if confirmed := m.slots[name].confirmed; confirmed < m.end {
			return mirrorsUpstream.violated("the slot has %w: it is at %d of %d", errBehind, confirmed, m.end)
		}
	}
	return nil
}
