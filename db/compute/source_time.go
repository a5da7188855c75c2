package compute

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// sourceTime is what a sourceFeed knows of event time. Each split has a watermark of its own,
// which the feed reports to meta; the source's comes back with a step.
type sourceTime struct {
	// decoded lists the columns to decode. They and the stamps make up the rows that the gate sees,
	// and output has the leaf's columns among those.
	decoded []int
	stamps  []stamp
	output  []int
	// gate is nil for a source without a watermark.
	gate *timeGate

	// unreported says that a split has changed in a way that meta may be waiting for.
	unreported bool
	// position is the event time that the feed had read to at its last checkpoint, and earlier at the one before.
	position, earlier int64
	// ahead feeds read nothing until the others of their pace have caught up.
	ahead bool
}

// A stamp is a generated column that is computed as a row is read.
type stamp struct {
	name    string
	program *expr.Program
}

func (f *sourceFeed) openTime(relation *catalog.Relation) error {
	f.position, f.earlier = types.NoWatermark, types.NoWatermark
	stamped := f.chooseColumns(relation)
	layout := slices.Concat(f.decoded, stamped)
	placed := func(e *expr.Expr) *expr.Expr {
		return e.Rewrite(func(e *expr.Expr) *expr.Expr {
			if e.Op != expr.OpColumn {
				return e
			}
			return expr.Column(slices.Index(layout, e.Index), e.Type)
		})
	}
	for _, column := range f.leaf.Source.Columns {
		f.output = append(f.output, slices.Index(layout, column))
	}
	for _, column := range stamped {
		program, err := expr.Compile(placed(relation.Columns[column].Generated))
		if err != nil {
			return err
		}
		f.stamps = append(f.stamps, stamp{relation.Columns[column].Name, program})
	}
	w := relation.Watermark
	if w == nil {
		return nil
	}
	var err error
	clause := catalog.Watermark{Column: slices.Index(layout, w.Column), Expr: placed(w.Expr)}
	f.gate, err = newTimeGate(f.actor, relation.Columns[w.Column], clause, f.actor.host.job.SourceWatermark(f.leaf.ID).Value)
	return err
}

// chooseColumns sets the columns to decode, and returns the generated ones to compute from them.
func (f *sourceFeed) chooseColumns(relation *catalog.Relation) (stamped []int) {
	f.decoded = []int{}
	var need func(e *expr.Expr) bool
	need = func(e *expr.Expr) bool {
		switch {
		case e.Op != expr.OpColumn || slices.Contains(f.decoded, e.Index) || slices.Contains(stamped, e.Index):
		case relation.Columns[e.Index].Generated == nil:
			f.decoded = append(f.decoded, e.Index)
		default:
			stamped = append(stamped, e.Index)
			relation.Columns[e.Index].Generated.Walk(need)
		}
		return true
	}
	for _, column := range f.leaf.Source.Columns {
		need(&expr.Expr{Index: column})
	}
	if w := relation.Watermark; w != nil {
		need(&expr.Expr{Index: w.Column})
		w.Expr.Walk(need)
	}
	return stamped
}

// admit returns the leaf's columns of a batch. It rejects the rows that are late or fail a stamp.
func (f *sourceFeed) admit(s *split, batch *connector.Batch) (*types.Chunk, error) {
	if f.gate == nil && len(f.stamps) == 0 && f.loader == nil {
		return batch.Chunk, nil
	}
	var rejected types.Bitmap
	reject := func(row int, reason string) error {
		if rejected.Has(row) {
			return nil
		}
		rejected.Add(row)
		message, err := s.reader.Message(row)
		f.reject(s, connector.Rejected{Message: message, Reason: reason})
		return err
	}
	c, err := f.stamp(batch.Chunk, reject)
	if err == nil && f.loader != nil {
		err = f.loader.checkNotNull(c.Project(f.output), reject)
	}
	if err == nil && f.gate != nil {
		c, err = f.pass(s, c, reject)
	}
	if err != nil {
		return nil, err
	}
	return without(c.Project(f.output), rejected), nil
}

func (f *sourceFeed) stamp(c *types.Chunk, reject func(row int, reason string) error) (*types.Chunk, error) {
	stamped := &types.Chunk{Rows: c.Rows, Ops: c.Ops, Columns: slices.Clip(c.Columns)}
	eval := *f.actor.host.Eval()
	eval.NowMicros = f.actor.env.Now().UnixMicro()
	for _, stamp := range f.stamps {
		column, failed, err := stamp.program.Eval(&eval, c)
		for i := 0; err == nil && i < len(failed); i++ {
			err = reject(failed[i].Row, stamp.name+": "+failed[i].Err.Message)
		}
		if err != nil {
			return nil, err
		}
		stamped.Columns = append(stamped.Columns, column)
	}
	return stamped, nil
}

func (f *sourceFeed) pass(s *split, c *types.Chunk, reject func(row int, reason string) error) (*types.Chunk, error) {
	c = f.gate.catchUp(c)
	if late := f.gate.late(c); late != nil {
		reason := f.gate.reason()
		for row := range c.Rows {
			if !late.Has(row) {
				continue
			}
			if err := reject(row, reason); err != nil {
				return nil, err
			}
		}
	}
	highest, err := f.gate.highest(c)
	s.watermark = max(s.watermark, highest)
	return c, err
}

// earliest returns the place in readable of the split that is furthest back in event time.
// To bound the open readers, it closes that of the one furthest ahead.
func (f *sourceFeed) earliest() (least int) {
	var latestOpen *split
	open := 0
	for i, s := range f.readable {
		if s.watermark < f.readable[least].watermark {
			least = i
		}
		if s.reader == nil || s.Live {
			continue
		}
		open++
		if latestOpen == nil || s.watermark > latestOpen.watermark {
			latestOpen = s
		}
	}
	if open >= maxOpenSplits && f.readable[least].reader == nil && !f.readable[least].Live {
		latestOpen.reader.Close()
		latestOpen.reader = nil
	}
	return least
}

// advance adopts the source's watermark at the very barrier that passes it on.
func (f *sourceFeed) advance(step *protocol.Step) {
	if f.gate == nil {
		return
	}
	f.ahead = false
	for _, told := range step.Sources {
		if told.Node == f.leaf.ID {
			f.gate.watermark = max(f.gate.watermark, told.Watermark)
			// The pace is a checkpoint or two old, so it is compared with a position as old.
			f.ahead = f.earlier > told.Pace
		}
	}
	column := f.actor.inputs[f.leaf.Source.Relation].Watermark.Column
	for i, read := range f.leaf.Source.Columns {
		if read == column {
			f.actor.pipeline.Advance(f.leaf.ID, types.Watermarks{}.Raised(i, f.gate.watermark))
		}
	}
}

// report sums up the feed's splits. One holds the watermark back while it has unread messages
// or is still growing.
func (f *sourceFeed) report() protocol.SourceReport {
	r := protocol.SourceReport{Node: f.leaf.ID, Held: math.MaxInt64, Highest: types.NoWatermark, Position: math.MaxInt64}
	if !f.dealt {
		r.Held = types.NoWatermark
	}
	paused := f.paused()
	for _, s := range f.all {
		r.Highest = max(r.Highest, s.watermark)
		lags := (s.readable || s.Live || s.resting) && s.offset < s.End
		if (lags || s.Growing) && s.watermark < r.Held {
			r.Held, r.HeldBy = s.watermark, s.ID
		}
		if lags && !paused && s.readable {
			r.Position = min(r.Position, s.watermark)
		}
	}
	if r.Position == math.MaxInt64 {
		// What comes next starts from here.
		f.earlier, f.position = r.Highest, r.Highest
	} else {
		f.earlier, f.position, r.Reading = f.position, r.Position, !f.ahead
	}
	f.unreported = false
	return r
}
