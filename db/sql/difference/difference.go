// Package difference declares and plans the hidden view that holds a successor's rows less those
// of the view that it replaces. When the successor takes over, that is all that dependants receive.
//
// No query can say this. Rows cancel only if they are the same byte for byte, while to SQL 1.0
// equals 1.00, and a row that only the old view has is held with a negative number of copies.
package difference

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/planversion"
)

// Of returns the difference and its plan. The successor's Replacement must be set.
func Of(view, successor *catalog.Relation) (*catalog.Relation, *plan.Job) {
	difference := &catalog.Relation{
		ID:          successor.Replacement.Difference,
		Schema:      view.Schema,
		Name:        view.Name + " (difference)",
		Kind:        catalog.MaterializedView,
		Columns:     view.Columns,
		DependsOn:   []catalog.ID{view.ID, successor.ID},
		Replacement: successor.Replacement,
		Job:         successor.Job,
	}
	if successor.Replacement.Keyed {
		difference.Layout = catalog.Layout{Key: view.Layout.Key, Distribution: len(view.Layout.Key)}
	}
	return difference, planOf(difference)
}

func planOf(difference *catalog.Relation) *plan.Job {
	var names []string
	var columns []int
	for i, column := range difference.Columns {
		names = append(names, column.Name)
		columns = append(columns, i)
	}
	node := func(n plan.Node, inputs ...*plan.Node) *plan.Node {
		n.Inputs = inputs
		n.Types = difference.Types()
		n.Names = names
		return &n
	}
	scan := func(id catalog.ID) *plan.Node {
		return node(plan.Node{Scan: &plan.Scan{Relation: id, Columns: columns}})
	}
	var keys []int
	for _, key := range difference.Layout.Key {
		keys = append(keys, key.Column)
	}
	if len(keys) == 0 {
		keys = columns
	}

	added := scan(difference.Replacement.Successor)
	removed := node(plan.Node{Negate: &plan.Negate{}}, scan(difference.Replacement.View))
	placed := node(plan.Node{Exchange: &plan.Exchange{Keys: keys}})
	job := &plan.Job{Fragments: []*plan.Fragment{
		{Root: node(plan.Node{Union: &plan.Union{}}, added, removed)},
		{Root: node(plan.Node{Materialize: &plan.Materialize{Layout: difference.Layout}}, placed)},
	}}
	id := 0
	job.Walk(func(n *plan.Node) {
		id++
		n.ID = id
	})
	planversion.Stamp(job)
	return job
}
