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

// A rowExpiry expires the rows of a join's side one by one, where a Cache expires whole keys.
// timeOf and survives may be called on nil, which expires nothing.
type rowExpiry struct {
	expiry *Expiry
	column *TimeColumn
	// sweptAt is the expiry's time at the last sweep. That kept so many survivors, whose times
	// lie from oldest to newest.
	sweptAt        int64
	survivors      int64
	oldest, newest int64
}

// newRowExpiry is for rows whose first column is their time. It returns nil for a nil expiry.
func newRowExpiry(e *Expiry, columns []types.Type) *rowExpiry {
	if e == nil {
		return nil
	}
	return &rowExpiry{expiry: e, column: NewTimeColumn(columns, 0)}
}

func (r *rowExpiry) timeOf(row []byte) int64 {
	if r == nil {
		return Endless
	}
	return r.column.Of(row)
}

func (r *rowExpiry) beginSweep() {
	r.sweptAt = r.expiry.neededFrom
	r.survivors = 0
}

// survives is a sweep's test of a row.
func (r *rowExpiry) survives(row []byte) bool {
	time := r.timeOf(row)
	switch {
	case time == Endless:
		return true
	case time < r.expiry.neededFrom:
		return false
	case r.survivors == 0:
		r.oldest, r.newest = time, time
	}
	r.survivors++
	r.oldest = min(r.oldest, time)
	r.newest = max(r.newest, time)
	return true
}

// likelyExpired estimates how many of the survivors have expired since the sweep: none until the
// middle of their times has passed, and then half.
func (r *rowExpiry) likelyExpired() int64 {
	if r.expiry.neededFrom > r.oldest/2+r.newest/2 {
		return r.survivors / 2
	}
	return 0
}
