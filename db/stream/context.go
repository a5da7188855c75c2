package stream

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// An operatorContext is what an operator is given of its pipeline: its plan node, its host, and
// where its output goes.
type operatorContext struct {
	node     *plan.Node
	host     Host
	stage    *stage
	out      consumer
	progress *progress
	clock    *clock
}

// expiryOf returns nil unless the state that the operator keeps of an input expires.
func (ctx operatorContext) expiryOf(input int) *opstate.Expiry {
	for i, planned := range ctx.node.Expiries {
		if planned.Input == input {
			return ctx.progress.expiries[i]
		}
	}
	return nil
}

// openTable opens one of the operator's state tables, which expires with its first input.
func (ctx operatorContext) openTable(n int) opstate.Backing {
	return opstate.NewBacking(ctx.host.Table(ctx.node.ID, n), ctx.expiryOf(0))
}

// newCache returns a cache for keys that, if the operator's state expires, include its time.
func (ctx operatorContext) newCache() *opstate.Cache {
	return opstate.NewCache(ctx.host, ctx.expiryOf(0))
}

// layout returns the name that the stored plan gives to one part of the operator's state.
func (ctx operatorContext) layout(part int) plan.LayoutName {
	invariant.Check(part < len(ctx.node.State), "stream: a plan has no state layouts: see planversion.Stamp")
	return ctx.node.State[part].Name
}

// emit hands on a chunk unless it is empty.
func (ctx operatorContext) emit(c *types.Chunk) error {
	if c.Rows == 0 {
		return nil
	}
	return ctx.out(c)
}

// emitRows hands on some rows of a chunk, given in ascending order.
func (ctx operatorContext) emitRows(c *types.Chunk, rows []int32) error {
	if len(rows) == c.Rows {
		return ctx.emit(c)
	}
	return ctx.emit(c.Take(rows))
}

// interrupted returns an error once the run has been told to stop. Long loops poll it.
func (ctx operatorContext) interrupted() error {
	if check := ctx.host.Eval().Interrupted; check != nil {
		return check()
	}
	return nil
}

// constant evaluates a bigint that reads no column. An absent or NULL one gives otherwise.
func (ctx operatorContext) constant(e *expr.Expr, otherwise int64) (int64, error) {
	if e == nil {
		return otherwise, nil
	}
	value, err := expr.Evaluate(ctx.host.Eval(), e)
	if err != nil || value.Null {
		return otherwise, err
	}
	return value.Int, nil
}

// fail accounts for weight copies of a row that fail an expression. A source's row can never be
// fixed, so it is rejected. Any other is counted as a view error. That count depends on the row
// alone, so retracting the row cancels it.
func (ctx operatorContext) fail(expression string, c *types.Chunk, failure expr.RowError, weight int64) {
	if !ctx.node.FromSource {
		ctx.report(expression, failure.Err, weight)
		return
	}
	for range weight {
		payload := RowText(c, failure.Row, ctx.host.Eval().Zone)
		ctx.host.Reject(payload, fmt.Sprintf("%s: %s", expression, failure.Err.Message))
	}
}

// failRows calls fail for rows of an input chunk.
func (ctx operatorContext) failRows(expression string, c *types.Chunk, failed []expr.RowError) {
	for _, failure := range failed {
		ctx.fail(expression, c, failure, c.Op(failure.Row).Weight())
	}
}

// report changes the count of a view error.
func (ctx operatorContext) report(expression string, err *sqlerr.Error, count int64) {
	ctx.host.ReportError(types.ErrorRow{Expression: expression, Code: err.Code, Message: err.Message, Count: count})
}

// RowText spells out a rejected row.
func RowText(c *types.Chunk, row int, zone *time.Location) string {
	text := []byte{'('}
	for i, column := range c.Columns {
		if i > 0 {
			text = append(text, ", "...)
		}
		if column.IsNull(row) {
			text = append(text, "NULL"...)
		} else {
			text = types.AppendText(text, column.Type, column.Datum(row), zone)
		}
	}
	return string(append(text, ')'))
}

// columnName names a column of the node's inputs, laid side by side.
func (ctx operatorContext) columnName(column int) string {
	rest := column
	for _, input := range ctx.node.Inputs {
		if rest < len(input.Types) {
			if rest < len(input.Names) {
				return input.Names[rest]
			}
			break
		}
		rest -= len(input.Types)
	}
	return fmt.Sprintf("column%d", column+1)
}

// describe gives an expression over the node's inputs as SQL.
func (ctx operatorContext) describe(e *expr.Expr) string { return e.Format(ctx.columnName) }

// describeCall gives an aggregate or window call as SQL.
func (ctx operatorContext) describeCall(call plan.AggregateCall) string {
	text := call.Name + "("
	for i, arg := range call.Args {
		if i > 0 {
			text += ", "
		}
		text += ctx.columnName(arg)
	}
	return text + ")"
}
