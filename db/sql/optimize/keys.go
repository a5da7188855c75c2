package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file derives unique keys and NOT NULL columns. They decide how a view is stored, and which joins and
// checks can be left out. Here each row of t matches at most one of u, so k stays unique:
//
//	SELECT k, y FROM t JOIN u ON t.g = u.g
//
//	Materialize (k, y) unique key: k

// maxKeys bounds the keys kept for a node, which joins multiply.
const maxKeys = 8

// uniqueKeys returns sets of columns on which no two rows of n agree, counting NULLs as equal.
// An empty set means at most one row. Storage layouts rest on these, so each must be certain.
func uniqueKeys(n *node) []set {
	keys := deriveKeys(n)
	slices.SortStableFunc(keys, func(a, b set) int { return len(a.list()) - len(b.list()) })
	return keys[:min(len(keys), maxKeys)]
}

func deriveKeys(n *node) []set {
	switch n.op {
	case opScan:
		return scanKeys(n)
	case opValues:
		if len(n.rows) <= 1 {
			return []set{nil}
		}
	case opFilter:
		fixed := fixedColumns(n)
		return mapped(uniqueKeys(n.input()), func(key set) set { return key.minus(fixed) })
	case opProject:
		keys := uniqueKeys(n.input())
		for i, e := range n.exprs {
			if c, ok := plainColumn(e); ok {
				keys = withEqualColumn(keys, c, n.defines[i])
			}
		}
		return keys
	case opProjectSet:
		return mapped(uniqueKeys(n.input()), func(key set) set { return key.with(n.defines[len(n.defines)-1]) })
	case opAggregate:
		return []set{setOf(n.keys...)}
	case opWindow:
		return uniqueKeys(n.input())
	case opTopN:
		keys := uniqueKeys(n.input())
		if n.keepsOneRow() {
			keys = append(keys, setOf(n.keys...))
		} else if len(n.defines) > 0 && !n.withTies {
			keys = append(keys, setOf(n.keys...).with(n.defines...))
		}
		return keys
	case opJoin:
		return joinKeys(n)
	case opUnion:
		if len(n.inputs) == 1 { // it only renames columns
			from := n.from[0]
			keys := filtered(uniqueKeys(n.input()), func(key set) bool { return key.within(setOf(from...)) })
			return mapped(keys, func(key set) set { return key.renamed(from, n.defines) })
		}
	}
	return nil
}

func scanKeys(n *node) []set {
	// A key may come again once its row has expired.
	positions, unique := catalog.LastingKey(n.relation)
	if !unique || n.relation.Forgets() {
		return nil
	}
	var key set
	for _, position := range positions {
		i := slices.Index(n.positions, position)
		if i < 0 {
			return nil
		}
		key = key.with(n.defines[i])
	}
	return []set{key}
}

// fixedColumns returns the columns that a filter equates with a constant or an outer value.
func fixedColumns(filter *node) (fixed set) {
	for _, e := range filtered(filter.exprs, isEquality) {
		for i, operand := range e.Args {
			if c, ok := plainColumn(operand); ok && !columnsOf(e.Args[1-i]).overlaps(filter.columns) {
				fixed = fixed.with(c)
			}
		}
	}
	return fixed
}

// withEqualColumn adds the keys that have `equal` in the place of c.
func withEqualColumn(keys []set, c, equal column) []set {
	for _, key := range keys {
		if key.has(c) && len(keys) < 4*maxKeys {
			keys = append(keys, key.minus(setOf(c)).with(equal))
		}
	}
	return keys
}

// equatedColumns returns the columns of one input of a join that the condition equates with an expression over
// the other input.
func equatedColumns(join *node, side int) (equated set) {
	for _, e := range join.exprs {
		if eq, ok := asEquality(e, join.inputs[1-side].columns, join.inputs[side].columns); ok {
			if c, ok := plainColumn(eq.right); ok {
				equated = equated.with(c)
			}
		}
	}
	return equated
}

// matchesOnce reports whether a row of the other input matches at most one row of this side.
func matchesOnce(join *node, side int) bool {
	return anyWithin(uniqueKeys(join.inputs[side]), equatedColumns(join, side))
}

func anyWithin(keys []set, columns set) bool {
	return slices.ContainsFunc(keys, func(key set) bool { return key.within(columns) })
}

func joinKeys(n *node) []set {
	if n.kind == plan.Full {
		return nil
	}
	left := uniqueKeys(n.inputs[0])
	if n.kind == plan.Semi || n.kind == plan.Anti {
		return left
	}
	right := uniqueKeys(n.inputs[1])
	var keys []set
	if anyWithin(right, equatedColumns(n, 1)) {
		keys = append(keys, left...)
	}
	if n.kind == plan.Inner && anyWithin(left, equatedColumns(n, 0)) {
		keys = append(keys, right...)
	}
	if len(keys) == 0 {
		for _, a := range left {
			keys = append(keys, mapped(right, a.union)...)
		}
	}
	if n.kind == plan.Inner {
		for _, class := range equalColumns(n.exprs) {
			pair := class.list()
			first, last := pair[0], pair[len(pair)-1]
			keys = withEqualColumn(keys, first, last)
			keys = withEqualColumn(keys, last, first)
		}
	}
	return keys
}

// neverNull reports whether e is certainly not NULL on any row of n.
func neverNull(n *node, e *expr.Expr) bool {
	if isConstant(e) {
		return !e.Value.Null
	}
	c, ok := plainColumn(e)
	if !ok || !n.columns.has(c) {
		return false
	}
	if i := slices.Index(n.defines, c); i >= 0 {
		return n.op == opScan && n.relation.Columns[n.positions[i]].NotNull ||
			n.op == opProject && neverNull(n.input(), n.exprs[i]) ||
			n.op == opValues && every(n.rows, func(row []*expr.Expr) bool { return isConstant(row[i]) && !row[i].Value.Null })
	}
	switch {
	case n.op == opFilter && rejectsNulls(n.exprs, setOf(c)):
		return true
	case n.op == opJoin && n.kind == plan.Inner:
		return neverNull(n.inputs[0], e) || neverNull(n.inputs[1], e)
	default:
		return (n.op != opJoin || n.kind != plan.Full) && neverNull(n.input(), e)
	}
}
