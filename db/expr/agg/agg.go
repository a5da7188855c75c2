// Package agg resolves aggregate and window functions, and accumulates aggregates over groups.
//
// Sums are exact, floats included, so the result of an Invertible accumulator depends only on the
// rows that it holds now: not on their order, nor on rows that came and went.
package agg

import (
	"unsafe"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Spec is a resolved aggregate.
type Spec struct {
	Name string
	Args []types.Type
	// OrderBy is the WITHIN GROUP input of an ordered-set aggregate.
	OrderBy []types.Type
	Result  types.Type
}

// Accumulator holds the state of many groups. It ignores NULL inputs where the aggregate does.
// FILTER, DISTINCT and ORDER BY are the caller's: rows arrive in ORDER BY order, and an ordered-set
// aggregate gets its direct arguments followed by its WITHIN GROUP column, sorted.
type Accumulator interface {
	// Grow makes groups 0 to groups-1 exist. New ones are empty.
	Grow(groups int)
	// Reset empties a group.
	Reset(group int32)
	// Update adds row rows[k] of args to the group groups[k], for each k, and copies what it keeps.
	// ops is indexed by row, and nil means that all are inserts. Only an Invertible accumulator takes deletes.
	Update(args []*types.Vector, rows, groups []int32, ops []types.Op)
	// Result appends exactly one value, which is NULL on failure. It changes no state.
	Result(group int32, into *types.Vector) *sqlerr.Error
	// AppendState and LoadState write and read a group in a stored format.
	AppendState(dst []byte, group int32) []byte
	LoadState(src []byte, group int32) (rest []byte, err error)
	// Invertible reports whether a row can be taken out again, as from a sum and not from a max.
	Invertible() bool
	// SizeBytes returns about how much memory all the groups take.
	SizeBytes() int
}

// New returns an accumulator with no groups.
func New(s Spec) (Accumulator, error) {
	f, ok := functions[s.Name]
	if !ok || f.build == nil {
		return nil, sqlerr.Unsupported("the aggregate %s", s.Name)
	}
	return f.build(s), nil
}

// Collects reports whether the state of an aggregate grows with the number of its rows.
func Collects(name string) bool {
	f := functions[name]
	return name == "string_agg" || name == "array_agg" || f.makesJSON || f.orderedSet
}

// Is reports whether name is an aggregate.
func Is(name string) bool {
	_, ok := functions[name]
	return ok
}

// IsOrderedSet reports whether the aggregate takes WITHIN GROUP.
func IsOrderedSet(name string) bool { return functions[name].orderedSet }

// EmptyValue returns an aggregate's result over no rows.
func EmptyValue(name string, _ types.Type) types.Datum {
	if name == "count" || name == "regr_count" {
		return types.IntDatum(0)
	}
	return types.Null
}

// table holds a state for each group, and gives an Accumulator its Grow, Reset and SizeBytes. The zero S is an
// empty group.
type table[S any] struct{ states []S }

func (t *table[S]) Grow(groups int) {
	if more := groups - len(t.states); more > 0 {
		t.states = append(t.states, make([]S, more)...)
	}
}

func (t *table[S]) Reset(group int32) { clear(t.states[group : group+1]) }

func (t *table[S]) SizeBytes() int {
	var state S
	return len(t.states) * int(unsafe.Sizeof(state))
}

// heapTable is a table whose states point to further memory. heap is the total of that, which whatever changes
// a state must keep up.
type heapTable[S interface{ heapBytes() int }] struct {
	table[S]
	heap int
}

func (t *heapTable[S]) set(group int32, state S) {
	t.heap += state.heapBytes() - t.states[group].heapBytes()
	t.states[group] = state
}

func (t *heapTable[S]) Reset(group int32) {
	var empty S
	t.set(group, empty)
}

func (t *heapTable[S]) SizeBytes() int { return t.table.SizeBytes() + t.heap }

// invertible and insertOnly are embedded in an Accumulator to give it its Invertible method.
type invertible struct{}

func (invertible) Invertible() bool { return true }

type insertOnly struct{}

func (insertOnly) Invertible() bool { return false }

// weight is 1 for a row that is inserted, and -1 for one that is deleted.
func weight(ops []types.Op, row int32) int64 {
	if ops == nil {
		return 1
	}
	return ops[row].Weight()
}

// appendResult appends a value, or NULL if it could not be computed.
func appendResult(into *types.Vector, value types.Datum, err error) *sqlerr.Error {
	if err != nil {
		into.AppendNull()
		return sqlerr.From(err)
	}
	into.Append(value)
	return nil
}
