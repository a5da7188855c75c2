package agg

import (
	"math/bits"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// bitCounter computes the boolean and bitwise aggregates. A group is its number of inputs followed,
// for each bit, by the number of inputs that have it set.
type bitCounter struct {
	invertible
	counts []int64
	width  int
	isSet  func(ones, inputs int64) bool
}

func inAll(ones, inputs int64) bool { return ones == inputs }
func inAny(ones, _ int64) bool      { return ones > 0 }
func inOdd(ones, _ int64) bool      { return ones&1 == 1 }

func countBits(isSet func(ones, inputs int64) bool) func(Spec) Accumulator {
	return func(s Spec) Accumulator {
		width := 1
		if s.Result.Kind != types.KindBool {
			width = 8 * int(types.Type{Kind: s.Result.Kind}.Size())
		}
		return &bitCounter{width: width, isSet: isSet}
	}
}

func (c *bitCounter) state(group int32) []int64 { return c.counts[int(group)*(1+c.width):][:1+c.width] }

func (c *bitCounter) Grow(groups int) {
	if more := groups*(1+c.width) - len(c.counts); more > 0 {
		c.counts = append(c.counts, make([]int64, more)...)
	}
}

func (c *bitCounter) Reset(group int32) { clear(c.state(group)) }

func (c *bitCounter) SizeBytes() int { return 8 * len(c.counts) }

func (c *bitCounter) Update(args []*types.Vector, rows, groups []int32, ops []types.Op) {
	mask := ^uint64(0) >> (64 - c.width)
	for k, row := range rows {
		if args[0].IsNull(int(row)) {
			continue
		}
		state := c.state(groups[k])
		w := weight(ops, row)
		state[0] += w
		for set := uint64(args[0].Ints[row]) & mask; set != 0; set &= set - 1 {
			state[1+bits.TrailingZeros64(set)] += w
		}
	}
}

func (c *bitCounter) Result(group int32, into *types.Vector) *sqlerr.Error {
	state := c.state(group)
	var value int64
	for bit, ones := range state[1:] {
		if c.isSet(ones, state[0]) {
			value |= 1 << bit
		}
	}
	spare := 64 - c.width
	if c.width > 1 {
		value = value << spare >> spare
	}
	into.Append(types.Datum{Int: value, Null: state[0] == 0})
	return nil
}

func (c *bitCounter) AppendState(dst []byte, group int32) []byte {
	return appendInts(dst, c.state(group)...)
}

func (c *bitCounter) LoadState(src []byte, group int32) ([]byte, error) {
	r := stateReader{data: src}
	state := c.state(group)
	for i := range state {
		state[i] = r.int()
	}
	return r.finish()
}
