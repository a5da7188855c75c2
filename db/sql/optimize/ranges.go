package optimize

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file picks the access path of a batch scan: key ranges of the relation, or of a covering index.
//
//	SELECT x FROM t WHERE k IN (1, 2)
//
//	Filter k IN (1, 2)
//	  Scan t (k, x) ranges: [1], [2]

// Bounds on the ranges of one scan. Values that are unknown until the plan runs cost more, since each is compared
// with those before it. More values than these, or an array of them, become a plan.KeyList.
const (
	maxRanges         = 10000
	maxVariableValues = 100
)

// bestScan reads the relation or one of its covering indexes, whichever the conjuncts narrow most. The ranges
// may admit too many rows, so the caller still applies residualConjuncts.
func (p *planner) bestScan(n *node, conjuncts []*expr.Expr) *plan.Scan {
	// From here on, columns are positions in the relation.
	stored := mapped(upTo(len(n.relation.Columns)), func(i int) *expr.Expr { return expr.Column(i, n.relation.Columns[i].Type) })
	conjuncts = substituteAll(conjuncts, n.defines, elements(stored, n.positions))
	best := &plan.Scan{Relation: n.relation.ID, Columns: n.positions}
	var bestScore int
	best.Ranges, bestScore = keyRanges(n.relation.Layout, stored, conjuncts)
	// An index loses its expired rows at other moments than its table.
	if n.relation.IsComputed() || n.relation.Forgets() {
		return best
	}
	for _, index := range p.catalog.Indexes(n.relation.ID) {
		columns := mapped(n.positions, func(position int) int {
			return slices.IndexFunc(index.Index.Columns, func(e *expr.Expr) bool { return e.Op == expr.OpColumn && e.Index == position })
		})
		// An index whose expressions can fail may be unreadable because of a row that the query excludes.
		if slices.Contains(columns, -1) || !every(index.Index.Columns, dependsOnRowAlone) {
			continue
		}
		ranges, score := keyRanges(index.Layout, index.Index.Columns, conjuncts)
		if where := index.Index.Where; where != nil {
			if !dependsOnRowAlone(where) || !expr.Implies(expr.And(conjuncts...), where) {
				continue
			}
			score = max(score, 1) // even the whole of it is narrower than the relation
		}
		if score > bestScore {
			best = &plan.Scan{Relation: index.ID, Columns: columns, Ranges: ranges}
			bestScore = score
		}
	}
	return best
}

// residualConjuncts returns the conjuncts that must still be checked after a scan. It drops only the
// equalities, such as k = 1, that the prefix of a scan with a single range already enforces.
func residualConjuncts(n *node, scan *plan.Scan, conjuncts []*expr.Expr) []*expr.Expr {
	if scan == nil || scan.Relation != n.relation.ID || n.relation.IsComputed() || len(scan.Ranges) != 1 {
		return conjuncts
	}
	return filtered(conjuncts, func(e *expr.Expr) bool {
		c, ok := asComparison(e)
		if !ok || c.op != "=" || c.operand.Op != expr.OpColumn || c.operand.Type.Kind != c.value.Type.Kind {
			return true
		}
		key := slices.Index(sortColumns(n.relation.Layout.Key), n.positions[slices.Index(n.defines, c.operand.Index)])
		prefix := scan.Ranges[0].Prefix
		if list := slices.IndexFunc(prefix, plan.IsKeyList); list >= 0 {
			prefix = prefix[:list] // the scan may ignore the rest
		}
		return key < 0 || key >= len(prefix) || !prefix[key].Equal(c.value)
	})
}

func dependsOnRowAlone(e *expr.Expr) bool { return !e.CanFail() && e.Volatility() == expr.Immutable }

// keyRanges returns the ranges of a layout that hold every row that meets the conjuncts, and a
// score that is higher the narrower they are. stored gives the layout's columns as expressions.
func keyRanges(layout catalog.Layout, stored, conjuncts []*expr.Expr) (ranges []plan.KeyRange, score int) {
	prefixes := [][]*expr.Expr{nil}
	var bounds plan.KeyRange
	mostRanges := maxRanges
	for _, key := range elements(stored, sortColumns(layout.Key)) {
		values := keyValues(key, conjuncts)
		fits := len(values) > 0 && len(prefixes)*len(values) <= mostRanges
		if !fits && len(prefixes) == 1 && mostRanges > 1 {
			values = keyList(key, conjuncts)
			fits = values != nil
			mostRanges = 1
		}
		if !fits {
			bounds = keyBounds(key, conjuncts)
			break
		}
		var longer [][]*expr.Expr
		for _, prefix := range prefixes {
			longer = append(longer, mapped(values, func(v *expr.Expr) []*expr.Expr { return append(slices.Clip(prefix), v) })...)
		}
		prefixes = longer
	}
	// One more column in the prefix outweighs both bounds.
	score = 3 * len(prefixes[0])
	if bounds.Lower != nil {
		score++
	}
	if bounds.Upper != nil {
		score++
	}
	if score == 0 {
		return nil, 0
	}
	if layout.Unique && len(prefixes[0]) == len(layout.Key) {
		score = math.MaxInt
	}
	return mapped(prefixes, func(prefix []*expr.Expr) plan.KeyRange {
		bounds.Prefix = prefix
		return bounds
	}), score
}

// comparesKey matches a comparison of the key with a value that a scan can compute beforehand.
func comparesKey(e, key *expr.Expr) (comparison, bool) {
	c, ok := asComparison(e)
	return c, ok && uncast(c.operand).SameMeaning(uncast(key)) && canBound(c.value, key)
}

// canBound reports whether a value can be computed before the scan and compared with the key.
func canBound(value, key *expr.Expr) bool {
	return hasKeyValues(value.Type, key.Type) && isKnownBeforeScan(value)
}

func hasKeyValues(t, key types.Type) bool { return t.SameValues(key) || isInteger(t) && isInteger(key) }

func isKnownBeforeScan(value *expr.Expr) bool {
	// An immutable expression without columns is left unfolded only if evaluating it fails.
	failsAlways := !isConstant(value) && value.Volatility() == expr.Immutable
	return columnsOf(value).empty() && !isVolatile(value) && !failsAlways
}

// keyValues returns the shortest list of distinct values that a conjunct confines the key to.
func keyValues(key *expr.Expr, conjuncts []*expr.Expr) (best []*expr.Expr) {
	for _, e := range conjuncts {
		values := mapped(alternatives(e, key), func(v *expr.Expr) *expr.Expr { return asKeyValue(v, key.Type) })
		values = distinctValues(values)
		if len(values) > 0 && (best == nil || len(values) < len(best)) {
			best = values
		}
	}
	return best
}

// keyList returns one plan.KeyList of the values that a conjunct confines the key to, or nil if none does.
func keyList(key *expr.Expr, conjuncts []*expr.Expr) []*expr.Expr {
	if key.Type.Kind == types.KindArray {
		return nil
	}
	for _, e := range conjuncts {
		items := alternatives(e, key)
		if e.IsCall("any =") && uncast(e.Args[0]).SameMeaning(uncast(key)) {
			if elem, _ := e.Args[1].Type.Base(); hasKeyValues(elem, key.Type) && isKnownBeforeScan(e.Args[1]) {
				items = e.Args[1:]
			}
		}
		if items != nil {
			return []*expr.Expr{plan.KeyList(key.Type, items...)}
		}
	}
	return nil
}

// alternatives returns the values that e confines the key to, or nil: 1 and 2 for k IN (1, 2), or for k = 1 OR
// k = 2.
func alternatives(e, key *expr.Expr) (values []*expr.Expr) {
	switch e.Op {
	case expr.OpIn:
		if uncast(e.Args[0]).SameMeaning(uncast(key)) && every(e.Args[1:], func(v *expr.Expr) bool { return canBound(v, key) }) {
			return e.Args[1:]
		}
	case expr.OpOr:
		for _, branch := range e.Args {
			own := alternatives(branch, key)
			if own == nil {
				return nil
			}
			values = append(values, own...)
		}
	default:
		if c, ok := comparesKey(e, key); ok && c.op == "=" {
			return []*expr.Expr{c.value}
		}
	}
	return values
}

// distinctValues keeps ranges disjoint. It drops repeated constants. A value that is known only at run time,
// such as a parameter, is wrapped to be NULL, and so match nothing, if it repeats an earlier one. It returns
// nil if there are too many values for that.
func distinctValues(values []*expr.Expr) []*expr.Expr {
	constants, variables := partition(values, isConstant)
	if len(variables) > 0 && len(values) > maxVariableValues {
		return nil
	}
	nulls, constants := partition(constants, func(e *expr.Expr) bool { return e.Value.Null })
	if len(nulls) == len(values) {
		return nulls
	}
	compare := func(a, b *expr.Expr) int { return types.Compare(a.Type, *a.Value, *b.Value) }
	slices.SortFunc(constants, compare)
	result := slices.CompactFunc(constants, func(a, b *expr.Expr) bool { return compare(a, b) == 0 })
	earlier := slices.Clone(result)
	for _, value := range variables {
		guarded := value
		if len(earlier) > 0 {
			repeats := &expr.Expr{Op: expr.OpIn, Type: types.Bool, Args: append([]*expr.Expr{value}, earlier...)}
			guarded = caseOf(repeats, null(value.Type), value)
		}
		result, earlier = append(result, guarded), append(earlier, value)
	}
	return result
}

func keyBounds(key *expr.Expr, conjuncts []*expr.Expr) (r plan.KeyRange) {
	for _, e := range conjuncts {
		c, ok := comparesKey(e, key)
		switch {
		case ok && r.Lower == nil && (c.op == ">" || c.op == ">="):
			r.Lower, r.LowerIncluded = asKeyBound(c, key.Type)
		case ok && r.Upper == nil && (c.op == "<" || c.op == "<="):
			r.Upper, r.UpperIncluded = asKeyBound(c, key.Type)
		}
	}
	return r
}

// asKeyValue gives a value the key's type. An integer that does not fit becomes NULL.
func asKeyValue(value *expr.Expr, key types.Type) *expr.Expr {
	if !isInteger(key) || value.Type.Kind == key.Kind {
		return value
	}
	cast := must(expr.Cast(value, types.Type{Kind: key.Kind}, expr.Explicit))
	if value.Type.Kind > key.Kind {
		least, greatest := integerLimits(key)
		cast = caseOf(expr.And(call(">=", value, least), call("<=", value, greatest)), cast, null(cast.Type))
	}
	return expr.Fold(cast)
}

// asKeyBound gives a bound the key's type. An integer that may not fit is clamped, and included.
func asKeyBound(c comparison, key types.Type) (bound *expr.Expr, included bool) {
	bound = asKeyValue(c.value, key)
	if _, fits := constantInt(bound); fits || !isInteger(key) || c.value.Type.Kind <= key.Kind {
		return bound, c.op == "<=" || c.op == ">="
	}
	least, greatest := integerLimits(key)
	return asKeyValue(call("least", call("greatest", c.value, least), greatest), key), true
}

func integerLimits(narrow types.Type) (least, greatest *expr.Expr) {
	low, high := narrow.IntRange()
	return bigint(low), bigint(high)
}
