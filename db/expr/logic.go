package expr

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

func init() {
	define("not(bool) bool", negate, total)
	define("is true(bool) bool", truthTest(1, 0), total, seesNulls)
	define("is not true(bool) bool", truthTest(1, 1), total, seesNulls)
	define("is false(bool) bool", truthTest(0, 0), total, seesNulls)
	define("is not false(bool) bool", truthTest(0, 1), total, seesNulls)
	define("is null(any) bool", nullTest(true), total, seesNulls)
	define("is not null(any) bool", nullTest(false), total, seesNulls)
	define("num_nulls(any...) int4", countNulls(true), total, seesNulls)
	define("num_nonnulls(any...) int4", countNulls(false), total, seesNulls)
	defineAlias("booleq", "=")
	defineAlias("boolne", "<>")
}

func negate(c *call) {
	out := c.ints()
	for i, truth := range c.args[0].Ints {
		out[i] = truth ^ 1
	}
}

func truthTest(wanted, inverted int64) kernel {
	return func(c *call) {
		out, arg := c.ints(), c.args[0]
		for i := range out {
			out[i] = bit(arg.Ints[i&arg.mask] == wanted && !arg.nullAt(i)) ^ inverted
		}
	}
}

// nullTest is IS NULL or IS NOT NULL. A struct passes either only if all its fields do.
func nullTest(wantNull bool) kernel {
	return func(c *call) {
		out, arg := c.ints(), c.args[0]
		for i := range out {
			out[i] = bit(arg.nullAt(i) == wantNull)
		}
		if arg.Type.Kind != types.KindStruct {
			return
		}
		for i := range out {
			if !arg.nullAt(i) {
				fields := types.StructValues(arg.Type, arg.datum(i))
				out[i] = bit(!slices.ContainsFunc(fields, func(d types.Datum) bool { return d.Null != wantNull }))
			}
		}
	}
}

func countNulls(wantNull bool) kernel {
	return func(c *call) {
		out := c.ints()
		for _, arg := range c.args {
			for i := range out {
				out[i] += bit(arg.nullAt(i) == wantNull)
			}
		}
	}
}
