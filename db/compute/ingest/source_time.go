package ingest

import (
	"cmp"
	"math"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/eventtime"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// sourceTime is what a sourceFeed knows of event time. Each split has a watermark of its own, which
// the feed reports with a checkpoint. Meta takes the least over all actors, and sends the source's
// watermark back with a later step.
//
// That one trails by as much as the job is slow, so it does not decide alone what is late. A row is
// judged by its own split's watermark too, as the rows before it have left that.
//
// isAhead, hasNews, noteNews and untilNews may be called on nil, which stands for a source without a watermark.
type sourceTime struct {
	env         env.Env
	actor       Actor
	eval        *expr.Context
	clause      *eventtime.Clause
	idleTimeout time.Duration
	backlog     backlog
	// rejects says that the job counts on the watermark. If it does not, no row is late.
	rejects bool
	// watermark is the source's, and resets is as in catalog.Watermark.
	watermark int64
	resets    uint64

	// news says that a split has changed in a way that meta may be waiting for.
	news bool
	// idleAt, unless zero, is when the next quiet split stops holding the watermark back.
	// That moment comes at the monotonic time idleDue, and passedMicros is the last such that has come.
	idleAt       time.Time
	idleDue      time.Duration
	passedMicros int64
	// clockMicros, unless 0, is the past moment as of which splits are idle or not.
	clockMicros int64
	// position is the event time that the feed had read to at its last checkpoint, and
	// previousPosition the same at the checkpoint before.
	position         int64
	previousPosition int64
	// ahead says that the feed reads nothing until the others that keep pace with it have caught up.
	ahead bool
	// pace is the position of the slowest of them, as the last step told it.
	pace int64
}

func newSourceTime(run *Run, actor Actor, leaf *plan.Node, relation *catalog.Relation, columns *sourceColumns) (*sourceTime, error) {
	declared := relation.Watermark
	clause, err := eventtime.CompileOver(relation, columns.placeOf(declared.Column), columns.overRowAsRead(declared.Expr))
	if err != nil {
		return nil, err
	}
	committed := actor.Job().SourceWatermark(leaf.ID)
	return &sourceTime{
		env: run.Env, actor: actor, eval: actor.Eval(), clause: clause, idleTimeout: declared.IdleTimeout(),
		backlog:   newBacklog(actor, leaf, committed.Stage),
		rejects:   run.From.Plan.CountsOnWatermark(leaf),
		watermark: committed.Value, resets: declared.Resets,
		position: types.NoWatermark, previousPosition: types.NoWatermark,
	}, nil
}

func (t *sourceTime) isAhead() bool { return t != nil && t.ahead }
func (t *sourceTime) hasNews() bool { return t != nil && (t.news || t.untilNews() == 0) }

func (t *sourceTime) noteNews() {
	if t != nil {
		t.news = true
	}
}

// untilNews returns how long it is until time alone may move the watermark.
func (t *sourceTime) untilNews() time.Duration {
	if t == nil || t.idleAt.IsZero() {
		return env.Forever
	}
	wait := t.idleDue - t.env.Monotonic()
	if wait <= 0 {
		t.passedMicros = max(t.passedMicros, t.idleAt.UnixMicro())
		t.idleAt = time.Time{}
		t.news = true
	}
	return max(wait, 0)
}

// resume readies a split that is new to the run. first says that it is in the run's first listing.
func (t *sourceTime) resume(s *split, first bool) error {
	// An earlier release let a row from the far future move it.
	farAhead := s.watermark > t.clause.Horizon(t.env.Now())
	if farAhead || s.watermarkResets < t.resets {
		s.watermark = types.NoWatermark
	}
	s.watermarkResets = t.resets
	err := t.backlog.measure(s, first)
	if s.listed.End > max(s.offset, s.backlogEnd) {
		s.noteGrowth(s.listed, t.env.Now())
	}
	return err
}

// noteGrowth follows a listing that shows new rows in the split.
func (s *split) noteGrowth(listed connector.Split, now time.Time) {
	s.heardMicros = cmp.Or(listed.GrewMicros, now.UnixMicro())
}

// rejectLate rejects the late rows of a split's batch, and raises the split's watermark.
// The chunk that it returns still has all the rows.
func (t *sourceTime) rejectLate(s *split, c *types.Chunk, reject rejectFunc) (*types.Chunk, error) {
	c = t.clause.RaiseArrivalTimes(c, t.watermark)
	reached, err := t.clause.Reached(t.eval, c, t.env.Now())
	if err != nil {
		return nil, err
	}
	backlogRows, err := s.backlogRows(c.Rows)
	if err != nil {
		return nil, err
	}
	times := t.clause.Times(c)
	for row := range c.Rows {
		floor := t.watermark
		if row >= backlogRows && !t.clause.TimedByArrival() {
			floor = max(floor, s.watermark)
		}
		// A retraction is for the table to judge, which knows whether its row has expired.
		if !t.rejects || !eventtime.Behind(times, row, floor) || c.Op(row).Weight() < 0 {
			s.watermark = max(s.watermark, reached[row])
			continue
		}
		t.backlog.disordered = t.backlog.disordered || row < backlogRows
		if err := rejectChange(c, row, t.clause.Reason(floor, t.eval.Zone), reject); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// rejectChange rejects a new row, and the old one with it if the two are an update.
func rejectChange(c *types.Chunk, row int, reason string, reject rejectFunc) error {
	if eventtime.EndsUpdate(c, row) {
		if err := reject(row-1, reason); err != nil {
			return err
		}
	}
	return reject(row, reason)
}

// advance takes what a step says of a Source node. It reports whether that ends the backlog.
func (t *sourceTime) advance(leaf int, sources []protocol.SourceTime) (backlogEnded bool) {
	t.ahead = false
	for _, told := range sources {
		if told.Node == leaf {
			t.watermark = max(t.watermark, told.Watermark)
			// The pace is a checkpoint or two old, so it is compared with a position as old.
			t.ahead = t.previousPosition > told.Pace
			t.pace = told.Pace
			t.clockMicros = told.ClockMicros
			backlogEnded = t.backlog.reach(told.Stage)
		}
	}
	return backlogEnded
}

// report sums up a feed's splits for a checkpoint. A split holds the watermark back while it has
// unread messages or has lately had new ones, and so does a feed that has yet to be assigned its splits.
func (t *sourceTime) report(leaf int, splits []*split, assigned, paused bool) protocol.SourceReport {
	r := protocol.SourceReport{
		Node: leaf, Held: math.MaxInt64, Highest: types.NoWatermark, Position: math.MaxInt64,
		Unassigned: !assigned, Unread: !assigned, Disordered: t.backlog.disordered,
	}
	if !assigned {
		r.Held = types.NoWatermark
	}
	now := t.idleClock()
	t.idleAt = time.Time{}
	for _, s := range splits {
		r.Highest = max(r.Highest, s.watermark)
		r.InBacklog = r.InBacklog || s.inBacklog()
		if t.backlog.defers(s) {
			continue
		}
		r.Unread = r.Unread || s.readable
		lags := s.inBacklog() || (s.readable || s.listed.Live || s.backingOff) && s.offset < s.listed.End
		if (lags || t.awaitsMore(s, now)) && s.watermark < r.Held {
			r.Held = s.watermark
			r.HeldBy = s.listed.Name()
		}
		if lags && !paused && s.readable {
			r.Position = min(r.Position, s.watermark)
		}
	}
	if r.Position == math.MaxInt64 {
		// No split is being read, so whatever comes next starts from the highest.
		t.previousPosition = r.Highest
		t.position = r.Highest
	} else {
		t.previousPosition = t.position
		t.position = r.Position
		// The position falls when a slow split gets new rows. If this feed is now the slowest, nobody else would move the pace.
		t.ahead = t.ahead && t.position > t.pace
		r.Reading = !t.ahead
	}
	t.news = false
	return r
}

// idleClock returns the moment as of which splits are idle or not. The leader dates their growth, and its clock may
// be far ahead of this node's. The newest epoch is a reading of that clock. If the clocks are set back, a wait
// that has run out still counts.
func (t *sourceTime) idleClock() time.Time {
	return time.UnixMicro(cmp.Or(t.clockMicros, max(t.env.Now().UnixMicro(), int64(t.actor.State().Epoch), t.passedMicros)))
}

// awaitsMore reports whether a split that has been read to its end still holds the watermark back,
// and notes when it will stop. One that cannot be reached is not known to be quiet.
func (t *sourceTime) awaitsMore(s *split, now time.Time) bool {
	if s.heardMicros == 0 || t.clause.TimedByArrival() {
		return false
	}
	idleAt := time.UnixMicro(s.heardMicros).Add(t.idleTimeout)
	if !idleAt.After(now) {
		return s.listed.Live && s.outage != ""
	}
	if t.clockMicros == 0 && (t.idleAt.IsZero() || idleAt.Before(t.idleAt)) {
		t.idleAt = idleAt
		t.idleDue = t.env.Monotonic() + idleAt.Sub(now)
	}
	return true
}
