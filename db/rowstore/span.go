package rowstore

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// Range is the rows whose leading key columns equal Prefix and whose next key column lies between the bounds.
// In Prefix, NULL equals NULL. A nil bound is no bound, and one that is NULL matches no row. If there is any
// bound, rows with NULL in that column are excluded.
type Range struct {
	Prefix                       []types.Datum
	Lower, Upper                 *types.Datum
	LowerIncluded, UpperIncluded bool
}

// Span is the stored keys from Lower up to but excluding Upper. A nil Upper is no bound.
type Span struct {
	Lower []byte `cbor:"Lower"`
	Upper []byte `cbor:"Upper"`
	// Point says that Lower is the only key that the span can hold.
	Point bool `cbor:"Point,omitempty"`
}

// VNodeSpan returns the keys of the vnodes from first to last.
func VNodeSpan(first, last types.VNode) Span {
	return Span{Lower: []byte{first}, Upper: successor([]byte{last})}
}

// OwnedSpan divides the vnodes among count owners, and returns the keys of the owner with the given index.
func OwnedSpan(index, count int) Span {
	return VNodeSpan(types.VNode(types.FirstVNode(index, count)), types.VNode(types.FirstVNode(index+1, count)-1))
}

// Intersect returns the keys that are in both spans, and whether there are any.
func (s Span) Intersect(other Span) (Span, bool) {
	if bytes.Compare(other.Lower, s.Lower) > 0 {
		s.Lower = other.Lower
	}
	if s.Upper == nil || other.Upper != nil && bytes.Compare(other.Upper, s.Upper) < 0 {
		s.Upper = other.Upper
	}
	return s, s.Upper == nil || bytes.Compare(s.Lower, s.Upper) < 0
}

// Spans returns the sorted, disjoint keys that hold the ranges' rows. Nil ranges are all rows.
func (f *Format) Spans(ranges []Range) []Span {
	if ranges == nil {
		return []Span{VNodeSpan(0, types.VNodes-1)}
	}
	var spans []Span
	for _, r := range ranges {
		within, ok := f.keySpan(r)
		if !ok {
			continue
		}
		first, last := f.vnodesOf(r)
		for vnode := first; vnode <= last; vnode++ {
			span := VNodeSpan(types.VNode(vnode), types.VNode(vnode))
			span.Lower = append(span.Lower, within.Lower...)
			span.Point = within.Point
			if within.Upper != nil {
				span.Upper = append([]byte{types.VNode(vnode)}, within.Upper...)
			}
			spans = append(spans, span)
		}
	}
	return mergeOverlaps(spans)
}

// SpansPerRange returns in how many vnodes the rows can be that have some values in the first key columns.
func (f *Format) SpansPerRange(prefixColumns int) int {
	if distribution := f.relation.Layout.Distribution; prefixColumns < distribution || distribution == 0 && f.Form != Keyed {
		return types.VNodes
	}
	return 1
}

// vnodesOf returns the vnodes in which a range's rows can be.
func (f *Format) vnodesOf(r Range) (first, last int) {
	distribution := f.relation.Layout.Distribution
	if f.SpansPerRange(len(r.Prefix)) > 1 {
		return 0, types.VNodes - 1
	}
	columns := make([]*types.Vector, distribution)
	for i := range columns {
		columns[i] = f.keyVector(i, r.Prefix[i])
	}
	vnode := int(types.VNodesOf(nil, columns, 1)[0])
	return vnode, vnode
}

// keySpan returns a range's keys without their vnode, and whether it can hold any.
func (f *Format) keySpan(r Range) (Span, bool) {
	var prefix []byte
	for i, value := range r.Prefix {
		prefix = f.appendKey(prefix, i, value)
	}
	next := len(r.Prefix)
	span := Span{Lower: prefix, Upper: successor(prefix), Point: f.Form == Keyed && next == len(f.key)}
	if r.Lower == nil && r.Upper == nil {
		return span, true
	}
	if r.Lower != nil && r.Lower.Null || r.Upper != nil && r.Upper.Null {
		return Span{}, false
	}
	ok := true
	// keep narrows the span to one side of a value, in stored order.
	keep := func(value types.Datum, after, included bool) {
		edge := f.appendKey(slices.Clone(prefix), next, value)
		if after != included {
			edge = successor(edge)
		}
		side := Span{Upper: edge}
		if after {
			side = Span{Lower: edge}
		}
		var some bool
		span, some = span.Intersect(side)
		ok = ok && some && (edge != nil || !after)
	}
	order := f.orders[next]
	keep(types.Null, order.NullsFirst, false)
	if r.Lower != nil {
		keep(*r.Lower, !order.Descending, r.LowerIncluded)
	}
	if r.Upper != nil {
		keep(*r.Upper, order.Descending, r.UpperIncluded)
	}
	return span, ok
}

func (f *Format) keyVector(position int, value types.Datum) *types.Vector {
	return types.Repeat(f.types[f.key[position]], value, 1)
}

func (f *Format) appendKey(dst []byte, position int, value types.Datum) []byte {
	return types.AppendKey(dst, f.keyVector(position, value), 0, f.orders[position])
}

func mergeOverlaps(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return bytes.Compare(a.Lower, b.Lower) })
	merged := spans[:0]
	for _, span := range spans {
		if len(merged) > 0 {
			last := &merged[len(merged)-1]
			if _, overlaps := last.Intersect(span); overlaps {
				last.Point = last.Point && span.Point
				if last.Upper != nil && (span.Upper == nil || bytes.Compare(span.Upper, last.Upper) > 0) {
					last.Upper = span.Upper
				}
				continue
			}
		}
		merged = append(merged, span)
	}
	return merged
}

// successor returns the least key past all that start with prefix, or nil if there is none.
func successor(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(slices.Clone(prefix[:i]), prefix[i]+1)
		}
	}
	return nil
}
