package opstate

import (
	"math"

	"github.com/freshet-db/freshet/db/types"
)

// An Expiry tells an operator which of one input's state no later change can touch. Such state
// leaves memory at a flush, and storage by compaction; until then a read may still find it.
// Operators whose state does not expire have a nil Expiry.
type Expiry struct {
	// column is the input's column that gives a row's time.
	column int
	// neededFrom is the least time of the state that is still needed.
	neededFrom int64
	// tables are those that back the state, and value is scratch space for writing to them.
	tables []Table
	value  []byte
}

// NewExpiry returns an expiry by a column of an operator's input. Nothing has expired yet.
func NewExpiry(column int) *Expiry { return &Expiry{column: column, neededFrom: types.NoWatermark} }

// Column returns the input's column that gives a row's time.
func (e *Expiry) Column() int { return e.column }

// NeededFrom returns the least time that has not expired.
func (e *Expiry) NeededFrom() int64 { return e.neededFrom }

// Endless is the time of state that never expires.
const Endless = math.MaxInt64

// Raise expires all that is before a time, in memory and in the tables. It never goes back.
func (e *Expiry) Raise(to int64) {
	if to <= e.neededFrom {
		return
	}
	e.neededFrom = to
	for _, table := range e.tables {
		table.Expire(to)
	}
}

// TimeAt returns a row's time. A NULL never expires.
func TimeAt(v *types.Vector, row int) int64 {
	if v.IsNull(row) {
		return Endless
	}
	return v.Ints[row]
}

// NoteTimes records the times of the entries that FindKeys has just made from the fresh rows.
func (c *Cache) NoteTimes(times *types.Vector, fresh []int32) {
	for _, row := range fresh {
		c.times = append(c.times, TimeAt(times, int(row)))
	}
}

// TimeOf returns the time at which an entry expires.
func (c *Cache) TimeOf(id int32) int64 {
	if c.expiry == nil {
		return Endless
	}
	return c.times[id]
}

func (c *Cache) hasExpired(id int32) bool {
	return c.expiry != nil && c.times[id] < c.expiry.neededFrom
}

// mostlyExpired reports whether dropping the expired entries is worth copying the others.
func (c *Cache) mostlyExpired() bool {
	if c.expiry == nil || c.countedAt == c.expiry.neededFrom {
		return false
	}
	c.countedAt = c.expiry.neededFrom
	expired := 0
	for _, time := range c.times {
		if time < c.countedAt {
			expired++
		}
	}
	return expired > 0 && 4*expired >= c.Len()
}
