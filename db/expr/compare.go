package expr

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// comparison is one of the six operators, reduced to < or = by swapping the operands and inverting the result.
type comparison struct {
	ordered, swapped bool
	inverted         int64
}

var comparisons = map[string]comparison{
	"=": {}, "<>": {inverted: 1},
	"<": {ordered: true}, ">=": {ordered: true, inverted: 1},
	">": {ordered: true, swapped: true}, "<=": {ordered: true, swapped: true, inverted: 1},
}

var comparisonNames = []string{"=", "<>", "<", "<=", ">", ">="}

func init() {
	for _, name := range comparisonNames {
		defineComparison(name, name, comparisons[name].kernel, total)
	}
	defineAlias("!=", "<>")
	defineComparison("is distinct from", "=", comparisons["<>"].nullSafeKernel, total|seesNulls)
	defineComparison("is not distinct from", "=", comparisons["="].nullSafeKernel, total|seesNulls)

	define("nullif(any, any) any", nullIf, total, seesNulls)
	defineResolver("nullif", resolveNullIf)
	defineExtreme("greatest", "GREATEST", 1)
	defineExtreme("least", "LEAST", -1)
}

// defineComparison registers a test of two values of any one type. Errors name the operator.
func defineComparison(name, operator string, k kernel, t traits) {
	define(name+"(anyelement, anyelement) bool", k, t)
	defineResolver(name, func(args []*Expr) (*Expr, error) {
		if len(args) != 2 {
			return nil, nil
		}
		if name == operator && args[0].isCall("row") && args[1].isCall("row") {
			return compareRows(name, args[0].Args, args[1].Args)
		}
		operands, err := comparableOperands(operator, args)
		if err != nil {
			return nil, err
		}
		return newCall(name, types.Bool, operands...), nil
	})
}

// comparisonType returns the type in which PostgreSQL's operators compare two values.
func comparisonType(operator string, args []*Expr) (types.Type, error) {
	common, err := CommonType("", args...)
	for i, arg := range args { // an operator may also use an implicit cast between categories, as from time to interval
		if err != nil && !isObjectID(arg.Type) && CanCast(args[1-i].Type, arg.Type, Implicit) {
			common, err = arg.Type, nil
		}
	}
	if err != nil || common.Alias == types.Json.Alias {
		return common, undefinedCall(operator, args)
	}
	notReal := func(e *Expr) bool { return e.Type.Kind != types.KindFloat32 && e.Type.Kind != types.KindUnknown }
	if common.Kind == types.KindFloat32 && slices.ContainsFunc(args, notReal) {
		return types.Float64, nil
	}
	if common.Kind == types.KindText {
		return types.Text, nil
	}
	return withoutAnyModifier(common), nil
}

// comparableOperands converts two values to one type, converting a constant and not a column where it can.
func comparableOperands(operator string, args []*Expr) ([]*Expr, error) {
	common, err := comparisonType(operator, args)
	if err != nil {
		return nil, err
	}
	args = slices.Clone(args)
	for i, arg := range args {
		other := args[1-i]
		if arg.Op == OpConst && isInteger(arg.Type) && isInteger(other.Type) && !isObjectID(common) &&
			wrapInteger(arg.Value.Int, widthOf(other.Type)) == arg.Value.Int {
			args[i] = Const(*arg.Value, other.Type)
			return args, nil
		}
		if comparesAsPadded(other, arg) {
			args[i], err = Cast(arg, types.Bpchar, Implicit)
			if err != nil {
				return nil, err
			}
		}
	}
	return mapExprs(args, func(_ int, arg *Expr) (*Expr, error) { return coerce(arg, common) })
}

// comparesAsPadded reports whether a char(n) makes the trailing spaces of the other side count for nothing too.
func comparesAsPadded(char, other *Expr) bool {
	return char.Type.Alias == types.Bpchar.Alias && (other.Type.Kind == types.KindUnknown || other.Type.Alias == types.Varchar.Alias)
}

func comparesAsBytes(t types.Type) bool {
	return t.Kind == types.KindText || t.Kind == types.KindBytea || t.Kind == types.KindUnknown
}

func (op comparison) kernel(c *call) {
	left, right, out := c.args[0], c.args[1], c.ints()
	if op.swapped {
		left, right = right, left
	}
	switch t := left.Type; {
	case t.Layout() == types.LayoutInt:
		op.integers(out, view[int64]{left.Ints, left.mask}, view[int64]{right.Ints, right.mask})
	case t.Layout() == types.LayoutFloat:
		op.floats(out, view[float64]{left.Floats, left.mask}, view[float64]{right.Floats, right.mask})
	case comparesAsBytes(t) && !op.ordered:
		for i := range out {
			out[i] = bit(bytes.Equal(left.bytesAt(i), right.bytesAt(i))) ^ op.inverted
		}
	default:
		for i := range out {
			order := types.CompareRows(left.Vector, i&left.mask, right.Vector, i&right.mask, types.Order{})
			out[i] = bit(op.ordered && order < 0 || !op.ordered && order == 0) ^ op.inverted
		}
	}
}

func (op comparison) integers(out []int64, a, b view[int64]) {
	inverted := op.inverted
	if op.ordered {
		for i := range out {
			out[i] = bit(a.at(i) < b.at(i)) ^ inverted
		}
		return
	}
	for i := range out {
		out[i] = bit(a.at(i) == b.at(i)) ^ inverted
	}
}

// floats puts NaN, which alone differs from itself in Go, above every number and equal to itself.
func (op comparison) floats(out []int64, a, b view[float64]) {
	inverted := op.inverted
	if op.ordered {
		for i := range out {
			x, y := a.at(i), b.at(i)
			out[i] = (bit(x < y) | bit(x == x)&bit(y != y)) ^ inverted
		}
		return
	}
	for i := range out {
		x, y := a.at(i), b.at(i)
		out[i] = (bit(x == y) | bit(x != x)&bit(y != y)) ^ inverted
	}
}

// nullSafeKernel is = or <> with NULL as an ordinary value.
func (op comparison) nullSafeKernel(c *call) {
	op.kernel(c)
	left, right := c.args[0], c.args[1]
	if len(left.Nulls) == 0 && len(right.Nulls) == 0 {
		return
	}
	for i := range c.out.Ints {
		if a, b := left.nullAt(i), right.nullAt(i); a || b {
			c.out.Ints[i] = bit(a == b) ^ op.inverted
		}
	}
}

// resolveNullIf compares in the common type. The first keeps its own where PostgreSQL has an operator for the pair.
func resolveNullIf(args []*Expr) (*Expr, error) {
	if len(args) != 2 {
		return nil, nil
	}
	operands, err := comparableOperands("=", args)
	if err != nil {
		return nil, err
	}
	first := args[0].Type
	if first.Alias == types.Bpchar.Alias && args[1].Type.Alias == first.Alias || comparesAsPadded(args[0], args[1]) || comparesAsPadded(args[1], args[0]) {
		if first.Alias != types.Bpchar.Alias {
			first = types.Bpchar
		}
		padded, err := Cast(args[0], first, Implicit)
		if err != nil {
			return nil, err
		}
		return newCall("nullif", first, padded, operands[1]), nil
	}
	e := newCall("nullif", operands[0].Type, operands...)
	switch {
	case isInteger(first) && isInteger(e.Type), first.Kind == types.KindFloat32, first.Kind == types.KindDate:
		return Cast(e, first, Explicit)
	case e.Type.Alias == types.Varchar.Alias:
		return Cast(e, types.Text, Implicit)
	}
	return e, nil
}

func nullIf(c *call) {
	value, other := c.args[0], c.args[1]
	equal := func(i int) bool {
		return types.CompareRows(value.Vector, i&value.mask, other.Vector, i&other.mask, types.Order{}) == 0
	}
	if c.expr.Type.Alias == types.Bpchar.Alias {
		equal = func(i int) bool {
			return !other.nullAt(i) && bytes.Equal(bytes.TrimRight(value.bytesAt(i), " "), other.bytesAt(i))
		}
	}
	eachRow(c, func(i int) (types.Datum, error) {
		if equal(i) {
			return types.Null, nil
		}
		return value.datum(i), nil
	})
}

// defineExtreme registers the function that picks the non-NULL argument furthest in a direction.
func defineExtreme(name, keyword string, direction int) {
	define(name+"(anyelement...) anyelement", datums(func(c *call, args []types.Datum) (types.Datum, error) {
		best := args[0]
		for _, d := range args[1:] {
			if best.Null || !d.Null && types.Compare(c.expr.Type, d, best)*direction > 0 {
				best = d
			}
		}
		return best, nil
	}), total, seesNulls)
	defineResolver(name, func(args []*Expr) (*Expr, error) {
		converted, common, err := unify(keyword, args)
		if err != nil || len(args) == 0 {
			return nil, err
		}
		return newCall(name, common, converted...), nil
	})
}
