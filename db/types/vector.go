package types

import "slices"

// Bitmap is a set of row numbers. Rows past its end are not in it, so nil is the empty set.
type Bitmap []uint64

// Has reports whether row i is in the set.
func (b Bitmap) Has(i int) bool { return i>>6 < len(b) && b[i>>6]&(1<<(i&63)) != 0 }

// Add puts row i in the set.
func (b *Bitmap) Add(i int) {
	for i>>6 >= len(*b) {
		*b = append(*b, 0)
	}
	(*b)[i>>6] |= 1 << (i & 63)
}

// Vector is a column of values, held in the slice of its type's Layout. A NULL row has a slot
// there too, with an arbitrary valid value. A vector is built by appending, and is immutable
// once it has been handed on, so vectors may share slices.
type Vector struct {
	Type     Type
	Nulls    Bitmap
	Ints     []int64
	Floats   []float64
	Decimals []Decimal
	Spans    []Span
	// Row i of a LayoutBytes vector is Data[Offsets[i]:Offsets[i+1]].
	Offsets []uint32
	Data    []byte
}

// NewVector returns an empty vector with room for capacity rows.
func NewVector(t Type, capacity int) *Vector {
	v := &Vector{Type: t}
	switch t.Layout() {
	case LayoutInt:
		v.Ints = make([]int64, 0, capacity)
	case LayoutFloat:
		v.Floats = make([]float64, 0, capacity)
	case LayoutDecimal:
		v.Decimals = make([]Decimal, 0, capacity)
	case LayoutSpan:
		v.Spans = make([]Span, 0, capacity)
	case LayoutBytes:
		v.Offsets = make([]uint32, 1, capacity+1)
	}
	return v
}

// Repeat returns a vector of n copies of d.
func Repeat(t Type, d Datum, n int) *Vector {
	v := NewVector(t, n)
	for range n {
		v.Append(d)
	}
	return v
}

// Len returns the number of rows.
func (v *Vector) Len() int {
	return len(v.Ints) + len(v.Floats) + len(v.Decimals) + len(v.Spans) + max(len(v.Offsets)-1, 0)
}

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return v.Nulls.Has(i) }

// Bytes returns row i of a LayoutBytes vector, without copying.
func (v *Vector) Bytes(i int) []byte { return v.Data[v.Offsets[i]:v.Offsets[i+1]:v.Offsets[i+1]] }

// AppendBytes adds a row to a LayoutBytes vector.
func (v *Vector) AppendBytes(b []byte) {
	if cap(v.Data)-len(v.Data) < len(b) {
		v.growData(len(b))
	}
	v.Data = append(v.Data, b...)
	v.EndBytes()
}

// growData makes room for size more bytes. It also reserves room for the rows that the vector was made for and
// has not had yet, supposing that they are as long as those so far. Growing by append alone would copy a large
// column several times.
func (v *Vector) growData(size int) {
	const maxGrowth = 16
	held := len(v.Data) + size
	expected := held / max(len(v.Offsets), 1) * (cap(v.Offsets) - len(v.Offsets))
	v.Data = slices.Grow(v.Data, size+min(expected+expected/8, maxGrowth*held, 1<<20))
}

// EndBytes makes a row of what was appended to Data since the last row.
func (v *Vector) EndBytes() { v.Offsets = append(v.Offsets, uint32(len(v.Data))) }

// AppendNull adds a NULL row.
func (v *Vector) AppendNull() { v.Append(Null) }

// Append adds a row.
func (v *Vector) Append(d Datum) {
	if d.Null {
		v.Nulls.Add(v.Len())
	}
	switch v.Type.Layout() {
	case LayoutInt:
		v.Ints = append(v.Ints, d.Int)
	case LayoutFloat:
		v.Floats = append(v.Floats, d.Float)
	case LayoutDecimal:
		v.Decimals = append(v.Decimals, d.Decimal)
	case LayoutSpan:
		v.Spans = append(v.Spans, d.Span)
	case LayoutBytes:
		v.AppendBytes(d.Bytes)
	}
}

// AppendFrom adds row i of a vector with the same layout.
func (v *Vector) AppendFrom(from *Vector, i int) {
	if from.IsNull(i) {
		v.Nulls.Add(v.Len())
	}
	switch v.Type.Layout() {
	case LayoutInt:
		v.Ints = append(v.Ints, from.Ints[i])
	case LayoutFloat:
		v.Floats = append(v.Floats, from.Floats[i])
	case LayoutDecimal:
		v.Decimals = append(v.Decimals, from.Decimals[i])
	case LayoutSpan:
		v.Spans = append(v.Spans, from.Spans[i])
	case LayoutBytes:
		v.AppendBytes(from.Bytes(i))
	}
}

// AppendRows adds the given rows of a vector with the same layout.
func (v *Vector) AppendRows(from *Vector, rows []int32) {
	if len(from.Nulls) > 0 {
		base := v.Len()
		for i, row := range rows {
			if from.IsNull(int(row)) {
				v.Nulls.Add(base + i)
			}
		}
	}
	switch v.Type.Layout() {
	case LayoutInt:
		v.Ints = gather(v.Ints, from.Ints, rows)
	case LayoutFloat:
		v.Floats = gather(v.Floats, from.Floats, rows)
	case LayoutDecimal:
		v.Decimals = gather(v.Decimals, from.Decimals, rows)
	case LayoutSpan:
		v.Spans = gather(v.Spans, from.Spans, rows)
	case LayoutBytes:
		size := 0
		for _, row := range rows {
			size += int(from.Offsets[row+1] - from.Offsets[row])
		}
		v.Data = slices.Grow(v.Data, size)
		for _, row := range rows {
			v.AppendBytes(from.Bytes(int(row)))
		}
	}
}

func gather[T any](to, from []T, rows []int32) []T {
	to = slices.Grow(to, len(rows))
	for _, row := range rows {
		to = append(to, from[row])
	}
	return to
}

// Take returns a new vector of the given rows.
func (v *Vector) Take(rows []int32) *Vector {
	out := NewVector(v.Type, len(rows))
	out.AppendRows(v, rows)
	return out
}

// Datum returns row i. Its bytes are shared with the vector.
func (v *Vector) Datum(i int) Datum {
	if v.IsNull(i) {
		return Null
	}
	switch v.Type.Layout() {
	case LayoutInt:
		return Datum{Int: v.Ints[i]}
	case LayoutFloat:
		return Datum{Float: v.Floats[i]}
	case LayoutDecimal:
		return Datum{Decimal: v.Decimals[i]}
	case LayoutSpan:
		return Datum{Span: v.Spans[i]}
	default: // LayoutBytes
		return Datum{Bytes: v.Bytes(i)}
	}
}

// SizeBytes returns about how much memory the values take, for memory budgets. It leaves out spare capacity.
func (v *Vector) SizeBytes() int {
	return 8*(len(v.Nulls)+len(v.Ints)+len(v.Floats)) + v.decimalBytes() + 16*len(v.Spans) + 4*len(v.Offsets) + len(v.Data)
}

// decimalBytes goes by a few of the numbers for how long they are, so that it takes constant time.
func (v *Vector) decimalBytes() int {
	n := len(v.Decimals)
	if n == 0 {
		return 0
	}
	return n * (24 + (v.Decimals[0].HeapBytes()+v.Decimals[n/2].HeapBytes()+v.Decimals[n-1].HeapBytes())/3)
}
