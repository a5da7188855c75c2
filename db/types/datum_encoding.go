package types

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// The datum encoding is stored. It is exact, and one value has one encoding.
//
//	NULL     00
//	int      z+9                       z is the zigzag value, below 247
//	         n | z in n bytes          n is 1 to 8, little-endian
//	float    01 | 8 bytes              little-endian bits; all NaNs are alike
//	decimal  uvarint scale<<3|form | small: int coefficient; big: bytes of its magnitude
//	span     int months | int days | int microseconds
//	bytes    uvarint length+1 | the bytes
const (
	nullTag      = 0
	firstTinyInt = 9
	maxIntBytes  = 9
)

// The forms of a decimal.
const (
	formSmall            = 1
	formBigPositive      = 2
	formBigNegative      = 3
	formNaN              = 4
	formInfinity         = 5
	formNegativeInfinity = 6
)

func appendInt(dst []byte, v int64) []byte {
	z := uint64(v<<1 ^ v>>63)
	if z <= math.MaxUint8-firstTinyInt {
		return append(dst, byte(z+firstTinyInt))
	}
	n := (bits.Len64(z) + 7) >> 3
	return appendTagged(dst, byte(n), z, n)
}

// appendTagged appends a tag and the n low bytes of word, little-endian. For speed it writes all eight, and
// then cuts the slice.
func appendTagged(dst []byte, tag byte, word uint64, n int) []byte {
	at := len(dst)
	if cap(dst)-at < maxIntBytes {
		dst = slices.Grow(dst, maxIntBytes)
	}
	room := dst[at : at+maxIntBytes]
	room[0] = tag
	binary.LittleEndian.PutUint64(room[1:], word)
	return dst[:at+1+n]
}

func floatBits(f float64) uint64 {
	if f != f {
		return 0x7ff8 << 48
	}
	return math.Float64bits(f)
}

func appendFloat(dst []byte, f float64) []byte { return appendTagged(dst, 1, floatBits(f), 8) }

func appendDecimal(dst []byte, d Decimal) []byte {
	header := uint64(d.scale) << 3
	negative := uint64(Bit(d.Sign() < 0))
	switch {
	case d.big == nil:
		return appendInt(binary.AppendUvarint(dst, header|formSmall), d.coefficient)
	case d.IsNaN():
		return append(dst, formNaN)
	case d.IsInf():
		return append(dst, byte(formInfinity+negative))
	}
	return appendBytes(binary.AppendUvarint(dst, header|(formBigPositive+negative)), d.big.Coeff.Bytes())
}

func appendSpan(dst []byte, s Span) []byte {
	dst = appendInt(dst, int64(s.Months))
	dst = appendInt(dst, int64(s.Days))
	return appendInt(dst, s.Micros)
}

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))+1), b...)
}

// AppendDatum appends the exact encoding of a value or NULL.
func AppendDatum(dst []byte, t Type, d Datum) []byte {
	if d.Null {
		return append(dst, nullTag)
	}
	switch t.Layout() {
	case LayoutInt:
		return appendInt(dst, d.Int)
	case LayoutFloat:
		return appendFloat(dst, d.Float)
	case LayoutDecimal:
		return appendDecimal(dst, d.Decimal)
	case LayoutSpan:
		return appendSpan(dst, d.Span)
	}
	return appendBytes(dst, d.Bytes)
}

// AppendValue appends what AppendDatum would for a row of v.
func AppendValue(dst []byte, v *Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, nullTag)
	}
	switch layouts[v.Type.Kind] {
	case LayoutInt:
		return appendInt(dst, v.Ints[row])
	case LayoutFloat:
		return appendFloat(dst, v.Floats[row])
	case LayoutDecimal:
		return appendDecimal(dst, v.Decimals[row])
	case LayoutSpan:
		return appendSpan(dst, v.Spans[row])
	}
	return appendBytes(dst, v.Bytes(row))
}

// DecodeDatum reads what AppendDatum wrote. The datum's bytes are shared with src.
func DecodeDatum(src []byte, t Type) (d Datum, rest []byte, err error) {
	r := decoder{data: src}
	d = r.datum(t.Layout())
	if r.bad || !d.Null && !wellFormed(&t, d.Bytes) {
		return Datum{}, nil, corrupt("value")
	}
	return d, r.data, nil
}

func corrupt(what string) error {
	return sqlerr.New(sqlerr.DataCorrupted, "stored %s is corrupt", what)
}

// decoder reads stored or sent bytes. Once it meets damage it sets bad and yields only zero values, so a
// caller can read a whole value and check once.
type decoder struct {
	data []byte
	bad  bool
}

func (r *decoder) fail() {
	r.data = nil
	r.bad = true
}

// finish reports a fault, or bytes left over.
func (r *decoder) finish(what string) error {
	if r.bad || len(r.data) > 0 {
		return corrupt(what)
	}
	return nil
}

func (r *decoder) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail()
		return nil
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

func (r *decoder) byte() byte {
	if len(r.data) == 0 {
		r.fail()
		return 0
	}
	c := r.data[0]
	r.data = r.data[1:]
	return c
}

func (r *decoder) uvarint() uint64 {
	if len(r.data) > 0 && r.data[0] < 0x80 {
		return uint64(r.byte())
	}
	u, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[n:]
	return u
}

// count reads a number of items. Each takes at least a byte, so a count above the bytes that are left is
// damage.
func (r *decoder) count() int {
	n := r.uvarint()
	if n > uint64(len(r.data)) {
		r.fail()
		return 0
	}
	return int(n)
}

// word reads 1 to 8 little-endian bytes.
func (r *decoder) word(n int) uint64 {
	if len(r.data) >= 8 {
		u := binary.LittleEndian.Uint64(r.data) & (math.MaxUint64 >> (64 - 8*uint(n)))
		r.data = r.data[n:]
		return u
	}
	var u uint64
	for i, c := range r.take(uint64(n)) {
		u |= uint64(c) << (8 * uint(i))
	}
	return u
}

func (r *decoder) int() (v int64, null bool) {
	tag := r.byte()
	z := uint64(tag) - firstTinyInt
	if tag < firstTinyInt {
		if tag == nullTag {
			return 0, true
		}
		z = r.word(int(tag))
	}
	return int64(z>>1) ^ -int64(z&1), false
}

// someInt reads an int that may not be NULL.
func (r *decoder) someInt() int64 {
	v, null := r.int()
	if null {
		r.fail()
	}
	return v
}

func (r *decoder) float() (f float64, null bool) {
	if r.byte() == nullTag {
		return 0, true
	}
	return math.Float64frombits(r.word(8)), false
}

func (r *decoder) decimal() (d Decimal, null bool) {
	header := r.uvarint()
	switch scale, form := header>>3, header&7; {
	case header == nullTag:
		return Decimal{}, true
	case scale > MaxDecimalScale:
	case form == formSmall:
		return NewDecimal(r.someInt(), int(scale)), false
	case form == formBigPositive || form == formBigNegative:
		digits, _ := r.bytes()
		coefficient := new(apd.BigInt).SetBytes(digits)
		if form == formBigNegative {
			coefficient.Neg(coefficient)
		}
		return packDecimal(coefficient, int(scale)), false
	case form == formNaN:
		return DecimalNaN, false
	case form == formInfinity || form == formNegativeInfinity:
		return signedInfinity(form == formNegativeInfinity), false
	}
	r.fail()
	return Decimal{}, false
}

func (r *decoder) span() (s Span, null bool) {
	months, null := r.int()
	if null {
		return Span{}, true
	}
	return Span{Months: int32(months), Days: int32(r.someInt()), Micros: r.someInt()}, false
}

func (r *decoder) bytes() (b []byte, null bool) {
	n := r.uvarint()
	if n == nullTag {
		return nil, true
	}
	return r.take(n - 1), false
}

func (r *decoder) datum(layout Layout) (d Datum) {
	switch layout {
	case LayoutInt:
		d.Int, d.Null = r.int()
	case LayoutFloat:
		d.Float, d.Null = r.float()
	case LayoutDecimal:
		d.Decimal, d.Null = r.decimal()
	case LayoutSpan:
		d.Span, d.Null = r.span()
	default:
		d.Bytes, d.Null = r.bytes()
	}
	return d
}

// wellFormed reports whether b is safe to use as the bytes of a value of type t.
func wellFormed(t *Type, b []byte) bool {
	switch t.Kind {
	case KindUUID:
		return len(b) == uuidBytes
	case KindJsonb:
		return JSON(b).wellFormed(0)
	case KindArray, KindStruct:
		return membersWellFormed(t, b)
	}
	return true
}

const uuidBytes = 16
