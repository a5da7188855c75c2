package ingest

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// pacedCheckpointBytes bounds what an actor reads between checkpoints if a watermark frees state.
// Watermarks move only at barriers, so the state holds a few times this beyond its open windows.
const pacedCheckpointBytes = 16 << 20

// A feed is a leaf's supply of rows that the actor reads without waiting for a step.
type feed interface {
	// read pushes some rows. It returns about how many bytes they took, or 0 if there are none now.
	read() (int, error)
	// checkpoint records how far the feed has read.
	checkpoint(into *Progress)
	// behind reports whether some of what the leaf held when the job began is still unread.
	behind() bool
	close()
}

// An Intake supplies the leaves of one actor, other than its exchanges.
type Intake struct {
	run    *Run
	place  Place
	actor  Actor
	leaves []*plan.Node
	// assignments brings splits from meta. A nil one only wakes the actor.
	assignments env.Mailbox[*protocol.Splits]

	// feeds are read in turn, and lastRead is the index of the one that was tried last.
	feeds    []feed
	lastRead int
	// source is the feed that reads a source, if there is one. A fragment has at most one.
	source *sourceFeed
	// tableWatermark is set if the leaf is the writes of a table with a watermark.
	tableWatermark *tableWatermark

	reading *readControl
	// readBytes is how much the feeds have read since the last checkpoint. They pause at limitBytes.
	readBytes  int
	limitBytes int
}

// New returns the intake of an actor, whose fragment has these leaves. It reads nothing before Open.
func New(run *Run, place Place, leaves []*plan.Node, actor Actor) *Intake {
	return &Intake{
		run: run, place: place, actor: actor, leaves: leaves,
		reading: &readControl{run: run, actor: actor}, limitBytes: run.CheckpointBytes,
	}
}

// Assign gives the actor's source new or changed splits. Any task may call it, even before Open.
func (in *Intake) Assign(splits *protocol.Splits) { in.assignments.Put(splits) }

// Open resumes each feed from the run's origin. A new job's VALUES are pushed at once.
func (in *Intake) Open() error {
	for _, leaf := range in.leaves {
		if err := in.openLeaf(leaf); err != nil {
			return err
		}
	}
	// Of the actors with nothing to read, one is enough to ask for the backfill's first step.
	asks := len(in.feeds) > 0 || in.place.Fragment == 0 && in.place.Index == 0
	in.reading.backfilling = asks && (in.run.From.Backfill != nil || in.actor.Job().Loading)
	return nil
}

func (in *Intake) openLeaf(leaf *plan.Node) (err error) {
	switch {
	case leaf.Source != nil:
		return in.openSource(leaf)
	case leaf.Scan != nil:
		if in.run.From.Backfill != nil {
			in.feeds = append(in.feeds, newSnapshotFeed(in.run, in.place, in.actor, in.reading, leaf))
		}
	case leaf.Values != nil:
		if in.run.From.Blank && in.place.Index == 0 {
			return in.pushValues(leaf)
		}
	case leaf.Writes != nil:
		if leaf.Writes.Watermark != nil {
			in.tableWatermark, err = openTableWatermark(in.run.Relation(), in.place, in.actor, leaf)
		}
	case leaf.Exchange != nil: // the actor feeds it from its links
	default:
		invariant.Failf("ingest: nothing feeds a %s leaf", leaf.Operator())
	}
	return err
}

func (in *Intake) openSource(leaf *plan.Node) error {
	invariant.Check(in.source == nil, "ingest: a fragment has two sources")
	source, err := openSourceFeed(in.run, in.place, in.actor, in.reading, leaf, &in.assignments)
	if err != nil {
		return err
	}
	in.source = source
	in.feeds = append(in.feeds, source)
	if leaf.Source.Pace != 0 {
		in.limitBytes = min(in.limitBytes, pacedCheckpointBytes)
	}
	return nil
}

func (in *Intake) pushValues(leaf *plan.Node) error {
	chunk := types.NewChunk(leaf.Types, len(leaf.Values.Rows))
	for _, row := range leaf.Values.Rows {
		for i, e := range row {
			value, err := expr.Evaluate(in.actor.Eval(), e)
			if err != nil {
				return err
			}
			chunk.Columns[i].Append(value)
		}
		chunk.EndRow(types.Insert)
	}
	return in.actor.Push(leaf.ID, chunk)
}

// Read pushes some rows of the next feed that has any, and reports whether one had.
// It must not be called between PushStep and EndCheckpoint.
func (in *Intake) Read() (bool, error) {
	in.reading.heldBack = false
	in.reading.blocked = false
	for range in.feeds {
		if !in.hasRoom() {
			break
		}
		in.lastRead = (in.lastRead + 1) % len(in.feeds)
		f := in.feeds[in.lastRead]
		wasBehind := f.behind()
		size, err := f.read()
		caughtUp := wasBehind && !f.behind()
		if size > 0 || caughtUp {
			in.reading.askForStep(caughtUp && in.reading.backfilling)
		}
		if size > 0 || err != nil {
			in.readBytes += size
			return true, err
		}
	}
	// Nothing more can be read, so waiting for the barrier interval would gain nothing.
	exhausted := in.readBytes > 0 && !in.reading.heldBack
	backfilled := in.reading.backfilling && !in.behind()
	if backfilled || exhausted && (in.reading.blocked || !in.hasRoom()) {
		in.reading.askForStep(true)
	} else if exhausted {
		in.reading.askForStepWhenDrained()
	}
	return false, nil
}

// AskForStep asks meta to end the checkpoint for the sake of rows that the actor has pushed by itself.
func (in *Intake) AskForStep(urgent bool) { in.reading.askForStep(urgent) }

// NoteBehind says whether the checkpoint that has just ended left some of the backfill to the actor.
func (in *Intake) NoteBehind(behind bool) { in.reading.wasBehind = behind }

func (in *Intake) hasRoom() bool { return in.readBytes < in.limitBytes }

func (in *Intake) behind() bool { return slices.ContainsFunc(in.feeds, feed.behind) }

// News returns what to wait for after a Read that found nothing. It is nil if the feeds have read
// all that they may before the next checkpoint.
func (in *Intake) News() env.Waitable {
	if !in.hasRoom() {
		return nil
	}
	return &in.assignments
}

// RetryAfter returns the longest wait before the next Read: nothing announces that a rate limit
// or the backfill order has stopped holding a feed back, or that a split has become idle.
func (in *Intake) RetryAfter() time.Duration {
	if in.reading.heldBack {
		return throttlePoll
	}
	if in.source != nil && in.hasRoom() {
		return in.source.time.untilNews()
	}
	return env.Forever
}

// Advance gives the leaves the watermarks that a step names. Call it once all the step's rows are in.
func (in *Intake) Advance(step *protocol.Step) error {
	for _, told := range step.Watermarks {
		in.actor.Advance(told.Node, told.Watermarks)
		if in.tableWatermark != nil {
			in.tableWatermark.raise(told.Watermarks.Of(in.run.Relation().Watermark.Column))
		}
	}
	if in.source == nil {
		return nil
	}
	in.source.advance(step)
	// A split that has been assigned holds the watermark back before any of it is read.
	return in.source.takeAssignments()
}

// EndCheckpoint writes the sources' offsets to the checkpoint being built, and returns the rest of
// the feeds' positions, which must commit with it.
func (in *Intake) EndCheckpoint() Progress {
	var progress Progress
	for _, f := range in.feeds {
		f.checkpoint(&progress)
	}
	in.reading.endCheckpoint(in.behind())
	progress.Behind = in.reading.backfilling
	in.readBytes = 0
	return progress
}

// Close releases the feeds. It may follow an Open that failed, or none.
func (in *Intake) Close() {
	for _, f := range in.feeds {
		f.close()
	}
}
