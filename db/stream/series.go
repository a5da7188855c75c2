package stream

import (
	"encoding/binary"
	"math"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxFirstTicks bounds the past ticks of a new series, which all come in one checkpoint.
const maxFirstTicks = 5_000_000

// series maintains generate_series up to now(): it emits each tick as the clock reaches it.
//
// It stores nothing. Its input is one row, which comes when the job is created. In any later run,
// the ticks that have been emitted are those up to the clock of the last checkpoint.
//
// Example:
//
//	SELECT * FROM generate_series(timestamptz '2026-01-01 10:00', now(), INTERVAL '5 minutes')
//
//	now 10:07  =>  +(10:00) +(10:05)
//	now 10:09  =>  nothing
//	now 10:15  =>  +(10:10) +(10:15)
type series struct {
	ctx  operatorContext
	spec *plan.Series
	stop *reading
	// stepMicros is the distance between ticks, or 0 if that varies, as a month's does.
	stepMicros int64
	// following adds the step to a tick, and wanted, unless nil, is the plan's condition on one.
	following, wanted *timedProgram
	// next is the first tick not yet passed, and number its ordinality, or 0 before the first flush.
	next, number int64
	// fresh says that the input row has come since the last flush.
	fresh bool
}

func newSeries(ctx operatorContext) (_ *series, err error) {
	g := &series{ctx: ctx, spec: ctx.node.Series}
	g.stop, err = ctx.newReading(g.spec.Stop)
	if err != nil {
		return nil, err
	}
	if g.spec.Wanted != nil {
		g.wanted, err = ctx.compileTimed(g.spec.Wanted)
		if err != nil {
			return nil, err
		}
	}
	step := g.spec.Step.Value.Span
	zoned := g.spec.Start.Type.Kind == types.KindTimestamptz && ctx.host.Eval().Zone.String() != "UTC"
	if step.Months == 0 && (step.Days == 0 || !zoned) {
		g.stepMicros = step.Micros + int64(step.Days)*types.MicrosPerDay
	}
	sum, err := expr.Call("+", expr.Column(0, g.spec.Start.Type), g.spec.Step)
	if err == nil {
		g.following, err = ctx.compileTimed(sum)
	}
	return g, err
}

func (g *series) push(int, *types.Chunk) error {
	g.fresh = true
	return nil
}

func (g *series) flush() error {
	if g.number == 0 {
		if err := g.resume(); err != nil {
			return err
		}
	}
	stop, err := g.stop.at(g.ctx.clock.now)
	if err == nil && g.wanted != nil {
		err = g.skipWhile(stop.Int, g.unwanted)
	}
	if err != nil {
		return err
	}
	if g.fresh && g.stepMicros > 0 && g.next < stop.Int && (stop.Int-g.next)/g.stepMicros >= maxFirstTicks {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "generate_series would begin with more than %d ticks", maxFirstTicks).
			WithHint("Start it later, or keep only recent ticks, as in WHERE tick >= now() - INTERVAL '7 days'.")
	}
	g.fresh = false
	if err := g.emitThrough(stop.Int); err != nil {
		return err
	}
	g.stop.wakeOnceReached(binary.AppendVarint(nil, g.next), func(reading types.Datum) bool { return reading.Int >= g.next })
	return nil
}

// resume passes the ticks that earlier runs have emitted.
func (g *series) resume() error {
	g.next = g.spec.Start.Value.Int
	g.number = 1
	if g.fresh {
		return nil
	}
	emitted, err := g.stop.at(g.ctx.clock.was)
	if err != nil {
		return err
	}
	return g.skipWhile(emitted.Int, func(int64) bool { return true })
}

// unwanted reports whether the query will never have a use for a tick.
func (g *series) unwanted(tick int64) bool {
	wanted, err := g.wanted.at(g.ctx.clock.now-g.spec.SlackMicros, g.vectorOf(tick))
	return err == nil && !wanted.Null && wanted.Int == 0
}

func (g *series) vectorOf(tick int64) *types.Vector {
	return types.Repeat(g.spec.Start.Type, types.IntDatum(tick), 1)
}

// skipWhile passes, without emitting them, the ticks up to a time that meet a test. No tick may meet
// it after one has failed it, so evenly spaced ticks take a binary search.
func (g *series) skipWhile(last int64, test func(tick int64) bool) error {
	if g.stepMicros > 0 && g.next <= last {
		passed := int64(0)
		failed := (last-g.next)/g.stepMicros + 1
		for passed < failed {
			if middle := passed + (failed-passed)/2; test(g.next + middle*g.stepMicros) {
				passed = middle + 1
			} else {
				failed = middle
			}
		}
		g.next += passed * g.stepMicros
		g.number += passed
	}
	for g.next <= last && test(g.next) {
		if err := g.advance(); err != nil {
			return err
		}
	}
	return nil
}

// advance adds the step to the last tick, as generate_series does: a month from 31 January is 28
// February, and the next is 28 March.
func (g *series) advance() error {
	g.number++
	if g.stepMicros > 0 {
		g.next += g.stepMicros
		return nil
	}
	next, err := g.following.at(0, g.vectorOf(g.next))
	g.next = next.Int
	if sqlerr.Is(err, sqlerr.DatetimeFieldOverflow) {
		g.next, err = math.MaxInt64, nil
	}
	return err
}

func (g *series) emitThrough(last int64) error {
	for g.next <= last {
		c := types.NewChunk(g.ctx.node.Types, 0)
		for g.next <= last && c.Rows < g.ctx.host.ChunkRows() {
			c.AppendRow(types.Insert, []types.Datum{types.IntDatum(g.next), types.IntDatum(g.number)})
			if err := g.advance(); err != nil {
				return err
			}
		}
		if err := g.ctx.interrupted(); err != nil {
			return err
		}
		if err := g.ctx.emit(c); err != nil {
			return err
		}
	}
	return nil
}

func (*series) shrink(float64)     {}
func (*series) memoryBytes() int64 { return 0 }
