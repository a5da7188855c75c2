package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// temporalJoin returns a join that no rewrite reorders. It reads a key of its left input, if there
// is one, so that a retraction undoes what that very row yielded.
func (p *planner) temporalJoin(kind plan.JoinKind, left, right *node, conjuncts []*expr.Expr) *node {
	n := node{op: opTemporalJoin, kind: kind, inputs: []*node{left, right}, exprs: conjuncts}
	if keys := uniqueKeys(left); len(keys) > 0 && !left.onlyGrows() {
		n.keys = keys[0].list()
	}
	joined := build(n)
	switch {
	case !joined.free.empty() || slices.ContainsFunc(conjuncts, hasSubquery):
		refuse(sqlerr.Unsupported("a temporal join with a subquery in its condition, or inside a correlated subquery"))
	case left.yieldsUnprompted():
		refuse(sqlerr.Unsupported("a temporal join of constant rows or of an aggregate without GROUP BY").
			WithDetail("Such rows never arrive, so there is no moment at which to look them up."))
	}
	return joined
}

func (n *node) onlyGrows() bool { return n.op == opScan && n.relation.AppendOnly }

// yieldsUnprompted reports whether n may have rows before any relation has been read.
func (n *node) yieldsUnprompted() bool {
	if n.op == opJoin && (n.kind == plan.Inner || n.kind == plan.Semi) {
		return every(n.inputs, (*node).yieldsUnprompted)
	}
	return n.op == opValues || n.isGlobalAggregate() || slices.ContainsFunc(n.inputs, (*node).yieldsUnprompted)
}

func (p *planner) lowerTemporalJoin(n *node, needed set) flow {
	p.dimensions = append(p.dimensions, n.inputs[1])
	f := p.lowerJoin(n, needed)
	f.node.Join.Temporal = true
	return f
}

// stampedBySource returns the projection of a source's generated columns, reading from the scan
// those that a job computes as it takes the rows in.
func (p *planner) stampedBySource(n *logical.Project) *logical.Project {
	scan, ok := n.Input.(*logical.Scan)
	if !ok || p.job == nil || scan.Relation.Kind != catalog.Source {
		return n
	}
	stamped := *n
	stamped.Exprs = slices.Clone(n.Exprs)
	row := mapped(scan.Columns, func(id logical.ColumnID) *expr.Expr { return expr.Column(id, p.query.Columns[id].Type) })
	for position, c := range scan.Relation.Columns {
		for i, e := range n.Exprs {
			if scan.Relation.Stamps(position) && e.Equal(substitute(c.Generated, upTo(len(row)), row)) {
				stamped.Exprs[i] = row[position]
			}
		}
	}
	return &stamped
}
