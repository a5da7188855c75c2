package builtin

import (
	"strconv"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxRowFields is PostgreSQL's limit on a row constructor.
const maxRowFields = 1664

func defineRows() {
	expr.Define("row() any", expr.LiftDatums(makeRow), expr.NeverFails, expr.SeesNulls)
	expr.Define("row(any...) any", expr.LiftDatums(makeRow), expr.NeverFails, expr.SeesNulls)
	expr.DefineResolver("row", resolveRow)
}

// resolveRow types the field of an untyped argument as text. The argument itself stays untyped, so that a
// later cast of the row can still read it as another type.
func resolveRow(args []*expr.Expr) (*expr.Expr, error) {
	if len(args) > maxRowFields {
		return nil, sqlerr.New(sqlerr.TooManyColumns, "ROW expressions can have at most %d entries", maxRowFields)
	}
	fields := tabulate(len(args), func(i int) types.Field {
		return types.Field{Name: "f" + strconv.Itoa(i+1), Type: args[i].Type}
	})
	for i, field := range fields {
		if field.Type.Kind == types.KindUnknown {
			fields[i].Type = types.Text
		}
	}
	return expr.NewCall("row", types.StructOf(fields...), args...), nil
}

func makeRow(c *expr.CallSite, fields []types.Datum) ([]byte, error) {
	return types.AppendMembers(c.Buffer(), c.Expr.Type, fields), nil
}

// compareRows compares two row constructors field by field, so that a NULL field can make the
// result NULL. Stored structs compare as values instead, with NULL fields equal and greatest.
func compareRows(operator string, left, right []*expr.Expr) (*expr.Expr, error) {
	if len(left) != len(right) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "unequal number of entries in row expressions")
	}
	if len(left) == 0 {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "cannot compare rows of zero length")
	}
	last := len(left) - 1
	tests, err := expr.MapExprs(left, func(i int, field *expr.Expr) (*expr.Expr, error) {
		if i < last && comparisons[operator].ordered {
			return expr.Call(operator[:1], field, right[i])
		}
		return expr.Call(operator, field, right[i])
	})
	if err != nil || operator == "=" {
		return expr.And(tests...), err
	}
	if operator == "<>" {
		return expr.Or(tests...), nil
	}
	result := tests[last]
	for i := last - 1; i >= 0; i-- {
		equal, err := expr.Call("=", left[i], right[i])
		if err != nil {
			return nil, err
		}
		result = expr.Or(tests[i], expr.And(equal, result))
	}
	return result, nil
}
