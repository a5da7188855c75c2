// Package rewrite gives all the rows of a table a new shape: other types, other values or another key.
//
// The rows are computed in the session, while its transaction keeps other writers out. They stay in memory or in
// scratch files, where only that transaction reads them. At COMMIT they are uploaded, and one log entry makes them the table's
// together with its new definition. So a crash leaves the old table or the new.
package rewrite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/constraint"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Plan says how to rewrite a table.
type Plan struct {
	// Table is the new version.
	Table *catalog.Relation
	// Row computes a new row from an old one. If Table has one more column, that gets new row ids.
	Row []*expr.Expr
	// Checks are those of Table's that the new rows could break.
	Checks []catalog.Check
	// Readers are the jobs that go on reading the table.
	Readers []catalog.ID
}

// Run computes the new rows from those that a scope sees, and checks them against NOT NULL, the checks and the primary key.
func (p *Plan) Run(sc *scope.Scope) (*txn.Rewritten, error) {
	// The old rows go, so no reader may be left behind at an epoch that needs them.
	if err := sc.Snapshot.Await(sc.Caller.Cancel, append(slices.Clone(p.Readers), p.Table.ID), false); err != nil {
		return nil, err
	}
	values, err := result.Compile(p.Row)
	if err != nil {
		return nil, err
	}
	checked := *p.Table
	checked.Checks = p.Checks
	r := run{
		scope:   sc,
		ctx:     sc.Evaluation(nil),
		values:  values,
		checker: constraint.NewChecker(&checked),
		rows:    txn.NewRewritten(sc.Space(), p.Table, sc.Snapshot.ReadAt().Epoch),
	}
	if err := p.eachOld(sc, r.convert); err != nil {
		return nil, err
	}
	duplicate, row, err := r.rows.Finish()
	if duplicate != nil && err == nil {
		err = r.errDuplicate(duplicate, row)
	}
	return r.rows, err
}

// eachOld reads the table. If the order shows in the new values, as in a serial column's, it is that of the key.
func (p *Plan) eachOld(sc *scope.Scope, visit func(*types.Chunk) error) error {
	table := sc.Catalog.Relation(p.Table.ID)
	rows, err := sc.ScanTable(table.ID, txn.AllColumns(table))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(p.Row, func(e *expr.Expr) bool { return e.Volatility() == expr.Volatile }) {
		return result.ForEach(rows, visit)
	}
	sorted := sc.Space().NewMap()
	defer sorted.Close()
	var key, value []byte
	err = result.ForEach(rows, func(c *types.Chunk) error {
		for row := range c.Rows {
			key, value = txn.AppendRowKey(key[:0], table, c, row), types.AppendRow(value[:0], c.Columns, row)
			if err := sorted.Add(key, value); err != nil {
				return err
			}
		}
		return sc.Caller.Cancel.Err()
	})
	if err != nil {
		return err
	}
	return eachChunk(sc.Space(), sorted, table.Types(), visit)
}

// eachChunk visits the rows that are the values of a map.
func eachChunk(space *spill.Space, rows *spill.Map, columns []types.Type, visit func(*types.Chunk) error) error {
	c, sizeBytes := types.NewChunk(columns, 0), 0
	err := rows.Scan(nil, func(_, row []byte) (bool, error) {
		if _, err := types.DecodeRow(row, columns, c.Columns); err != nil {
			return false, err
		}
		c.EndRow(types.Insert)
		sizeBytes += len(row)
		if c.Rows < types.ChunkRows && !space.Full(sizeBytes) {
			return true, nil
		}
		full := c
		c, sizeBytes = types.NewChunk(columns, 0), 0
		return true, visit(full)
	})
	if err != nil || c.Rows == 0 {
		return err
	}
	return visit(c)
}

// run is one execution of a Plan.
type run struct {
	scope   *scope.Scope
	ctx     *expr.Context
	values  result.Projection
	checker *constraint.Checker
	rows    *txn.Rewritten
}

func (r *run) convert(old *types.Chunk) error {
	computed, err := r.values.Eval(r.ctx, old)
	if err != nil {
		return err
	}
	c := &types.Chunk{Rows: computed.Rows, Columns: slices.Clone(computed.Columns)}
	if len(c.Columns) < len(r.rows.Table.Columns) {
		if err := r.addRowIDs(c); err != nil {
			return err
		}
	}
	if err := r.checker.CheckExisting(r.ctx, c); err != nil {
		return err
	}
	return cmp.Or(r.rows.Add(c), r.scope.Caller.Cancel.Err())
}

func (r *run) addRowIDs(c *types.Chunk) error {
	caller := r.scope.Caller
	first, err := caller.Cluster.RowIDs(caller.Cancel, c.Rows)
	ids := types.NewVector(types.Int64, c.Rows)
	for i := range int64(c.Rows) {
		ids.Ints = append(ids.Ints, first+i)
	}
	c.Columns = append(c.Columns, ids)
	return err
}

func (r *run) errDuplicate(c *types.Chunk, row int) error {
	table := r.rows.Table
	var names, values []string
	for _, key := range table.Layout.Key {
		column := table.Columns[key.Column]
		value := "null"
		if d := c.Columns[key.Column].Datum(row); !d.Null {
			value = string(types.AppendText(nil, column.Type, d, r.ctx.Zone))
		}
		names = append(names, column.Name)
		values = append(values, value)
	}
	return sqlerr.New(sqlerr.UniqueViolation, "could not create unique index %q", table.PrimaryKeyName()).
		About(sqlerr.Subject{Table: table.Name, Constraint: table.PrimaryKeyName()}).
		WithDetail("Key (%s)=(%s) is duplicated.", strings.Join(names, ", "), strings.Join(values, ", "))
}
