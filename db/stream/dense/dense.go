// Package dense has the small helpers that operators use on arrays indexed by row or entry number.
// They are on the hot path, so most reuse the room that they are given.
package dense

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// Extend lengthens s to n elements, the new ones set to fill. It doubles the capacity, where
// append would copy a large slice several times as often.
func Extend[T any](s []T, n int, fill T) []T {
	if n > cap(s) {
		s = append(make([]T, 0, max(n, 2*cap(s))), s...)
	}
	for len(s) < n {
		s = append(s, fill)
	}
	return s
}

// Resize returns a scratch slice of n elements with arbitrary values.
func Resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n)
	}
	return s[:n]
}

// Pick returns a new slice of the elements at the given positions.
func Pick[T any, I int | int32](s []T, positions []I) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = s[position]
	}
	return picked
}

// RowsWhere overwrites into with the row numbers below n that keep accepts.
func RowsWhere(into []int32, n int, keep func(row int) bool) []int32 {
	into = into[:0]
	for row := range n {
		if keep(row) {
			into = append(into, int32(row))
		}
	}
	return into
}

// Sequence returns 0 to n-1.
func Sequence[I int | int32](n int) []I {
	all := make([]I, n)
	for i := range all {
		all[i] = I(i)
	}
	return all
}

// SplitKeys separates sort keys into their columns and directions.
func SplitKeys(keys []types.SortKey) (columns []int, orders []types.Order) {
	for _, key := range keys {
		columns = append(columns, key.Column)
		orders = append(orders, key.Order)
	}
	return columns, orders
}

// Truncate empties scratch vectors, keeping their room.
func Truncate(vectors ...*types.Vector) {
	for _, v := range vectors {
		v.Nulls = v.Nulls[:0]
		v.Ints = v.Ints[:0]
		v.Floats = v.Floats[:0]
		v.Decimals = v.Decimals[:0]
		v.Spans = v.Spans[:0]
		v.Offsets = v.Offsets[:min(len(v.Offsets), 1)]
		v.Data = v.Data[:0]
	}
}

// NewBytes returns an empty vector for encoded keys or rows.
func NewBytes() *types.Vector { return types.NewVector(types.Bytea, 0) }

// Include returns the position of value in a list, to which it is added if it is missing.
func Include(list *[]int, value int) int {
	if i := slices.Index(*list, value); i >= 0 {
		return i
	}
	*list = append(*list, value)
	return len(*list) - 1
}
