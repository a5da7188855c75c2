// Package distributed runs the heavy part of a batch query on the compute nodes.
//
// A plan is cut into stages. Each stage runs as a task per core, over a range of vnodes: of the
// relation that it scans, or of the hash of its exchange's keys. Tasks pull from the stages before
// them under credits, and the frontend runs what is left of the plan on what it gathers. Nothing is
// retried here: losing a node fails the query with ErrUnreachable.
package distributed

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// A Stage is a part of a plan whose leaves are a Scan, or Exchanges that name earlier stages.
type Stage struct {
	Root *plan.Node
	// Keys are the output columns that pick the next stage's task. Nil means that the frontend gathers.
	Keys []int
}

// Split returns the part of a plan that the frontend runs, and the stages that feed its Exchanges.
// Only relations that pass remote are scanned in a stage. The plan itself is not changed.
func Split(root *plan.Node, remote func(catalog.ID) bool) (*plan.Node, []Stage) {
	s := &splitter{remote: remote}
	return s.gathered(s.split(root)), s.stages
}

type splitter struct {
	remote func(catalog.ID) bool
	stages []Stage
}

// A part is a node, and whether its rows are spread over tasks.
type part struct {
	*plan.Node
	spread bool
}

func (s *splitter) split(n *plan.Node) part {
	if n.Undistributed {
		return part{n, false}
	}
	if n.Scan != nil {
		return part{n, s.remote(n.Scan.Relation)}
	}
	if n.Recursive != nil { // its second input is run again and again
		return part{n, false}
	}
	inputs := make([]part, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = s.split(input)
	}
	allSpread := len(inputs) > 0 && !slices.ContainsFunc(inputs, func(p part) bool { return !p.spread })
	if allSpread && !needsSession(n) {
		if spread, ok := s.keepSpread(n, inputs); ok {
			return spread
		}
	}
	gathered := make([]*plan.Node, len(inputs))
	for i, input := range inputs {
		gathered[i] = s.gathered(input)
	}
	return part{over(n, gathered...), false}
}

// keepSpread runs as much of a node as it can in tasks, where its inputs are. It reports false if
// the frontend must run all of it.
func (s *splitter) keepSpread(n *plan.Node, inputs []part) (part, bool) {
	input := inputs[0].Node
	switch {
	case n.Filter != nil, n.Project != nil, n.ProjectSet != nil:
		return part{over(n, input), true}, true
	case n.Aggregate != nil:
		return s.aggregate(n, input)
	case n.Join != nil && len(n.Join.Keys) > 0:
		var left, right []int
		for _, key := range n.Join.Keys {
			left = append(left, key.Left)
			right = append(right, key.Right)
		}
		return part{over(n, s.exchange(input, left), s.exchange(inputs[1].Node, right)), true}, true
	case n.Window != nil && len(n.Window.PartitionBy) > 0:
		return part{over(n, s.exchange(input, n.Window.PartitionBy)), true}, true
	case n.TopN != nil && len(n.TopN.PartitionBy) > 0:
		return part{over(n, s.exchange(input, n.TopN.PartitionBy)), true}, true
	case n.TopN != nil && n.TopN.Offset == nil && !n.TopN.Ranked && (n.TopN.Limit == nil || n.TopN.Limit.Volatility() < expr.Volatile):
		// Each task finds its own top rows, and the frontend the top of those.
		return part{over(n, s.exchange(over(n, input), nil)), false}, true
	case n.Join != nil, n.Window != nil, n.TopN != nil, n.Sort != nil, n.Union != nil:
		// These need all their rows in one place.
	default:
		invariant.Failf("distributed: no rule says where a %s runs", n.Operator())
	}
	return part{}, false
}

// gathered returns the node from which the frontend reads all of a part's rows.
func (s *splitter) gathered(p part) *plan.Node {
	if p.spread {
		return s.exchange(p.Node, nil)
	}
	return p.Node
}

// exchange ends a stage at a node, and returns the leaf that reads it.
func (s *splitter) exchange(n *plan.Node, keys []int) *plan.Node {
	if len(keys) == 0 {
		keys = nil
	}
	s.stages = append(s.stages, Stage{Root: n, Keys: keys})
	return &plan.Node{Types: n.Types, Names: n.Names, Exchange: &plan.Exchange{Fragment: len(s.stages) - 1, Keys: keys}}
}

// over returns a copy of a node with other inputs.
func over(n *plan.Node, inputs ...*plan.Node) *plan.Node {
	copied := *n
	copied.Inputs = inputs
	return &copied
}

// needsSession reports whether any of a node's expressions can be evaluated only on the frontend.
// It covers the operators with expressions that keepSpread may leave in tasks.
func needsSession(n *plan.Node) bool {
	var all []*expr.Expr
	switch {
	case n.Filter != nil:
		all = append(all, n.Filter.Condition)
	case n.Project != nil:
		all = n.Project.Exprs
	case n.ProjectSet != nil:
		all = n.ProjectSet.Calls
	case n.Join != nil:
		all = append(all, n.Join.Condition)
	case n.TopN != nil:
		all = append(all, n.TopN.Limit, n.TopN.Offset)
	case n.Window != nil:
		for _, call := range n.Window.Calls {
			all = append(all, call.Frame.Start.Offset, call.Frame.End.Offset)
		}
	}
	return slices.ContainsFunc(all, (*expr.Expr).NeedsSession)
}
