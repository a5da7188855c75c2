package ingest

import (
	"math"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// sourceTime is what a sourceFeed knows of event time. Each split has a watermark of its own, which
// the feed reports with a checkpoint. Meta takes the least over all actors, and sends the source's
// watermark back with a later step.
//
// isAhead, hasNews and noteNews may be called on nil, which stands for a source without a watermark.
type sourceTime struct {
	filter *watermarkFilter
	// news says that a split has changed in a way that meta may be waiting for.
	news bool
	// position is the event time that the feed had read to at its last checkpoint, and
	// previousPosition the same at the checkpoint before.
	position         int64
	previousPosition int64
	// ahead says that the feed reads nothing until the others that keep pace with it have caught up.
	ahead bool
}

func newSourceTime(eval *expr.Context, relation *catalog.Relation, columns *sourceColumns, watermark int64) (*sourceTime, error) {
	declared := relation.Watermark
	clause := catalog.Watermark{Column: columns.placeOf(declared.Column), Expr: columns.overRowAsRead(declared.Expr)}
	filter, err := newWatermarkFilter(eval, relation.Columns[declared.Column], clause, watermark)
	if err != nil {
		return nil, err
	}
	return &sourceTime{filter: filter, position: types.NoWatermark, previousPosition: types.NoWatermark}, nil
}

func (t *sourceTime) isAhead() bool { return t != nil && t.ahead }
func (t *sourceTime) hasNews() bool { return t != nil && t.news }

func (t *sourceTime) noteNews() {
	if t != nil {
		t.news = true
	}
}

// rejectLate rejects the late rows of a split's batch, and raises the split's watermark.
// The chunk that it returns still has all the rows.
func (t *sourceTime) rejectLate(s *split, c *types.Chunk, reject rejectFunc) (*types.Chunk, error) {
	c = t.filter.raiseArrivalTimes(c)
	if late := t.filter.lateRows(c); late != nil {
		reason := t.filter.reason()
		for row := range c.Rows {
			if !late.Has(row) {
				continue
			}
			if err := reject(row, reason); err != nil {
				return nil, err
			}
		}
	}
	highest, err := t.filter.highestWatermark(c)
	s.watermark = max(s.watermark, highest)
	return c, err
}

// advance takes what a step says of a Source node, and returns the source's watermark.
func (t *sourceTime) advance(leaf int, sources []protocol.SourceTime) int64 {
	t.ahead = false
	for _, told := range sources {
		if told.Node == leaf {
			t.filter.watermark = max(t.filter.watermark, told.Watermark)
			// The pace is a checkpoint or two old, so it is compared with a position as old.
			t.ahead = t.previousPosition > told.Pace
		}
	}
	return t.filter.watermark
}

// report sums up a feed's splits for a checkpoint. A split holds the watermark back while it has
// unread messages or is still growing, and so does a feed that has yet to be assigned its splits.
func (t *sourceTime) report(leaf int, splits []*split, assigned, paused bool) protocol.SourceReport {
	r := protocol.SourceReport{Node: leaf, Held: math.MaxInt64, Highest: types.NoWatermark, Position: math.MaxInt64}
	if !assigned {
		r.Held = types.NoWatermark
	}
	for _, s := range splits {
		r.Highest = max(r.Highest, s.watermark)
		lags := (s.readable || s.listed.Live || s.backingOff) && s.offset < s.listed.End
		if (lags || s.listed.Growing) && s.watermark < r.Held {
			r.Held = s.watermark
			r.HeldBy = s.listed.ID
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
		r.Reading = !t.ahead
	}
	t.news = false
	return r
}
