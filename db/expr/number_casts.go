package expr

import (
	"math"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var (
	integerNames = []string{"int2", "int4", "int8"}
	floatNames   = []string{"float4", "float8"}
)

func init() {
	for i, from := range integerNames {
		for _, to := range integerNames[i+1:] {
			defineCast(from, to, Implicit, nil, total)
			defineCast(to, from, Assignment, narrowInteger)
		}
		defineCast(from, "numeric", Implicit, integerToDecimal, total)
		defineCast("numeric", from, Assignment, fn1(decimalToInteger))
		defineCast(from, "float4", Implicit, pure1(func(v int64) float64 { return float64(float32(v)) }), total)
		defineCast(from, "float8", Implicit, integerToDouble, total)
		for _, float := range floatNames {
			defineCast(float, from, Assignment, fn1(floatToInteger))
		}
	}
	for _, float := range floatNames {
		defineCast("numeric", float, Implicit, fn1(decimalToFloat))
	}
	defineCast("float4", "numeric", Assignment, pure1(func(f float64) types.Decimal { return types.DecimalFromFloat(f, 32) }), total)
	defineCast("float8", "numeric", Assignment, pure1(func(f float64) types.Decimal { return types.DecimalFromFloat(f, 64) }), total)
	defineCast("float4", "float8", Implicit, nil, total)
	defineCast("float8", "float4", Assignment, fn1(doubleToReal))
	defineCast("int4", "bool", Explicit, pure1(func(v int64) bool { return v != 0 }), total)
	defineCast("bool", "int4", Explicit, nil, total)
}

func narrowInteger(c *call) {
	copy(c.ints(), c.args[0].Ints)
	checkWidth(c)
}

func integerToDecimal(c *call) {
	c.out.Decimals = c.out.Decimals[:c.rows]
	for i, v := range c.args[0].Ints {
		c.out.Decimals[i] = types.DecimalFromInt(v)
	}
}

func integerToDouble(c *call) {
	out := c.floats()
	for i, v := range c.args[0].Ints {
		out[i] = float64(v)
	}
}

func decimalToInteger(c *call, d types.Decimal) (int64, error) {
	switch {
	case d.IsNaN():
		return 0, sqlerr.New(sqlerr.FeatureNotSupported, "cannot convert NaN to %s", c.expr.Type)
	case d.IsInf():
		return 0, sqlerr.New(sqlerr.FeatureNotSupported, "cannot convert infinity to %s", c.expr.Type)
	}
	v, ok := d.Int64()
	return checkedInteger(c, v, ok)
}

func floatToInteger(c *call, f float64) (int64, error) {
	f = math.RoundToEven(f)
	return checkedInteger(c, int64(f), f >= -0x1p63 && f < 0x1p63)
}

func decimalToFloat(c *call, d types.Decimal) (float64, error) {
	f := d.Float64()
	if c.expr.Type.Kind == types.KindFloat32 {
		f = float64(float32(f))
	}
	if math.IsInf(f, 0) && !d.IsInf() || f == 0 && d.Sign() != 0 {
		return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, "%q is out of range for type %s", d.String(), c.expr.Type)
	}
	return f, nil
}

func doubleToReal(_ *call, f float64) (float64, error) {
	narrow := float64(float32(f))
	return narrow, checkFloat(narrow, math.IsInf(f, 0), f == 0)
}

// toObjectID reads a negative integer as unsigned, as PostgreSQL does.
func toObjectID(c *call, v int64) (int64, error) {
	if c.argType(0).Kind == types.KindInt64 && (v < 0 || v > math.MaxUint32) {
		return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, "OID out of range")
	}
	return int64(uint32(v)), nil
}
