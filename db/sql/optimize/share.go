package optimize

import (
	"github.com/fxamacker/cbor/v2"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file merges fragments that differ only in which columns they output, as the copies of a CTE often do.
// The merged fragment outputs all the columns, and each reader picks its own:
//
//	WITH c AS (SELECT k, g FROM t WHERE g > k) SELECT 1 FROM c a JOIN c b ON a.k = b.g
//
//	Fragment 1
//	  Join inner () keys: k = g
//	    Project k
//	      Exchange from fragment 0 by: k
//	    Project g
//	      Exchange from fragment 0 by: g
//	Fragment 0
//	  Filter g > k
//	    Scan t (k, g)

// shareFragments merges each fragment into an earlier one that computes the same rows.
func shareFragments(job *plan.Job) {
	for later := 1; later < len(job.Fragments)-1; later++ {
		for earlier := range later {
			if a, b := job.Fragments[earlier], job.Fragments[later]; a.Single == b.Single && sameTree(belowColumnPick(a.Root), belowColumnPick(b.Root)) {
				redirect(job, earlier, earlier)
				redirect(job, later, earlier)
				a.Root = belowColumnPick(a.Root)
				removeFragment(job, later)
				later--
				break
			}
		}
	}
}

// belowColumnPick strips a project that only picks columns.
func belowColumnPick(root *plan.Node) *plan.Node {
	if root.Project != nil && every(root.Project.Exprs, isColumn) {
		return root.Inputs[0]
	}
	return root
}

func sameTree(a, b *plan.Node) bool {
	return len(a.Types) == len(b.Types) && a.Operator() == b.Operator() && string(must(cbor.Marshal(a))) == string(must(cbor.Marshal(b)))
}

// redirect points the exchanges that read one fragment at another. If the first ends in a Project that only
// picks columns, that Project moves above each exchange.
func redirect(job *plan.Job, from, to int) {
	root := job.Fragments[from].Root
	var readers []*plan.Node
	job.Walk(func(n *plan.Node) {
		if n.Exchange != nil && n.Exchange.Fragment == from {
			readers = append(readers, n)
		}
	})
	for _, n := range readers {
		n.Exchange.Fragment = to
		if whole := belowColumnPick(root); whole != root {
			keys := mapped(elements(root.Project.Exprs, n.Exchange.Keys), func(e *expr.Expr) int { return e.Index })
			exchange := &plan.Node{
				Exchange: &plan.Exchange{Fragment: to, Keys: keys},
				Types:    whole.Types, Names: whole.Names, AppendOnly: whole.AppendOnly, FromSource: whole.FromSource,
			}
			n.Exchange = nil
			n.Project = root.Project
			n.Inputs = []*plan.Node{exchange}
		}
	}
}

func removeFragment(job *plan.Job, number int) {
	job.Fragments = append(job.Fragments[:number], job.Fragments[number+1:]...)
	job.Walk(func(n *plan.Node) {
		if n.Exchange != nil && n.Exchange.Fragment > number {
			n.Exchange.Fragment--
		}
	})
}
