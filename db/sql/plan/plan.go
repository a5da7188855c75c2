// Package plan is the physical plan: what batch and incremental operators are built from.
//
// Columns are named by position in a node's input. A job's plan is stored, so a later planner
// never changes the layout of existing state; field names and constants here are a stored format.
//
// A stream is a bag of rows with no hidden key. A retraction carries the very values that were
// inserted, and follows them along the same path.
package plan

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// Job is the dataflow of a table, materialized view, index or sink.
type Job struct {
	// Fragments come before those that read them. The last has a Materialize or Sink root.
	Fragments []*Fragment
	// Zone is the time zone that the job's expressions use.
	Zone string
}

// Fragment is a tree of operators between exchanges. Several Exchange nodes may read one fragment.
// At most one of its leaves is a Source.
type Fragment struct {
	Root *Node
	// Single fragments run as one actor, which owns every vnode.
	Single bool `cbor:",omitempty"`
}

// Node is an operator. Exactly one of its operator fields is set.
type Node struct {
	// ID is unique in the plan, counts from 1, and names the node's state tables.
	ID     int
	Inputs []*Node `cbor:",omitempty"`
	// Types and Names describe the output. Names serve EXPLAIN and error messages.
	Types []types.Type
	Names []string
	// AppendOnly nodes never emit a retraction.
	AppendOnly bool `cbor:",omitempty"`
	// FromSource nodes see only rows of sources, which cannot be fixed: a row that fails an
	// expression there is rejected, where it would otherwise go on with NULL as a view error.
	FromSource bool `cbor:",omitempty"`
	// Undistributed says that a one-shot plan is right only if its rows always come in the same order.
	Undistributed bool `cbor:",omitempty"`
	// Watermarks lists the output columns of a job's node that have one.
	Watermarks []Bound  `cbor:",omitempty"`
	Expiries   []Expiry `cbor:",omitempty"`

	Scan        *Scan        `cbor:",omitempty"`
	Source      *Source      `cbor:",omitempty"`
	Writes      *Writes      `cbor:",omitempty"`
	Values      *Values      `cbor:",omitempty"`
	Exchange    *Exchange    `cbor:",omitempty"`
	Filter      *Filter      `cbor:",omitempty"`
	Project     *Project     `cbor:",omitempty"`
	ProjectSet  *ProjectSet  `cbor:",omitempty"`
	Union       *Union       `cbor:",omitempty"`
	Negate      *Negate      `cbor:",omitempty"`
	Aggregate   *Aggregate   `cbor:",omitempty"`
	Join        *Join        `cbor:",omitempty"`
	TopN        *TopN        `cbor:",omitempty"`
	Window      *Window      `cbor:",omitempty"`
	Hold        *Hold        `cbor:",omitempty"`
	Sessions    *Sessions    `cbor:",omitempty"`
	ClockFilter *ClockFilter `cbor:",omitempty"`
	Series      *Series      `cbor:",omitempty"`
	Sort        *Sort        `cbor:",omitempty"`
	Recursive   *Recursive   `cbor:",omitempty"`
	WorkTable   *WorkTable   `cbor:",omitempty"`
	Materialize *Materialize `cbor:",omitempty"`
	Sink        *Sink        `cbor:",omitempty"`
}

// Scan reads columns of a stored or system relation. In a job it reads a snapshot, then the
// change log, and its rows are on no particular actor.
type Scan struct {
	Relation catalog.ID
	Columns  []int
	// Ranges narrows a one-shot scan to disjoint key ranges; nil is the whole relation.
	Ranges []KeyRange `cbor:",omitempty"`
	// First is set for what a temporal join looks up. A backfill reads it before all other leaves.
	First bool `cbor:",omitempty"`
}

// KeyRange is the rows whose leading key columns equal Prefix and whose next key column lies
// between the bounds. The expressions read no column and have the key columns' types.
// A NULL among them matches nothing, and a bound never admits NULL.
type KeyRange struct {
	Prefix                       []*expr.Expr
	Lower, Upper                 *expr.Expr
	LowerIncluded, UpperIncluded bool
}

// Source reads columns of a source. A job has one per source, which drops its late rows.
// The only generated columns among them are, in a job, those that catalog.Relation.Stamps.
type Source struct {
	Relation catalog.ID
	Columns  []int
	// Pace, unless 0, is shared by the sources whose splits are read in step by event time.
	Pace int `cbor:",omitempty"`
}

// Writes is a table's logged writes. Each actor gets the whole rows of its own vnodes, in order.
type Writes struct {
	Watermark *catalog.Watermark `cbor:",omitempty"`
}

// Values is a list of rows whose expressions read no column. A job emits them once.
type Values struct{ Rows [][]*expr.Expr }

// Exchange is a leaf that reads the output of an earlier fragment. Rows go to the actor that owns
// the vnode of their Keys; with no keys, to the owner of vnode 0.
type Exchange struct {
	Fragment int
	Keys     []int `cbor:",omitempty"`
}

// Filter keeps the rows where Condition is true.
type Filter struct{ Condition *expr.Expr }

// Project computes its output from each row.
type Project struct{ Exprs []*expr.Expr }

// ProjectSet yields the input's columns, the result columns of each set-returning call, and a
// bigint ordinality. The calls run in step, and shorter ones are padded with NULL.
type ProjectSet struct{ Calls []*expr.Expr }

// Union passes on the rows of all its inputs.
type Union struct{}

// Aggregate yields GroupBy, then a column for each call. With no GroupBy it always has one row.
type Aggregate struct {
	GroupBy []int           `cbor:",omitempty"`
	Calls   []AggregateCall `cbor:",omitempty"`
	// Distribution lists the input columns, all in GroupBy, whose hash is a group's vnode.
	Distribution []int `cbor:",omitempty"`
	// Settled says that a group's key is spelled as its present rows decide, whatever order they came in.
	Settled bool `cbor:",omitempty"`
}

// AggregateCall is one aggregate over input columns. count(*) is "count" with no Args.
// An ordered-set aggregate has its direct arguments in Args and WITHIN GROUP in OrderBy.
type AggregateCall struct {
	Name     string
	Type     types.Type
	Args     []int           `cbor:",omitempty"`
	Distinct bool            `cbor:",omitempty"`
	Filter   *int            `cbor:",omitempty"`
	OrderBy  []types.SortKey `cbor:",omitempty"`
	// Settled says that the result must not depend on the order in which the rows came.
	Settled bool `cbor:",omitempty"`
}

// JoinKind says which rows a join yields. The numbers are stored.
type JoinKind uint8

// The kinds. Semi and Anti yield only the left input's columns.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi
	Anti
)

// Join matches rows with equal keys that also meet Condition. With no keys every pair is tried.
// In a job, a row's vnode is the hash of all its keys.
type Join struct {
	Kind JoinKind
	Keys []JoinKey `cbor:",omitempty"`
	// Condition and Output name the left input's columns, then the right's.
	Condition *expr.Expr `cbor:",omitempty"`
	Output    []int
	// Temporal joins pair a left row only with what the right input holds when it arrives.
	Temporal bool `cbor:",omitempty"`
}

// JoinKey pairs two columns with the same values. NULL matches NULL only if NullSafe.
type JoinKey struct {
	Left, Right int
	NullSafe    bool `cbor:",omitempty"`
}

// TopN keeps a range of the rows of each partition. Limit and Offset are bigints that read no
// column, and are constants in a job; nil or NULL means none. A one-shot TopN with no
// PartitionBy yields its rows in order, which with no OrderBy is the input's.
type TopN struct {
	PartitionBy []int           `cbor:",omitempty"`
	OrderBy     []types.SortKey `cbor:",omitempty"`
	Limit       *expr.Expr      `cbor:",omitempty"`
	Offset      *expr.Expr      `cbor:",omitempty"`
	WithTies    bool            `cbor:",omitempty"`
	// Ranked adds a bigint column: the row's row_number(), or its rank() if WithTies.
	Ranked bool `cbor:",omitempty"`
	// Distribution lists the input columns, all in PartitionBy, whose hash is a partition's vnode.
	Distribution []int `cbor:",omitempty"`
}

// Window yields the input's columns, then one for each call.
type Window struct {
	PartitionBy []int           `cbor:",omitempty"`
	OrderBy     []types.SortKey `cbor:",omitempty"`
	Calls       []WindowCall
	// Distribution is as in TopN.
	Distribution []int `cbor:",omitempty"`
	// Settles, if set, is a watermark of the output that follows from that of the first OrderBy column.
	Settles *Bound `cbor:",omitempty"`
}

// WindowCall is a window function, or an aggregate over a frame.
type WindowCall struct {
	AggregateCall
	Frame       Frame
	IgnoreNulls bool `cbor:",omitempty"`
}

// Frame is the rows of a partition that a WindowCall sees.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
	Exclude    FrameExclusion `cbor:",omitempty"`
}

// FrameUnit is what a frame's offsets count.
type FrameUnit uint8

// The units. A Session frame, whose Start.Offset is the gap, never reaches a physical plan.
const (
	Range FrameUnit = iota
	Rows
	Groups
	Session
)

// FrameBound is one end of a frame. Offset is set for Preceding and Following, and reads no column.
type FrameBound struct {
	Kind   BoundKind
	Offset *expr.Expr `cbor:",omitempty"`
}

// BoundKind places a FrameBound relative to the current row.
type BoundKind uint8

// The bounds, in frame order.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// FrameExclusion is a frame's EXCLUDE clause.
type FrameExclusion uint8

// The exclusions.
const (
	ExcludeNone FrameExclusion = iota
	ExcludeCurrentRow
	ExcludeGroup
	ExcludeTies
)

// Sort orders a one-shot result. It is stable.
type Sort struct{ OrderBy []types.SortKey }

// Recursive yields its first input, then runs the second on the previous round's rows until
// there are none. Unless All, rows seen before are dropped. It is one-shot only.
type Recursive struct {
	Table int
	All   bool
}

// WorkTable reads all columns of the previous round of the Recursive with the same Table.
type WorkTable struct{ Table int }

// Materialize stores its input as the job's relation, and yields the net changes for the change
// log. Its input has all the relation's columns and, if the layout has a distribution, is on the
// actor that owns each row's vnode.
type Materialize struct {
	Layout catalog.Layout
	// Conflict is set for a table, whose input is writes that may not match what is stored.
	Conflict *catalog.Conflict `cbor:",omitempty"`
}

// Sink hands its input to the job's connector.
type Sink struct{}

// Walk visits n and everything below it, parents first.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, input := range n.Inputs {
		input.Walk(visit)
	}
}

// Walk visits every node of the job.
func (j *Job) Walk(visit func(*Node)) {
	for _, fragment := range j.Fragments {
		fragment.Root.Walk(visit)
	}
}
