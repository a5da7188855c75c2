package optimize

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file estimates row counts, to order joins and to pick the build side of a batch hash join. The only
// statistic is each relation's size. All else is a fixed guess: an equality keeps a tenth of the rows, and
// GROUP BY a quarter.

// Relations are taken to have at least this many rows, since statistics lag behind writes,
// and a job outlives the sizes that it was planned for.
const (
	minRows      = 10
	minRowsInJob = 1000
	sourceRows   = 1e6
)

func clampRows(rows float64) float64 { return min(max(rows, 1), 1e30) }

// estimate guesses how many rows n yields. It only has to rank alternatives.
func (p *planner) estimate(n *node) float64 {
	if n.estimate == 0 {
		n.estimate = clampRows(p.guessRows(n))
	}
	return n.estimate
}

func (p *planner) guessRows(n *node) float64 {
	rows := 0.0
	for _, input := range n.inputs {
		rows += p.estimate(input)
	}
	switch n.op {
	case opScan, opValues, opWorkTable:
		return p.tableRows(n)
	case opFilter:
		for _, e := range n.exprs {
			rows *= selectivity(e)
		}
	case opProjectSet, opRecursive:
		return rows * 10
	case opJoin:
		if n.kind == plan.Semi || n.kind == plan.Anti {
			return p.estimate(n.input()) / 2
		}
	case opAggregate:
		if n.isGlobalAggregate() {
			return 1
		}
		return rows / 4
	case opTopN:
		if limit, ok := constantInt(n.limit); ok && len(n.keys) == 0 {
			return min(rows, float64(limit))
		}
	}
	return rows
}

// tableRows returns the size of the largest relation that n reads.
func (p *planner) tableRows(n *node) float64 {
	switch {
	case n.op == opScan && n.relation.Kind == catalog.Source:
		return sourceRows
	case n.op == opScan && p.job != nil:
		return max(p.catalog.EstimateRows(n.relation.ID), minRowsInJob)
	case n.op == opScan:
		return max(p.catalog.EstimateRows(n.relation.ID), minRows)
	case n.op == opWorkTable:
		return minRows
	}
	rows := clampRows(float64(len(n.rows)))
	for _, input := range n.inputs {
		rows = max(rows, p.tableRows(input))
	}
	return rows
}

// selectivity guesses the fraction of rows that a conjunct keeps.
func selectivity(e *expr.Expr) float64 {
	switch {
	case isEquality(e) || isCall(e, "is null"):
		return 0.1
	case e.Op == expr.OpIn:
		return min(0.1*float64(len(e.Args)-1), 0.5)
	case isCall(e, "<>") || isCall(e, "is not null"):
		return 0.9
	default:
		return 0.4
	}
}
