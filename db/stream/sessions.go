package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// sessions keeps the rows of open sessions. Each row sets a timer that fires once the watermark
// is a gap past it. If no row has followed it within the gap by then, its session is over: the
// rows are emitted and forgotten. A row whose time is NULL is in no session.
//
// State table 0 is a hold of the timers, and table 1 has a bag for each partition.
type sessions struct {
	site
	partitions
	timers *hold
	// timerColumns picks a row's partition and time.
	timerColumns []int
	times        *rowTimes
	emitter      *rowEmitter
	// lasts belong to the rows in emitter.
	lasts []int64
}

func newSessions(at site) *sessions {
	spec, input := at.node.Sessions, at.node.Inputs[0].Types
	s := &sessions{
		site: at, timerColumns: append(slices.Clone(spec.PartitionBy), spec.Time),
		times: newRowTimes(at.expiryOf(0), input, spec.Time), emitter: newRowEmitter(at, input),
	}
	s.emitter.finish = s.appendLasts
	timers := &plan.Hold{Time: len(spec.PartitionBy)}
	for _, column := range spec.Distribution {
		timers.Distribution = append(timers.Distribution, slices.Index(spec.PartitionBy, column))
	}
	s.partitions = partitions{
		cache: newCache(at.host), partitionBy: sequence[int](timers.Time), distribution: timers.Distribution,
		orderBy: []int{timers.Time}, sortKeys: newBytes(), rows: newBytes(),
	}
	s.bags = newBags(s.cache, openTable(at.host, at.node.ID, 1))
	at.node, at.out = &plan.Node{ID: at.node.ID, Types: pick(input, s.timerColumns), Hold: timers}, s.fire
	s.timers = newHold(at)
	return s
}

func (s *sessions) push(_ int, c *types.Chunk) error {
	times := c.Columns[s.node.Sessions.Time]
	if timed := rowsWhere(nil, c.Rows, func(row int) bool { return !times.IsNull(row) }); len(timed) < c.Rows {
		c = c.Take(timed)
	}
	timers := c.Project(s.timerColumns)
	ids, err := s.locate(timers)
	if err != nil {
		return err
	}
	s.apply(c, ids)
	return s.timers.push(0, timers)
}

func (s *sessions) flush() error {
	if err := s.timers.flush(); err != nil {
		return err
	}
	if err := s.emitter.flush(); err != nil {
		return err
	}
	return s.flushEach(func(int32) error { return nil })
}

// fire takes timers in any order.
func (s *sessions) fire(timers *types.Chunk) error {
	ids, err := s.locate(timers)
	if err != nil {
		return err
	}
	times := timers.Columns[len(timers.Columns)-1].Ints
	for row, id := range ids {
		end := s.bags.peersEnd(id, current, s.sortKeys.Bytes(row))
		if end == s.bags.size(id, current) || s.apart(times[row], s.times.of(s.bags.row(s.bags.at(id, current, end)))) {
			if err := s.emitFirst(id, end); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sessions) apart(earlier, later int64) bool {
	return uint64(later-earlier) >= uint64(s.node.Sessions.Gap)
}

// emitFirst takes out the first rows of a partition, which are whole sessions.
func (s *sessions) emitFirst(id int32, rows int64) error {
	var last, next int64
	for first := true; rows > 0; first = false {
		n := s.bags.at(id, current, rows-1)
		row, copies := s.bags.row(n), s.bags.nodes[n].copies[current]
		time := s.times.of(row)
		if first || s.apart(time, next) {
			last = time
		}
		for range copies {
			s.lasts = append(s.lasts, last)
			if err := s.emitter.add(row, 1); err != nil {
				return err
			}
		}
		s.bags.add(id, s.bags.sortKey(n), row, -copies)
		next, rows = time, rows-copies
	}
	return nil
}

func (s *sessions) appendLasts(columns []*types.Vector, _ int) []*types.Vector {
	lasts := &types.Vector{Type: s.node.Types[len(columns)], Ints: s.lasts}
	s.lasts = nil
	return append(columns, lasts)
}

func (s *sessions) shrink(share float64) {
	s.partitions.shrink(share)
	s.timers.shrink(share)
}

func (s *sessions) memoryBytes() int64 { return s.partitions.memoryBytes() + s.timers.memoryBytes() }
