package dml

import (
	"cmp"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A unique index is maintained like any other, after its table has been written, so it is the writers
// that check it. A statement looks up the new keys of the rows that it writes, and claims those keys. The
// leader refuses a commit if another has claimed one of its keys since its snapshot, or if the table
// has a unique index that the commit makes no claims in.

// claimUniqueKeys fails if the statement would leave two rows with one key in a unique index.
func (m *mutation) claimUniqueKeys() error {
	indexes := m.scope.Catalog.UniqueIndexes(m.Table.ID)
	mayChange, err := m.mayChangeKeyOf(indexes)
	if err != nil {
		return err
	}
	if !mayChange && !m.Table.MergeCanFail() {
		for _, index := range indexes {
			m.claims = append(m.claims, protocol.Keys{Table: index.ID, Guarded: true})
		}
		return nil
	}
	own := txn.NewOverlay(m.scope.Space(), m.Table)
	defer own.Close()
	// The first write of a key is then an UpdateDelete only if its row is updated in place.
	addMoved := func(c *types.Chunk) error { return own.Add(withOp(c, types.UpdateInsert)) }
	if err := cmp.Or(m.vacated.Each(own.Add), m.moved.Each(addMoved), m.changes.Each(own.Add)); err != nil {
		return err
	}
	checks := make([]*uniqueCheck, len(indexes))
	for i, index := range indexes {
		checks[i] = &uniqueCheck{mutation: m, index: index, own: own, taken: m.scope.Space().NewMap()}
		defer checks[i].taken.Close()
	}
	err = own.EachPiece(func(piece *txn.Overlay) error {
		rows, err := m.rowsAfter(piece)
		for i := 0; err == nil && i < len(checks); i++ {
			err = checks[i].run(piece, rows)
		}
		return err
	})
	for i := 0; err == nil && i < len(checks); i++ {
		err = checks[i].finish()
	}
	return err
}

// mayChangeKeyOf holds for some indexes unless the statement only deletes rows or updates them in place, and leaves
// the indexes' columns as they are.
func (m *mutation) mayChangeKeyOf(indexes []*catalog.Relation) (may bool, err error) {
	if len(indexes) == 0 || m.Kind == bind.Delete {
		return false, nil
	}
	if m.vacated.Len() > 0 || m.inserts {
		return true, nil
	}
	var columns []int
	for _, index := range indexes {
		for _, key := range index.ClaimedKey() {
			if key.Op != expr.OpColumn {
				return true, nil
			}
			columns = append(columns, key.Index)
		}
	}
	err = m.changes.Each(func(pairs *types.Chunk) error {
		for _, column := range pairs.Select(columns) {
			for old := 0; old < pairs.Rows && !may; old += 2 {
				may = types.CompareRows(column, old, column, old+1, types.Order{}) != 0
			}
		}
		return nil
	})
	return may, err
}

// rowsAfter returns the rows that a piece of the statement touches, as they are after it. It fails if one cannot be merged.
func (m *mutation) rowsAfter(own *txn.Overlay) (*types.Chunk, error) {
	var met []rowstore.Range
	for _, key := range own.Keys() {
		// Only an insert's effect depends on the stored row that it meets.
		if c, row := own.FirstWrite(key); c.Op(row) == types.Insert && m.Table.Conflict.Action != catalog.NoConflict {
			met = append(met, txn.PointOf(m.Table, c, row))
		}
	}
	before := map[string][]types.Datum{}
	err := m.eachStored(met, func(c *types.Chunk) error {
		for row := range c.Rows {
			before[string(txn.AppendRowKey(nil, m.Table, c, row))] = c.Row(row)
		}
		return nil
	})
	rows := types.NewChunk(m.Table.Types(), len(own.Keys()))
	mergeCanFail := m.Table.MergeCanFail()
	for _, key := range own.Keys() {
		if err == nil && mergeCanFail {
			err = own.CheckMerges(m.Table, key, before[key])
		}
		if row := own.Row(m.Table, key, before[key]); row != nil {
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
	return result.ForEach(m.read.ScanStored(m.Table, txn.AllColumns(m.Table), points), visit)
}

// uniqueCheck checks one statement against one index.
type uniqueCheck struct {
	mutation *mutation
	index    *catalog.Relation
	// own has the statement's writes.
	own *txn.Overlay
	// keys computes the index's key from a whole row.
	keys result.Projection
	// taken holds the keys of the rows that the statement writes.
	taken *spill.Map
	// claimed has the hashes of those that are new to their rows.
	claimed rowlock.Keys
	// putOff gathers the keys that more than one row has, while the constraint is deferred. Those of
	// the present piece are in duplicates.
	putOff     spill.List
	duplicates *types.Chunk
}

// run fails if any of the rows of a piece has a key that another row has.
func (u *uniqueCheck) run(piece *txn.Overlay, rows *types.Chunk) (err error) {
	m := u.mutation
	u.keys, err = result.Compile(u.index.ClaimedKey())
	if err != nil || rows.Rows == 0 {
		return err
	}
	keys, err := u.keys.Eval(m.ctx, rows)
	if err != nil {
		return err
	}
	before, err := u.keysBefore(piece)
	if err != nil {
		return err
	}
	writes, rowKeys := &m.scope.Caller.Txn.Writes, txn.KeysOf(m.Table, rows)
	var wanted, suspects []rowstore.Range
	var claimed []uint64
	for row, hash := range types.Hash(nil, keys.Columns, keys.Rows) {
		key := txn.UniqueKey(u.index, keys, row)
		old, updated := before[string(txn.AppendRowKey(nil, m.Table, rows, row))]
		m.changesKeys = m.changesKeys || updated && old != key
		if key == "" {
			continue
		}
		wasFree, err := u.taken.Take([]byte(key))
		if err == nil && !wasFree {
			err = u.duplicate(keys, row)
		}
		if err != nil {
			return err
		}
		// Nobody can take a key that a row keeps, without first writing that row.
		if key == old {
			continue
		}
		claimed = append(claimed, hash)
		wanted = append(wanted, rowstore.Range{Prefix: keys.Row(row)[:u.index.Index.DeclaredKeys]})
		claim := txn.Claim{Index: u.index.ID, Key: key}
		suspects, err = writes.AppendClaimants(suspects, m.Table, claim)
		if err := cmp.Or(err, writes.RecordClaim(claim, rowKeys, row)); err != nil {
			return err
		}
	}
	err = u.claimed.Add(m.scope.Space(), claimed)
	if err == nil && len(wanted) > 0 && m.canLookUp(u.index) {
		err = m.eachCandidate(u.index, wanted, suspects, u.refuseTaken)
	}
	return cmp.Or(err, u.keepDuplicates())
}

// finish follows the last piece, and adds the claims to the mutation.
func (u *uniqueCheck) finish() error {
	m := u.mutation
	if !u.claimed.Empty() && !m.canLookUp(u.index) {
		if err := m.eachCandidate(u.index, nil, nil, u.refuseTaken); err != nil {
			return err
		}
	}
	if u.putOff.Len() > 0 {
		check := txn.Check{Kind: txn.IsUnique, Constraint: u.index.ID, Table: m.Table.ID, Deferral: u.index.Index.Deferral, Keys: u.putOff}
		m.scope.PutOff = append(m.scope.PutOff, check)
	}
	claim, err := m.scope.RowLocks.Describe(protocol.LockSpace{Of: u.index.ID}, &u.claimed, true)
	if err == nil {
		m.claims = append(m.claims, claim)
	}
	return err
}

func (u *uniqueCheck) keepDuplicates() error {
	duplicates := u.duplicates
	if duplicates == nil {
		return nil
	}
	u.duplicates = nil
	return u.mutation.keep(&u.putOff, duplicates)
}

// keysBefore returns the key that each row had which a piece updates in place, by the row's own key.
func (u *uniqueCheck) keysBefore(piece *txn.Overlay) (map[string]string, error) {
	m := u.mutation
	if m.before.Len() == 0 {
		return nil, nil
	}
	old := types.NewChunk(m.Table.Types(), 0)
	var rowKeys []string
	for _, key := range piece.Keys() {
		if c, row := piece.FirstWrite(key); c.Op(row) == types.UpdateDelete {
			old.AppendFrom(types.Insert, c, row)
			rowKeys = append(rowKeys, key)
		}
	}
	keys, err := u.keys.Eval(m.ctx, old)
	if err != nil {
		return nil, err
	}
	before := map[string]string{}
	for row, key := range rowKeys {
		before[key] = txn.UniqueKey(u.index, keys, row)
	}
	return before, nil
}

// canLookUp reports whether an index can be read in the statement's snapshot.
func (m *mutation) canLookUp(index *catalog.Relation) bool {
	job := m.read.From.State().Job(index.ID)
	return job != nil && !job.Outdated && !m.read.From.Creating(index.ID)
}

// eachCandidate reads the rows that may have the wanted keys of an index. Those are the rows that the index
// has under the keys, and the suspects, to which this transaction has given them. While the index cannot be
// read, every row is a candidate.
func (m *mutation) eachCandidate(index *catalog.Relation, wanted, suspects []rowstore.Range, visit func(*types.Chunk) error) error {
	from := m.read.From
	if !m.canLookUp(index) {
		return result.ForEach(m.read.ScanStored(m.Table, txn.AllColumns(m.Table), nil), visit)
	}
	if err := from.Await(m.scope.Caller.Cancel, []catalog.ID{index.ID}, false); err != nil {
		return err
	}
	err := result.ForEach(from.Scan(index, index.Index.KeyColumnsOf(m.Table), wanted), func(c *types.Chunk) error {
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
	m := u.mutation
	keys, err := u.keys.Eval(m.ctx, rows)
	if err != nil {
		return err
	}
	untouched, err := u.own.Unwritten(txn.KeysOf(m.Table, rows))
	if err != nil {
		return err
	}
	for _, row := range untouched {
		taken, err := u.taken.Has([]byte(txn.UniqueKey(u.index, keys, int(row))))
		if err != nil {
			return err
		}
		if !taken {
			continue
		}
		if err := u.duplicate(keys, int(row)); err != nil {
			m.inTheWay = m.storedLocks(rows.Take([]int32{row}), protocol.ForKeyShare)
			return err
		}
	}
	return cmp.Or(u.keepDuplicates(), m.scope.Caller.Cancel.Err())
}

// duplicate fails for a key that two rows have, or has it looked at again if the constraint is deferred.
func (u *uniqueCheck) duplicate(keys *types.Chunk, row int) error {
	sc, deferral := u.mutation.scope, u.index.Index.Deferral
	if !sc.Caller.Txn.Deferred.Defers(u.index.ID, deferral) {
		return u.violation(keys, row)
	}
	u.duplicates = appendRows(u.duplicates, keys, []int32{int32(row)})
	return nil
}

func (u *uniqueCheck) violation(keys *types.Chunk, row int) error {
	columnName := func(i int) string { return u.mutation.Table.Columns[i].Name }
	var names, values []string
	for i, column := range txn.DeclaredKeys(u.index) {
		value := []byte("null")
		if !keys.Columns[i].IsNull(row) {
			value = types.AppendText(nil, u.index.Columns[column].Type, keys.Columns[i].Datum(row), u.mutation.ctx.Zone)
		}
		names = append(names, u.index.Index.Columns[column].Format(columnName))
		values = append(values, string(value))
	}
	return u.mutation.errDuplicateKey(u.index.Name, names, values)
}

// CheckNoDuplicates fails if a new index holds a key twice. Rows with equal keys are neighbours in its scan.
func CheckNoDuplicates(caller *scope.Caller, index *catalog.Relation) error {
	return caller.InLatestScope(func(sc *scope.Scope) error {
		if err := sc.Snapshot.Await(caller.Cancel, []catalog.ID{index.ID}, false); err != nil {
			return err
		}
		return checkNeighbours(caller, index, sc.Snapshot.Scan(index, txn.DeclaredKeys(index), nil))
	})
}

// CheckTableFits is CheckNoDuplicates for an index that has not been built. It reads the table instead.
func CheckTableFits(sc *scope.Scope, index *catalog.Relation) error {
	keys, err := query.SortedKeys(sc, index)
	if err != nil {
		return err
	}
	return checkNeighbours(sc.Caller, index, keys)
}

func checkNeighbours(caller *scope.Caller, index *catalog.Relation, keys types.Reader) error {
	// These keys are only of the rows that the index holds.
	whole := &catalog.Relation{Index: new(*index.Index)}
	whole.Index.Where = nil
	var previous string
	return result.ForEach(keys, func(c *types.Chunk) error {
		for row := range c.Rows {
			key := txn.UniqueKey(whole, c, row)
			if key != "" && key == previous {
				return sqlerr.New(sqlerr.UniqueViolation, "could not create unique index %q", index.Name).
					About(sqlerr.Subject{Constraint: index.Name}).
					WithDetail("A key is duplicated.")
			}
			previous = key
		}
		return caller.Cancel.Err()
	})
}
