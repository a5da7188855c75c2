package plan

// StateLayout says how one part of an operator's state is stored. The operator's file in package
// stream draws the keys and values.
type StateLayout struct {
	Name LayoutName `cbor:"Name"`
	// Version rises whenever a release stores that layout's keys or values differently.
	Version int `cbor:"Version"`
}

// LayoutName names a way of storing state. The names are stored.
type LayoutName string

// The layouts of a join. Node.State has the left input's, then the right's.
const (
	// JoinRowLog appends each key's rows, which are never retracted.
	JoinRowLog LayoutName = "join row log"
	// JoinHashedRows sorts each key's rows by their hash, so one can be found without the rest.
	JoinHashedRows LayoutName = "join hashed rows"
	// JoinRows keeps each key's rows as a multiset, in pages if they are many.
	JoinRows LayoutName = "join rows"
	// JoinRangedRows sorts each key's rows by their intervals, for a join with a Range.
	JoinRangedRows LayoutName = "join ranged rows"
	// JoinWitnesses follows the two inputs' layouts if the Range is Witnessed, and keeps a match for each left row.
	JoinWitnesses LayoutName = "join witnesses"
	// JoinYields keeps what each left row of a temporal join yielded, for its retraction.
	JoinYields LayoutName = "join yields"
	// JoinNothing is for the left input of a temporal join that is never retracted.
	JoinNothing LayoutName = "join nothing"
)

// The layouts of an aggregate. Node.State has AggregateGroups, then a layout for each call, and
// then CallSortedArguments for the spellings of a Settled key.
const (
	// AggregateGroups has an entry for each group.
	AggregateGroups LayoutName = "aggregate groups"
	// CallAccumulator keeps a running result in the group's entry.
	CallAccumulator LayoutName = "call accumulator"
	// CallDistinctValues also counts the rows that have each value.
	CallDistinctValues LayoutName = "call distinct values"
	// CallSortedArguments keeps every input, sorted by the arguments.
	CallSortedArguments LayoutName = "call sorted arguments"
	// CallOrderedInputs keeps every input, sorted by the call's ORDER BY and then the arguments.
	CallOrderedInputs LayoutName = "call ordered inputs"
)

// The layouts of the other operators, which have one each.
const (
	TopNPartitions   LayoutName = "top-n partitions"
	WindowPartitions LayoutName = "window partitions"
	LatestRows       LayoutName = "latest rows"
	HeldRows         LayoutName = "held rows"
	OpenSessions     LayoutName = "open sessions"
	RowsAheadOfClock LayoutName = "rows ahead of clock"
	SourceOffsets    LayoutName = "source offsets"
	// RelationRows is the job's relation, as package rowstore lays it out.
	RelationRows LayoutName = "relation rows"
)
