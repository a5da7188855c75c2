package compute

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/compute/ingest"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// A host is what one actor's operators see of the node: the job's last commit to read, and the
// next checkpoint to write. It implements stream.Host.
type host struct {
	run   *run
	place ingest.Place
	eval  expr.Context
	// hold is the state that tables are read from, and job the job in it. They change only
	// between calls to the operators, and when the overflow uploads.
	hold *replica.Hold
	job  *state.Job

	// building is the checkpoint that writes go to.
	building   *actorCheckpoint
	tables     []*table
	rejected   *table
	viewErrors viewErrors
	overflow   overflow
	state      stateAccount
}

func newHost(r *run, place ingest.Place) *host {
	h := &host{run: r, place: place, building: &actorCheckpoint{number: r.from.Checkpoint + 1, actor: place.Index}}
	h.rejected = h.table(state.RejectedTable)
	h.viewErrors = newViewErrors(h)
	h.overflow = newOverflow(h)
	h.state = stateAccount{budget: &r.node.memory}
	return h
}

func (h *host) open() error {
	r := h.run
	zone, err := types.LoadZone(cmp.Or(r.from.Plan.Zone, "UTC"))
	if err != nil {
		return err
	}
	h.eval = expr.Context{
		Zone: zone, Random: r.env.Random, Interrupted: r.stop.Err, Memory: r.node.options.Memory.Queries,
		Sleep: func(d time.Duration) error { return env.Pause(r.env, r.stop, d) },
	}
	return h.refresh()
}

func (h *host) close() {
	h.overflow.close()
	h.state.set(0)
	h.release()
}

// refresh moves on to the newest state. It fails once the run has ended.
func (h *host) refresh() (err error) {
	if h.hold != nil && h.hold.State == h.run.node.follower.Replica.Current() {
		return h.run.stop.Err()
	}
	h.release()
	h.hold, err = h.run.holdState()
	if err != nil {
		return err
	}
	h.job = h.hold.Job(h.run.id.Job)
	invariant.Check(h.job != nil, "compute: a job was dropped while it ran")
	// Operators evict whatever they wrote up to the committed checkpoint.
	invariant.Check(h.job.Checkpoint < h.building.number, "compute: a checkpoint has committed that an actor has not ended")
	return nil
}

// release lets go of the state. Tables cannot be read until the next refresh.
func (h *host) release() {
	h.hold.Release()
	h.hold, h.job = nil, nil
}

// endCheckpoint completes the checkpoint being built, and begins the next.
func (h *host) endCheckpoint() error {
	if err := h.viewErrors.flush(); err != nil {
		return err
	}
	for _, t := range h.tables {
		t.takeWrites(h.building)
	}
	h.building = &actorCheckpoint{number: h.building.number + 1, actor: h.place.Index}
	return nil
}

// uploadFailuresIfLarge keeps rejected rows and view errors from filling memory, of which a step may have
// one for each row. They are read by epoch, so they must wait for the step.
func (h *host) uploadFailuresIfLarge() error {
	if h.building.step == nil {
		return nil
	}
	if rows := h.rejected.batch; rows != nil && !h.overflow.Fits(rejectedRows, 2*int64(rows.SizeBytes())) {
		if err := h.overflow.uploadTables(h.rejected); err != nil {
			return err
		}
	}
	if h.viewErrors.addedBytes == 0 || h.overflow.Fits(errorCounts, h.viewErrors.addedBytes) {
		return nil
	}
	if err := h.viewErrors.flush(); err != nil {
		return err
	}
	clear(h.viewErrors.unstored)
	return h.overflow.uploadTables(h.viewErrors.table)
}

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

func (h *host) Table(node, n int) opstate.Table { return h.table(state.NodeTable(node, n)) }
func (h *host) Owns(vnode types.VNode) bool     { return h.place.Owns(vnode) }
func (h *host) Checkpoint() uint64              { return h.building.number }
func (h *host) Committed() uint64               { return h.job.Checkpoint }
func (h *host) Eval() *expr.Context             { return &h.eval }
func (h *host) ChunkRows() int                  { return h.run.node.options.ChunkRows }
func (h *host) Probe(name string)               { h.run.env.Probe(name) }
func (h *host) Overflow() stream.Overflow       { return &h.overflow }
func (h *host) Relation() *catalog.Relation     { return h.run.relation }
func (h *host) ReportError(row types.ErrorRow)  { h.viewErrors.add(row) }

// Reject puts the row down to the fragment's source, if it has one.
func (h *host) Reject(payload, reason string) {
	row := state.RejectedRow{Payload: []byte(payload), Reason: reason}
	from := h.run.from
	from.Plan.Fragments[h.place.Fragment].Root.Walk(func(node *plan.Node) {
		if node.Source != nil {
			row.Source = from.Catalog.Relation(node.Source.Relation).Name
		}
	})
	h.keepRejected(row)
}

// keepRejected stores a row under a key that no other has:
//
//	job (8) | checkpoint (8) | fragment (6) | actor (2) | number within the checkpoint (8)
func (h *host) keepRejected(row state.RejectedRow) {
	row.Job = h.run.id.Job
	row.JobName = h.hold.Catalog.Relation(row.Job).Name
	row.AtMicros = h.run.env.Now().UnixMicro()
	h.building.rejections++
	key := binary.BigEndian.AppendUint64(nil, uint64(row.Job))
	key = binary.BigEndian.AppendUint64(key, h.building.number)
	key = binary.BigEndian.AppendUint64(key, uint64(h.place.Fragment)<<16|uint64(h.place.Index))
	key = binary.BigEndian.AppendUint64(key, h.building.rejections)
	h.rejected.Put(key, codec.Encode(row))
}

// forgetRejected deletes the job's rejected rows. A backfill that begins again will meet them again.
func (h *host) forgetRejected() error {
	prefix := binary.BigEndian.AppendUint64(nil, uint64(h.run.id.Job))
	rows := h.run.node.store.NewIterator(h.hold.Rejected, storage.MaxEpoch)
	defer rows.Close()
	rows.SetUpperBound(opstate.PrefixEnd(prefix))
	for rows.SeekGE(prefix); rows.Valid(); rows.Next() {
		h.rejected.Delete(rows.Key())
	}
	return rows.Err()
}
