package types

import (
	"math"
	"slices"
)

// Watermark promises that no later change has a row with a smaller value in a LayoutInt column.
// It says nothing about NULLs.
type Watermark struct {
	Column int   `cbor:"Column"`
	Value  int64 `cbor:"Value"`
}

// NoWatermark is the value of a watermark that promises nothing.
const NoWatermark = math.MinInt64

// Watermarks holds at most one watermark for each column. It is immutable.
type Watermarks []Watermark

// Of returns a column's watermark, or NoWatermark.
func (all Watermarks) Of(column int) int64 {
	for _, w := range all {
		if w.Column == column {
			return w.Value
		}
	}
	return NoWatermark
}

// Raised returns a copy in which the watermark of a column is at least value.
func (all Watermarks) Raised(column int, value int64) Watermarks {
	if value <= all.Of(column) {
		return all
	}
	others := slices.DeleteFunc(slices.Clone(all), func(w Watermark) bool { return w.Column == column })
	raised := append(others, Watermark{column, value})
	slices.SortFunc(raised, func(a, b Watermark) int { return a.Column - b.Column })
	return raised
}

// Greatest returns the higher watermark of each column. That is what holds of a stream for which both sets
// hold.
func (all Watermarks) Greatest(others Watermarks) Watermarks {
	for _, w := range others {
		all = all.Raised(w.Column, w.Value)
	}
	return all
}

// Least returns the lower watermark of each column. That is what holds once two streams are merged.
func (all Watermarks) Least(others Watermarks) (least Watermarks) {
	for _, w := range all {
		least = least.Raised(w.Column, min(w.Value, others.Of(w.Column)))
	}
	return least
}
