package ingest

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/constraint"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A tableLoader writes what a table's connector reads to that table. The rows are logged with the
// offsets, and come back to the job as any client's writes do, so conflicts are checked against them.
type tableLoader struct {
	env     env.Env
	actor   Actor
	leaf    *plan.Node
	table   *catalog.Relation
	ids     *rowIDs
	checker *constraint.Checker
	session func(*expr.Expr, []types.Datum) (types.Datum, error)
	// correctable says that the table can take back a file's rows. With a primary key, that takes owners.
	correctable bool
	owners      *keyOwners
	// written and missed are kept only for a format that can leave a value unchanged.
	written *writtenRows
	missed  *missedChanges
}

func newTableLoader(e env.Env, actor Actor, leaf *plan.Node, table *catalog.Relation, ids *rowIDs) *tableLoader {
	l := &tableLoader{
		env: e, actor: actor, leaf: leaf, table: table, ids: ids,
		checker: constraint.NewChecker(table),
		session: actor.State().Catalog.JobSession(table),
	}
	// Rows that are read again could be late, or be merged with those that they are to replace.
	action := table.Conflict.Action
	merges := action == catalog.Ignore || action == catalog.UpdateIfNotNull || len(table.Conflict.VersionColumns) > 0
	l.correctable = !merges && !table.AppendOnly && table.Watermark == nil && !table.Forgets()
	if l.correctable && action != catalog.NoConflict {
		l.owners = &keyOwners{table: table, actor: actor, entries: actor.Table(leaf.ID, ownersTable)}
	}
	return l
}

func (l *tableLoader) evaluation() *expr.Context {
	eval := evalAtWallClock(l.env, l.actor)
	eval.Session = l.session
	return eval
}

// defaults returns what gives a value to a column that a message leaves out, or nil if all are NULL.
func (l *tableLoader) defaults() func(column int) (types.Datum, error) {
	if !slices.ContainsFunc(l.table.Columns, func(c catalog.Column) bool { return c.DefaultValue() != nil }) {
		return nil
	}
	return func(column int) (types.Datum, error) {
		value := l.table.Columns[column].DefaultValue()
		if value == nil {
			return types.Null, nil
		}
		eval := l.evaluation()
		eval.Memory = nil // a decoder takes any error for the message's fault, and a shortage must not reject it
		return expr.Evaluate(eval, value)
	}
}

// check rejects the new rows that break a constraint. The chunk has the leaf's columns.
func (l *tableLoader) check(c *types.Chunk, reject rejectFunc) error {
	whole := l.table.Widen(l.leaf.Source.Columns, c)
	return l.checker.EachViolation(l.evaluation(), whole, func(row int, violation *sqlerr.Error) error {
		return reject(row, violation.Message)
	})
}

// load writes the leaf's rows to the table. It adds the columns that the leaf lacks, which are
// dropped ones and the row id.
func (l *tableLoader) load(s *split, c *types.Chunk) (err error) {
	if c.Rows == 0 {
		return nil
	}
	whole := &types.Chunk{Rows: c.Rows, Ops: c.Ops, Columns: make([]*types.Vector, len(l.table.Columns))}
	for i, position := range l.leaf.Source.Columns {
		whole.Columns[position] = c.Columns[i]
	}
	for position, column := range l.table.Columns {
		if column.Dropped {
			whole.Columns[position] = types.Repeat(column.Type, types.Null, c.Rows)
		} else if column.Hidden {
			whole.Columns[position], err = l.rowIDs(s, whole)
			if err != nil {
				return err
			}
		}
	}
	whole, err = l.trace(s, whole)
	if err != nil {
		return err
	}
	if l.written != nil {
		l.written.add(whole)
	}
	l.actor.WriteTable(l.leaf.ID, l.table, whole)
	return nil
}

// rowIDs returns the ids of a split's rows. If rows that the table has are to be overwritten, it makes the rows do so.
func (l *tableLoader) rowIDs(s *split, rows *types.Chunk) (*types.Vector, error) {
	if s.file == nil || !l.correctable {
		return l.ids.next(rows.Rows)
	}
	ids, overwrites, err := s.file.Numbered.next(rows.Rows, l.ids)
	if overwrites {
		rows.Ops = slices.Repeat([]types.Op{types.UpdateInsert}, rows.Rows)
	}
	return ids, err
}

// trace notes which file some whole rows are from. It returns them less those whose keys a later file has.
func (l *tableLoader) trace(s *split, rows *types.Chunk) (*types.Chunk, error) {
	switch {
	case s.restores != nil:
		return l.owners.take(s.restores, rows, restored)
	case s.file != nil && l.owners != nil:
		l.owners.noteEnds(s, rows)
		return l.owners.take(s.file, rows, owned)
	case s.file != nil && !l.correctable:
		s.file.Untraced = true
	}
	return rows, nil
}

func (l *tableLoader) checkpoint() {
	l.ids.checkpoint()
	if l.written != nil {
		l.written.catchUp()
		l.missed.catchUp()
	}
}
