package optimize

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/planversion"
)

// Difference plans the job that maintains a successor's rows less its view's. Rows cancel only if
// they are the same byte for byte, which no query can say: to SQL, 1.0 equals 1.00.
func Difference(difference *catalog.Relation) *plan.Job {
	node := func(n plan.Node, inputs ...*plan.Node) *plan.Node {
		n.Inputs, n.Types = inputs, difference.Types()
		n.Names = mapped(difference.Columns, func(c catalog.Column) string { return c.Name })
		return &n
	}
	columns := make([]int, len(difference.Columns))
	for i := range columns {
		columns[i] = i
	}
	scan := func(id catalog.ID) *plan.Node {
		return node(plan.Node{Scan: &plan.Scan{Relation: id, Columns: columns}})
	}
	sides, layout := difference.Replacement, difference.Layout
	keys := sortColumns(layout.Key)
	if len(keys) == 0 {
		keys = columns
	}
	job := &plan.Job{Fragments: []*plan.Fragment{
		{Root: node(plan.Node{Union: &plan.Union{}}, scan(sides.Successor), node(plan.Node{Negate: &plan.Negate{}}, scan(sides.View)))},
		{Root: node(plan.Node{Materialize: &plan.Materialize{Layout: layout}}, node(plan.Node{Exchange: &plan.Exchange{Keys: keys}}))},
	}}
	numberNodes(job.Walk)
	planversion.Stamp(job)
	return job
}
