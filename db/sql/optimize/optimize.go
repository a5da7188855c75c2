// Package optimize turns a bound query into a physical plan, one-shot or streaming.
//
// The passes are: translate (which folds constants, lowers set operators and removes every
// subquery and correlation), push predicates down and order joins, prune columns, and lower to
// physical operators, which for a job also places exchanges and cuts fragments.
//
// No pass moves an expression that can fail to where it sees rows that the written query keeps
// from it. The exceptions, each of which avoids a much slower plan, are in guardedKeys and whenNeeded.
// The query that is passed in is never changed.
package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// Catalog is what planning needs to know beyond the query.
type Catalog interface {
	// Indexes returns the indexes on a relation that the statement may read.
	Indexes(on catalog.ID) []*catalog.Relation
	EstimateRows(id catalog.ID) float64
}

// planner holds what the passes over one query share.
type planner struct {
	query   *logical.Query
	catalog Catalog
	// job is nil for a one-shot plan.
	job *plan.Job
	// columns describes the planner's own column ids, and renamed maps the query's ids to them.
	columns    []logical.Column
	renamed    []column
	workTables map[int]column
	subqueries []*subquery
	sources    map[catalog.ID]*sourceReads
	// fragments numbers the job's fragments by their encoding.
	fragments map[string]int
	// relations has what a job scans, and dimensions the scans that its temporal joins look up.
	relations  map[catalog.ID]*catalog.Relation
	dimensions []*node
	// readings has the expression of the clock that each of a job's parameters stands for.
	readings []*expr.Expr
	// holds says that the job has a Hold, and unclosed why some operator could have none.
	holds    bool
	unclosed string
	// undistributed becomes that of a one-shot plan's root.
	undistributed bool
}

// Batch plans a one-shot query. The plan yields exactly q.Output, in q.OrderBy order.
// Parameters stay parameters, so the plan can be run again with other values.
func Batch(q *logical.Query, c Catalog) (root *plan.Node, err error) {
	defer catchRefusal(&err)
	p := &planner{query: q, catalog: c}
	tree, output, order := p.rewrite(q.OrderBy)
	needed := setOf(output...).with(sortColumns(order)...)
	root = p.pick(p.sorted(p.lower(tree, needed), needed, order), output).node
	root.Names, root.Undistributed = slices.Clone(q.Names), p.undistributed
	numberNodes(root.Walk)
	return root, nil
}

// rewrite runs the logical passes. It returns the tree, and the output and order in its columns.
func (p *planner) rewrite(orderBy []types.SortKey) (root *node, output []column, order []types.SortKey) {
	p.renamed = make([]column, len(p.query.Columns))
	p.workTables = map[int]column{}
	root = p.translate(p.query.Root)
	output = p.localColumns(&root, p.query.Output)
	order = p.localOrder(&root, orderBy)
	if !root.free.empty() {
		panic("optimize: the query reads a column that nothing produces")
	}
	needed := setOf(output...).with(sortColumns(order)...)
	return prune(p.pushDown(prune(root, needed), nil), needed), output, order
}

func numberNodes(walk func(func(*plan.Node))) {
	id := 0
	walk(func(n *plan.Node) {
		id++
		n.ID = id
	})
}

func (p *planner) newColumn(name string, t types.Type) column {
	p.columns = append(p.columns, logical.Column{Name: name, Type: t})
	return len(p.columns) - 1
}

// copyColumns returns new columns with the names and types of the given ones.
func (p *planner) copyColumns(columns []column) []column {
	return mapped(columns, func(c column) column { return p.newColumn(p.columns[c].Name, p.columns[c].Type) })
}

func (p *planner) ref(c column) *expr.Expr { return expr.Column(c, p.columns[c].Type) }

// refusal carries a user's error out of the passes, which have no other way to fail.
type refusal struct{ err error }

func refuse(err error) { panic(refusal{err}) }

func must[T any](value T, err error) T {
	if err != nil {
		refuse(err)
	}
	return value
}

func catchRefusal(err *error) {
	switch r := recover().(type) {
	case nil:
	case refusal:
		*err = r.err
	default:
		panic(r)
	}
}
