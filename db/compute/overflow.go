package compute

import (
	"fmt"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
)

// overflowFactor is how many times Options.CheckpointBytes a view's changes may take in memory.
const overflowFactor = 8

// An overflow takes a view's changes when one checkpoint has too many: first in a scratch file,
// and then in uploads that go ahead of the checkpoint's own. It implements stream.Overflow.
type overflow struct {
	host *host
	// file is nil until the checkpoint's first Write.
	file *spill.File
	// releases has a function for each early upload, which lets it be collected.
	releases []func()
}

func (o *overflow) LimitBytes() int { return overflowFactor * o.host.run.node.options.CheckpointBytes }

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

func (o *overflow) AwaitCommits() error {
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

func (o *overflow) Upload() error {
	r, building := o.host.run, o.host.building
	invariant.Check(building.step != nil, "compute: an early upload comes before its step")
	part := &actorCheckpoint{actor: building.actor, step: building.step, changes: building.changes, earlyChunks: building.earlyChunks}
	building.earlyChunks += len(building.changes)
	building.changes = nil
	o.host.table(state.RelationTable).takeWrites(part)

	object, release := r.session.NewObject()
	o.releases = append(o.releases, release)
	upload := r.node.store.NewUpload(object)
	if err := part.addTo(upload, &building.early); err != nil {
		return err
	}
	return protocol.FinishUpload(r.env, r.stop, "upload part of a checkpoint", upload)
}

// endCheckpoint follows the host's. If anything was uploaded early, it waits for the checkpoint to
// commit, since until then nothing else keeps those objects from being collected.
func (o *overflow) endCheckpoint() error {
	defer o.close()
	if len(o.releases) == 0 {
		return nil
	}
	return o.AwaitCommits()
}

func (o *overflow) close() {
	o.file.Close()
	for _, release := range o.releases {
		release()
	}
	*o = overflow{host: o.host}
}
