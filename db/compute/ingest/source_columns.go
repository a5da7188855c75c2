package ingest

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// sourceColumns says which of a source's columns are decoded or computed as a row is read: those
// that the leaf yields, those of the watermark, and those that a generated one among them reads.
// The row as read has the decoded columns and then the generated ones.
type sourceColumns struct {
	// decoded and all list columns of the relation. all is the row as read.
	decoded   []int
	all       []int
	generated []generatedColumn
	// output has the place of each of the leaf's columns in the row as read.
	output []int
}

type generatedColumn struct {
	name    string
	program *expr.Program
}

func newSourceColumns(relation *catalog.Relation, wanted []int) (*sourceColumns, error) {
	decoded, generated := neededColumns(relation, wanted)
	c := &sourceColumns{decoded: decoded, all: slices.Concat(decoded, generated)}
	for _, column := range wanted {
		c.output = append(c.output, c.placeOf(column))
	}
	for _, column := range generated {
		program, err := expr.Compile(c.overRowAsRead(relation.Columns[column].Generated))
		if err != nil {
			return nil, err
		}
		c.generated = append(c.generated, generatedColumn{relation.Columns[column].Name, program})
	}
	return c, nil
}

// neededColumns returns the columns to decode, and the generated ones to compute from them.
func neededColumns(relation *catalog.Relation, wanted []int) (decoded, generated []int) {
	decoded = []int{}
	var need func(e *expr.Expr) bool
	need = func(e *expr.Expr) bool {
		if e.Op != expr.OpColumn || slices.Contains(decoded, e.Index) || slices.Contains(generated, e.Index) {
			return true
		}
		if formula := relation.Columns[e.Index].Generated; formula != nil {
			generated = append(generated, e.Index)
			formula.Walk(need)
		} else {
			decoded = append(decoded, e.Index)
		}
		return true
	}
	for _, column := range wanted {
		need(&expr.Expr{Op: expr.OpColumn, Index: column})
	}
	if w := relation.Watermark; w != nil {
		need(&expr.Expr{Op: expr.OpColumn, Index: w.Column})
		w.Expr.Walk(need)
	}
	return decoded, generated
}

// placeOf returns where a column of the relation is in the row as read.
func (c *sourceColumns) placeOf(column int) int { return slices.Index(c.all, column) }

// overRowAsRead rewrites an expression over the relation's columns.
func (c *sourceColumns) overRowAsRead(e *expr.Expr) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return e
		}
		return expr.Column(c.placeOf(e.Index), e.Type)
	})
}

// generate appends the generated columns to decoded rows, and rejects the rows that fail one.
func (c *sourceColumns) generate(eval *expr.Context, decoded *types.Chunk, reject rejectFunc) (*types.Chunk, error) {
	whole := &types.Chunk{Rows: decoded.Rows, Ops: decoded.Ops, Columns: slices.Clip(decoded.Columns)}
	for _, generated := range c.generated {
		column, failed, err := generated.program.Eval(eval, decoded)
		if err != nil {
			return nil, err
		}
		for _, failure := range failed {
			if err := reject(failure.Row, generated.name+": "+failure.Err.Message); err != nil {
				return nil, err
			}
		}
		whole.Columns = append(whole.Columns, column)
	}
	return whole, nil
}
