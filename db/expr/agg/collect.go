package agg

import (
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxCollectedBytes bounds a value that is built from all of a group's inputs.
const maxCollectedBytes = 1<<28 - 1

// collection is a group's inputs, written one after another.
type collection struct {
	data []byte
	rows int
}

func (c collection) heapBytes() int { return cap(c.data) }

// collector computes the aggregates that need every input.
type collector struct {
	heapTable[collection]
	insertOnly
	name string
	// write appends a row to c.data, unless the aggregate ignores it.
	write  func(c *collection, args []*types.Vector, row int) (taken bool)
	finish func(c collection) (types.Datum, error)
	// overflowed says that some group has passed maxCollectedBytes.
	overflowed bool
}

func (a *collector) Update(args []*types.Vector, rows, groups []int32, _ []types.Op) {
	for k, row := range rows {
		c := &a.states[groups[k]]
		before := cap(c.data)
		if len(c.data) <= maxCollectedBytes && a.write(c, args, int(row)) {
			c.rows++
		}
		a.heap += cap(c.data) - before
		a.overflowed = a.overflowed || len(c.data) > maxCollectedBytes
	}
}

// Overflow returns the error of an accumulator in which a group has grown too large to have a result, or nil.
// A caller that will ask for every group's result can fail at once.
func Overflow(a Accumulator) error {
	if c, collects := a.(*collector); collects && c.overflowed {
		return c.tooLarge()
	}
	return nil
}

func (a *collector) tooLarge() *sqlerr.Error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "the input of %s exceeds %d bytes in one group", a.name, maxCollectedBytes)
}

func (a *collector) Result(group int32, into *types.Vector) *sqlerr.Error {
	c := a.states[group]
	if c.rows == 0 {
		return appendResult(into, types.Null, nil)
	}
	if len(c.data) > maxCollectedBytes {
		return appendResult(into, types.Null, a.tooLarge())
	}
	value, err := a.finish(c)
	return appendResult(into, value, err)
}

func (a *collector) AppendState(dst []byte, group int32) []byte {
	c := a.states[group]
	return appendInts(appendBytes(dst, c.data), int64(c.rows))
}

func (a *collector) LoadState(src []byte, group int32) ([]byte, error) {
	r := stateReader{data: src}
	a.set(group, collection{slices.Clone(r.bytes()), int(r.int())})
	return r.finish()
}

func writeValues(c *collection, args []*types.Vector, row int) bool {
	for _, arg := range args {
		c.data = types.AppendValue(c.data, arg, row)
	}
	return true
}

func newStringAgg(s Spec) Accumulator {
	return &collector{
		name: s.Name,
		write: func(c *collection, args []*types.Vector, row int) bool {
			if args[0].IsNull(row) {
				return false
			}
			if c.rows > 0 && !args[1].IsNull(row) {
				c.data = append(c.data, args[1].Bytes(row)...)
			}
			c.data = append(c.data, args[0].Bytes(row)...)
			return true
		},
		finish: func(c collection) (types.Datum, error) { return types.Datum{Bytes: c.data}, nil },
	}
}

func newArrayAgg(s Spec) Accumulator {
	return &collector{name: s.Name, write: writeValues, finish: func(c collection) (types.Datum, error) {
		if c.rows > types.MaxArrayLength {
			return types.Null, types.ErrArrayTooLong
		}
		return types.Datum{Bytes: append(types.AppendMemberCount(nil, c.rows), c.data...)}, nil
	}}
}
