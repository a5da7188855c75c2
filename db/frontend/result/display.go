package result

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	_ "github.com/freshet-db/freshet/db/expr/builtin" // the functions that a projection may call
	"github.com/freshet-db/freshet/db/types"
)

// Formats says which values are binary: none if it is empty, and all alike if it has one entry.
type Formats []bool

// At reports whether value i is binary.
func (f Formats) At(i int) bool { return len(f) > 0 && f[min(i, len(f)-1)] }

// GoesByName reports whether t is an OID whose text form is its object's name, as regclass is.
func GoesByName(t types.Type) bool {
	return t.Kind == types.KindInt64 && t.Alias != 0 && t.Alias != types.Oid.Alias
}

// Display returns rows and their columns with names in place of the OIDs that are sent as text.
func (r *Result) Display(formats Formats, c *types.Chunk) ([]types.Field, *types.Chunk, error) {
	if err := checkBinary(r.Columns, formats, c); err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(r.Columns, func(column types.Field) bool { return GoesByName(column.Type) }) {
		return r.Columns, c, nil
	}
	columns := slices.Clone(r.Columns)
	exprs := make([]*expr.Expr, len(r.Columns))
	for i, column := range columns {
		exprs[i] = expr.Column(i, column.Type)
		if GoesByName(column.Type) && !formats.At(i) {
			var err error
			exprs[i], err = expr.Cast(exprs[i], types.Text, expr.Explicit)
			if err != nil {
				return nil, nil, err
			}
			columns[i].Type = types.Text
		}
	}
	named, err := Compile(exprs)
	if err == nil {
		c, err = named.Eval(r.Ctx, c)
	}
	return columns, c, err
}
