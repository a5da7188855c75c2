package types

import (
	"bytes"
	"math/bits"

	"github.com/freshet-db/freshet/db/types/internal/packed"
	"github.com/freshet-db/freshet/db/types/jsonb"
)

// The key encoding is stored. Keys sort under bytes.Compare as their values do in SQL, equal
// values have equal keys, and no key is a prefix of another. Descending inverts every byte of a
// value. No value starts with 00 or ff, so those are left for NULL.
//
//	NULL     00 if NULLs come first, else ff
//	int      80+n | n big-endian bytes     7f-n for a negative value; n is the fewest that hold it
//	float    80 | 8 big-endian bytes       the sign bit flipped, or every bit if negative
//	decimal  80+class | int position of the first digit | digit pairs+1 | 00
//	                                       all after the class inverted if negative
//	span     int days | int microseconds   with 30-day months and 24-hour days
//	bytes    80 | the bytes, 00 as 00 ff | 00 01
//	members  80 | each member's key, NULLs last | 00
//	shaped   80 | each member's key | 01 | int dimensions | int length of each
//	jsonb    80+rank | a string's or number's key, or int count and then the members
const (
	keyNullFirst = 0x00
	keyNullLast  = 0xff
	keyValue     = 0x80
)

// KeyIsNull reports whether the first value of a key is NULL.
func KeyIsNull(key []byte) bool { return key[0] == keyNullFirst || key[0] == keyNullLast }

// AppendKey appends the key of one value or NULL.
func AppendKey(dst []byte, v *Vector, row int, order Order) []byte {
	if v.IsNull(row) {
		return append(dst, order.nullKey())
	}
	start := len(dst)
	switch layouts[v.Type.Kind] {
	case LayoutInt:
		dst = appendIntKey(dst, v.Ints[row])
	case LayoutFloat:
		dst = appendFloatKey(dst, v.Floats[row])
	case LayoutDecimal:
		dst = appendDecimalKey(dst, v.Decimals[row])
	case LayoutSpan:
		dst = appendSpanKey(dst, v.Spans[row])
	default:
		dst = appendEncodedKey(dst, &v.Type, v.Bytes(row))
	}
	if order.Descending {
		invert(dst[start:])
	}
	return dst
}

// AppendDatumKey appends what AppendKey would for a vector that holds d.
func AppendDatumKey(dst []byte, t Type, d Datum, order Order) []byte {
	if d.Null {
		return append(dst, order.nullKey())
	}
	start := len(dst)
	switch t.Layout() {
	case LayoutInt:
		dst = appendIntKey(dst, d.Int)
	case LayoutFloat:
		dst = appendFloatKey(dst, d.Float)
	case LayoutDecimal:
		dst = appendDecimalKey(dst, d.Decimal)
	case LayoutSpan:
		dst = appendSpanKey(dst, d.Span)
	default:
		dst = appendEncodedKey(dst, &t, d.Bytes)
	}
	if order.Descending {
		invert(dst[start:])
	}
	return dst
}

// EncodeKeys resets into, a Bytea vector, to one key a row, made of every column's key.
// Nil orders are the default ones. It reuses into's memory.
func EncodeKeys(into *Vector, columns []*Vector, orders []Order, rows int) {
	into.resetForEncoding(columns, rows)
	data, offsets := into.Data, into.Offsets
	for row := range rows {
		for i, v := range columns {
			var order Order
			if orders != nil {
				order = orders[i]
			}
			if len(v.Ints) > row && !order.Descending && !v.IsNull(row) {
				data = appendIntKey(data, v.Ints[row])
			} else {
				data = AppendKey(data, v, row, order)
			}
		}
		offsets = append(offsets, uint32(len(data)))
	}
	into.Data = data
	into.Offsets = offsets
}

func (o Order) nullKey() byte {
	if o.NullsFirst {
		return keyNullFirst
	}
	return keyNullLast
}

func invert(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}

func appendIntKey(dst []byte, v int64) []byte {
	sign := v >> 63
	n := (bits.Len64(uint64(v^sign)) + 7) >> 3
	return packed.AppendTagged(dst, byte(keyValue+n)^byte(sign), bits.ReverseBytes64(uint64(v)<<(uint(64-8*n)&63)), n)
}

func appendFloatKey(dst []byte, f float64) []byte {
	u := equalFloatBits(f)
	return packed.AppendTagged(dst, keyValue, bits.ReverseBytes64(u^(uint64(int64(u)>>63)|1<<63)), 8)
}

// equalFloatBits returns the same bits for all floats that SQL holds equal.
func equalFloatBits(f float64) uint64 {
	if f == 0 {
		return 0
	}
	return floatBits(f)
}

func appendDecimalKey(dst []byte, d Decimal) []byte {
	class := d.Class()
	dst = append(dst, byte(keyValue+class))
	if class != 1 && class != -1 {
		return dst
	}
	start := len(dst)
	var buffer [20]byte
	digits := d.AppendDigits(buffer[:0])
	dst = appendIntKey(dst, int64(len(digits)-d.Scale()))
	digits = append(trimZeros(digits), '0')
	for ; len(digits) >= 2; digits = digits[2:] {
		dst = append(dst, (digits[0]-'0')*10+digits[1]-'0'+1)
	}
	dst = append(dst, 0)
	if class < 0 {
		invert(dst[start:])
	}
	return dst
}

func appendSpanKey(dst []byte, s Span) []byte {
	days, micros := s.normalized()
	return appendIntKey(appendIntKey(dst, days), micros)
}

func appendBytesKey(dst, b []byte) []byte {
	dst = append(dst, keyValue)
	for {
		zero := bytes.IndexByte(b, 0)
		if zero < 0 {
			return append(append(dst, b...), 0, 1)
		}
		dst = append(append(dst, b[:zero]...), 0, 0xff)
		b = b[zero+1:]
	}
}

func appendEncodedKey(dst []byte, t *Type, encoded []byte) []byte {
	switch t.Kind {
	case KindJsonb:
		return appendJSONKey(dst, encoded, jsonb.Value(encoded).TopRank())
	case KindArray, KindStruct:
		dst = append(dst, keyValue)
		r := decoder{data: encoded}
		for i := range r.memberCount() {
			member := t.member(i)
			dst = AppendDatumKey(dst, *member, r.datum(member.Layout()), Order{})
		}
		dst = append(dst, byte(Bit(HasShape(encoded))))
		for _, n := range shapeRank(encoded) {
			dst = appendIntKey(dst, int64(n))
		}
		return dst
	}
	return appendBytesKey(dst, encoded)
}

func appendJSONKey(dst []byte, j jsonb.Value, rank jsonb.Kind) []byte {
	dst = append(dst, keyValue+byte(rank))
	switch j.Kind() {
	case jsonb.String:
		return appendBytesKey(dst, j.Text())
	case jsonb.Number:
		return appendDecimalKey(dst, j.Number())
	case jsonb.Array, jsonb.Object:
		dst = appendIntKey(dst, int64(j.Len()))
		for key, value := range j.Items() {
			if j.Kind() == jsonb.Object {
				dst = appendBytesKey(dst, key)
			}
			dst = appendJSONKey(dst, value, value.Kind())
		}
	}
	return dst
}
