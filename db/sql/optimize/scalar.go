package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// This file has the helpers that build, match and analyse scalar expressions.

const notDistinct = "is not distinct from"

var (
	trueExpr  = expr.Const(types.BoolDatum(true), types.Bool)
	falseExpr = expr.Const(types.BoolDatum(false), types.Bool)

	// mirrored gives the comparison that holds when the operands change sides.
	mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
)

func call(name string, args ...*expr.Expr) *expr.Expr { return must(expr.Call(name, args...)) }

func bigint(v int64) *expr.Expr { return expr.Const(types.IntDatum(v), types.Int64) }

func null(t types.Type) *expr.Expr { return expr.Const(types.Null, t) }

// caseOf takes condition and result pairs, then the ELSE result.
func caseOf(args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCase, Type: args[1].Type, Args: args}
}

// onlyIf returns CASE WHEN guard THEN e END, so that e cannot fail on other rows. It returns e itself if the
// guard is nil or e cannot fail.
func onlyIf(guard, e *expr.Expr) *expr.Expr {
	if guard == nil || !e.CanFail() {
		return e
	}
	return caseOf(guard, e, null(e.Type))
}

func coalesce(args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCoalesce, Type: args[0].Type, Args: args}
}

func withArgs(e *expr.Expr, args []*expr.Expr) *expr.Expr {
	changed := *e
	changed.Args = args
	return &changed
}

func isCall(e *expr.Expr, name string) bool { return e.Op == expr.OpCall && e.Name == name }

func isColumn(e *expr.Expr) bool { return e.Op == expr.OpColumn }

func isConstant(e *expr.Expr) bool { return e.Op == expr.OpConst }

func isVolatile(e *expr.Expr) bool { return e.Volatility() == expr.Volatile }

// movable reports whether e may be evaluated on more rows, or more often, than it was written to be.
func movable(e *expr.Expr) bool { return !e.CanFail() && !isVolatile(e) }

func isInteger(t types.Type) bool {
	return t.Kind == types.KindInt16 || t.Kind == types.KindInt32 || t.Kind == types.KindInt64
}

func constantInt(e *expr.Expr) (int64, bool) {
	if e == nil || !isConstant(e) || e.Value.Null || !isInteger(e.Type) {
		return 0, false
	}
	return e.Value.Int, true
}

func visit(e *expr.Expr, f func(*expr.Expr)) {
	e.Walk(func(e *expr.Expr) bool {
		f(e)
		return true
	})
}

func columnsOf(exprs ...*expr.Expr) set {
	var columns types.Bitmap
	for _, e := range exprs {
		visit(e, func(e *expr.Expr) {
			if e.Op == expr.OpColumn {
				columns.Add(e.Index)
			}
		})
	}
	return set(columns)
}

func readsOnly(columns set) func(*expr.Expr) bool {
	return func(e *expr.Expr) bool { return columnsOf(e).within(columns) }
}

// substitute replaces each of the columns by the expression at its place.
func substitute(e *expr.Expr, columns []column, by []*expr.Expr) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpColumn {
			if i := slices.Index(columns, e.Index); i >= 0 {
				return by[i]
			}
		}
		return e
	})
}

func substituteAll(exprs []*expr.Expr, columns []column, by []*expr.Expr) []*expr.Expr {
	return mapped(exprs, func(e *expr.Expr) *expr.Expr { return substitute(e, columns, by) })
}

// inline replaces the columns that a project defines by their expressions. It declines where that
// would repeat a volatile call, or grow e so much that a chain of projects could explode it.
func inline(e *expr.Expr, project *node) (*expr.Expr, bool) {
	const maxAdded = 256
	added, volatile := 0, false
	visit(e, func(e *expr.Expr) {
		if e.Op != expr.OpColumn || added > maxAdded {
			return
		}
		if i := slices.Index(project.defines, e.Index); i >= 0 {
			added += sizeOf(project.exprs[i])
			volatile = volatile || isVolatile(project.exprs[i])
		}
	})
	if volatile || added > 0 && added+sizeOf(e) > maxAdded {
		return nil, false
	}
	return substitute(e, project.defines, project.exprs), true
}

func sizeOf(e *expr.Expr) (size int) {
	visit(e, func(*expr.Expr) { size++ })
	return size
}

// uncast strips the casts that keep every value, its order and its hash.
func uncast(e *expr.Expr) *expr.Expr {
	for e.Op == expr.OpCast {
		from, to := e.Args[0].Type, e.Type
		widens := isInteger(from) && isInteger(to) && from.Kind <= to.Kind && to.Alias == 0
		relabels := from.Kind == types.KindText && from.Alias != types.Bpchar.Alias && to.Kind == types.KindText &&
			to.Modifier == 0 && (to.Alias == 0 || to.Alias == types.Varchar.Alias)
		if !widens && !relabels {
			break
		}
		e = e.Args[0]
	}
	return e
}

// plainColumn matches a column, possibly under casts that keep its values.
func plainColumn(e *expr.Expr) (column, bool) {
	e = uncast(e)
	return e.Index, e.Op == expr.OpColumn
}

// comparison is `operand op value`, where only the operand reads columns.
type comparison struct {
	op             string
	operand, value *expr.Expr
}

func asComparison(e *expr.Expr) (comparison, bool) {
	if e.Op != expr.OpCall || mirrored[e.Name] == "" {
		return comparison{}, false
	}
	c := comparison{e.Name, e.Args[0], e.Args[1]}
	if columnsOf(c.operand).empty() {
		c = comparison{mirrored[e.Name], c.value, c.operand}
	}
	return c, columnsOf(c.value).empty() && !isVolatile(c.value)
}

// equality is a conjunct that compares an expression over one input with one over another.
type equality struct {
	left, right *expr.Expr
	nullSafe    bool
}

// asEquality matches an equality whose operands can be hashed alike, of which one reads left and
// not right, and the other the reverse.
func asEquality(e *expr.Expr, left, right set) (equality, bool) {
	if !isEquality(e) {
		return equality{}, false
	}
	a, b := e.Args[0], e.Args[1]
	if columnsOf(a).overlaps(right) {
		a, b = b, a
	}
	ofA, ofB := columnsOf(a), columnsOf(b)
	return equality{a, b, e.Name == notDistinct},
		ofA.overlaps(left) && !ofA.overlaps(right) && ofB.overlaps(right) && !ofB.overlaps(left)
}

func isEquality(e *expr.Expr) bool {
	return (isCall(e, "=") || isCall(e, notDistinct)) && e.Args[0].Type.SameValues(e.Args[1].Type) && !isVolatile(e)
}

// nullIfAllNull reports whether e is NULL whenever all the columns are.
func nullIfAllNull(e *expr.Expr, columns set) bool {
	switch e.Op {
	case expr.OpColumn:
		return columns.has(e.Index)
	case expr.OpIn:
		return nullIfAllNull(e.Args[0], columns)
	default:
		return len(e.Args) > 0 && e.Strict() &&
			slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return nullIfAllNull(arg, columns) })
	}
}

// rejectsNulls reports whether some conjunct cannot be true when all the columns are NULL.
func rejectsNulls(conjuncts []*expr.Expr, columns set) bool {
	return slices.ContainsFunc(conjuncts, func(e *expr.Expr) bool {
		switch {
		case e.Op == expr.OpAnd || isCall(e, "is true"):
			return rejectsNulls(e.Args, columns)
		case e.Op == expr.OpOr:
			return every(e.Args, func(arg *expr.Expr) bool { return rejectsNulls([]*expr.Expr{arg}, columns) })
		case isCall(e, "is not null"):
			return nullIfAllNull(e.Args[0], columns)
		default:
			return nullIfAllNull(e, columns)
		}
	})
}
