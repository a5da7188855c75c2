package result

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	_ "github.com/freshet-db/freshet/db/expr/builtin" // the functions that a projection may call
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/textsize"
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
	if err := r.reserveText(c); err != nil {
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

// reserveText reserves room for the longest text among a chunk's rows. The query has counted each row twice,
// which is enough for plain text.
func (r *Result) reserveText(c *types.Chunk) error {
	const uncountedBytes = 256 << 10
	if r.Ctx == nil {
		return nil
	}
	total := 0
	for i, column := range r.Columns {
		if kind := column.Type.Kind; kind != types.KindArray && kind != types.KindStruct && kind != types.KindJsonb && kind != types.KindBytea {
			continue
		}
		longest := 0
		for row := range c.Rows {
			longest = max(longest, textsize.Of(textsize.Plain, column.Type, c.Columns[i].Datum(row)))
		}
		total += longest
	}
	r.text.Close()
	if total <= uncountedBytes {
		return nil
	}
	r.text = r.Ctx.Memory.Open()
	return r.text.Reserve(2*int64(min(total, types.MaxValueBytes)), "the text of a row")
}
