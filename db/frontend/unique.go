package frontend

// A unique index is kept like any other, behind its table, so it is the writers that check it.
// A statement looks up the keys of the rows that it leaves, and claims them. The leader refuses a
// commit whose keys another has claimed since its snapshot, or that has not heard of an index.

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// claim is a key of a unique index.
type claim struct {
	index catalog.ID
	key   string
}

// claimants lists, for each key, the rows to which a transaction has at some time given it.
type claimants map[claim][]rowstore.Range

// checksUniqueness reports whether a write must read its table for the sake of a unique index.
func (sc *scope) checksUniqueness(w *bind.Write) bool {
	return len(sc.Catalog.UniqueIndexes(w.Table.ID)) > 0
}

// claimUniqueKeys fails if the statement would leave two rows with one key in a unique index.
func (m *mutation) claimUniqueKeys() error {
	indexes := m.read.Catalog.UniqueIndexes(m.Table.ID)
	if len(indexes) == 0 {
		return nil
	}
	own := &overlay{edits: map[string][]edit{}}
	for _, c := range slices.Concat(m.vacated, m.changes) {
		own.add(m.Table, c)
	}
	rows, err := m.rowsLeft(own)
	if err != nil {
		return err
	}
	for _, index := range indexes {
		check := uniqueCheck{mutation: m, index: index, own: own, taken: map[string]bool{}}
		hashes, err := check.run(rows)
		if err != nil {
			return err
		}
		m.claims = append(m.claims, protocol.Keys{Table: index.ID, Hashes: hashes, Guarded: true})
	}
	return nil
}

// rowsLeft returns what the statement's edits make of the rows that they touch.
func (m *mutation) rowsLeft(own *overlay) (*types.Chunk, error) {
	var met []rowstore.Range
	for _, key := range own.keys {
		first := own.edits[key][0]
		if c := own.chunks[first.chunk]; c.Op(int(first.row)) == types.Insert && m.Table.Conflict.Action != catalog.NoConflict {
			met = append(met, pointOf(m.Table, c, int(first.row)))
		}
	}
	before := map[string][]types.Datum{}
	err := m.eachStored(met, func(c *types.Chunk) error {
		for row := range c.Rows {
			before[string(appendRowKey(nil, m.Table, c, row))] = c.Row(row)
		}
		return nil
	})
	rows := types.NewChunk(m.Table.Types(), len(own.keys))
	for _, key := range own.keys {
		if row := own.replay(m.Table, own.edits[key], before[key]); row != nil {
			rows.AppendRow(types.Insert, row)
		}
	}
	return rows, err
}

// eachStored reads some rows of the table as they were before the statement.
func (m *mutation) eachStored(points []rowstore.Range, visit func(*types.Chunk) error) error {
	if len(points) == 0 {
		return nil
	}
	return forEach(m.read.scanStored(m.Table, allColumns(m.Table), points), visit)
}

// pointOf is the range that holds only a whole row's key.
func pointOf(table *catalog.Relation, c *types.Chunk, row int) (point rowstore.Range) {
	for _, key := range table.Layout.Key {
		point.Prefix = append(point.Prefix, c.Columns[key.Column].Datum(row))
	}
	return point
}

// uniqueCheck holds one statement to one index.
type uniqueCheck struct {
	*mutation
	index *catalog.Relation
	own   *overlay
	keys  projection
	// taken holds the keys of the rows that the statement leaves.
	taken map[string]bool
}

func declaredKeys(index *catalog.Relation) (columns []int) {
	for _, key := range index.Layout.Key[:index.Index.DeclaredKeys] {
		columns = append(columns, key.Column)
	}
	return columns
}

// uniqueKey encodes a row of key columns. One with a NULL equals no other, and gives "".
func uniqueKey(keys *types.Chunk, row int) string {
	var key []byte
	for _, column := range keys.Columns {
		if column.IsNull(row) {
			return ""
		}
		key = types.AppendKey(key, column, row, types.Order{})
	}
	return string(key)
}

// run returns the sorted hashes of the rows' keys.
func (u *uniqueCheck) run(rows *types.Chunk) (claimed []uint64, err error) {
	u.keys, err = compile(u.index.UniqueKey())
	if err != nil || rows.Rows == 0 {
		return nil, err
	}
	keys, err := u.keys.eval(u.ctx, rows)
	if err != nil {
		return nil, err
	}
	var wanted, suspects []rowstore.Range
	for row, hash := range types.Hash(nil, keys.Columns, keys.Rows) {
		key := uniqueKey(keys, row)
		if u.taken[key] {
			return nil, u.violation(keys, row)
		}
		if key != "" {
			u.taken[key], claimed, wanted = true, append(claimed, hash), append(wanted, rowstore.Range{Prefix: keys.Row(row)})
			suspects = append(suspects, u.session.txn.recordClaim(claim{u.index.ID, key}, pointOf(u.Table, rows, row))...)
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	slices.Sort(claimed)
	return slices.Compact(claimed), u.eachCandidate(u.index, wanted, suspects, u.refuseTaken)
}

// recordClaim notes that a row has a key, and returns the other rows that were given it before.
func (b *writeBuffer) recordClaim(c claim, row rowstore.Range) (earlier []rowstore.Range) {
	if b.claimants == nil {
		b.claimants = claimants{}
	}
	earlier = b.claimants[c]
	b.claimants[c] = append(earlier, row)
	return earlier
}

// eachCandidate reads the rows that may have the wanted keys of an index: the suspects, and those
// that it has for them. While the index cannot be read, that is every row.
func (m *mutation) eachCandidate(index *catalog.Relation, wanted, suspects []rowstore.Range, visit func(*types.Chunk) error) error {
	from := m.read.from
	if from.Catalog().Relation(index.ID) == nil || from.Creating(index.ID) {
		return forEach(m.read.scanStored(m.Table, allColumns(m.Table), nil), visit)
	}
	if err := from.Await(m.session.cancel, []catalog.ID{index.ID}, false); err != nil {
		return err
	}
	var tableKey []int
	for _, key := range m.Table.Layout.Key {
		tableKey = append(tableKey, slices.IndexFunc(index.Index.Columns, func(e *expr.Expr) bool { return e.Op == expr.OpColumn && e.Index == key.Column }))
	}
	err := forEach(from.Scan(index, tableKey, wanted), func(c *types.Chunk) error {
		for row := range c.Rows {
			suspects = append(suspects, rowstore.Range{Prefix: c.Row(row)})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.eachStored(suspects, visit)
}

// refuseTaken fails on a row that the statement does not touch, and whose key it has taken.
func (u *uniqueCheck) refuseTaken(rows *types.Chunk) error {
	keys, err := u.keys.eval(u.ctx, rows)
	if err != nil {
		return err
	}
	for row := range rows.Rows {
		if u.taken[uniqueKey(keys, row)] && u.own.edits[string(appendRowKey(nil, u.Table, rows, row))] == nil {
			return u.violation(keys, row)
		}
	}
	return u.session.cancel.Err()
}

func (u *uniqueCheck) violation(keys *types.Chunk, row int) error {
	var names, values []string
	for i, column := range declaredKeys(u.index) {
		names = append(names, u.index.Index.Columns[column].Format(func(i int) string { return u.Table.Columns[i].Name }))
		values = append(values, string(types.AppendText(nil, u.index.Columns[column].Type, keys.Columns[i].Datum(row), u.ctx.Zone)))
	}
	return errDuplicateKey(u.index.Name, names, values)
}

// makeUnique has a new index checked once it is built, and refuses one that writers cannot uphold.
func (d *draft) makeUnique(index, on *catalog.Relation) error {
	switch {
	case on.Kind != catalog.Table || d.fedByJob(on):
		return sqlerr.Unsupported("a unique index on anything but a table that only statements write to")
	case slices.ContainsFunc(index.Index.Columns, func(e *expr.Expr) bool { return e.Volatility() != expr.Immutable }):
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "the expressions of a unique index cannot depend on the time zone")
	case d.session.txn.overlay(on.ID) != nil:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cannot create a unique index on %q, which this transaction has written to", on.Name).
			WithHint("Commit first.")
	}
	index.Index.Unique, index.Job.Background = true, false
	d.finish = func() error { return d.session.checkNoDuplicates(index) }
	return nil
}

// checkNoDuplicates fails if a new index holds a key twice.
func (s *Session) checkNoDuplicates(index *catalog.Relation) error {
	var previous string
	checkNeighbours := func(c *types.Chunk) error {
		for row := range c.Rows {
			key := uniqueKey(c, row)
			if key != "" && key == previous {
				return sqlerr.New(sqlerr.UniqueViolation, "could not create unique index %q", index.Name).WithDetail("A key is duplicated.")
			}
			previous = key
		}
		return s.cancel.Err()
	}
	return s.inLatestScope(func(sc *scope) error {
		if err := sc.snapshot.Await(s.cancel, []catalog.ID{index.ID}, false); err != nil {
			return err
		}
		return forEach(sc.snapshot.Scan(index, declaredKeys(index), nil), checkNeighbours)
	})
}
