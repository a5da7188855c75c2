package frontend

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var errAffectedTwice = sqlerr.New(sqlerr.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
	WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")

// upsert is the state of INSERT ... ON CONFLICT.
type upsert struct {
	// update is empty for DO NOTHING.
	update projection
	where  *expr.Program
	// proposed holds the keys that the statement has met.
	proposed map[string]bool
}

func newUpsert(clause *bind.OnConflict) (u *upsert, err error) {
	u = &upsert{proposed: map[string]bool{}}
	if u.update, err = compile(clause.Update); err == nil && clause.Where != nil {
		u.where, err = expr.Compile(clause.Where)
	}
	return u, err
}

func (m *mutation) insertOrUpdate(c *types.Chunk) error {
	if err := m.checkNotNull(c); err != nil {
		return err
	}
	rowOfKey, ranges, err := m.propose(c)
	if err != nil || len(ranges) == 0 {
		return err
	}
	// written is what becomes of each row of c, so that RETURNING keeps their order.
	written := make([][]types.Datum, c.Rows)
	existing := types.NewChunk(m.Table.Types(), 0)
	var conflicting []int32
	err = forEach(m.read.scanStored(m.Table, allColumns(m.Table), ranges), func(stored *types.Chunk) error {
		for i := range stored.Rows {
			existing.AppendFrom(types.Insert, stored, i)
			conflicting = append(conflicting, rowOfKey[string(appendRowKey(nil, m.Table, stored, i))])
		}
		return nil
	})
	if err == nil && len(conflicting) > 0 && len(m.upsert.update) > 0 {
		err = m.updateExisting(existing, c, conflicting, written)
	}
	if err != nil {
		return err
	}
	m.insertFresh(c, rowOfKey, conflicting, written)
	affected := types.NewChunk(m.Table.Types(), c.Rows)
	for _, row := range written {
		if row != nil {
			affected.AppendRow(types.Insert, row)
		}
	}
	return m.report(affected)
}

// propose returns the rows whose keys are new to the statement, and the ranges that look them up.
func (m *mutation) propose(c *types.Chunk) (rowOfKey map[string]int32, ranges []rowstore.Range, err error) {
	rowOfKey = map[string]int32{}
	for i := range c.Rows {
		key := string(appendRowKey(nil, m.Table, c, i))
		if m.upsert.proposed[key] {
			if len(m.upsert.update) > 0 {
				return nil, nil, errAffectedTwice
			}
			continue
		}
		m.upsert.proposed[key], rowOfKey[key] = true, int32(i)
		ranges = append(ranges, pointOf(m.Table, c, i))
	}
	return rowOfKey, ranges, nil
}

func (m *mutation) insertFresh(c *types.Chunk, rowOfKey map[string]int32, conflicting []int32, written [][]types.Datum) {
	var skipped types.Bitmap
	for _, row := range conflicting {
		skipped.Add(int(row))
	}
	var fresh []int32
	for _, row := range slices.Sorted(maps.Values(rowOfKey)) {
		if !skipped.Has(int(row)) {
			fresh, written[row] = append(fresh, row), c.Row(int(row))
		}
	}
	if fresh != nil {
		m.changes = append(m.changes, c.Take(fresh))
	}
}

// updateExisting applies DO UPDATE. Row i of existing met row conflicting[i] of c.
func (m *mutation) updateExisting(existing, c *types.Chunk, conflicting []int32, written [][]types.Datum) error {
	both := &types.Chunk{Rows: existing.Rows, Columns: slices.Concat(existing.Columns, c.Take(conflicting).Columns)}
	if m.upsert.where != nil {
		kept, failed, err := m.upsert.where.Filter(m.ctx, both, nil)
		if err := firstError(failed, err); err != nil || len(kept) == 0 {
			return err
		}
		both = both.Take(kept)
		all := conflicting
		conflicting = nil
		for _, i := range kept {
			conflicting = append(conflicting, all[i])
		}
	}
	updated, err := m.upsert.update.eval(m.ctx, both)
	if err != nil {
		return err
	}
	for i, row := range conflicting {
		written[row] = updated.Row(i)
	}
	return m.replace(both.Project(allColumns(m.Table)), updated)
}
