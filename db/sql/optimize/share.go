package optimize

import (
	"github.com/fxamacker/cbor/v2"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// shareFragments runs only once the fragments that differ just in the columns that they pass on,
// as the copies of a CTE do. Each reader then picks its own.
func shareFragments(job *plan.Job) {
	for later := 1; later < len(job.Fragments)-1; later++ {
		for earlier := range later {
			if a, b := job.Fragments[earlier], job.Fragments[later]; a.Single == b.Single && sameTree(unpicked(a.Root), unpicked(b.Root)) {
				redirect(job, earlier, earlier)
				redirect(job, later, earlier)
				a.Root = unpicked(a.Root)
				removeFragment(job, later)
				later--
				break
			}
		}
	}
}

// unpicked strips a project that only picks columns.
func unpicked(root *plan.Node) *plan.Node {
	if root.Project != nil && every(root.Project.Exprs, isColumn) {
		return root.Inputs[0]
	}
	return root
}

func sameTree(a, b *plan.Node) bool {
	return len(a.Types) == len(b.Types) && a.Operator() == b.Operator() && string(must(cbor.Marshal(a))) == string(must(cbor.Marshal(b)))
}

// redirect has the readers of one fragment read another, and do its picking themselves.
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
		if whole := unpicked(root); whole != root {
			keys := mapped(elements(root.Project.Exprs, n.Exchange.Keys), func(e *expr.Expr) int { return e.Index })
			exchange := &plan.Node{
				Exchange: &plan.Exchange{Fragment: to, Keys: keys},
				Types:    whole.Types, Names: whole.Names, AppendOnly: whole.AppendOnly, FromSource: whole.FromSource,
			}
			n.Exchange, n.Project, n.Inputs = nil, root.Project, []*plan.Node{exchange}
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
