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

// series emits each tick as the clock reaches it. It stores nothing: once its one input row has come,
// the ticks that have been emitted are those up to the clock of the last checkpoint.
type series struct {
	site
	*plan.Series
	stop *reading
	// stepMicros is the distance between ticks. If that varies it is 0, and following adds the step.
	stepMicros        int64
	following, wanted *timedProgram
	// next is the first tick not yet passed, and number its ordinality, or 0 before the first flush.
	next, number int64
	// fresh says that the input row has come since the last flush.
	fresh bool
}

func newSeries(s site) (_ *series, err error) {
	g := &series{site: s, Series: s.node.Series}
	g.stop, err = s.newReading(g.Stop)
	if err != nil {
		return nil, err
	}
	if g.Wanted != nil {
		g.wanted, err = s.compileTimed(g.Wanted)
		if err != nil {
			return nil, err
		}
	}
	step, zoned := g.Step.Value.Span, g.Start.Type.Kind == types.KindTimestamptz && s.host.Eval().Zone.String() != "UTC"
	if step.Months == 0 && (step.Days == 0 || !zoned) {
		g.stepMicros = step.Micros + int64(step.Days)*types.MicrosPerDay
	}
	sum, err := expr.Call("+", expr.Column(0, g.Start.Type), g.Step)
	if err == nil {
		g.following, err = s.compileTimed(sum)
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
	stop, err := g.stop.at(g.clock.now)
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
	g.next, g.number = g.Start.Value.Int, 1
	if g.fresh {
		return nil
	}
	emitted, err := g.stop.at(g.clock.was)
	if err != nil {
		return err
	}
	return g.skipWhile(emitted.Int, func(int64) bool { return true })
}

func (g *series) unwanted(tick int64) bool {
	wanted, err := g.wanted.at(g.clock.now-g.SlackMicros, g.vectorOf(tick))
	return err == nil && !wanted.Null && wanted.Int == 0
}

func (g *series) vectorOf(tick int64) *types.Vector {
	return types.Repeat(g.Start.Type, types.IntDatum(tick), 1)
}

// skipWhile passes the ticks up to a time that meet a test, which none meets after one has failed it.
func (g *series) skipWhile(last int64, test func(tick int64) bool) error {
	if g.stepMicros > 0 && g.next <= last {
		passed, failed := int64(0), (last-g.next)/g.stepMicros+1
		for passed < failed {
			if middle := passed + (failed-passed)/2; test(g.next + middle*g.stepMicros) {
				passed = middle + 1
			} else {
				failed = middle
			}
		}
		g.next, g.number = g.next+passed*g.stepMicros, g.number+passed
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
		c := types.NewChunk(g.node.Types, 0)
		for g.next <= last && c.Rows < g.host.ChunkRows() {
			c.AppendRow(types.Insert, []types.Datum{types.IntDatum(g.next), types.IntDatum(g.number)})
			if err := g.advance(); err != nil {
				return err
			}
		}
		if err := g.interrupted(); err != nil {
			return err
		}
		if err := g.emit(c); err != nil {
			return err
		}
	}
	return nil
}

func (*series) shrink(float64)     {}
func (*series) memoryBytes() int64 { return 0 }
