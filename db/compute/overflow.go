package compute

import (
	"fmt"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

// overflowFactor is how many times an actor's intake its view may hold in one checkpoint.
const overflowFactor = 8

// An overflow takes a view's changes when one checkpoint has too many. It implements stream.Overflow.
type overflow struct {
	host *host
	file env.ScratchFile
	// ends has the offset at which each block of the file ends.
	ends    []int64
	encoded []byte
	// releases end the protection from collection of what was uploaded early.
	releases []func()
}

func (o *overflow) LimitBytes() int { return overflowFactor * o.host.actor.options.CheckpointBytes }

func (o *overflow) Write(chunk *types.Chunk) (block int, err error) {
	if o.file == nil {
		o.host.actor.env.Probe("compute.overflow")
		o.file, err = o.host.actor.env.Scratch()
		if err != nil {
			return 0, scratchError(err)
		}
		o.ends = []int64{0}
	}
	o.encoded = types.AppendChunk(o.encoded[:0], chunk)
	if _, err := o.file.Write(o.encoded); err != nil {
		return 0, scratchError(err)
	}
	block = len(o.ends)
	o.ends = append(o.ends, o.ends[block-1]+int64(len(o.encoded)))
	return block, nil
}

func (o *overflow) Read(block int) (*types.Chunk, error) {
	encoded := make([]byte, o.ends[block]-o.ends[block-1])
	if _, err := o.file.ReadAt(encoded, o.ends[block-1]); err != nil {
		return nil, scratchError(err)
	}
	chunk, _, err := types.DecodeChunk(encoded, nil)
	return chunk, err
}

func scratchError(err error) error {
	return fmt.Errorf("one epoch's changes do not fit in memory, and a temporary file failed: %w", err)
}

func (o *overflow) AwaitCommits() error {
	h := o.host
	for {
		if err := h.refresh(); err != nil || h.Committed()+1 >= h.Checkpoint() {
			return err
		}
		env.WaitAny(h.actor.env, env.Forever, h.hold.Changed, h.actor.stop)
	}
}

func (o *overflow) Upload() error {
	h, a := o.host, o.host.actor
	part := &share{actor: a.index, step: a.step, changes: h.share.changes, firstChange: h.share.firstChange}
	h.share.changes, h.share.firstChange = nil, part.firstChange+len(part.changes)
	if relation := h.table(state.RelationTable); relation.batch != nil {
		part.batches, relation.batch = []tableBatch{{relation.id, relation.batch}}, nil
	}
	object, release := a.session.NewObject()
	o.releases = append(o.releases, release)
	upload := a.store.NewUpload(object)
	if err := part.addTo(upload, &h.share.early); err != nil {
		return err
	}
	return env.Retry(a.env, a.stop, "upload part of a checkpoint", upload.Finish)
}

// settle follows a checkpoint. What was uploaded early stays protected until that has committed.
func (o *overflow) settle() error {
	defer o.close()
	if len(o.releases) == 0 {
		return nil
	}
	return o.AwaitCommits()
}

func (o *overflow) close() {
	if o.file != nil {
		_ = o.file.Close() // its contents are no longer wanted
	}
	for _, release := range o.releases {
		release()
	}
	*o = overflow{host: o.host}
}
