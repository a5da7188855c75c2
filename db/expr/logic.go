package expr

func init() {
	define("not(bool) bool", negate, total)
	define("is true(bool) bool", truthTest(1, 0), total, seesNulls)
	define("is not true(bool) bool", truthTest(1, 1), total, seesNulls)
	define("is false(bool) bool", truthTest(0, 0), total, seesNulls)
	define("is not false(bool) bool", truthTest(0, 1), total, seesNulls)
	define("is null(any) bool", countNulls(true), total, seesNulls)
	define("is not null(any) bool", countNulls(false), total, seesNulls)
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

// countNulls is also IS [NOT] NULL, which tests a struct as one value and not field by field.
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
