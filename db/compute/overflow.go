package compute

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// An overflow takes what one checkpoint has too much of: rows that must wait go to a scratch file, and
// writes to uploads that go ahead of the checkpoint's own. It implements stream.Overflow.
//
// Nothing that it uploads counts until the checkpoint commits, and if the run ends first it is collected.
type overflow struct {
	host *host
	// file is nil until the checkpoint's first Write.
	file *spill.File
	// holders lists who has been counted, in this checkpoint, as holding much that is not flushed.
	holders []holder
	// held charges what they hold to the budget for state, so that caches make room for it.
	held stateAccount
	// flushedEarly says that an operator has had to be flushed in this checkpoint.
	flushedEarly bool
	// releases has a function for each object and state that must not be collected before the checkpoint commits.
	releases []func()
}

type holder struct {
	node  int
	bytes int64
}

func newOverflow(h *host) overflow {
	return overflow{host: h, held: stateAccount{budget: &h.run.node.memory}}
}

// These stand for a plan node in calls of Fits.
const (
	sinkChanges = -1 - iota
	rejectedRows
	errorCounts
)

func (o *overflow) Fits(node int, bytes int64) bool {
	budget := &o.host.run.node.memory
	i := slices.IndexFunc(o.holders, func(h holder) bool { return h.node == node })
	if i < 0 {
		if bytes < budget.leastShare() {
			return true
		}
		i = len(o.holders)
		o.holders = append(o.holders, holder{node: node})
		budget.holders.Add(1)
	}
	o.held.excess(o.held.bytes + bytes - o.holders[i].bytes)
	o.holders[i].bytes = bytes
	return bytes < budget.unflushedShare()
}

func (o *overflow) Excess(stateBytes int64) int64 { return o.host.state.excess(stateBytes) }

func (o *overflow) Write(chunk *types.Chunk) (block int, err error) {
	if o.file == nil {
		e := o.host.run.env
		e.Probe("compute.overflow")
		o.file, err = spill.Create(e, scratchError)
		if err != nil {
			return 0, err
		}
	}
	return o.file.Write(chunk)
}

func (o *overflow) Read(block int) (*types.Chunk, error) { return o.file.Read(block) }

func scratchError(err error) error {
	return fmt.Errorf("one epoch's changes do not fit in memory, and a temporary file failed: %w", err)
}

func (o *overflow) Upload(node int) error {
	h := o.host
	if node != 0 {
		h.run.env.Probe("compute.flushed_early")
		o.flushedEarly = true
		return o.uploadTables(slices.DeleteFunc(slices.Clone(h.tables), func(t *table) bool { return t.id.Node() != node })...)
	}
	invariant.Check(h.building.step != nil, "compute: a relation is written before its step has come")
	history := h.table(state.HistoryTable)
	history.batch = h.building.history()
	if err := o.uploadChanges(h.building.step.Log); err != nil {
		return err
	}
	return o.uploadTables(h.table(state.RelationTable), history)
}

// uploadChanges moves the changes so far to a part of the change log, or drops them if nobody reads it.
// The part has an object of its own, since it is garbage much sooner than the tables' data.
func (o *overflow) uploadChanges(logged bool) error {
	building := o.host.building
	changes := building.changes
	building.earlyChunks += len(changes)
	building.changes, building.changeBytes = nil, 0
	if !logged || len(changes) == 0 {
		return nil
	}
	upload := o.host.run.node.store.NewUpload(o.newObject())
	building.earlyLog = append(building.earlyLog, upload.AddAppended(types.ChunksEncoder(changes)))
	return o.finish(upload)
}

// uploadTables makes all that has been written to some tables readable.
func (o *overflow) uploadTables(tables ...*table) error {
	h := o.host
	if h.Committed()+1 < h.Checkpoint() {
		// An operator further up may be in the middle of a scan of this state.
		o.releases = append(o.releases, h.hold.Release)
		h.hold = nil
		if err := o.awaitCommits(); err != nil {
			return err
		}
	}
	// Rows may come before their step. Only operators' state is then uploaded, of which only the newest is ever read.
	epoch := h.job.Epoch
	if step := h.building.step; step != nil {
		epoch = step.Epoch
	}
	upload := h.run.node.store.NewUpload(o.newObject())
	for _, t := range tables {
		ssts, err := upload.AddBatch(t.batch, epoch)
		if err != nil {
			return err
		}
		t.batch = nil
		t.early.add(ssts)
	}
	if err := o.finish(upload); err != nil {
		return err
	}
	for _, t := range tables {
		if err := t.early.compact(h.run, o.newObject); err != nil {
			return err
		}
	}
	return nil
}

func (o *overflow) newObject() string {
	object, release := o.host.run.session.NewObject()
	o.releases = append(o.releases, release)
	return object
}

func (o *overflow) finish(upload *storage.Upload) error {
	r := o.host.run
	return protocol.FinishUpload(r.env, r.stop, "upload part of a checkpoint", upload)
}

// awaitCommits returns once every earlier checkpoint has committed.
func (o *overflow) awaitCommits() error {
	h := o.host
	for {
		if err := h.refresh(); err != nil {
			return err
		}
		if h.Committed()+1 >= h.Checkpoint() {
			return nil
		}
		env.WaitAny(h.run.env, env.Forever, h.hold.Changed, h.run.stop)
	}
}

// endCheckpoint follows the host's. If anything was uploaded early, it waits for the checkpoint to
// commit, since until then nothing else keeps those objects from being collected.
func (o *overflow) endCheckpoint() error {
	defer o.close()
	if len(o.releases) == 0 {
		return nil
	}
	for _, t := range o.host.tables {
		t.early = earlyRuns{}
	}
	return o.awaitCommits()
}

func (o *overflow) close() {
	o.file.Close()
	for _, release := range o.releases {
		release()
	}
	o.host.run.node.memory.holders.Add(-int64(len(o.holders)))
	o.held.set(0)
	*o = newOverflow(o.host)
}
