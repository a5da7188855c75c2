// Package plan is the physical plan: what batch and incremental operators are built from.
//
// Columns are named by position in a node's input. A job's plan is stored, so a later planner
// never changes the layout of existing state; the tags and constants here are a stored format.
//
// A stream is a multiset of rows with no hidden key. A retraction carries the very values that were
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
	Fragments []*Fragment `cbor:"Fragments"`
	// Zone is the time zone that the job's expressions use.
	Zone string `cbor:"Zone"`
	// Stamped says that Functions and each node's State are set: see package planversion.
	// The first release stored plans without them.
	Stamped bool `cbor:"Stamped,omitempty"`
	// Functions has the version of each function that the job calls.
	Functions map[string]int `cbor:"Functions,omitempty"`
}

// Fragment is a tree of operators between exchanges. Several Exchange nodes may read one fragment.
// At most one of its leaves is a Source.
type Fragment struct {
	Root *Node `cbor:"Root"`
	// Single fragments run as one actor, which owns every vnode.
	Single bool `cbor:"Single,omitempty"`
}

// Node is an operator. Exactly one of its operator fields is set.
type Node struct {
	// ID is unique in the plan, counts from 1, and names the node's state tables.
	ID     int     `cbor:"ID"`
	Inputs []*Node `cbor:"Inputs,omitempty"`
	// Types and Names describe the output. Names serve EXPLAIN and error messages.
	Types []types.Type `cbor:"Types"`
	Names []string     `cbor:"Names"`
	// AppendOnly nodes never emit a retraction.
	AppendOnly bool `cbor:"AppendOnly,omitempty"`
	// FromSource nodes see only rows that come straight from sources. No UPDATE can fix such a row, so one
	// that fails an expression here is rejected. In other nodes it goes on with NULL, and the failure is
	// recorded as a view error.
	FromSource bool `cbor:"FromSource,omitempty"`
	// Undistributed says that a batch plan is right only if its rows always come in the same order.
	Undistributed bool `cbor:"Undistributed,omitempty"`
	// Watermarks lists the output columns of a job's node that have one.
	Watermarks []Bound  `cbor:"Watermarks,omitempty"`
	Expiries   []Expiry `cbor:"Expiries,omitempty"`
	// State says how a job's node stores what it remembers.
	State []StateLayout `cbor:"State,omitempty"`

	Scan        *Scan        `cbor:"Scan,omitempty"`
	Source      *Source      `cbor:"Source,omitempty"`
	Writes      *Writes      `cbor:"Writes,omitempty"`
	Values      *Values      `cbor:"Values,omitempty"`
	Exchange    *Exchange    `cbor:"Exchange,omitempty"`
	Filter      *Filter      `cbor:"Filter,omitempty"`
	Project     *Project     `cbor:"Project,omitempty"`
	ProjectSet  *ProjectSet  `cbor:"ProjectSet,omitempty"`
	Union       *Union       `cbor:"Union,omitempty"`
	Negate      *Negate      `cbor:"Negate,omitempty"`
	Aggregate   *Aggregate   `cbor:"Aggregate,omitempty"`
	Join        *Join        `cbor:"Join,omitempty"`
	TopN        *TopN        `cbor:"TopN,omitempty"`
	Window      *Window      `cbor:"Window,omitempty"`
	Latest      *Latest      `cbor:"Latest,omitempty"`
	Hold        *Hold        `cbor:"Hold,omitempty"`
	Sessions    *Sessions    `cbor:"Sessions,omitempty"`
	ClockFilter *ClockFilter `cbor:"ClockFilter,omitempty"`
	Series      *Series      `cbor:"Series,omitempty"`
	Sort        *Sort        `cbor:"Sort,omitempty"`
	Recursive   *Recursive   `cbor:"Recursive,omitempty"`
	WorkTable   *WorkTable   `cbor:"WorkTable,omitempty"`
	Materialize *Materialize `cbor:"Materialize,omitempty"`
	Sink        *Sink        `cbor:"Sink,omitempty"`
}

// Scan reads columns of a stored or system relation. In a job it reads a snapshot, then the
// change log, and its rows are on no particular actor.
type Scan struct {
	Relation catalog.ID `cbor:"Relation"`
	Columns  []int      `cbor:"Columns"`
	// Ranges narrows a batch scan to disjoint key ranges; nil is the whole relation.
	Ranges []KeyRange `cbor:"Ranges,omitempty"`
	// First is set for the table that a temporal join looks rows up in. A backfill reads it before all other
	// leaves, so that the other input's rows find it complete.
	First bool `cbor:"First,omitempty"`
}

// KeyRange is the rows whose leading key columns equal Prefix and whose next key column lies
// between the bounds. The expressions read no column and have the key columns' types.
// A NULL among them matches nothing, and a bound never admits NULL.
type KeyRange struct {
	Prefix        []*expr.Expr `cbor:"Prefix"`
	Lower         *expr.Expr   `cbor:"Lower"`
	Upper         *expr.Expr   `cbor:"Upper"`
	LowerIncluded bool         `cbor:"LowerIncluded"`
	UpperIncluded bool         `cbor:"UpperIncluded"`
}

// Source reads columns of a source, and rejects late rows if the job counts on its watermark. A job has one for each
// source. Generated columns are computed by a Project above, except that a job's Source yields those that are
// computed at ingestion: see catalog.Relation.Stamps.
type Source struct {
	Relation catalog.ID `cbor:"Relation"`
	Columns  []int      `cbor:"Columns"`
	// Pace, unless 0, numbers a group of sources whose watermarks are aligned: a split that is ahead in event
	// time waits for the others of the group.
	Pace int `cbor:"Pace,omitempty"`
}

// Writes is a table's logged writes. Each actor gets the whole rows of its own vnodes, in order.
type Writes struct {
	Watermark *catalog.Watermark `cbor:"Watermark,omitempty"`
}

// Values is a list of rows whose expressions read no column. A job emits them once.
type Values struct {
	Rows [][]*expr.Expr `cbor:"Rows"`
}

// Exchange is a leaf that reads the output of an earlier fragment. Rows go to the actor that owns
// the vnode of their Keys; with no keys, to the owner of vnode 0.
type Exchange struct {
	Fragment int   `cbor:"Fragment"`
	Keys     []int `cbor:"Keys,omitempty"`
}

// Filter keeps the rows where Condition is true.
type Filter struct {
	Condition *expr.Expr `cbor:"Condition"`
}

// Project computes its output from each row.
type Project struct {
	Exprs []*expr.Expr `cbor:"Exprs"`
}

// ProjectSet yields the input's columns, the result columns of each set-returning call, and a
// bigint ordinality. The calls run in step, and shorter ones are padded with NULL.
type ProjectSet struct {
	Calls []*expr.Expr `cbor:"Calls"`
}

// Union passes on the rows of all its inputs.
type Union struct{}

// Aggregate yields GroupBy, then a column for each call. With no GroupBy it always has one row.
type Aggregate struct {
	GroupBy []int           `cbor:"GroupBy,omitempty"`
	Calls   []AggregateCall `cbor:"Calls,omitempty"`
	// Distribution lists the input columns, all in GroupBy, whose hash is a group's vnode.
	Distribution []int `cbor:"Distribution,omitempty"`
	// Settled matters for keys that are equal but print differently: 2.5 and 2.50 are one group, and
	// this says which is shown. If it is set, that depends only on the rows now in the group. Otherwise
	// it may depend on the order in which rows came and went.
	Settled bool `cbor:"Settled,omitempty"`
}

// AggregateCall is one aggregate over input columns. count(*) is "count" with no Args.
// An ordered-set aggregate has its direct arguments in Args and WITHIN GROUP in OrderBy.
type AggregateCall struct {
	Name     string          `cbor:"Name"`
	Type     types.Type      `cbor:"Type"`
	Args     []int           `cbor:"Args,omitempty"`
	Distinct bool            `cbor:"Distinct,omitempty"`
	Filter   *int            `cbor:"Filter,omitempty"`
	OrderBy  []types.SortKey `cbor:"OrderBy,omitempty"`
	// Settled says that the result must depend only on the rows now in the group, and not on the order
	// in which they came, as that of array_agg(x) without ORDER BY otherwise may.
	Settled bool `cbor:"Settled,omitempty"`
}

// JoinKind says which rows a join yields. The numbers are stored.
type JoinKind uint8

// The kinds. Semi and Anti yield only the left input's columns.
const (
	Inner JoinKind = 0
	Left  JoinKind = 1
	Right JoinKind = 2
	Full  JoinKind = 3
	Semi  JoinKind = 4
	Anti  JoinKind = 5
)

// Known implements codec.Enum.
func (k JoinKind) Known() bool { return k <= Anti }

// Join matches rows with equal keys that also meet Condition. With no keys every pair is tried.
// In a job, a row's vnode is the hash of all its keys.
type Join struct {
	Kind JoinKind  `cbor:"Kind"`
	Keys []JoinKey `cbor:"Keys,omitempty"`
	// Condition and Output name the left input's columns, then the right's.
	Condition *expr.Expr `cbor:"Condition,omitempty"`
	Output    []int      `cbor:"Output"`
	// Temporal joins pair a left row only with what the right input holds when it arrives.
	Temporal bool `cbor:"Temporal,omitempty"`
	// Range, if set, makes this a range join, which keeps the rows of each key in order.
	Range *JoinRange `cbor:"Range,omitempty"`
}

// CountsMatches reports whether an incremental join must keep a count of matches for each row of an input (0
// is left, 1 is right). It must if the output depends on whether such a row has a match, as for the left input
// of a left, semi or anti join, and a Condition lets rows with one key differ in that.
func (j *Join) CountsMatches(input int) bool {
	if j.Condition == nil || j.Kind == Inner {
		return false
	}
	return j.Kind == Full || (j.Kind == Right) == (input == 1)
}

// JoinKey pairs two columns with the same values. NULL matches NULL only if NullSafe.
type JoinKey struct {
	Left     int  `cbor:"Left"`
	Right    int  `cbor:"Right"`
	NullSafe bool `cbor:"NullSafe,omitempty"`
}

// TopN keeps a range of the rows of each partition. Limit and Offset are bigints that read no
// column, and are constants in a job; nil or NULL means none. A batch TopN with no
// PartitionBy yields its rows in order, which with no OrderBy is the input's.
type TopN struct {
	PartitionBy []int           `cbor:"PartitionBy,omitempty"`
	OrderBy     []types.SortKey `cbor:"OrderBy,omitempty"`
	Limit       *expr.Expr      `cbor:"Limit,omitempty"`
	Offset      *expr.Expr      `cbor:"Offset,omitempty"`
	WithTies    bool            `cbor:"WithTies,omitempty"`
	// Ranked adds a bigint column: the row's row_number(), or its rank() if WithTies.
	Ranked bool `cbor:"Ranked,omitempty"`
	// Distribution lists the input columns, all in PartitionBy, whose hash is a partition's vnode.
	Distribution []int `cbor:"Distribution,omitempty"`
}

// Window yields the input's columns, then one for each call.
type Window struct {
	PartitionBy []int           `cbor:"PartitionBy,omitempty"`
	OrderBy     []types.SortKey `cbor:"OrderBy,omitempty"`
	Calls       []WindowCall    `cbor:"Calls"`
	// Distribution is as in TopN.
	Distribution []int `cbor:"Distribution,omitempty"`
	// Settles, if set, is the watermark of an output column, derived from that of the first OrderBy column.
	// Once it has passed a row, no later input can change that row's results.
	Settles *Bound `cbor:"Settles,omitempty"`
}

// WindowCall is a window function, or an aggregate over a frame.
type WindowCall struct {
	AggregateCall
	Frame       Frame `cbor:"Frame"`
	IgnoreNulls bool  `cbor:"IgnoreNulls,omitempty"`
}

// Frame is the rows of a partition that a WindowCall sees.
type Frame struct {
	Unit    FrameUnit      `cbor:"Unit"`
	Start   FrameBound     `cbor:"Start"`
	End     FrameBound     `cbor:"End"`
	Exclude FrameExclusion `cbor:"Exclude,omitempty"`
}

// FrameUnit is what a frame's offsets count.
type FrameUnit uint8

// The units. A Session frame, whose Start.Offset is the gap, never reaches a physical plan.
const (
	Range   FrameUnit = 0
	Rows    FrameUnit = 1
	Groups  FrameUnit = 2
	Session FrameUnit = 3
)

// Known implements codec.Enum.
func (u FrameUnit) Known() bool { return u <= Session }

// FrameBound is one end of a frame. Offset is set for Preceding and Following, and reads no column.
type FrameBound struct {
	Kind   BoundKind  `cbor:"Kind"`
	Offset *expr.Expr `cbor:"Offset,omitempty"`
}

// BoundKind places a FrameBound relative to the current row.
type BoundKind uint8

// The bounds, in frame order.
const (
	UnboundedPreceding BoundKind = 0
	Preceding          BoundKind = 1
	CurrentRow         BoundKind = 2
	Following          BoundKind = 3
	UnboundedFollowing BoundKind = 4
)

// Known implements codec.Enum.
func (k BoundKind) Known() bool { return k <= UnboundedFollowing }

// FrameExclusion is a frame's EXCLUDE clause.
type FrameExclusion uint8

// The exclusions.
const (
	ExcludeNone       FrameExclusion = 0
	ExcludeCurrentRow FrameExclusion = 1
	ExcludeGroup      FrameExclusion = 2
	ExcludeTies       FrameExclusion = 3
)

// Known implements codec.Enum.
func (e FrameExclusion) Known() bool { return e <= ExcludeTies }

// Sort orders a batch result. It is stable.
type Sort struct {
	OrderBy []types.SortKey `cbor:"OrderBy"`
}

// Recursive yields its first input, then runs the second on the previous round's rows until
// there are none. Unless All, rows seen before are dropped. Only batch plans have one.
type Recursive struct {
	Table int  `cbor:"Table"`
	All   bool `cbor:"All"`
}

// WorkTable reads all columns of the previous round of the Recursive with the same Table.
type WorkTable struct {
	Table int `cbor:"Table"`
}

// Materialize stores its input as the job's relation, and yields the net changes for the change
// log. Its input has all the relation's columns and, if the layout has a distribution, is on the
// actor that owns each row's vnode.
type Materialize struct {
	Layout catalog.Layout `cbor:"Layout"`
	// Conflict is set for a table, whose input is writes that may not match what is stored.
	Conflict *catalog.Conflict `cbor:"Conflict,omitempty"`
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

// HasSourceWatermark reports whether the job reads a source's watermark.
func (j *Job) HasSourceWatermark() (found bool) {
	j.Walk(func(n *Node) { found = found || n.Source != nil && len(n.Watermarks) > 0 })
	return found
}

// Walk visits every node of the job.
func (j *Job) Walk(visit func(*Node)) {
	for _, fragment := range j.Fragments {
		fragment.Root.Walk(visit)
	}
}
