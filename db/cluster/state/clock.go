package state

import "github.com/freshet-db/freshet/db/sql/plan"

// Sooner returns the earlier of two moments, where 0 is never.
func Sooner(a, b Epoch) Epoch {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// Constant reports whether a view that has finished its backfill can never change.
func (j *Job) Constant() bool {
	readsSource := false
	j.Plan.Walk(func(node *plan.Node) { readsSource = readsSource || node.Source != nil })
	return len(j.Inputs) == 0 && !readsSource && j.WakeAt == 0
}
