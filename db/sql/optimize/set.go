package optimize

import (
	"math/bits"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// This file has sets of columns, and small helpers for slices.

// column indexes planner.columns.
type column = int

// set is an immutable set of columns.
type set types.Bitmap

func setOf(columns ...column) set { return set(nil).with(columns...) }

func (s set) has(c column) bool { return types.Bitmap(s).Has(c) }

func (s set) with(columns ...column) set {
	result := types.Bitmap(slices.Clone(s))
	for _, c := range columns {
		result.Add(c)
	}
	return set(result)
}

func (s set) union(t set) set {
	if len(s) < len(t) {
		s, t = t, s
	}
	if len(t) == 0 {
		return s
	}
	result := slices.Clone(s)
	for i, word := range t {
		result[i] |= word
	}
	return result
}

func (s set) minus(t set) set {
	result := slices.Clone(s)
	for i := range min(len(s), len(t)) {
		result[i] &^= t[i]
	}
	return result
}

func (s set) intersect(t set) set { return s.minus(s.minus(t)) }

func (s set) overlaps(t set) bool {
	for i := range min(len(s), len(t)) {
		if s[i]&t[i] != 0 {
			return true
		}
	}
	return false
}

func (s set) within(t set) bool {
	for i, word := range s {
		if i < len(t) {
			word &^= t[i]
		}
		if word != 0 {
			return false
		}
	}
	return true
}

func (s set) empty() bool { return s.within(nil) }

// renamed returns the columns of to whose counterparts, at the same index of from, are in s.
func (s set) renamed(from, to []column) set {
	return setOf(elements(to, filtered(upTo(len(from)), func(i int) bool { return s.has(from[i]) }))...)
}

// list returns the columns in ascending order.
func (s set) list() []column {
	var columns []column
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			columns = append(columns, i*64+bits.TrailingZeros64(word))
		}
	}
	return columns
}

func mapped[T, U any](items []T, f func(T) U) []U {
	if len(items) == 0 {
		return nil
	}
	result := make([]U, len(items))
	for i, item := range items {
		result[i] = f(item)
	}
	return result
}

func partition[T any](items []T, test func(T) bool) (yes, no []T) {
	for _, item := range items {
		if test(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}

func filtered[T any](items []T, test func(T) bool) []T {
	yes, _ := partition(items, test)
	return yes
}

func every[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// unique drops repeated columns and keeps the order.
func unique(columns []column) []column {
	var seen types.Bitmap
	return filtered(columns, func(c column) bool {
		first := !seen.Has(c)
		seen.Add(c)
		return first
	})
}

func sortColumns(order []types.SortKey) []column {
	return mapped(order, func(key types.SortKey) column { return key.Column })
}

func mapOrder(order []types.SortKey, f func(int) int) []types.SortKey {
	return mapped(order, func(key types.SortKey) types.SortKey {
		return types.SortKey{Column: f(key.Column), Order: key.Order}
	})
}
