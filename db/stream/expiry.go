package stream

import (
	"math"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// expiry tells an operator which of one input's state no later change can touch. Such state
// leaves memory at a flush, and storage by compaction; until then a read may still find it.
// Operators whose state does not expire have a nil expiry.
type expiry struct {
	plan.Expiry
	// neededFrom is the least time of the state that is still needed.
	neededFrom int64
	tables     []Table
	value      []byte
}

// endless is the time of state that never expires.
const endless = math.MaxInt64

func (s site) expiryOf(input int) *expiry {
	for _, e := range s.progress.expiries {
		if e.Input == input {
			return e
		}
	}
	return nil
}

func (e *expiry) raise(to int64) {
	if to <= e.neededFrom {
		return
	}
	e.neededFrom = to
	for _, table := range e.tables {
		table.Expire(to)
	}
}

func timeAt(v *types.Vector, row int) int64 {
	if v.IsNull(row) {
		return endless
	}
	return v.Ints[row]
}

// timed returns the table with a time before each value, by which the expiry drops them.
func (t stateTable) timed(e *expiry) stateTable {
	if e != nil {
		e.tables = append(e.tables, t.Table)
		t.Table, t.expiry = timedReads{t.Table}, e
	}
	return t
}

// put writes a value that belongs to a time, unless that has expired.
func (t stateTable) put(key, value []byte, time int64) {
	if e := t.expiry; e == nil {
		t.Put(key, value)
	} else if time >= e.neededFrom {
		e.value = append(storage.AppendTime(e.value[:0], time), value...)
		t.Put(key, e.value)
	}
}

// timedReads hides the times of a table's values.
type timedReads struct{ Table }

func untimed(value []byte) []byte { return value[min(storage.TimeBytes, len(value)):] }

func (t timedReads) Get(key []byte) ([]byte, bool, error) {
	value, found, err := t.Table.Get(key)
	return untimed(value), found, err
}

func (t timedReads) Scan(lower, upper []byte, visit func(key, value []byte) bool) error {
	return t.Table.Scan(lower, upper, func(key, value []byte) bool { return visit(key, untimed(value)) })
}

// newKeyedCache returns a cache for keys that, if the operator's state expires, include its time.
func (s site) newKeyedCache() *cache {
	c := newCache(s.host)
	c.expiry = s.expiryOf(0)
	return c
}

// noteTimes records the times of the entries that some rows have just made.
func (c *cache) noteTimes(times *types.Vector, fresh []int32) {
	for _, row := range fresh {
		c.times = append(c.times, timeAt(times, int(row)))
	}
}

func (c *cache) timeOf(id int32) int64 {
	if c.expiry == nil {
		return endless
	}
	return c.times[id]
}

func (c *cache) hasExpired(id int32) bool {
	return c.expiry != nil && c.times[id] < c.expiry.neededFrom
}

// mostlyExpired reports whether dropping the expired entries is worth copying the others.
func (c *cache) mostlyExpired() bool {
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
	return expired > 0 && 4*expired >= c.len()
}

// rowTimes reads the time of encoded rows that expire one by one.
type rowTimes struct {
	*expiry
	types []types.Type
	into  []*types.Vector
	// survivors counts the rows that the last sweep kept, and oldest and newest bound their times.
	survivors, oldest, newest int64
}

// newRowTimes reads a column of rows with the given types. It returns nil for a nil expiry.
func newRowTimes(e *expiry, columns []types.Type, column int) *rowTimes {
	if e == nil {
		return nil
	}
	r := &rowTimes{expiry: e, types: columns[:column+1], into: make([]*types.Vector, column+1)}
	r.into[column] = types.NewVector(columns[column], 1)
	return r
}

func (r *rowTimes) of(row []byte) int64 {
	if r == nil {
		return endless
	}
	v := r.into[len(r.into)-1]
	v.Nulls, v.Ints = v.Nulls[:0], v.Ints[:0]
	if _, err := types.DecodeRow(row, r.types, r.into); err != nil || len(v.Ints) == 0 {
		return endless // the row's next reader reports the damage
	}
	return timeAt(v, 0)
}

func (r *rowTimes) hasExpired(row []byte) bool { return r != nil && r.of(row) < r.neededFrom }

// survives is a sweep's test of a row.
func (r *rowTimes) survives(row []byte) bool {
	time := r.of(row)
	switch {
	case time == endless:
		return true
	case time < r.neededFrom:
		return false
	case r.survivors == 0:
		r.oldest, r.newest = time, time
	}
	r.survivors, r.oldest, r.newest = r.survivors+1, min(r.oldest, time), max(r.newest, time)
	return true
}

// likelyExpired estimates how many of the survivors have expired since: half, once half of their times have.
func (r *rowTimes) likelyExpired() int64 {
	if r.neededFrom > r.oldest/2+r.newest/2 {
		return r.survivors / 2
	}
	return 0
}
