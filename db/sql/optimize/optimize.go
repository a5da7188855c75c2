// Package optimize turns a bound query into a physical plan, for a batch query or a job.
//
// The passes run in this order, and the file of each opens with an example:
//
//  1. translate.go folds constants, rewrites set operators and removes every subquery and correlation.
//  2. pushdown.go pushes predicates down, and joinorder.go orders joins.
//  3. prune.go drops unused columns, both before and after step 2.
//  4. splitjoin.go rewrites the joins that would test many pairs of rows.
//  5. lower.go picks physical operators. For a job, placement.go adds exchanges and cuts fragments.
//  6. job.go finishes a job: its stored layout, its shared fragments and its watermarks.
//  7. Package rangeplan has the joins with an inequality search by order.
//
// The examples show EXPLAIN's output, at times only the lines that matter, for these tables:
//
//	CREATE TABLE t (k int PRIMARY KEY, g int, x int);
//	CREATE TABLE u (g int PRIMARY KEY, y int);
//	CREATE TABLE w (y int, z int);
//	CREATE TABLE e (at timestamptz, g int, WATERMARK FOR at AS at - INTERVAL '5 seconds') APPEND ONLY;
//
// No pass moves an expression that can fail to where it sees rows that the written query keeps
// from it. The exceptions, each of which avoids a much slower plan, are in guardedKeys and guardAgainstEmptyInput.
// The query that is passed in is never changed.
package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/rangeplan"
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
	// job is nil for a batch plan.
	job *plan.Job
	// columns describes the planner's own column ids, and renamed maps the query's ids to them.
	columns    []logical.Column
	renamed    []column
	workTables map[int]column
	subqueries []*subquery
	sources    map[catalog.ID]*sourceReads
	// fragments numbers the job's fragments by their encoding.
	fragments map[string]int
	// relations has the relations that a job scans, and lookupScans the scans in which its temporal joins look
	// rows up.
	relations   map[catalog.ID]*catalog.Relation
	lookupScans []*node
	// uniqueInputs describes a job's joins.
	uniqueInputs rangeplan.UniqueInputs
	// replacesExpired says that a row of a table WITH TTL retracts the expired one with its key.
	replacesExpired bool
	// clockExprs has the expression of now() that each of a job's parameters stands for: see clock_reading.go.
	clockExprs []*expr.Expr
	// hasHold says that the job has a Hold. whyNeverCloses describes the first operator that no
	// watermark closes, for the error if EMIT ON WINDOW CLOSE turns out to be impossible.
	hasHold        bool
	whyNeverCloses string
	// undistributed becomes that of a batch plan's root.
	undistributed bool
}

// Batch plans a batch query. The plan yields exactly q.Output, in q.OrderBy order.
// Parameters stay parameters, so the plan can be run again with other values.
func Batch(q *logical.Query, c Catalog) (root *plan.Node, err error) {
	defer catchRefusal(&err)
	p := &planner{query: q, catalog: c}
	tree, output, order := p.rewrite(q.OrderBy)
	needed := setOf(output...).with(sortColumns(order)...)
	lowered := p.lower(p.splitJoins(tree, needed), needed)
	sorted := p.sorted(lowered, needed, order)
	root = p.pick(sorted, output).node
	root.Names = slices.Clone(q.Names)
	root.Undistributed = p.undistributed
	rangeplan.ForBatch(root)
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
	root = prune(root, needed)
	root = p.pushDown(root, nil)
	root = prune(root, needed)
	return root, output, order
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

// refusal is the panic that carries a user's error out of the passes, which return no errors. Each exported
// function recovers it with catchRefusal.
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
