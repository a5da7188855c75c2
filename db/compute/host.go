package compute

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream"
	"github.com/freshet-db/freshet/db/types"
)

// A host is what one actor's operators see of the node. It implements stream.Host.
type host struct {
	actor *actor
	eval  expr.Context
	// hold is the state that tables are read from, and job the job in it. They move on only
	// between calls to the operators, and in AwaitCommits.
	hold *replica.Hold
	job  *state.Job

	tables []*table
	// share is the checkpoint being built.
	share      *share
	rejected   *table
	viewErrors viewErrors
	overflow   overflow
}

func (h *host) open(a *actor) error {
	zone, err := types.LoadZone(cmp.Or(a.plan.Zone, "UTC"))
	if err != nil {
		return err
	}
	h.actor, h.overflow.host = a, h
	h.eval = expr.Context{
		Zone: zone, Random: a.env.Random, Interrupted: a.stop.Err,
		Sleep: func(d time.Duration) error { return env.Pause(a.env, a.stop, d) },
	}
	h.share = &share{checkpoint: a.checkpoint + 1, actor: a.index}
	h.rejected = h.table(state.RejectedTable)
	h.viewErrors = newViewErrors(h)
	return h.refresh()
}

// refresh moves on to the newest state.
func (h *host) refresh() (err error) {
	if h.hold != nil && h.hold.State == h.actor.follower.Current() {
		return h.actor.stop.Err()
	}
	h.release()
	h.hold, err = h.actor.hold()
	if err == nil {
		h.job = h.hold.Job(h.actor.id.Job)
	}
	return err
}

func (h *host) release() {
	h.hold.Release()
	h.hold, h.job = nil, nil
}

// endCheckpoint returns all that the actor wrote for a step, and begins the next checkpoint.
func (h *host) endCheckpoint(step *protocol.Step) (*share, error) {
	if err := h.viewErrors.flush(); err != nil {
		return nil, err
	}
	finished := h.share
	finished.step = step
	for _, t := range h.tables {
		if t.batch != nil {
			finished.batches = append(finished.batches, tableBatch{t.id, t.batch})
			t.batch = nil
		}
	}
	h.share = &share{checkpoint: finished.checkpoint + 1, actor: finished.actor}
	return finished, nil
}

// optionsOf returns a relation's job options as they are now.
func (h *host) optionsOf(id catalog.ID) *catalog.JobOptions { return &h.hold.Catalog.Relation(id).Job }

func (h *host) table(id state.TableID) *table {
	for _, t := range h.tables {
		if t.id == id {
			return t
		}
	}
	t := &table{host: h, id: id}
	h.tables = append(h.tables, t)
	return t
}

func (h *host) Table(node, n int) stream.Table { return h.table(state.NodeTable(node, n)) }
func (h *host) Owns(vnode types.VNode) bool {
	return types.OwnerOf(vnode, h.actor.count) == h.actor.index
}
func (h *host) Checkpoint() uint64             { return h.share.checkpoint }
func (h *host) Committed() uint64              { return h.job.Checkpoint }
func (h *host) Eval() *expr.Context            { return &h.eval }
func (h *host) ChunkRows() int                 { return h.actor.options.ChunkRows }
func (h *host) Overflow() stream.Overflow      { return &h.overflow }
func (h *host) Relation() *catalog.Relation    { return h.actor.relation }
func (h *host) ReportError(row types.ErrorRow) { h.viewErrors.add(row) }

func (h *host) Reject(payload, reason string) {
	row := state.RejectedRow{Payload: []byte(payload), Reason: reason}
	h.actor.plan.Fragments[h.actor.fragment].Root.Walk(func(node *plan.Node) {
		if node.Source != nil {
			row.Source = h.actor.inputs[node.Source.Relation].Name
		}
	})
	h.reject(row)
}

// reject keeps a row under a key that no other has: job, checkpoint, fragment, actor and number.
func (h *host) reject(row state.RejectedRow) {
	a := h.actor
	row.Job, row.JobName, row.AtMicros = a.id.Job, h.hold.Catalog.Relation(a.id.Job).Name, a.env.Now().UnixMicro()
	h.share.rejections++
	var key []byte
	for _, part := range []uint64{uint64(row.Job), h.share.checkpoint, uint64(a.fragment)<<16 | uint64(a.index), h.share.rejections} {
		key = binary.BigEndian.AppendUint64(key, part)
	}
	h.rejected.Put(key, codec.Encode(row))
}
