package agg

import (
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// counter counts the rows that have no NULL argument.
type counter struct {
	table[int64]
	invertible
}

func newCounter(Spec) Accumulator { return &counter{} }

func (c *counter) Update(args []*types.Vector, rows, groups []int32, ops []types.Op) {
	counts := c.states
	if ops == nil && !slices.ContainsFunc(args, func(v *types.Vector) bool { return len(v.Nulls) > 0 }) {
		for _, group := range groups[:len(rows)] {
			counts[group]++
		}
		return
	}
	for k, row := range rows {
		if !anyNull(args, row) {
			counts[groups[k]] += weight(ops, row)
		}
	}
}

func anyNull(args []*types.Vector, row int32) bool {
	for _, arg := range args {
		if arg.IsNull(int(row)) {
			return true
		}
	}
	return false
}

func (c *counter) Result(group int32, into *types.Vector) *sqlerr.Error {
	into.Ints = append(into.Ints, c.states[group])
	return nil
}

func (c *counter) AppendState(dst []byte, group int32) []byte {
	return appendInts(dst, c.states[group])
}

func (c *counter) LoadState(src []byte, group int32) ([]byte, error) {
	r := stateReader{data: src}
	c.states[group] = r.int()
	return r.finish()
}
