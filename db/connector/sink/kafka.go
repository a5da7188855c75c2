package sink

import (
	"strconv"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

// Record is a Kafka message. A nil Value is a tombstone.
type Record struct{ Key, Value []byte }

// Producer writes one topic in transactions, under a transactional id that stays with the sink.
type Producer interface {
	// Fence aborts the open transaction of any earlier producer with the id, bars it from making
	// another, and only then returns the position of the last one that committed, or 0.
	Fence() (position uint64, err error)
	Begin() error
	Send(records []Record) error
	// Commit stores the position inside the transaction, and ends it.
	Commit(position uint64) error
	Close()
}

// The formats of a Kafka sink's messages.
const (
	Plain    = "plain"
	Upsert   = "upsert"
	Debezium = "debezium"
)

// Encoding says how changes become messages.
type Encoding struct {
	Format string
	// Key lists the columns of a message's key. BareKey writes the only one as text or bytes, not as JSON.
	Key     []int
	BareKey bool
	// BareValue writes the only column's bytes, not JSON.
	BareValue bool
	JSON      JSONStyle
}

type kafkaTarget struct {
	Producer
	Encoding
	env      env.Env
	sink     *catalog.Relation
	all      []int
	position uint64
}

// NewKafka returns the target that encodes a sink's changes for a producer.
func NewKafka(e env.Env, sink *catalog.Relation, encoding Encoding, producer Producer) Target {
	t := &kafkaTarget{Producer: producer, Encoding: encoding, env: e, sink: sink}
	for i := range sink.Columns {
		t.all = append(t.all, i)
	}
	return t
}

func (t *kafkaTarget) Resume() (uint64, error) { return t.Fence() }
func (t *kafkaTarget) HidesSteps() bool        { return false }
func (t *kafkaTarget) Commit() error           { return t.Producer.Commit(t.position) }

func (t *kafkaTarget) Begin(position uint64) error {
	t.position = position
	return t.Producer.Begin()
}

func (t *kafkaTarget) Write(changes *types.Chunk) error {
	records := make([]Record, 0, changes.Rows)
	for row := range changes.Rows {
		op := changes.Op(row)
		if op == types.UpdateDelete {
			continue
		}
		key := t.key(changes, row)
		switch {
		case t.Format == Debezium:
			records = append(records, Record{key, t.envelope(changes, row)})
		case op != types.Delete:
			records = append(records, Record{key, t.value(changes, row)})
		}
		if op == types.Delete {
			records = append(records, Record{Key: key})
		}
	}
	return t.Send(records)
}

func (t *kafkaTarget) key(c *types.Chunk, row int) []byte {
	switch {
	case t.Key == nil:
		return nil
	case t.BareKey:
		return bare(c.Columns[t.Key[0]], row)
	}
	return t.JSON.appendRow(nil, t.sink.Columns, t.Key, c, row)
}

func (t *kafkaTarget) value(c *types.Chunk, row int) []byte {
	if t.BareValue {
		return bare(c.Columns[0], row)
	}
	return t.JSON.appendRow(nil, t.sink.Columns, t.all, c, row)
}

// bare returns nil only for NULL.
func bare(v *types.Vector, row int) []byte {
	switch {
	case v.IsNull(row):
		return nil
	case v.Type.Kind == types.KindBytea:
		return append([]byte{}, v.Bytes(row)...)
	case v.Type.Kind == types.KindBool:
		return strconv.AppendBool(nil, v.Ints[row] != 0)
	}
	return types.AppendText([]byte{}, v.Type, v.Datum(row), nil)
}

func (t *kafkaTarget) envelope(c *types.Chunk, row int) []byte {
	before, after, op := -1, row, `"c"`
	switch c.Op(row) {
	case types.Delete:
		before, after, op = row, -1, `"d"`
	case types.UpdateInsert:
		before, op = row-1, `"u"`
	}
	image := func(dst []byte, row int) []byte {
		if row < 0 {
			return append(dst, "null"...)
		}
		return t.JSON.appendRow(dst, t.sink.Columns, t.all, c, row)
	}
	out := image(append(image([]byte(`{"before":`), before), `,"after":`...), after)
	out = appendString(append(out, `,"source":{"connector":"freshet","table":`...), []byte(t.sink.Name))
	out = append(out, `},"op":`+op+`,"ts_ms":`...)
	return append(strconv.AppendInt(out, t.env.Now().UnixMilli(), 10), '}')
}
