package types

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// JSON is the bytes of a jsonb value. The encoding is stored, and each value inside another is
// itself a JSON, so nothing is copied to reach it.
//
//	null, false, true  kind
//	string             kind | datum bytes
//	number             kind | datum decimal
//	array              kind | 4-byte count | 4-byte size of the rest | value...
//	object             kind | 4-byte count | 4-byte size of the rest | (datum bytes key | value)...
//
// An object's keys are unique, and sorted by length and then by bytes.
type JSON []byte

// JSONKind is the form of a JSON value. The numbers are stored, and are in jsonb's order.
type JSONKind uint8

// The forms.
const (
	JSONNull   JSONKind = 1
	JSONString JSONKind = 2
	JSONNumber JSONKind = 3
	JSONFalse  JSONKind = 4
	JSONTrue   JSONKind = 5
	JSONArray  JSONKind = 6
	JSONObject JSONKind = 7
)

// MaxJSONDepth is how deep arrays and objects may nest.
const MaxJSONDepth = 1000

const (
	jsonHeaderBytes = 9
	maxJSONBytes    = 1<<28 - 1
)

var errJSONDepth = sqlerr.New(sqlerr.StatementTooComplex, "jsonb value is nested more than %d levels deep", MaxJSONDepth)

// String returns the name that jsonb_typeof gives.
func (k JSONKind) String() string {
	return [...]string{"", "null", "string", "number", "boolean", "boolean", "array", "object"}[k]
}

// Kind returns the form of j.
func (j JSON) Kind() JSONKind { return JSONKind(j[0]) }

// IsScalar reports whether j is neither an array nor an object.
func (j JSON) IsScalar() bool { return j.Kind() < JSONArray }

// Text returns the contents of a string.
func (j JSON) Text() []byte {
	r := decoder{data: j[1:]}
	text, _ := r.bytes()
	return text
}

// Number returns the value of a number.
func (j JSON) Number() Decimal {
	r := decoder{data: j[1:]}
	d, _ := r.decimal()
	return d
}

// Len returns the number of an array's elements or an object's pairs, and 0 for a scalar.
func (j JSON) Len() int {
	if j.IsScalar() {
		return 0
	}
	return int(binary.LittleEndian.Uint32(j[1:]))
}

func (r *decoder) json() JSON {
	start := r.data
	switch JSONKind(r.byte()) {
	case JSONNull, JSONFalse, JSONTrue:
	case JSONString:
		r.bytes()
	case JSONNumber:
		r.decimal()
	case JSONArray, JSONObject:
		r.take(r.word(8) >> 32)
	default:
		r.fail()
	}
	size := len(start) - len(r.data)
	return start[:size:size]
}

// jsonItem reads the next item of a container of that kind.
func (r *decoder) jsonItem(container JSONKind) (key []byte, value JSON) {
	if container == JSONObject {
		key, _ = r.bytes()
	}
	return key, r.json()
}

// Items yields an object's keys and values, or an array's elements with nil keys. A scalar has none.
func (j JSON) Items() iter.Seq2[[]byte, JSON] {
	return func(yield func([]byte, JSON) bool) {
		if j.IsScalar() {
			return
		}
		r := decoder{data: j[jsonHeaderBytes:]}
		for len(r.data) > 0 && yield(r.jsonItem(j.Kind())) {
		}
	}
}

// Field returns the value of an object's key, or nil.
func (j JSON) Field(key []byte) JSON {
	if j.Kind() == JSONObject {
		for k, value := range j.Items() {
			if bytes.Equal(k, key) {
				return value
			}
		}
	}
	return nil
}

// Element returns an array's element i, counted from 0 or back from -1, or nil.
func (j JSON) Element(i int) JSON {
	if i < 0 {
		i += j.Len()
	}
	if j.Kind() == JSONArray && i >= 0 && i < j.Len() {
		for _, value := range j.Items() {
			i--
			if i < 0 {
				return value
			}
		}
	}
	return nil
}

func (j JSON) wellFormed(depth int) bool {
	r := decoder{data: j}
	r.json()
	if r.bad || len(r.data) > 0 {
		return false
	}
	if j.IsScalar() {
		return true
	}
	r.data = j[jsonHeaderBytes:]
	for range j.Len() {
		if _, value := r.jsonItem(j.Kind()); r.bad || !value.IsScalar() && !value.wellFormed(depth+1) {
			return false
		}
	}
	return len(r.data) == 0 && depth < MaxJSONDepth
}

// CheckLimits refuses a value that is too deep or too large to store. Whatever puts values
// inside others calls it on the result.
func (j JSON) CheckLimits() error {
	switch {
	case len(j) > maxJSONBytes:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "total size of jsonb value exceeds the maximum of %d bytes", maxJSONBytes)
	case len(j) > jsonHeaderBytes*MaxJSONDepth && !j.wellFormed(0):
		return errJSONDepth
	}
	return nil
}

// topRank is the rank of the kind of a value that is not inside another. As in PostgreSQL, an empty array
// sorts before every scalar there.
func (j JSON) topRank() JSONKind {
	if j.Kind() == JSONArray && j.Len() == 0 {
		return 0
	}
	return j.Kind()
}

// Compare returns jsonb's order.
func (j JSON) Compare(k JSON) int {
	if c := cmp.Compare(j.topRank(), k.topRank()); c != 0 {
		return c
	}
	return j.compareNested(k)
}

func (j JSON) compareNested(k JSON) int {
	c := cmp.Or(cmp.Compare(j.Kind(), k.Kind()), cmp.Compare(j.Len(), k.Len()))
	switch {
	case c != 0:
		return c
	case j.Kind() == JSONString:
		return bytes.Compare(j.Text(), k.Text())
	case j.Kind() == JSONNumber:
		return j.Number().Cmp(k.Number())
	case j.IsScalar():
		return 0
	}
	left := decoder{data: j[jsonHeaderBytes:]}
	right := decoder{data: k[jsonHeaderBytes:]}
	for c == 0 && len(left.data) > 0 {
		leftKey, leftValue := left.jsonItem(j.Kind())
		rightKey, rightValue := right.jsonItem(j.Kind())
		c = bytes.Compare(leftKey, rightKey)
		if c == 0 {
			c = leftValue.compareNested(rightValue)
		}
	}
	return c
}

func (j JSON) appendKey(dst []byte, rank JSONKind) []byte {
	dst = append(dst, keyValue+byte(rank))
	switch j.Kind() {
	case JSONString:
		return appendBytesKey(dst, j.Text())
	case JSONNumber:
		return appendDecimalKey(dst, j.Number())
	case JSONArray, JSONObject:
		dst = appendIntKey(dst, int64(j.Len()))
		for key, value := range j.Items() {
			if j.Kind() == JSONObject {
				dst = appendBytesKey(dst, key)
			}
			dst = value.appendKey(dst, value.Kind())
		}
	}
	return dst
}

// AppendJSONString appends a string.
func AppendJSONString(dst, text []byte) JSON { return appendBytes(append(dst, byte(JSONString)), text) }

// AppendJSONNumber appends a finite number.
func AppendJSONNumber(dst []byte, d Decimal) JSON {
	return appendDecimal(append(dst, byte(JSONNumber)), d)
}

// JSONItem is an element of an array, or with its Key a pair of an object.
type JSONItem struct {
	Key   []byte
	Value JSON
}

// AppendJSONContainer appends an array or object. It reorders an object's items, and of those
// with one key it keeps the last.
func AppendJSONContainer(dst []byte, kind JSONKind, items []JSONItem) JSON {
	if kind == JSONObject {
		slices.SortStableFunc(items, func(a, b JSONItem) int { return compareJSONKeys(a.Key, b.Key) })
	}
	start := len(dst)
	count := 0
	dst = beginJSONContainer(dst, kind)
	for i, item := range items {
		if kind == JSONObject {
			if i+1 < len(items) && bytes.Equal(item.Key, items[i+1].Key) {
				continue
			}
			dst = appendBytes(dst, item.Key)
		}
		dst = append(dst, item.Value...)
		count++
	}
	endJSONContainer(dst[start:], count)
	return dst
}

func compareJSONKeys(a, b []byte) int {
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return bytes.Compare(a, b)
}

func beginJSONContainer(dst []byte, kind JSONKind) []byte { return appendTagged(dst, byte(kind), 0, 8) }

func endJSONContainer(container []byte, count int) {
	binary.LittleEndian.PutUint64(container[1:], uint64(len(container)-jsonHeaderBytes)<<32|uint64(count))
}
