package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// extend lengthens s to n elements, the new ones set to fill. It doubles the capacity, where
// append would copy a large slice several times as often.
func extend[T any](s []T, n int, fill T) []T {
	if n > cap(s) {
		s = append(make([]T, 0, max(n, 2*cap(s))), s...)
	}
	for len(s) < n {
		s = append(s, fill)
	}
	return s
}

// resize returns a scratch slice of n elements with arbitrary values.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n)
	}
	return s[:n]
}

// pick returns a new slice of the elements at the given positions.
func pick[T any, I int | int32](s []T, positions []I) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = s[position]
	}
	return picked
}

// rowsWhere overwrites into with the row numbers below n that keep accepts.
func rowsWhere(into []int32, n int, keep func(row int) bool) []int32 {
	into = into[:0]
	for row := range n {
		if keep(row) {
			into = append(into, int32(row))
		}
	}
	return into
}

// sequence returns 0 to n-1.
func sequence[I int | int32](n int) []I {
	all := make([]I, n)
	for i := range all {
		all[i] = I(i)
	}
	return all
}

// splitKeys separates sort keys into their columns and directions.
func splitKeys(keys []types.SortKey) (columns []int, orders []types.Order) {
	for _, key := range keys {
		columns, orders = append(columns, key.Column), append(orders, key.Order)
	}
	return columns, orders
}

// include returns the position of value in a list, to which it is added if it is missing.
func include(list *[]int, value int) int {
	if i := slices.Index(*list, value); i >= 0 {
		return i
	}
	*list = append(*list, value)
	return len(*list) - 1
}

// truncate empties scratch vectors, keeping their room.
func truncate(vectors ...*types.Vector) {
	for _, v := range vectors {
		v.Nulls, v.Ints, v.Floats, v.Decimals, v.Spans = v.Nulls[:0], v.Ints[:0], v.Floats[:0], v.Decimals[:0], v.Spans[:0]
		v.Offsets, v.Data = v.Offsets[:min(len(v.Offsets), 1)], v.Data[:0]
	}
}
