package compute

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream"
	"github.com/freshet-db/freshet/db/types"
)

// A timeGate applies a WATERMARK clause to the rows that enter a job.
type timeGate struct {
	eval    *expr.Context
	column  catalog.Column
	program *expr.Program
	// time is the place of the column in the chunks.
	time int
	// watermark is the time before which a row is late.
	watermark int64
}

// newTimeGate takes a clause whose columns are places in the chunks to come.
func newTimeGate(a *actor, column catalog.Column, clause catalog.Watermark, watermark int64) (*timeGate, error) {
	program, err := expr.Compile(clause.Expr)
	return &timeGate{eval: a.host.Eval(), column: column, program: program, time: clause.Column, watermark: watermark}, err
}

// highest returns the greatest watermark that a chunk's new rows call for. A row whose expression
// fails or is NULL calls for none.
func (g *timeGate) highest(c *types.Chunk) (int64, error) {
	highest := int64(types.NoWatermark)
	values, _, err := g.program.Eval(g.eval, c)
	if err != nil {
		return highest, err
	}
	for row, value := range values.Ints[:c.Rows] {
		if value > highest && !values.IsNull(row) && c.Op(row).Weight() > 0 {
			highest = value
		}
	}
	return highest, nil
}

// catchUp moves the arrival times of new rows up to the watermark: clocks differ, and such a row is never late.
func (g *timeGate) catchUp(c *types.Chunk) *types.Chunk {
	if !g.column.IsProctime() {
		return c
	}
	caughtUp, times := *c, *c.Columns[g.time]
	caughtUp.Columns, times.Ints = slices.Clone(c.Columns), slices.Clone(times.Ints)
	for row := range c.Rows {
		if c.Op(row).Weight() > 0 {
			times.Ints[row] = max(times.Ints[row], g.watermark)
		}
	}
	caughtUp.Columns[g.time] = &times
	return &caughtUp
}

// late returns the rows that are behind the watermark. An update is late if either half is.
func (g *timeGate) late(c *types.Chunk) (late types.Bitmap) {
	times := c.Columns[g.time]
	for row, time := range times.Ints[:c.Rows] {
		if time >= g.watermark || times.IsNull(row) {
			continue
		}
		late.Add(row)
		if op := c.Op(row); op == types.UpdateDelete {
			late.Add(row + 1)
		} else if op == types.UpdateInsert && row > 0 {
			late.Add(row - 1)
		}
	}
	return late
}

func (g *timeGate) reason() string {
	watermark := types.AppendText(nil, g.column.Type, types.IntDatum(g.watermark), g.eval.Zone)
	return fmt.Sprintf("late: %s is before the watermark %s", g.column.Name, watermark)
}

// without returns a chunk less some rows.
func without(c *types.Chunk, dropped types.Bitmap) *types.Chunk {
	if dropped == nil {
		return c
	}
	var kept []int32
	for row := range c.Rows {
		if !dropped.Has(row) {
			kept = append(kept, int32(row))
		}
	}
	return c.Take(kept)
}

// A tableTime keeps a table's watermark. Each actor sees all writes in one order, so all agree on
// it. It moves between transactions, and so no row is late for another of the same one.
// That of a table with a connector follows the connector's splits alone, and comes with a step.
type tableTime struct {
	*timeGate
	actor *actor
	leaf  int
	// reached is the watermark that the transaction at hand calls for.
	reached int64
}

// openTableTime returns nil unless the actor's leaf is the writes of a table with a watermark.
func openTableTime(a *actor) (*tableTime, error) {
	leaf := a.leaves[0]
	if leaf.Writes == nil || leaf.Writes.Watermark == nil {
		return nil, nil
	}
	clause := *leaf.Writes.Watermark
	committed := a.host.job.WatermarksAt(a.host.job.Epoch).Of(clause.Column)
	gate, err := newTimeGate(a, a.relation.Columns[clause.Column], clause, committed)
	t := &tableTime{timeGate: gate, actor: a, leaf: leaf.ID, reached: committed}
	t.endTransaction()
	return t, err
}

// admit returns a chunk of a transaction less its late changes, and rejects those of the actor's own vnodes.
func (t *tableTime) admit(c *types.Chunk, vnodesOf func(*types.Chunk) []types.VNode) (*types.Chunk, error) {
	if t == nil {
		return c, nil
	}
	c = t.catchUp(c)
	late := t.late(c)
	if late != nil {
		t.reject(c, late, vnodesOf(c))
	}
	c = without(c, late)
	highest, err := t.highest(c)
	if t.actor.relation.Connector == nil {
		t.reached = max(t.reached, highest)
	}
	return c, err
}

func (t *tableTime) reject(c *types.Chunk, late types.Bitmap, vnodes []types.VNode) {
	a := t.actor
	var visible []int
	for i, column := range a.relation.Columns {
		if !column.Hidden && !column.Dropped {
			visible = append(visible, i)
		}
	}
	shown := c.Project(visible)
	for row, vnode := range vnodes {
		if late.Has(row) && a.host.Owns(vnode) && c.Op(row) != types.UpdateDelete {
			a.host.reject(state.RejectedRow{Source: a.relation.Name, Payload: []byte(stream.RowText(shown, row, t.eval.Zone)), Reason: t.reason()})
		}
	}
}

func (t *tableTime) endTransaction() {
	if t != nil {
		t.watermark = t.reached
		t.actor.pipeline.Advance(t.leaf, types.Watermarks{}.Raised(t.time, t.watermark))
	}
}

// advance gives the leaves the watermarks that hold from this barrier on: an exchange the least
// of its links', and a scan or a source what the step says.
func (a *actor) advance() error {
	for _, leaf := range a.leaves {
		if leaf.Exchange != nil && len(leaf.Watermarks) > 0 {
			a.pipeline.Advance(leaf.ID, a.leastOfLinks(leaf))
		}
	}
	for _, told := range a.step.Watermarks {
		a.pipeline.Advance(told.Node, told.Watermarks)
		if t := a.tableTime; t != nil {
			t.reached = max(t.reached, told.Watermarks.Of(t.time))
			t.endTransaction()
		}
	}
	for _, f := range a.intake.feeds {
		if source, ok := f.(*sourceFeed); ok {
			source.advance(a.step)
			// A split that has been dealt holds the watermark back before any of it is read.
			return source.takeDeals()
		}
	}
	return nil
}

func (a *actor) leastOfLinks(exchange *plan.Node) (least types.Watermarks) {
	first := true
	for _, link := range a.links {
		if link.node != exchange.ID {
			continue
		}
		if first {
			least, first = link.watermarks, false
		}
		least = least.Least(link.watermarks)
	}
	return least
}

// awaitsDimensions reports whether a leaf must not be read yet, because a temporal join's
// snapshot has not been committed in full.
func (a *actor) awaitsDimensions(leaf *plan.Node) (waits bool) {
	backfill := a.host.job.Backfill
	if backfill == nil || len(backfill.Remaining) == 0 || leaf.Scan != nil && leaf.Scan.First {
		return false
	}
	a.plan.Walk(func(node *plan.Node) {
		waits = waits || node.Scan != nil && node.Scan.First && backfill.Reads(node.ID)
	})
	return waits
}

// noteTimes adds the actor's part of event time to a report.
func (s *share) noteTimes(done *protocol.StepDone) {
	done.Watermarks = done.Watermarks.Greatest(s.watermarks)
	done.Sources = append(done.Sources, s.sources...)
	done.Tables = append(done.Tables, s.expiries...)
}
