// Package logical is the relational algebra that the binder produces and the planner rewrites.
//
// Every column of a statement has its own id, which expressions use as their Index. A reference
// to a column that a node's inputs do not produce is a correlation with an enclosing query, or
// with the left input of a Join.
package logical

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// ColumnID indexes Query.Columns.
type ColumnID = int

// Query is a bound query.
type Query struct {
	Root Node
	// Output and Names are the result's columns. An id may appear more than once.
	Output []ColumnID
	Names  []string
	// OrderBy sorts the result by columns of Root, which need not be in Output.
	OrderBy    []types.SortKey
	Columns    []Column
	Subqueries []*Subquery
	// DependsOn lists the relations and functions that the query names.
	DependsOn []catalog.ID
	// Views has the names that the columns of each view which the query names had when it was bound.
	Views []ViewColumns
	// HidesRows says that one of those views reads a relation that the user may not.
	HidesRows bool
	// EmitOnWindowClose asks a job for each row only once a watermark has made it final.
	EmitOnWindowClose bool
}

// ViewColumns is the names of a plain view's columns.
type ViewColumns struct {
	View  catalog.ID `cbor:"View"`
	Names []string   `cbor:"Names"`
}

// Column describes a column id. The name serves EXPLAIN and error messages.
type Column struct {
	Name string     `cbor:"Name"`
	Type types.Type `cbor:"Type"`
}

// AddColumn returns a new column id.
func (q *Query) AddColumn(name string, t types.Type) ColumnID {
	q.Columns = append(q.Columns, Column{Name: name, Type: t})
	return len(q.Columns) - 1
}

// SubqueryKind is how a subquery becomes a value.
type SubqueryKind uint8

// The kinds. ALL is the negation of Any with the test negated, and ARRAY(...) is a Scalar
// over an aggregate.
const (
	Scalar SubqueryKind = 0
	Exists SubqueryKind = 1
	Any    SubqueryKind = 2
)

// Known implements codec.Enum.
func (k SubqueryKind) Known() bool { return k <= Any }

// Subquery is what an expr.OpSubquery stands for. It may appear in any expression of a Filter,
// a Project or a Join, and more than once.
type Subquery struct {
	Kind SubqueryKind
	Root Node
	// Value is a Scalar subquery's result.
	Value ColumnID
	// Test is an Any subquery's condition, over its own columns and the enclosing query's.
	Test *expr.Expr
}

// Node is an operator. Nodes form a tree: each use of a CTE or a view is its own copy.
type Node interface{ node() }

// Scan reads a table, materialized view, index, source or system relation. Columns has an id for
// each column of the relation. A source's generated columns are computed by a Project above it.
type Scan struct {
	Relation *catalog.Relation `cbor:"Relation"`
	Columns  []ColumnID        `cbor:"Columns"`
}

// Values is a list of rows. A SELECT without FROM reads one row of no columns.
type Values struct {
	Columns []ColumnID     `cbor:"Columns"`
	Rows    [][]*expr.Expr `cbor:"Rows"`
}

// Filter keeps the rows where Condition is true.
type Filter struct {
	Input     Node       `cbor:"Input"`
	Condition *expr.Expr `cbor:"Condition"`
}

// Project adds computed columns to those of its input. Exprs read only the input.
type Project struct {
	Input   Node         `cbor:"Input"`
	Columns []ColumnID   `cbor:"Columns"`
	Exprs   []*expr.Expr `cbor:"Exprs"`
	// Repeated says that the query has other copies of Input, as when a CTE is used twice. All copies must
	// give Exprs the same values, so a LIMIT in them must break ties alike: see optimize/ties.go.
	Repeated bool `cbor:"Repeated,omitempty"`
	// EndsView says that Input is the query of a plain view. Such a Project computes nothing.
	EndsView bool `cbor:"EndsView,omitempty"`
}

// ProjectSet adds the results of set-returning calls to each input row. The calls run in step,
// and shorter ones are padded with NULL. Columns has an id for each result column of each call,
// then one for the ordinality.
type ProjectSet struct {
	Input   Node         `cbor:"Input"`
	Calls   []*expr.Expr `cbor:"Calls"`
	Columns []ColumnID   `cbor:"Columns"`
}

// Join combines two inputs. Right may read Left's columns (LATERAL). A nil Condition is true.
type Join struct {
	Kind      plan.JoinKind `cbor:"Kind"`
	Left      Node          `cbor:"Left"`
	Right     Node          `cbor:"Right"`
	Condition *expr.Expr    `cbor:"Condition"`
	// Temporal is FOR SYSTEM_TIME AS OF PROCTIME() on Right, which is a Scan.
	Temporal bool `cbor:"Temporal,omitempty"`
}

// Aggregate yields GroupBy, which keep their ids, and a column for each call.
// With no GroupBy it always yields one row. DISTINCT is an Aggregate with no calls.
type Aggregate struct {
	Input   Node                 `cbor:"Input"`
	GroupBy []ColumnID           `cbor:"GroupBy"`
	Calls   []plan.AggregateCall `cbor:"Calls"`
	Columns []ColumnID           `cbor:"Columns"`
}

// Window adds a column for each call.
type Window struct {
	Input       Node              `cbor:"Input"`
	PartitionBy []ColumnID        `cbor:"PartitionBy"`
	OrderBy     []types.SortKey   `cbor:"OrderBy"`
	Calls       []plan.WindowCall `cbor:"Calls"`
	Columns     []ColumnID        `cbor:"Columns"`
}

// TopN keeps a range of the rows of each partition: LIMIT, OFFSET and DISTINCT ON.
// Limit and Offset are bigints that read no column; nil or NULL means none.
type TopN struct {
	Input       Node            `cbor:"Input"`
	PartitionBy []ColumnID      `cbor:"PartitionBy"`
	OrderBy     []types.SortKey `cbor:"OrderBy"`
	Limit       *expr.Expr      `cbor:"Limit"`
	Offset      *expr.Expr      `cbor:"Offset"`
	WithTies    bool            `cbor:"WithTies"`
}

// SetKind is a set operator.
type SetKind uint8

// The set operators.
const (
	Union     SetKind = 0
	Intersect SetKind = 1
	Except    SetKind = 2
)

// Known implements codec.Enum.
func (k SetKind) Known() bool { return k <= Except }

// SetOp combines two inputs, or any number for Union. From lists the columns that each input
// supplies, which already have the types of Columns.
type SetOp struct {
	Kind    SetKind      `cbor:"Kind"`
	All     bool         `cbor:"All"`
	Inputs  []Node       `cbor:"Inputs"`
	From    [][]ColumnID `cbor:"From"`
	Columns []ColumnID   `cbor:"Columns"`
}

// Recursive is WITH RECURSIVE: Seed, then Step on the previous round's rows until there are none.
type Recursive struct {
	ID          int        `cbor:"ID"`
	All         bool       `cbor:"All"`
	Seed        Node       `cbor:"Seed"`
	Step        Node       `cbor:"Step"`
	SeedColumns []ColumnID `cbor:"SeedColumns"`
	StepColumns []ColumnID `cbor:"StepColumns"`
	Columns     []ColumnID `cbor:"Columns"`
}

// WorkTable reads the previous round of the enclosing Recursive with the same ID.
type WorkTable struct {
	ID      int        `cbor:"ID"`
	Columns []ColumnID `cbor:"Columns"`
}

func (*Scan) node()       {}
func (*Values) node()     {}
func (*Filter) node()     {}
func (*Project) node()    {}
func (*ProjectSet) node() {}
func (*Join) node()       {}
func (*Aggregate) node()  {}
func (*Window) node()     {}
func (*TopN) node()       {}
func (*SetOp) node()      {}
func (*Recursive) node()  {}
func (*WorkTable) node()  {}
