package joinstate

import (
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// A rowExpiry expires the rows of a side one by one, where a Cache expires whole keys.
// It is nil if they never expire, and its methods then act accordingly.
type rowExpiry struct {
	expiry *opstate.Expiry
	column *opstate.TimeColumn
	// sweptAt is the expiry's time at the last sweep. That kept so many survivors, whose times
	// lie from oldest to newest.
	sweptAt        int64
	survivors      int64
	oldest, newest int64
}

func newRowExpiry(side Side) *rowExpiry {
	if side.Expiry == nil {
		return nil
	}
	return &rowExpiry{expiry: side.Expiry, column: opstate.NewTimeColumn(side.Columns, 0), sweptAt: types.NoWatermark}
}

func (r *rowExpiry) timeOf(row []byte) int64 {
	if r == nil {
		return opstate.Endless
	}
	return r.column.Of(row)
}

// isSwept reports whether a time had expired by the last sweep.
func (r *rowExpiry) isSwept(time int64) bool { return r != nil && time < r.sweptAt }

func (r *rowExpiry) beginSweep() {
	r.sweptAt = r.expiry.NeededFrom()
	r.survivors = 0
}

// survives is a sweep's test of a row's time.
func (r *rowExpiry) survives(time int64) bool {
	switch {
	case time == opstate.Endless:
		return true
	case r.isSwept(time):
		return false
	case r.survivors == 0:
		r.oldest, r.newest = time, time
	}
	r.survivors++
	r.oldest = min(r.oldest, time)
	r.newest = max(r.newest, time)
	return true
}

// LikelyExpired is as in Rows. Its estimate is none of the survivors until the middle of their times
// has passed, and then half.
func (r *rowExpiry) LikelyExpired() (rows int64, moved bool) {
	if r == nil || r.expiry.NeededFrom() == r.sweptAt {
		return 0, false
	}
	if r.expiry.NeededFrom() > r.oldest/2+r.newest/2 {
		return r.survivors / 2, true
	}
	return 0, true
}
