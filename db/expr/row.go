package expr

import (
	"strconv"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxRowFields is PostgreSQL's limit on a row constructor.
const maxRowFields = 1664

func init() {
	define("row() any", datums(makeRow), total, seesNulls)
	define("row(any...) any", datums(makeRow), total, seesNulls)
	defineResolver("row", resolveRow)
}

// resolveRow types an unknown argument's field as text, but leaves the argument unknown for a later cast.
func resolveRow(args []*Expr) (*Expr, error) {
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
	return newCall("row", types.StructOf(fields...), args...), nil
}

func makeRow(c *call, fields []types.Datum) ([]byte, error) {
	return types.AppendMembers(c.buffer(), c.expr.Type, fields), nil
}

func structField(c *call, encoded []byte) (types.Datum, error) {
	return types.Member(c.argType(0), encoded, c.expr.Index), nil
}

// compareRows compares two row constructors field by field, so that a NULL field can make the
// result NULL. Stored structs compare as values instead, with NULL fields equal and greatest.
func compareRows(operator string, left, right []*Expr) (*Expr, error) {
	if len(left) != len(right) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "unequal number of entries in row expressions")
	}
	if len(left) == 0 {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "cannot compare rows of zero length")
	}
	last := len(left) - 1
	tests, err := mapExprs(left, func(i int, field *Expr) (*Expr, error) {
		if i < last && comparisons[operator].ordered {
			return Call(operator[:1], field, right[i])
		}
		return Call(operator, field, right[i])
	})
	if err != nil || operator == "=" {
		return And(tests...), err
	}
	if operator == "<>" {
		return Or(tests...), nil
	}
	result := tests[last]
	for i := last - 1; i >= 0; i-- {
		equal, err := Call("=", left[i], right[i])
		if err != nil {
			return nil, err
		}
		result = Or(tests[i], And(equal, result))
	}
	return result, nil
}
