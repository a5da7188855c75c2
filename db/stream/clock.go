package stream

import (
	"time"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// The horizons are how far ahead an operator looks for its next change, before it asks to be woken
// just to look again. A reading that can fall, as around a change of the zone's offset, may cross a
// value and come back, which a binary search would miss.
const (
	steadyHorizon   = 365 * 24 * time.Hour
	waveringHorizon = time.Minute
)

// clock is a pipeline's now(), in Unix microseconds. It moves during a flush: rows that are pushed meet
// the time of the flush before.
type clock struct {
	// was is the time of the last flush, and now that of the next.
	was, now int64
	// wakeAt, unless 0, is when the operators that have been flushed next need a flush.
	wakeAt int64
}

// StartClock gives a new pipeline the time of the job's last checkpoint.
func (p *Pipeline) StartClock(micros int64) {
	p.clock.was = micros
	p.clock.now = micros
}

// AdvanceClock gives the time of the next Flush, which is no earlier than that of the last.
func (p *Pipeline) AdvanceClock(micros int64) {
	p.clock.now = micros
	p.clock.wakeAt = 0
}

// WakeAt returns when time alone next changes the output, as of the last Flush, or 0 for never.
func (p *Pipeline) WakeAt() int64 { return p.clock.wakeAt }

// timedProgram is an expression of now(), and of at most one column.
type timedProgram struct {
	program *expr.Program
	ctx     expr.Context
}

func (ctx operatorContext) compileTimed(e *expr.Expr) (*timedProgram, error) {
	program, err := expr.Compile(e)
	return &timedProgram{program: program, ctx: *ctx.host.Eval()}, err
}

func (t *timedProgram) at(micros int64, column ...*types.Vector) (types.Datum, error) {
	t.ctx.NowMicros = micros
	value, failed, err := t.program.Eval(&t.ctx, &types.Chunk{Rows: 1, Columns: column})
	switch {
	case err != nil:
		return types.Null, err
	case len(failed) > 0:
		return types.Null, failed[0].Err
	}
	return value.Datum(0), nil
}

// A reading is an expression of now() alone, such as now() - INTERVAL '1 hour'. It can find when it will reach a value.
type reading struct {
	spec    plan.Reading
	program *timedProgram
	clock   *clock
	// reachedAt is the last answer of wakeOnceReached, and awaited what it was asked.
	reachedAt int64
	awaited   string
}

func (ctx operatorContext) newReading(planned plan.Reading) (*reading, error) {
	program, err := ctx.compileTimed(planned.Expr)
	return &reading{spec: planned, program: program, clock: ctx.clock}, err
}

func (r *reading) at(micros int64) (types.Datum, error) {
	value, err := r.program.at(micros)
	if err == nil && value.Null {
		err = sqlerr.New(sqlerr.NullValueNotAllowed, "%s is NULL", r.spec.Expr.Format(nil))
	}
	return value, err
}

// wakeOnceReached asks for a flush at the first time when the reading passes a test that it now fails.
// The name stands for the test: the search is not repeated while that stays the same.
func (r *reading) wakeOnceReached(name []byte, reached func(types.Datum) bool) {
	if now := r.clock.now; r.reachedAt <= now || r.awaited != string(name) {
		horizon := steadyHorizon
		if r.spec.SlackMicros > 0 {
			horizon = waveringHorizon
		}
		early := now
		late := now + horizon.Microseconds()
		for early+1 < late {
			middle := early + (late-early)/2
			if value, err := r.at(middle); err != nil || reached(value) {
				late = middle
			} else {
				early = middle
			}
		}
		r.reachedAt = late
		r.awaited = string(name)
	}
	if c := r.clock; c.wakeAt == 0 || r.reachedAt < c.wakeAt {
		c.wakeAt = r.reachedAt
	}
}
