package compute

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/expr"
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
	checkpoint(into *share)
	// behind reports whether some of what the leaf held when the job began is still unread.
	behind() bool
	close()
}

// An intake reads an actor's feeds in turn, and asks meta for the steps that commit them.
type intake struct {
	actor *actor
	feeds []feed
	next  int
	// roomBytes is how much it reads between checkpoints.
	roomBytes int
	// readBytes, asked and urged are reset by each checkpoint.
	readBytes    int
	asked, urged bool
	// metaWaits says that meta takes this actor's backfill for unfinished.
	metaWaits bool
	// heldBack says that a feed has rows which a rate limit or the backfill order keeps it from reading.
	heldBack bool
}

func (in *intake) open(a *actor) error {
	in.actor, in.metaWaits, in.roomBytes = a, a.backfill != nil || a.host.job.Loading, a.options.CheckpointBytes
	for _, leaf := range a.leaves {
		switch {
		case leaf.Source != nil:
			source, err := openSourceFeed(a, leaf)
			if err != nil {
				return err
			}
			in.feeds = append(in.feeds, source)
			if leaf.Source.Pace != 0 {
				in.roomBytes = min(in.roomBytes, pacedCheckpointBytes)
			}
		case leaf.Scan != nil && a.backfill != nil:
			in.feeds = append(in.feeds, newSnapshotFeed(a, leaf))
		case leaf.Values != nil && a.checkpoint == 0 && a.index == 0:
			if err := pushValues(a, leaf); err != nil {
				return err
			}
		}
	}
	// Of the actors with nothing to read, one is enough to ask for the backfill's first step.
	in.metaWaits = in.metaWaits && (len(in.feeds) > 0 || a.fragment == 0 && a.index == 0)
	return nil
}

func pushValues(a *actor, leaf *plan.Node) error {
	chunk := types.NewChunk(leaf.Types, len(leaf.Values.Rows))
	for _, row := range leaf.Values.Rows {
		for i, e := range row {
			value, err := expr.Evaluate(a.host.Eval(), e)
			if err != nil {
				return err
			}
			chunk.Columns[i].Append(value)
		}
		chunk.EndRow(types.Insert)
	}
	return a.push(leaf.ID, chunk)
}

func (in *intake) hasRoom() bool { return in.readBytes < in.roomBytes }

// read reads from the next feed that has rows, and reports whether one had.
func (in *intake) read() (bool, error) {
	in.heldBack = false
	for range in.feeds {
		if !in.hasRoom() {
			break
		}
		in.next = (in.next + 1) % len(in.feeds)
		f := in.feeds[in.next]
		wasBehind := f.behind()
		size, err := f.read()
		if finished := wasBehind && !f.behind(); size > 0 || finished {
			in.ask(finished && in.metaWaits)
		}
		if size > 0 || err != nil {
			in.readBytes += size
			return true, err
		}
	}
	if in.readBytes > 0 && !in.heldBack || in.metaWaits && !in.behind() {
		in.ask(true)
	}
	return false, nil
}

// allow returns how many rows a feed may read now under a rate limit.
func (in *intake) allow(t *throttle, limit *int) int {
	rows := t.allow(limit, in.actor.env.Monotonic(), in.actor.options.ChunkRows)
	in.heldBack = in.heldBack || rows == 0
	return rows
}

// hasTurn reports whether all that the backfill order puts before an input has been read and committed.
func (a *actor) hasTurn(input catalog.ID) bool {
	turn := true
	for _, edge := range a.host.optionsOf(a.id.Job).BackfillOrder {
		a.plan.Walk(func(node *plan.Node) {
			if first, _ := node.Reads(); edge.First == first && edge.Then == input && a.host.job.Backfill.Reads(node.ID) {
				turn = false
			}
		})
	}
	return turn
}

func (in *intake) ask(urgent bool) {
	if in.urged || in.asked && !urgent {
		return
	}
	in.asked, in.urged = true, urgent
	a := in.actor
	a.session.Send(protocol.ToMeta{Progress: &protocol.Progress{Run: a.id, Checkpoint: a.host.Checkpoint(), Urgent: urgent}})
}

func (in *intake) behind() bool {
	for _, f := range in.feeds {
		if f.behind() {
			return true
		}
	}
	return false
}

func (in *intake) checkpoint(into *share) {
	for _, f := range in.feeds {
		f.checkpoint(into)
	}
	in.metaWaits = in.metaWaits && in.behind()
	into.behind = in.metaWaits
	in.readBytes, in.asked, in.urged = 0, false, false
}

func (in *intake) close() {
	for _, f := range in.feeds {
		f.close()
	}
}
