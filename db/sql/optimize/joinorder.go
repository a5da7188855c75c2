package optimize

import (
	"cmp"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file orders inner joins. It flattens them into a graph of inputs and predicates, and joins greedily. As
// written, this query starts with the cross product of t and w:
//
//	SELECT k FROM t, w, u WHERE t.g = u.g AND u.y = w.y
//
//	Join inner (k) keys: y = y
//	  Join inner (k, y) keys: g = g
//	    Scan t (k, g)
//	    Scan u (g, y)
//	  Scan w (y)

// joinGraph is a tree of inner joins taken apart: its inputs, and the conjuncts yet to be applied.
type joinGraph struct {
	*planner
	parts     []joinPart
	conjuncts []*expr.Expr
	edges     []*joinEdge
}

// joinPart is an input, or several already joined. tableRows is the size of its largest table.
type joinPart struct {
	*node
	tableRows float64
}

// joinEdge is a conjunct that reads several inputs.
type joinEdge struct {
	conjunct *expr.Expr
	reads    set
	movable  bool
	// ranged is set for an inequality that can only overflow, such as x < y + 1, which a range join can search by.
	ranged bool
	// sides and distinct are set for an equality: what each operand reads, and how many values it has.
	sides    []set
	distinct float64
}

// link is how well the edges connect two parts. Lower is better.
type link uint8

const (
	byKey link = iota
	byFallibleKey
	byCondition
	unlinked
)

// orderJoins rebuilds a tree of inner joins greedily. Each step joins the two best linked parts
// with the smallest expected result, so cross products come last.
func (p *planner) orderJoins(n *node, conjuncts []*expr.Expr) *node {
	g := &joinGraph{planner: p, conjuncts: slices.Clone(conjuncts)}
	g.collect(n)
	if neverTrue(g.conjuncts) {
		return newEmpty(n.columns)
	}
	if len(g.parts) == 1 {
		return p.pushDown(g.parts[0].node, g.conjuncts)
	}
	equal := equalColumns(g.conjuncts)
	g.conjuncts = append(g.conjuncts, p.inferFromEqualities(g.conjuncts, equal)...)
	g.findEdges(equal)
	for i := range g.parts {
		g.filterPart(&g.parts[i])
		if g.parts[i].isEmpty() {
			return newEmpty(n.columns)
		}
	}
	for len(g.parts) > 1 {
		p.checkInterrupt()
		g.joinBestPair()
	}
	return g.parts[0].node
}

// collect flattens the inner joins at the top of n into parts and conjuncts.
func (g *joinGraph) collect(n *node) {
	n = simplifyOuter(n, g.conjuncts)
	isInner := func(n *node) bool { return n.op == opJoin && n.kind == plan.Inner }
	if !isInner(n) && (n.op != opFilter || !isInner(n.input())) {
		g.parts = append(g.parts, joinPart{n, g.tableRows(n)})
		return
	}
	g.conjuncts = append(normalize(n.exprs), g.conjuncts...)
	for i, input := range n.inputs {
		// Joining with one row of no columns changes nothing. If both inputs are such, keep one.
		if i == 0 && len(n.inputs) == 2 && input.isUnit() || i == 1 && input.isUnit() && !n.input().isUnit() {
			continue
		}
		g.collect(input)
	}
}

func (g *joinGraph) findEdges(equal classes) {
	for _, e := range g.conjuncts {
		g.checkInterrupt()
		edge := &joinEdge{conjunct: e, reads: columnsOf(e), movable: movable(e)}
		compares := e.Op == expr.OpCall && mirrored[e.Name] != "" || isCall(e, "is not true")
		edge.ranged = compares && !isEquality(e) && onlyOverflows(e) && !isVolatile(e)
		if joinsColumns(e) {
			edge.sides = []set{columnsOf(e.Args[0]), columnsOf(e.Args[1])}
			// A join column is taken to have as many values as the smallest table that shares it has rows.
			shared := edge.reads.union(equal.of(edge.reads.list()[0]))
			edge.distinct = math.Inf(1)
			for _, part := range g.parts {
				if part.columns.overlaps(shared) {
					edge.distinct = min(edge.distinct, part.tableRows)
				}
			}
		}
		g.edges = append(g.edges, edge)
	}
}

// take removes the edges that pass the test and returns their conjuncts.
func (g *joinGraph) take(test func(*joinEdge) bool) []*expr.Expr {
	var taken []*joinEdge
	taken, g.edges = partition(g.edges, test)
	return mapped(taken, func(e *joinEdge) *expr.Expr { return e.conjunct })
}

// filterPart pushes into a part the conjuncts that read it alone, and what the ORs among the others imply for
// it.
func (g *joinGraph) filterPart(part *joinPart) {
	own := g.take(func(e *joinEdge) bool { return e.movable && e.reads.within(part.columns) })
	for _, edge := range g.edges {
		if implied := impliedOn(edge.conjunct, part.columns); implied != nil {
			own = append(own, implied)
		}
	}
	part.node = g.pushDown(part.node, own)
}

// candidate is a pair of parts, first < second, and what the edges between them amount to.
type candidate struct {
	first, second int
	link          link
	// divisor is the product of the keys' distinct values, and fraction what the other edges keep.
	divisor, fraction float64
}

func (g *joinGraph) rows(c *candidate) float64 {
	a, b := g.parts[c.first], g.parts[c.second]
	return clampRows(g.estimate(a.node) * g.estimate(b.node) * c.fraction / min(c.divisor, a.tableRows, b.tableRows))
}

func (g *joinGraph) candidates() []*candidate {
	var all []*candidate
	for _, edge := range g.edges {
		g.checkInterrupt()
		var touched []int
		for i, part := range g.parts {
			if part.columns.overlaps(edge.reads) {
				touched = append(touched, i)
			}
		}
		if len(touched) != 2 {
			continue
		}
		at := slices.IndexFunc(all, func(c *candidate) bool { return c.first == touched[0] && c.second == touched[1] })
		if at < 0 {
			at = len(all)
			all = append(all, crossProduct(touched[0], touched[1]))
		}
		c := all[at]
		if link := g.linkOf(edge, g.parts[c.first].columns, g.parts[c.second].columns); link <= byFallibleKey {
			c.link = min(c.link, link)
			c.divisor *= edge.distinct
		} else {
			c.fraction *= selectivity(edge.conjunct)
			c.link = min(c.link, link)
		}
	}
	return all
}

// linkOf returns how an edge connects two parts. A key that can fail counts as no link while a join with a
// third part may still remove the rows that it would fail on.
func (g *joinGraph) linkOf(edge *joinEdge, a, b set) link {
	link := edge.between(a, b)
	if link != byFallibleKey {
		return link
	}
	var atRisk set
	for i, side := range edge.sides {
		for _, part := range []set{a, b} {
			if side.within(part) && edge.conjunct.Args[i].CanFail() {
				atRisk = atRisk.union(part)
			}
		}
	}
	earlier := slices.Index(g.edges, edge)
	for i, other := range g.edges {
		if (other.movable || i < earlier) && other.reads.overlaps(atRisk) && !other.reads.within(a.union(b)) {
			return unlinked
		}
	}
	return link
}

func (e *joinEdge) between(a, b set) link {
	isKey := e.sides != nil && (e.sides[0].within(a) && e.sides[1].within(b) || e.sides[0].within(b) && e.sides[1].within(a))
	switch {
	case isKey && e.movable:
		return byKey
	case isKey:
		return byFallibleKey
	case e.movable || e.ranged:
		return byCondition
	default:
		return unlinked
	}
}

// smallestPair is the cross product to fall back on.
func (g *joinGraph) smallestPair() *candidate {
	order := upTo(len(g.parts))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(g.estimate(g.parts[i].node), g.estimate(g.parts[j].node)) })
	return crossProduct(min(order[0], order[1]), max(order[0], order[1]))
}

// crossProduct returns the candidate for two parts before any edge between them is counted.
func crossProduct(first, second int) *candidate {
	return &candidate{first: first, second: second, link: unlinked, divisor: 1, fraction: 1}
}

// joinBestPair replaces the best pair of parts by their join. Conjuncts that can fail wait for the last join,
// which sees only the rows that all other conjuncts keep, unless they are this pair's only keys, or
// inequalities that spare it trying every pair. A job takes those beside keys too, since any key may grow large.
func (g *joinGraph) joinBestPair() {
	best := slices.MinFunc(append(g.candidates(), g.smallestPair()), func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.link, b.link), cmp.Compare(g.rows(a), g.rows(b)))
	})
	a, b := g.parts[best.first], g.parts[best.second]
	columns := a.columns.union(b.columns)
	joined := newJoin(plan.Inner, a.node, b.node, g.take(func(e *joinEdge) bool {
		narrows := e.ranged && e.reads.overlaps(a.columns) && e.reads.overlaps(b.columns) && (g.job != nil || best.link == byCondition)
		return len(g.parts) == 2 || e.reads.within(columns) && (e.movable || narrows || best.link == byFallibleKey)
	}))
	joined.estimate = g.rows(best)
	g.parts[best.first] = joinPart{joined, max(a.tableRows, b.tableRows)}
	g.parts = slices.Delete(g.parts, best.second, best.second+1)
}
