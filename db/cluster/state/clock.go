package state

import "github.com/freshet-db/freshet/db/sql/plan"

// Sooner returns the earlier of two moments, where 0 is never.
func Sooner(a, b Epoch) Epoch {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// ReadsSource reports whether the job's plan reads an outside system.
func (j *Job) ReadsSource() bool {
	reads := false
	j.Plan.Walk(func(node *plan.Node) { reads = reads || node.Source != nil })
	return reads
}

// Constant reports whether a view that has finished its backfill can never change.
func (j *Job) Constant() bool { return len(j.Inputs) == 0 && !j.ReadsSource() && j.WakeAt == 0 }
