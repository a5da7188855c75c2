package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/hamba/avro/v2"

	"github.com/freshet-db/freshet/db/connector/format/jsonl"
	"github.com/freshet-db/freshet/db/invariant"
)

const (
	maxDepth        = 100
	maxDecimalBytes = 64 << 10
	maxJSONBytes    = 64 << 20
)

var (
	errDamaged  = errors.New("invalid Avro: the message does not fit its schema")
	errTooLarge = fmt.Errorf("the message is nested more than %d deep, or is over %d bytes as JSON", maxDepth, maxJSONBytes)
)

// A reader turns Avro's binary encoding into JSON. After its first error it reads only zeros.
type reader struct {
	// rest is what remains of the input, and json the output so far.
	rest, json []byte
	debezium   bool
	err        error
}

func (r *reader) fail(err error) {
	r.rest = nil
	r.err = cmp.Or(r.err, err)
}

func (r *reader) long() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail(errDamaged)
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// take returns the next n bytes or, on failure, enough zeros for any fixed-width value.
func (r *reader) take(n int64) (taken []byte) {
	if n < 0 || n > int64(len(r.rest)) {
		r.fail(errDamaged)
		return make([]byte, 12)
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

// choice reads an index, and reports whether it is below n.
func (r *reader) choice(n int) (int64, bool) {
	i := r.long()
	if i < 0 || i >= int64(n) {
		r.fail(errDamaged)
	}
	return i, r.err == nil
}

func (r *reader) value(schema avro.Schema, depth int) {
	if depth > maxDepth || len(r.json) > maxJSONBytes {
		r.fail(errTooLarge)
	}
	if r.err != nil {
		return
	}
	switch s := resolved(schema).(type) {
	case *avro.RecordSchema:
		r.json = append(r.json, '{')
		for _, field := range s.Fields() {
			r.json = jsonl.AppendKey(r.json, field.Name())
			r.value(field.Type(), depth+1)
		}
		r.json = append(r.json, '}')
	case *avro.UnionSchema:
		if i, ok := r.choice(len(s.Types())); ok {
			r.value(s.Types()[i], depth+1)
		}
	case *avro.EnumSchema:
		if i, ok := r.choice(len(s.Symbols())); ok {
			r.json = jsonl.AppendString(r.json, []byte(s.Symbols()[i]))
		}
	case *avro.ArraySchema:
		r.blocks('[', ']', func() { r.value(s.Items(), depth+1) })
	case *avro.MapSchema:
		r.blocks('{', '}', func() {
			r.json = append(jsonl.AppendString(r.json, r.take(r.long())), ':')
			r.value(s.Values(), depth+1)
		})
	case *avro.FixedSchema:
		r.bytes(s, r.take(int64(s.Size())))
	default:
		r.primitive(s)
	}
}

// blocks reads the items of an array or a map, which come in blocks that each start with a count.
func (r *reader) blocks(opening, closing byte, item func()) {
	r.json = append(r.json, opening)
	for count := r.long(); count != 0; count = r.long() {
		if count < 0 { // the block's size in bytes follows
			count = -count
			r.long()
		}
		for ; count > 0 && r.err == nil; count-- {
			r.json = jsonl.Separate(r.json)
			item()
		}
	}
	r.json = append(r.json, closing)
}

func (r *reader) primitive(s avro.Schema) {
	switch s.Type() {
	case avro.Boolean:
		r.json = strconv.AppendBool(r.json, r.take(1)[0] != 0)
	case avro.Int, avro.Long:
		r.integer(logicalOf(s), r.long())
	case avro.Float:
		r.json = jsonl.AppendFloat(r.json, float64(math.Float32frombits(binary.LittleEndian.Uint32(r.take(4)))), 32)
	case avro.Double:
		r.json = jsonl.AppendFloat(r.json, math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))), 64)
	case avro.String:
		r.json = jsonl.AppendString(r.json, r.take(r.long()))
	case avro.Bytes:
		r.bytes(s, r.take(r.long()))
	case avro.Null:
		r.json = append(r.json, "null"...)
	default:
		invariant.Failf("avro: there is no reader of the type %s", s.Type())
	}
}

func (r *reader) integer(logical avro.LogicalType, n int64) {
	switch logical {
	case avro.Date:
		r.json = jsonl.AppendDate(r.json, int32(n))
	case avro.TimeMillis:
		r.json = strconv.AppendInt(r.json, n*1000, 10)
	case avro.TimestampMillis, avro.LocalTimestampMillis:
		r.json = jsonl.AppendInstant(r.json, n, time.Millisecond)
	case avro.TimestampMicros, avro.LocalTimestampMicros:
		r.json = jsonl.AppendInstant(r.json, n, time.Microsecond)
	default:
		r.json = strconv.AppendInt(r.json, n, 10)
	}
}

func (r *reader) bytes(s avro.Schema, value []byte) {
	switch logical := logicalOf(s); {
	case logical == avro.Decimal && len(value) <= maxDecimalBytes:
		r.json = jsonl.AppendDecimal(r.json, value, s.(avro.LogicalTypeSchema).Logical().(*avro.DecimalLogicalSchema).Scale())
	case logical == avro.Decimal:
		r.fail(errDamaged)
	case logical == avro.Duration && len(value) == 12:
		part := func(i int) uint32 { return binary.LittleEndian.Uint32(value[4*i:]) }
		r.json = fmt.Appendf(r.json, `"%d months %d days %d milliseconds"`, part(0), part(1), part(2))
	default:
		r.json = jsonl.AppendBytes(r.json, value, r.debezium)
	}
}
