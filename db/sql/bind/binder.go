package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/refusal"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Limits on one statement.
const (
	// maxExpansion bounds the columns and expression nodes that views, CTEs, functions and
	// repeated operands add to what was written.
	maxExpansion = 500_000
	// maxNesting bounds the depth of queries and expressions, with all that inlined.
	maxNesting = 4000
	maxParams  = 65535
)

const nowhere = refusal.Nowhere

// binder holds the state of binding one statement.
type binder struct {
	Options
	query      *logical.Query
	params     []types.Type
	usedParams []int
	rowLocks   []RowLock
	// viewOf has the view that each inlined scan came with, and ofCTE the trees of WITH queries, whose rows
	// no locking clause outside them reaches.
	viewOf map[*logical.Scan]*catalog.Relation
	ofCTE  map[logical.Node]bool
	// topWith is the statement's own WITH clause, which alone may have writes. stages are those of its queries.
	topWith     *pg.WithClause
	stages      []*Stage
	writingCTEs []*cte
	// results counts the stages' results.
	results catalog.ID
	// rowTypes counts the times that a relation has been named as a type.
	rowTypes int
	// origins says, by column id, which query level a column belongs to.
	origins       map[logical.ColumnID]origin
	mergedColumns []mergedColumn
	// inlining lists the functions whose bodies are being bound.
	inlining []catalog.ID
	// functionQueries lists the queries that inlined functions run.
	functionQueries []functionQuery
	// aliasedRows are the whole rows of relations whose columns the query has renamed.
	aliasedRows []aliasedRow
	// expanding is positive while the binder repeats text: a further use of a CTE, a function's body or a
	// named window. What it builds then counts toward expansion, which maxExpansion bounds.
	expanding          int
	expansion, nesting int
}

// run calls bind with a new binder, and returns its result or its refusal.
func run[T any](o Options, bind func(*binder) T) (result T, err error) {
	b := &binder{Options: o, query: &logical.Query{}, params: slices.Clone(o.Params), origins: map[logical.ColumnID]origin{}}
	b.viewOf, b.ofCTE = map[*logical.Scan]*catalog.Relation{}, map[logical.Node]bool{}
	if refused := refusal.Catch(func() { result = bind(b) }); refused != nil {
		return result, refused
	}
	return result, nil
}

// enter counts one more level of nesting, which the caller must leave.
func (b *binder) enter() {
	b.nesting++
	if b.Interrupted != nil {
		refusal.Check(b.Interrupted(), nowhere)
	}
	if b.nesting > maxNesting {
		panic(refusal.At(nowhere, sqlerr.StatementTooComplex, "statement is nested too deeply"))
	}
	if b.expanding > 0 {
		b.expand(1)
	}
}

func (b *binder) leave() { b.nesting-- }

// expand counts added columns or expression nodes toward maxExpansion.
func (b *binder) expand(size int) {
	b.expansion += size
	if b.expansion > maxExpansion {
		panic(refusal.At(nowhere, sqlerr.StatementTooComplex, "statement is too large once its views, WITH queries and functions are expanded").
			Hint("Store what is used many times in a materialized view."))
	}
}

// reuse counts one more copy of an expression toward maxExpansion, and returns the expression.
func (b *binder) reuse(e *expr.Expr) *expr.Expr {
	e.Walk(func(*expr.Expr) bool {
		b.expand(1)
		return true
	})
	return e
}

func (b *binder) dependOn(id catalog.ID) {
	if id >= catalog.FirstUserID && !slices.Contains(b.query.DependsOn, id) {
		b.query.DependsOn = append(b.query.DependsOn, id)
	}
}

func (b *binder) newColumn(name string, t types.Type) logical.ColumnID {
	if b.expanding > 0 {
		b.expand(1)
	}
	return b.query.AddColumn(name, t)
}

func (b *binder) read(id logical.ColumnID) *expr.Expr {
	return expr.Column(id, b.query.Columns[id].Type)
}

func (b *binder) readAll(ids []logical.ColumnID) []*expr.Expr { return mapped(ids, b.read) }

func mapped[From, To any](list []From, f func(From) To) []To {
	result := make([]To, len(list))
	for i, item := range list {
		result[i] = f(item)
	}
	return result
}

// finish makes a relation the result of the query.
func (b *binder) finish(r *relation) *logical.Query {
	q := b.query
	q.Output = b.outputColumns(r)
	q.Root = r.node
	q.Names = r.names
	q.OrderBy = r.orderBy
	return q
}
