package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// sessions maintains session windows that are emitted when they close. It keeps the rows of open
// sessions, and each row sets a timer that fires once the watermark is a gap past it. If no row has
// followed within the gap by then, the session is over: its rows are emitted, each with the time
// of the last, and forgotten. A row whose time is NULL is in no session.
//
// State table 0 has the timers, as a hold of each row's partition and time. Table 1 has a multiset
// for each partition, sorted by time.
//
// Example:
//
//	CREATE TABLE visits (who text, at timestamp, WATERMARK FOR at AS at) APPEND ONLY
//	SELECT who, at, count(*) OVER (PARTITION BY who ORDER BY at SESSION WITH GAP INTERVAL '5 minutes')
//	  FROM visits EMIT ON WINDOW CLOSE
//
//	visits +(ann, 10:00) +(ann, 10:03)            =>  nothing
//	watermark visits 10:06                        =>  nothing
//	visits +(ann, 10:09); watermark visits 10:09  =>  +(ann, 10:00, 2) +(ann, 10:03, 2)
type sessions struct {
	ctx        operatorContext
	partitions multiset.Partitions
	// sets is that of the partitions.
	sets   *multiset.Sets
	timers *hold
	// timerColumns picks a row's partition and time.
	timerColumns []int
	times        *opstate.TimeColumn
	emitter      *rowEmitter
	// lasts belong to the rows in emitter.
	lasts []int64
}

func newSessions(ctx operatorContext) *sessions {
	spec := ctx.node.Sessions
	input := ctx.node.Inputs[0].Types
	s := &sessions{
		ctx: ctx, timerColumns: append(slices.Clone(spec.PartitionBy), spec.Time),
		times: opstate.NewTimeColumn(input, spec.Time), emitter: newRowEmitter(ctx, input),
	}
	s.emitter.finish = s.appendLasts
	timers := &plan.Hold{Time: len(spec.PartitionBy)}
	for _, column := range spec.Distribution {
		timers.Distribution = append(timers.Distribution, slices.Index(spec.PartitionBy, column))
	}
	// Partitions are found by timers, whose columns are the partition's and then the time.
	// They do not expire, as their rows leave when they are emitted.
	table := opstate.NewBacking(ctx.host.Table(ctx.node.ID, 1), nil)
	s.sets = multiset.New(ctx.host, opstate.NewCache(ctx.host, nil), table, multiset.Options{})
	s.partitions = multiset.NewPartitions(s.sets, dense.Sequence[int](timers.Time), timers.Distribution, []types.SortKey{{Column: timers.Time}})

	inner := ctx
	inner.node = &plan.Node{ID: ctx.node.ID, Types: dense.Pick(input, s.timerColumns), Expiries: ctx.node.Expiries, Hold: timers}
	inner.out = s.fire
	s.timers = newHold(inner)
	return s
}

func (s *sessions) push(_ int, c *types.Chunk) error {
	times := c.Columns[s.ctx.node.Sessions.Time]
	timed := dense.RowsWhere(nil, c.Rows, func(row int) bool { return !times.IsNull(row) })
	if len(timed) < c.Rows {
		c = c.Take(timed)
	}
	timers := c.Project(s.timerColumns)
	ids, err := s.partitions.Locate(timers)
	if err != nil {
		return err
	}
	if err := s.partitions.Apply(c, ids); err != nil {
		return err
	}
	return s.timers.push(0, timers)
}

func (s *sessions) flush() error {
	if err := s.timers.flush(); err != nil {
		return err
	}
	if err := s.emitter.flush(); err != nil {
		return err
	}
	return s.partitions.FlushEach(s.partitions.Cache.TakeDirty(), func(int32) error { return nil })
}

// fire ends the sessions whose last row has one of these timers, which may come in any order.
func (s *sessions) fire(timers *types.Chunk) error {
	ids, err := s.partitions.Locate(timers)
	if err != nil {
		return err
	}
	err = s.sets.Prefetch(len(ids), func(row int) (int32, []byte, []byte) { return ids[row], s.partitions.SortKey(row), nil })
	times := timers.Columns[len(timers.Columns)-1].Ints
	for row := 0; row < len(ids) && err == nil; row++ {
		c := s.sets.Cursor(ids[row], multiset.Current)
		switch followed := c.SeekPast(s.partitions.SortKey(row)); {
		case !followed:
			err = s.emitThrough(ids[row], &c, c.Last())
		case s.apart(times[row], s.times.Of(c.Row())):
			err = s.emitThrough(ids[row], &c, c.Prev())
		}
	}
	return err
}

// apart reports whether two times are a gap or more apart. Their difference may overflow an int64.
func (s *sessions) apart(earlier, later int64) bool {
	return uint64(later-earlier) >= uint64(s.ctx.node.Sessions.Gap)
}

// emitThrough takes out the first rows of a partition, which are whole sessions, if the cursor has found the last
// of them. It goes backwards, so that it meets each session's last row first.
func (s *sessions) emitThrough(id int32, c *multiset.Cursor, found bool) error {
	var last, next int64
	for first := true; found; first, found = false, c.Prev() {
		time := s.times.Of(c.Row())
		if first || s.apart(time, next) {
			last = time
		}
		for range c.Copies() {
			s.lasts = append(s.lasts, last)
			if err := s.emitter.add(c.Row(), 1); err != nil {
				return err
			}
		}
		if err := s.sets.Add(id, c.SortKey(), c.Row(), -c.Copies()); err != nil {
			return err
		}
		next = time
	}
	return c.Err()
}

func (s *sessions) appendLasts(columns []*types.Vector, _ int) []*types.Vector {
	lasts := &types.Vector{Type: s.ctx.node.Types[len(columns)], Ints: s.lasts}
	s.lasts = nil
	return append(columns, lasts)
}

func (s *sessions) shrink(share float64) {
	s.partitions.Shrink(share)
	s.timers.shrink(share)
}

func (s *sessions) memoryBytes() int64 { return s.partitions.MemoryBytes() + s.timers.memoryBytes() }
