package opstate

import "github.com/freshet-db/freshet/db/types"

// A TimeColumn reads one column of encoded rows as their time.
type TimeColumn struct {
	// types and into reach as far as that column, whose vector is the only one that is not nil.
	types []types.Type
	into  []*types.Vector
}

// NewTimeColumn reads a column of rows with the given types.
func NewTimeColumn(columns []types.Type, column int) *TimeColumn {
	c := &TimeColumn{types: columns[:column+1], into: make([]*types.Vector, column+1)}
	c.into[column] = types.NewVector(columns[column], 1)
	return c
}

// Of returns a row's time, or Endless if that is NULL.
func (c *TimeColumn) Of(row []byte) int64 {
	v := c.into[len(c.into)-1]
	v.Nulls = v.Nulls[:0]
	v.Ints = v.Ints[:0]
	if _, err := types.DecodeRow(row, c.types, c.into); err != nil || len(v.Ints) == 0 {
		return Endless // the row's next reader reports the damage
	}
	return TimeAt(v, 0)
}
