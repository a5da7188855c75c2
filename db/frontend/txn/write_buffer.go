package txn

import (
	"slices"
	"sort"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/constraint"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var errRulesChanged = sqlerr.New(sqlerr.SerializationFailure,
	"could not serialize access: a table's constraints or conflict action changed after this transaction wrote to it")

// WriteBuffer holds a transaction's writes, in order. The zero value is empty.
type WriteBuffer struct {
	// Space takes what does not fit in memory, for the buffer and for the transaction's statements.
	Space *spill.Space

	writes []buffered
	// length counts the writes as they were added, and savepoints has what it was at each of those.
	length     int
	savepoints []int
	// cost is about the memory that has been added since the writes last spilled, and overlaysCost since the overlays did.
	cost, overlaysCost int
	overlays           map[catalog.ID]*indexedWrites
	// claimants has, for each unique key, the keys of the rows to which the transaction has at some time given it.
	claimants *spill.Map
	// rewritten has an entry for each table whose rows the transaction's DDL has replaced.
	rewritten []*Rewritten
	// unfit, if set, is why the writes no longer fit their tables.
	unfit error
}

// buffered is one write, or several that have been joined.
type buffered struct {
	client.Write
	// position is the buffer's length before it.
	position int
}

// writeOverheadBytes is about what a write takes in memory besides its rows.
const writeOverheadBytes = 512

// Len returns the number of writes, for Truncate to return to.
func (b *WriteBuffer) Len() int { return b.length }

// AddSavepoint lets Truncate return to the present length even after the statement has ended.
func (b *WriteBuffer) AddSavepoint() { b.savepoints = append(b.savepoints, b.length) }

// KeepSavepoints forgets all but the first n.
func (b *WriteBuffer) KeepSavepoints(n int) { b.savepoints = b.savepoints[:n] }

// find returns where the writes from a position on begin.
func (b *WriteBuffer) find(position int) int {
	return sort.Search(len(b.writes), func(i int) bool { return b.writes[i].position >= position })
}

// Timed returns the writes whose rows can be late, in order.
func (b *WriteBuffer) Timed() (timed []client.Write) {
	for _, w := range b.writes {
		if w.Watermark != nil {
			timed = append(timed, w.Write)
		}
	}
	return timed
}

// Err returns why the writes cannot be committed, if DDL has left them unfit for their tables.
func (b *WriteBuffer) Err() error { return b.unfit }

// Add appends writes. If the buffer then holds too much, it moves all its rows to disk.
func (b *WriteBuffer) Add(writes []client.Write) error {
	for _, w := range writes {
		b.writes = append(b.writes, buffered{w, b.length})
		b.length++
		b.cost += writeOverheadBytes
		for _, c := range w.Chunks {
			b.cost += spill.Cost(c)
		}
	}
	if !b.Space.Full(b.cost) {
		return nil
	}
	return b.spill()
}

// Truncate discards all but the first n writes. That is 0, the present length, or the length at a savepoint.
func (b *WriteBuffer) Truncate(n int) {
	if n >= b.length {
		return
	}
	b.writes = slices.Delete(b.writes, b.find(n), len(b.writes))
	b.length = n
	for _, table := range b.overlaid() {
		b.truncateOverlay(table, n)
	}
}

// Temporarily runs work, and then discards the writes that it has added.
func (b *WriteBuffer) Temporarily(work func() error) error {
	defer b.KeepSavepoints(len(b.savepoints))
	defer b.Truncate(b.length)
	b.AddSavepoint()
	return work()
}

// Changes reports whether there is a write to a table.
func (b *WriteBuffer) Changes(table catalog.ID) bool {
	for _, w := range slices.Backward(b.writes) {
		if w.Table.ID == table && (w.HasRows() || w.Truncates) {
			return true
		}
	}
	return false
}

// Follow brings the writes up to a newer catalog. Their rows gain the columns that have been added since, and
// the rows of the tables that the transaction itself dropped are discarded.
func (b *WriteBuffer) Follow(c *catalog.Catalog, dropped []catalog.ID) {
	behind := func(w buffered) bool {
		table := c.Relation(w.Table.ID)
		return slices.Contains(dropped, w.Table.ID) || table != nil && table.Version > w.Table.Version
	}
	if !slices.ContainsFunc(b.writes, behind) {
		return
	}
	// A rollback of DDL returns to the old writes, so they stay as they are.
	b.writes = slices.Clone(b.writes)
	for i := range b.writes {
		w := &b.writes[i].Write
		if !behind(b.writes[i]) {
			continue
		}
		b.discardOverlay(w.Table.ID)
		if slices.Contains(dropped, w.Table.ID) {
			discardRows(w)
		} else {
			b.follow(w, c.Relation(w.Table.ID))
		}
	}
}

// follow brings a write up to a later version of its table. The chunks on disk are widened when they are read.
func (b *WriteBuffer) follow(w *client.Write, table *catalog.Relation) {
	stricter := table.Conflict.Action != w.Table.Conflict.Action || constraint.Gained(w.Table, table) != nil ||
		table.GainedForeignKey(w.Table)
	if stricter && w.HasRows() {
		b.unfit = errRulesChanged
	}
	if w.HasRows() && !keepsShape(table, w.Table) {
		b.unfit = errRulesChanged
		discardRows(w)
	}
	for _, added := range table.Columns[len(w.Table.Columns):] {
		if added.NotNull && added.Missing == nil && w.HasRows() {
			b.unfit = ErrHasNulls(table, added)
		}
	}
	w.Chunks = slices.Clone(w.Chunks)
	for j, chunk := range w.Chunks {
		w.Chunks[j] = widen(chunk, table)
	}
	w.Table = table
}

func discardRows(w *client.Write) { w.Spilled, w.Chunks, w.Truncates = nil, nil, false }

// widen gives rows the columns that their table has gained.
func widen(c *types.Chunk, table *catalog.Relation) *types.Chunk {
	if len(c.Columns) == len(table.Columns) {
		return c
	}
	wide := &types.Chunk{Rows: c.Rows, Ops: c.Ops, Columns: slices.Clone(c.Columns)}
	for _, column := range table.Columns[len(c.Columns):] {
		value := types.Null
		if column.Missing != nil {
			value = *column.Missing
		}
		wide.Columns = append(wide.Columns, types.Repeat(column.Type, value, c.Rows))
	}
	return wide
}

// ErrHasNulls refuses a new NOT NULL column that some rows would have no value for.
func ErrHasNulls(table *catalog.Relation, column catalog.Column) error {
	return sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", column.Name, table.Name).
		WithHint("Give the column a default.")
}

// OutlastsCommit reports whether a write is to be committed. A table that is ON COMMIT DELETE ROWS stays
// empty because its writes never are.
func OutlastsCommit(w client.Write) bool { return w.Table.Persistence != catalog.EmptiedAtCommit }
