package courier

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A tableTarget gathers a sink's changes as writes, which commit with the transfer's advance.
type tableTarget struct {
	*courier
	write client.Write
}

func (t *tableTarget) Resume() (uint64, error) { return 0, nil }
func (t *tableTarget) HidesSteps() bool        { return false }
func (t *tableTarget) Commit() error           { return nil }
func (t *tableTarget) Close()                  {}

func (t *tableTarget) Begin(uint64) error {
	t.write.Table = t.follower.Current().Catalog.Relation(t.relation.Delivery.Table)
	if t.write.Table == nil {
		return errOutdated
	}
	return nil
}

// Write sends an update as an insert, which obeys the table's conflict action.
func (t *tableTarget) Write(changes *types.Chunk) error {
	plain := types.NewChunk(t.relation.Types(), changes.Rows)
	for row := range changes.Rows {
		switch changes.Op(row) {
		case types.Delete:
			plain.AppendFrom(types.Delete, changes, row)
		case types.Insert, types.UpdateInsert:
			plain.AppendFrom(types.Insert, changes, row)
		}
	}
	rows, err := t.wholeRows(t.write.Table, t.relation.Delivery.Columns, plain)
	t.write.Chunks = append(t.write.Chunks, rows)
	return err
}

func (t *tableTarget) take() (writes []client.Write) {
	if t.write.Chunks != nil {
		writes = append(writes, t.write)
	}
	t.write = client.Write{}
	return writes
}

// wholeRows widens changes to some columns of a table with its row ids, defaults and generated columns.
func (c *courier) wholeRows(table *catalog.Relation, columns []int, changes *types.Chunk) (*types.Chunk, error) {
	rows := table.Widen(columns, changes)
	var err error
	for i, column := range table.Columns {
		switch {
		case err != nil || slices.Contains(columns, i):
		case column.Hidden && column.Name == catalog.RowIDColumn:
			rows.Columns[i], err = c.cluster.RowIDVector(c.stop, rows.Rows)
		case column.Default != nil:
			rows.Columns[i], err = c.evaluate(column.Default, rows)
		}
	}
	for i, column := range table.Columns {
		if err == nil && column.Generated != nil {
			rows.Columns[i], err = c.evaluate(column.Generated, rows)
		}
	}
	if err != nil {
		return nil, err
	}
	return rows, checkNotNull(table, rows)
}

// evaluate computes a column. Only a row that is kept can fail: a delete needs nothing but its key.
func (c *courier) evaluate(e *expr.Expr, rows *types.Chunk) (*types.Vector, error) {
	program, err := expr.Compile(e)
	if err != nil {
		return nil, err
	}
	values, failed, err := program.Eval(evaluation(c.env, c.stop), rows)
	for _, failure := range failed {
		if err == nil && rows.Op(failure.Row).Weight() > 0 {
			err = failure.Err
		}
	}
	return values, err
}

func evaluation(e env.Env, stop *env.Cancel) *expr.Context {
	return &expr.Context{
		Zone: time.UTC, NowMicros: e.Now().UnixMicro(), Random: e.Random, Interrupted: stop.Err,
		Sleep: func(d time.Duration) error { return env.Pause(e, stop, d) },
	}
}

func checkNotNull(table *catalog.Relation, rows *types.Chunk) error {
	for i, column := range table.Columns {
		for row := 0; column.NotNull && row < rows.Rows; row++ {
			if rows.Columns[i].IsNull(row) && rows.Op(row).Weight() > 0 {
				return sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", column.Name, table.Name)
			}
		}
	}
	return nil
}
