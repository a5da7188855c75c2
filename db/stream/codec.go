package stream

import (
	"encoding/binary"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A state value is a run of fields: numbers as uvarints, byte strings behind their length.

func appendNumber(dst []byte, n int64) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendString(dst, s []byte) []byte { return append(appendNumber(dst, int64(len(s))), s...) }

// fieldReader reads a state value. After a malformed field it yields zeros, and err is set.
type fieldReader struct {
	rest []byte
	err  error
}

func (r *fieldReader) number() int64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int64(n)
}

func (r *fieldReader) string() []byte {
	size := r.number()
	if size < 0 || size > int64(len(r.rest)) {
		r.fail()
		return nil
	}
	s := r.rest[:size]
	r.rest = r.rest[size:]
	return s
}

func (r *fieldReader) fail() {
	r.rest, r.err = nil, sqlerr.New(sqlerr.DataCorrupted, "an operator's stored state is malformed")
}

// rowDecoder turns encoded rows into vectors of some of their columns.
type rowDecoder struct {
	types  []types.Type
	wanted []int
	// rowBytes is each column's mean size in the last batch, by which the next is allocated.
	rowBytes []int
}

func newRowDecoder(columns []types.Type, wanted []int) *rowDecoder {
	return &rowDecoder{types: columns, wanted: wanted, rowBytes: make([]int, len(columns))}
}

func newFullDecoder(columns []types.Type) *rowDecoder {
	return newRowDecoder(columns, sequence[int](len(columns)))
}

// decode returns a vector for each wanted column, and nil in the place of the others.
func (d *rowDecoder) decode(rows [][]byte) ([]*types.Vector, error) {
	columns := make([]*types.Vector, len(d.types))
	if len(d.wanted) == 0 {
		return columns, nil
	}
	total := 0
	for _, row := range rows {
		total += len(row)
	}
	for _, i := range d.wanted {
		columns[i] = types.NewVector(d.types[i], len(rows))
		if size := min(d.rowBytes[i]*len(rows), total); size > 0 {
			columns[i].Data = make([]byte, 0, size+size/8)
		}
	}
	if err := d.decodeInto(columns, rows); err != nil {
		return nil, err
	}
	for _, i := range d.wanted {
		d.rowBytes[i] = (len(columns[i].Data) + len(rows)) / (len(rows) + 1)
	}
	return columns, nil
}

// decodeInto appends rows to the vectors that are not nil.
func (d *rowDecoder) decodeInto(columns []*types.Vector, rows [][]byte) error {
	for _, row := range rows {
		if _, err := types.DecodeRow(row, d.types, columns); err != nil {
			return err
		}
	}
	return nil
}

// opList gathers the ops of a chunk, and stays nil while all are inserts.
type opList struct {
	ops  []types.Op
	rows int
}

func (l *opList) add(op types.Op) {
	if op != types.Insert || l.ops != nil {
		l.ops = append(extend(l.ops, l.rows, types.Insert), op)
	}
	l.rows++
}

// take returns a chunk of the gathered ops, and starts over.
func (l *opList) take(columns []*types.Vector) *types.Chunk {
	c := &types.Chunk{Rows: l.rows, Ops: l.ops, Columns: columns}
	*l = opList{}
	return c
}

// opOf returns the plain change with the sign of weight.
func opOf(weight int64) types.Op {
	if weight < 0 {
		return types.Delete
	}
	return types.Insert
}

// rowEmitter gathers changes to encoded rows, and emits them in chunks. The rows must stay
// valid until then.
type rowEmitter struct {
	site
	decoder *rowDecoder
	// finish, if set, turns the decoded columns into the output's.
	finish func(decoded []*types.Vector, rows int) []*types.Vector
	rows   [][]byte
	ops    opList
}

func newRowEmitter(s site, columns []types.Type) *rowEmitter {
	return &rowEmitter{site: s, decoder: newFullDecoder(columns)}
}

// add inserts weight copies of a row, or retracts them if it is negative.
func (e *rowEmitter) add(row []byte, weight int64) error {
	for range max(weight, -weight) {
		e.rows = append(e.rows, row)
		e.ops.add(opOf(weight))
		if err := e.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// replace turns one row into another, either of which may be nil. An update is never split
// between chunks.
func (e *rowEmitter) replace(before, after []byte) error {
	switch {
	case string(before) == string(after):
		return nil
	case before == nil:
		return e.add(after, 1)
	case after == nil:
		return e.add(before, -1)
	}
	e.rows = append(e.rows, before, after)
	e.ops.add(types.UpdateDelete)
	e.ops.add(types.UpdateInsert)
	return e.flushIfFull()
}

func (e *rowEmitter) flushIfFull() error {
	if len(e.rows) < e.host.ChunkRows() {
		return nil
	}
	return e.flush()
}

func (e *rowEmitter) flush() error {
	if len(e.rows) == 0 {
		return nil
	}
	if err := e.interrupted(); err != nil {
		return err
	}
	columns, err := e.decoder.decode(e.rows)
	if err != nil {
		return err
	}
	if e.finish != nil {
		columns = e.finish(columns, len(e.rows))
	}
	clear(e.rows)
	e.rows = e.rows[:0]
	return e.emit(e.ops.take(columns))
}
