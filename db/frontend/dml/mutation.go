package dml

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/constraint"
	"github.com/freshet-db/freshet/db/eventtime"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// mutation turns the rows of a DML statement's query into changes to its table. Every statement's
// rows pass through apply, and then the whole statement through checkKeys.
type mutation struct {
	*bind.Write
	scope *scope.Scope
	ctx   *expr.Context
	// read looks up stored rows. It is nil for COPY, unless that has keys to check.
	read      *query.Execution
	returning result.Projection
	checker   *constraint.Checker
	// upsert is nil without ON CONFLICT.
	upsert *upsert

	// vacated deletes the old keys of the rows that an update moves to other keys. It is written
	// before changes, so that one row may move to where another was.
	vacated, changes spill.List
	// moved holds those rows under their new keys.
	moved spill.List
	// inserts says that some of the changes are new rows.
	inserts bool
	// before holds the rows that are updated, as they were. For a table in a foreign key, after holds what they will be.
	before, after spill.List
	// readsInsertedKeys says that foreign keys count on the rows that the inserts have met.
	readsInsertedKeys bool
	// claims are the keys that the statement takes in unique indexes.
	claims []protocol.Keys
	// changesKeys says that an update changes one of those keys. skipped, inTheWay and refused are as in effect.
	changesKeys bool
	skipped     []protocol.Wanted
	inTheWay    []protocol.Wanted
	refused     []protocol.Wanted
	// written is vacated and then changes, once the statement's rows have ended.
	written spill.List

	// rows counts the rows affected, and returned holds the rows of RETURNING.
	rows     int64
	returned spill.List
	// times has the event times of the affected rows, chunk for chunk with returned, if any can be late.
	times spill.List
}

func newMutation(sc *scope.Scope, ctx *expr.Context, w *bind.Write) (m *mutation, err error) {
	m = &mutation{Write: w, scope: sc, ctx: ctx, checker: constraint.NewChecker(w.Table)}
	sc.System.Sequences.Writes(w.Table.ID)
	m.returning, err = result.Compile(w.Returning)
	if err != nil {
		return nil, err
	}
	if w.OnConflict != nil && len(w.OnConflict.Arbiters) > 0 {
		m.upsert, err = newUpsert(sc.Space(), w.OnConflict)
	}
	return m, err
}

// effect returns what the finished statement would do.
func (m *mutation) effect() effect {
	e := effect{writes: m.writes(), targets: []*catalog.Relation{m.Table}, skipped: m.skipped, inTheWay: m.inTheWay, refused: m.refused}
	if m.read != nil {
		e.basis = m.read.From
	}
	return e
}

func (m *mutation) writes() []client.Write {
	if m.written.Len() == 0 {
		return nil
	}
	return []client.Write{{
		Table:       m.Table,
		Spilled:     m.written.Blocks,
		Chunks:      m.written.Chunks,
		Guarded:     query.IsGuarded(m.Write) || m.claims != nil || m.readsInsertedKeys,
		Claims:      m.claims,
		ChangesKeys: m.changesKeys,
		Watermark:   m.knownWatermark(),
	}}
}

// apply takes a chunk of the statement's query. For UPDATE, each row is the old row followed by the new one.
// Any further columns are for RETURNING.
func (m *mutation) apply(c *types.Chunk) error {
	if err := m.scope.Caller.Cancel.Err(); err != nil {
		return err
	}
	width := len(m.Table.Columns)
	switch {
	case m.Kind == bind.Delete:
		return cmp.Or(m.keep(&m.changes, withOp(c.Project(txn.Positions(0, width)), types.Delete)), m.report(c))
	case m.Kind == bind.Update:
		if err := m.replace(c.Project(txn.Positions(0, width)), c.Project(txn.Positions(width, width))); err != nil {
			return err
		}
		return m.report(&types.Chunk{Rows: c.Rows, Columns: c.Columns[width:]})
	case m.upsert != nil:
		return m.insertOrUpdate(c)
	}
	c, err := m.insert(c)
	if err != nil {
		return err
	}
	return m.report(c)
}

func (m *mutation) keep(list *spill.List, c *types.Chunk) error { return list.Add(m.scope.Space(), c) }

// eachInserted visits the changes that are new rows.
func (m *mutation) eachInserted(visit func(*types.Chunk) error) error {
	if !m.inserts {
		return nil
	}
	return m.changes.Each(func(c *types.Chunk) error {
		if c.Op(0) != types.Insert {
			return nil
		}
		return visit(c)
	})
}

func withOp(c *types.Chunk, op types.Op) *types.Chunk {
	return &types.Chunk{Rows: c.Rows, Columns: c.Columns, Ops: slices.Repeat([]types.Op{op}, c.Rows)}
}

// insert writes rows, and returns them with their row ids.
func (m *mutation) insert(c *types.Chunk) (*types.Chunk, error) {
	if key := m.Table.Layout.Key; len(key) == 1 && txn.IsRowID(m.Table.Columns[key[0].Column]) {
		first, err := m.scope.Caller.Cluster.RowIDs(m.scope.Caller.Cancel, c.Rows)
		if err != nil {
			return nil, err
		}
		ids := types.NewVector(types.Int64, c.Rows)
		for i := range int64(c.Rows) {
			ids.Ints = append(ids.Ints, first+i)
		}
		c = &types.Chunk{Rows: c.Rows, Columns: slices.Clone(c.Columns)}
		c.Columns[key[0].Column] = ids
	}
	m.inserts = true
	if err := m.checkRows(nil, c); err != nil {
		return nil, err
	}
	return c, m.keep(&m.changes, c)
}

// replace writes rows in place of old ones. A row whose key changes is deleted under the old key first,
// unless it is late: the table then rejects both halves of the update, and the old row stays.
func (m *mutation) replace(old, updated *types.Chunk) error {
	if err := m.checkRows(old, updated); err != nil {
		return err
	}
	if err := m.keep(&m.before, old); err != nil {
		return err
	}
	if m.scope.Catalog.InForeignKey(m.Table) {
		if err := m.keep(&m.after, updated); err != nil {
			return err
		}
	}
	pairs := types.NewChunk(m.Table.Types(), 2*old.Rows)
	var moved []int32
	var oldKey, newKey []byte
	watermark := m.knownWatermark()
	for i := range old.Rows {
		oldKey = txn.AppendRowKey(oldKey[:0], m.Table, old, i)
		newKey = txn.AppendRowKey(newKey[:0], m.Table, updated, i)
		late := watermark != nil && eventtime.Behind(updated.Columns[m.Table.Watermark.Column], i, *watermark)
		if late || bytes.Equal(oldKey, newKey) {
			pairs.AppendFrom(types.UpdateDelete, old, i)
		} else {
			moved = append(moved, int32(i))
			pairs.AppendFrom(types.UpdateDelete, updated, i)
		}
		pairs.AppendFrom(types.UpdateInsert, updated, i)
	}
	if moved != nil {
		err := cmp.Or(m.keep(&m.vacated, withOp(old.Take(moved), types.Delete)), m.keep(&m.moved, updated.Take(moved)))
		if err != nil {
			return err
		}
	}
	return m.keep(&m.changes, pairs)
}

// report counts affected rows, and evaluates RETURNING on them.
func (m *mutation) report(c *types.Chunk) error {
	m.rows += int64(c.Rows)
	if canBeLate(m.Table) {
		if err := m.keep(&m.times, c.Project([]int{m.Table.Watermark.Column})); err != nil {
			return err
		}
	}
	if len(m.returning) == 0 {
		return nil
	}
	returned, err := m.returning.Eval(m.ctx, c)
	if err != nil {
		return err
	}
	return m.keep(&m.returned, returned)
}

// checkRows fails on the first row that breaks a constraint of its own. Old is nil unless the rows are updated.
func (m *mutation) checkRows(old, c *types.Chunk) error {
	return m.checker.EachViolationOfUpdate(m.ctx, old, c, func(row int, violation *sqlerr.Error) error {
		if violation.Subject.Table == "" {
			return violation
		}
		return violation.WithDetail("Failing row contains (%s).", m.formatRow(c, row))
	})
}

// formatRow writes a row for the detail of an error.
func (m *mutation) formatRow(c *types.Chunk, row int) string {
	const maxValueBytes = 64
	var values []string
	for i, column := range m.Table.Columns {
		if column.Hidden || column.Dropped {
			continue
		}
		value := "null"
		if !c.Columns[i].IsNull(row) {
			value = string(types.AppendText(nil, column.Type, c.Columns[i].Datum(row), m.ctx.Zone))
		}
		if len(value) > maxValueBytes {
			value = strings.ToValidUTF8(value[:maxValueBytes], "") + "..."
		}
		values = append(values, value)
	}
	return strings.Join(values, ", ")
}
