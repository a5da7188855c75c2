package stream

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

const hour = int64(time.Hour / time.Microsecond)

// clockRig runs a ClockFilter over rows of one timestamptz, and sums its output.
type clockRig struct {
	t        *testing.T
	node     *plan.Node
	store    *testStore
	pipeline *Pipeline
	now      int64
	shown    map[int64]int64
}

func newClockRig(t *testing.T, filter plan.ClockFilter, back types.Span, now int64) *clockRig {
	filter.Clock.Expr = callOf("-", callOf("now"), expr.Const(types.Datum{Span: back}, types.Interval))
	filter.Distribution = []int{0}
	columns := []types.Type{types.Timestamptz}
	input := &plan.Node{ID: 2, Types: columns, Scan: &plan.Scan{}}
	r := &clockRig{t: t, store: newTestStore(), now: now, shown: map[int64]int64{}}
	r.node = &plan.Node{ID: 1, Types: columns, Inputs: []*plan.Node{input}, ClockFilter: &filter}
	r.restart()
	return r
}

func (r *clockRig) restart() {
	r.store.commit(r.store.checkpoint - 1)
	r.pipeline = must(NewPipeline(withLayouts(r.node), newTestHost(r.store), func(c *types.Chunk) error {
		for row, at := range c.Columns[0].Ints {
			r.shown[at] += c.Op(row).Weight()
			if r.shown[at] == 0 {
				delete(r.shown, at)
			}
		}
		return nil
	}))
	r.pipeline.StartClock(r.now)
}

func (r *clockRig) change(op types.Op, at int64) {
	c := types.NewChunk(r.node.Types, 1)
	c.AppendRow(op, []types.Datum{types.IntDatum(at)})
	if err := r.pipeline.Push(2, c); err != nil {
		r.t.Fatal(err)
	}
}

func (r *clockRig) flushAt(now int64) {
	r.now = now
	r.pipeline.AdvanceClock(now)
	if err := r.pipeline.Flush(); err != nil {
		r.t.Fatal(err)
	}
	r.store.checkpoint++
}

func (r *clockRig) expected(rows []int64, now int64) map[int64]int64 {
	filter, want := r.node.ClockFilter, map[int64]int64{}
	reading := must(expr.Evaluate(&expr.Context{Zone: time.UTC, NowMicros: now}, filter.Clock.Expr)).Int
	for _, at := range rows {
		if ahead := at > reading || at == reading && filter.EqualIsAhead; ahead == filter.Expires {
			want[at]++
		}
	}
	return want
}

// The clock passes the end of March, where a month ago goes back to the start of 28 February three times.
func TestAClockFilterEqualsItsComparison(t *testing.T) {
	start := time.Date(2031, time.March, 26, 0, 0, 0, 0, time.UTC).UnixMicro()
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 0))
		filter, back := plan.ClockFilter{Expires: seed&1 != 0, EqualIsAhead: seed&2 != 0}, types.Span{Days: 28}
		if seed&4 != 0 {
			filter.Clock.SlackMicros, back = 5*24*hour, types.Span{Months: 1}
		}
		r := newClockRig(t, filter, back, start)
		var rows []int64
		for range 80 {
			for range random.IntN(4) {
				if i := random.IntN(3*len(rows) + 1); i < len(rows) {
					r.change(types.Delete, rows[i])
					rows = append(rows[:i], rows[i+1:]...)
				} else {
					rows = append(rows, start+(random.Int64N(6*24)-29*24)*hour)
					r.change(types.Insert, rows[len(rows)-1])
				}
			}
			r.flushAt(r.now + random.Int64N(10)*hour)
			if want := r.expected(rows, r.now); !maps.Equal(r.shown, want) {
				t.Fatalf("seed %d at %v: got %v, want %v", seed, time.UnixMicro(r.now).UTC(), r.shown, want)
			}
			if wake := r.pipeline.WakeAt(); wake != 0 && (wake <= r.now || !maps.Equal(r.shown, r.expected(rows, wake-1))) ||
				wake == 0 && !maps.Equal(r.shown, r.expected(rows, r.now+1000*hour)) {
				t.Fatalf("seed %d at %d: the result changes before the wake at %d", seed, r.now, wake)
			}
			r.store.commit(max(r.store.committed, r.store.checkpoint-min(r.store.checkpoint, 1+random.Uint64N(3))))
			if random.IntN(10) == 0 {
				r.restart()
			}
		}
		r.restart()
		r.flushAt(r.now + 1000*hour)
		r.restart()
		if r.store.entries() > 0 {
			t.Errorf("seed %d: %d rows are stored long after the clock has passed them", seed, r.store.entries())
		}
	}
}

func TestATickCostsOnlyTheRowsThatLeave(t *testing.T) {
	r := newClockRig(t, plan.ClockFilter{Expires: true}, types.Span{}, 0)
	for at := range int64(2000) {
		r.change(types.Insert, (at+1)*hour)
	}
	r.flushAt(1)
	r.store.commit(1)
	r.flushAt(2)
	r.store.reads, r.store.writes = 0, 0
	r.flushAt(3 * hour)
	if len(r.shown) != 1997 || r.store.reads > 3 || r.store.writes != 3 || r.pipeline.WakeAt() != 4*hour {
		t.Errorf("%d rows are left after %d reads and %d writes, and it wakes at %d", len(r.shown), r.store.reads, r.store.writes, r.pipeline.WakeAt())
	}
}
