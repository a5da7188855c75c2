package dml

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var errAffectedTwice = sqlerr.New(sqlerr.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
	WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")

// upsert is the state of INSERT ... ON CONFLICT.
type upsert struct {
	// update is empty for DO NOTHING.
	update result.Projection
	where  *expr.Program
	// stage runs the clause's Stage. It is nil if there is none.
	stage    func(input *types.Chunk) (types.Reader, error)
	arbiters []*arbiter
	// skipped has the keys of the rows that were in the way, and are left as they are.
	skipped rowlock.Keys
	// updated holds the primary keys of the rows that the statement has updated.
	updated *spill.Map
}

// arbiter finds the rows that conflict on a primary key or a unique index.
type arbiter struct {
	*catalog.Relation
	key result.Projection
	// taken holds the keys of the rows that the statement has inserted.
	taken *spill.Map
	// keys has the key of each row of the present chunk, and holders the rows that had them before.
	keys    []string
	holders map[string][]types.Datum
}

func newUpsert(space *spill.Space, clause *bind.OnConflict) (u *upsert, err error) {
	u = &upsert{updated: space.NewMap()}
	for _, r := range clause.Arbiters {
		key, err := result.Compile(r.ClaimedKey())
		if err != nil {
			return nil, err
		}
		u.arbiters = append(u.arbiters, &arbiter{Relation: r, key: key, taken: space.NewMap()})
	}
	u.update, err = result.Compile(clause.Update)
	if err == nil && clause.Where != nil {
		u.where, err = expr.Compile(clause.Where)
	}
	return u, err
}

// close frees what is needed only while rows are proposed. The clause may be nil.
func (u *upsert) close() {
	if u == nil {
		return
	}
	u.updated.Close()
	for _, a := range u.arbiters {
		a.taken.Close()
	}
}

// arbitrates reports whether the clause, which may be nil, deals with conflicts on a table's primary key.
func (u *upsert) arbitrates(table *catalog.Relation) bool {
	return u != nil && slices.ContainsFunc(u.arbiters, func(a *arbiter) bool { return a.ID == table.ID })
}

// keysOf returns the key of each whole row, as values and encoded. "" conflicts with nothing.
func (a *arbiter) keysOf(ctx *expr.Context, rows *types.Chunk) (values *types.Chunk, encoded []string, err error) {
	values, err = a.key.Eval(ctx, rows)
	if err != nil {
		return nil, nil, err
	}
	for row := range rows.Rows {
		if a.Index == nil {
			encoded = append(encoded, string(txn.AppendRowKey(nil, a.Relation, rows, row)))
		} else {
			encoded = append(encoded, txn.UniqueKey(a.Relation, values, row))
		}
	}
	return values, encoded, nil
}

// lookUp sets an arbiter's keys and holders for a chunk of proposed rows.
func (m *mutation) lookUp(a *arbiter, proposed *types.Chunk) error {
	values, keys, err := a.keysOf(m.ctx, proposed)
	if err != nil {
		return err
	}
	a.keys = keys
	a.holders = map[string][]types.Datum{}
	width := len(a.UniqueKey())
	var wanted, suspects []rowstore.Range
	for row, key := range keys {
		if _, repeated := a.holders[key]; key != "" && !repeated {
			a.holders[key] = nil
			wanted = append(wanted, rowstore.Range{Prefix: values.Row(row)[:width]})
			suspects, err = m.scope.Caller.Txn.Writes.AppendClaimants(suspects, m.Table, txn.Claim{Index: a.ID, Key: key})
			if err != nil {
				return err
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	note := func(stored *types.Chunk) error {
		_, keys, err := a.keysOf(m.ctx, stored)
		for row, key := range keys {
			if _, ok := a.holders[key]; ok {
				a.holders[key] = stored.Row(row)
			}
		}
		return err
	}
	if a.Index == nil {
		return m.eachStored(wanted, note)
	}
	return m.eachCandidate(a.Relation, wanted, suspects, note)
}

// insertOrUpdate takes a chunk of rows that INSERT ... ON CONFLICT proposes.
func (m *mutation) insertOrUpdate(c *types.Chunk) error {
	if err := m.checkRows(nil, c); err != nil {
		return err
	}
	for _, a := range m.upsert.arbiters {
		if err := m.lookUp(a, c); err != nil {
			return err
		}
	}
	existing := types.NewChunk(m.Table.Types(), 0)
	fresh, conflicting, err := m.upsert.classify(c.Rows, existing)
	if err == nil && len(m.upsert.update) == 0 {
		conflicting, err = nil, m.skip(existing)
	}
	// written is what becomes of each row of c, so that RETURNING keeps their order.
	written := make([][]types.Datum, c.Rows)
	if err == nil && len(conflicting) > 0 {
		err = m.updateExisting(existing, c, conflicting, written)
	}
	if err == nil && len(fresh) > 0 {
		err = m.insertFresh(c, fresh, written)
	}
	if err != nil {
		return err
	}
	affected := types.NewChunk(m.Table.Types(), c.Rows)
	for _, row := range written {
		if row != nil {
			affected.AppendRow(types.Insert, row)
		}
	}
	return m.report(affected)
}

// classify sorts the proposed rows into fresh ones, which are inserted, and conflicting ones, which meet a
// stored row. It appends the rows that are met to existing.
func (u *upsert) classify(rows int, existing *types.Chunk) (fresh, conflicting []int32, err error) {
	for row := range int32(rows) {
		holder, inserted, err := u.conflictOf(row)
		switch {
		case err != nil:
			return nil, nil, err
		case inserted && len(u.update) > 0:
			return nil, nil, errAffectedTwice
		case holder != nil:
			existing.AppendRow(types.Insert, holder)
			conflicting = append(conflicting, row)
		case !inserted:
			fresh = append(fresh, row)
			if err := u.takeKeys(row); err != nil {
				return nil, nil, err
			}
		}
	}
	return fresh, conflicting, nil
}

// conflictOf returns what a proposed row first meets: a stored row, or one that the statement has inserted.
func (u *upsert) conflictOf(row int32) (holder []types.Datum, inserted bool, err error) {
	for _, a := range u.arbiters {
		holder = a.holders[a.keys[row]]
		inserted, err = a.taken.Has([]byte(a.keys[row]))
		if holder != nil || inserted || err != nil {
			break
		}
	}
	return holder, inserted, err
}

func (u *upsert) takeKeys(row int32) error {
	for _, a := range u.arbiters {
		if a.keys[row] == "" {
			continue
		}
		if err := a.taken.Add([]byte(a.keys[row]), nil); err != nil {
			return err
		}
	}
	return nil
}

// skip notes stored rows that were met, and are left as they are.
func (m *mutation) skip(rows *types.Chunk) error {
	return m.upsert.skipped.AddRows(m.scope.Space(), m.Table, rows)
}

func (m *mutation) insertFresh(c *types.Chunk, fresh []int32, written [][]types.Datum) error {
	inserted, err := m.insert(c.Take(fresh))
	if err != nil {
		return err
	}
	for i, row := range fresh {
		written[row] = inserted.Row(i)
	}
	return nil
}

// filter returns the numbers of the rows that DO UPDATE is to change, and for each what its expressions read.
func (u *upsert) filter(ctx *expr.Context, both *types.Chunk) (kept []int32, input *types.Chunk, err error) {
	if u.stage == nil {
		kept, failed, err := u.where.Filter(ctx, both, nil)
		return kept, both.Take(kept), result.FirstError(failed, err)
	}
	numbers := types.NewVector(types.Int64, both.Rows)
	for i := range int64(both.Rows) {
		numbers.Ints = append(numbers.Ints, i)
	}
	rows, err := u.stage(&types.Chunk{Rows: both.Rows, Columns: append(slices.Clip(both.Columns), numbers)})
	if err != nil {
		return nil, nil, err
	}
	err = result.ForEach(rows, func(c *types.Chunk) error {
		if input == nil {
			input = c.Take(nil)
		}
		for row := range c.Rows {
			kept = append(kept, int32(c.Columns[len(c.Columns)-1].Datum(row).Int))
			input.AppendFrom(types.Insert, c, row)
		}
		return nil
	})
	return kept, input, err
}

// noteUpdates records which of the rows that were met are updated, and which are skipped. A skipped row may be
// met again, but an updated one may not.
func (m *mutation) noteUpdates(existing *types.Chunk, isKept func(row int) bool) error {
	var skipped []int32
	var key []byte
	for row := range existing.Rows {
		key = txn.AppendRowKey(key[:0], m.Table, existing, row)
		again, err := m.upsert.updated.Has(key)
		switch {
		case again:
			err = errAffectedTwice
		case !isKept(row):
			skipped = append(skipped, int32(row))
		case err == nil:
			err = m.upsert.updated.Add(key, nil)
		}
		if err != nil {
			return err
		}
	}
	if skipped == nil {
		return nil
	}
	return m.skip(existing.Take(skipped))
}

// updateExisting applies DO UPDATE. Row i of existing met row conflicting[i] of c.
func (m *mutation) updateExisting(existing, c *types.Chunk, conflicting []int32, written [][]types.Datum) error {
	both := &types.Chunk{Rows: existing.Rows, Columns: slices.Concat(existing.Columns, c.Take(conflicting).Columns)}
	if m.upsert.where != nil || m.upsert.stage != nil {
		kept, input, err := m.upsert.filter(m.ctx, both)
		if err != nil {
			return err
		}
		isKept := func(row int) bool {
			_, found := slices.BinarySearch(kept, int32(row))
			return found
		}
		if err := m.noteUpdates(existing, isKept); err != nil || len(kept) == 0 {
			return err
		}
		both = input
		all := conflicting
		conflicting = nil
		for _, i := range kept {
			conflicting = append(conflicting, all[i])
		}
	} else if err := m.noteUpdates(existing, func(int) bool { return true }); err != nil {
		return err
	}
	updated, err := m.upsert.update.Eval(m.ctx, both)
	if err != nil {
		return err
	}
	for i, row := range conflicting {
		written[row] = updated.Row(i)
	}
	return m.replace(both.Project(txn.AllColumns(m.Table)), updated)
}
