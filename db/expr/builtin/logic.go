package builtin

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

func defineLogic() {
	expr.Define("not(bool) bool", negate, expr.NeverFails)
	expr.Define("is true(bool) bool", truthTest(1, 0), expr.NeverFails, expr.SeesNulls)
	expr.Define("is not true(bool) bool", truthTest(1, 1), expr.NeverFails, expr.SeesNulls)
	expr.Define("is false(bool) bool", truthTest(0, 0), expr.NeverFails, expr.SeesNulls)
	expr.Define("is not false(bool) bool", truthTest(0, 1), expr.NeverFails, expr.SeesNulls)
	expr.Define("is null(any) bool", countNulls(true), expr.NeverFails, expr.SeesNulls)
	expr.Define("is not null(any) bool", countNulls(false), expr.NeverFails, expr.SeesNulls)
	expr.Define("num_nulls(any...) int4", countNulls(true), expr.NeverFails, expr.SeesNulls)
	expr.Define("num_nonnulls(any...) int4", countNulls(false), expr.NeverFails, expr.SeesNulls)
	expr.DefineAlias("booleq", "=")
	expr.DefineAlias("boolne", "<>")
}

func negate(c *expr.CallSite) {
	out := c.Ints()
	for i, truth := range c.Args[0].Ints {
		out[i] = truth ^ 1
	}
}

// truthTest is IS [NOT] TRUE and IS [NOT] FALSE. Both arguments are 0 or 1.
func truthTest(wanted, inverted int64) expr.Kernel {
	return func(c *expr.CallSite) {
		out := c.Ints()
		arg := c.Args[0]
		for i := range out {
			out[i] = types.Bit(arg.Ints[i&arg.Mask] == wanted && !arg.NullAt(i)) ^ inverted
		}
	}
}

// countNulls counts the arguments that are NULL, or those that are not. With one argument that is IS [NOT]
// NULL, which here tests a struct as one value and not field by field.
func countNulls(wantNull bool) expr.Kernel {
	return func(c *expr.CallSite) {
		out := c.Ints()
		for _, arg := range c.Args {
			for i := range out {
				out[i] += types.Bit(arg.NullAt(i) == wantNull)
			}
		}
	}
}
