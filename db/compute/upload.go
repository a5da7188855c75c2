package compute

import (
	"errors"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
)

var errInjected = errors.New("a fault point fired")

// uploadCheckpoints reports each checkpoint in turn, once all of the node's actors have ended it.
// One actor may be a few checkpoints ahead of another. Uploads overlap, as far as meta issues steps ahead.
func (r *run) uploadCheckpoints() error {
	gathered := map[uint64][]*actorCheckpoint{}
	reported := new(env.Latch)
	reported.Set(struct{}{})
	for due := r.from.Checkpoint + 1; ; {
		next, err := r.finished.Take(r.env, r.stop)
		if err != nil {
			return err
		}
		parts := append(gathered[next.number], next)
		if len(parts) < len(r.actors) {
			gathered[next.number] = parts
			continue
		}
		delete(gathered, next.number)
		// A report does not name its checkpoint: meta takes it for the oldest that it awaits.
		invariant.Check(next.number == due, "compute: checkpoints ended out of order")
		due++
		previous, own := reported, new(env.Latch)
		reported = own
		r.spawn("upload", func() error { return r.upload(parts, previous, own) })
	}
}

// upload stores the local actors' parts of one checkpoint as one object, and then tells meta.
// It reports only after the previous checkpoint has been, and then sets reported.
func (r *run) upload(parts []*actorCheckpoint, previous, reported *env.Latch) error {
	object, release := r.session.NewObject()
	defer release()
	upload := r.node.store.NewUpload(object)
	done := &protocol.StepDone{Run: r.id}
	for _, part := range parts {
		invariant.Check(part.step == parts[0].step, "compute: actors ended one checkpoint at different steps")
		if err := r.stop.Err(); err != nil {
			return err
		}
		if err := part.addTo(upload, done); err != nil {
			return err
		}
	}
	if err := protocol.FinishUpload(r.env, r.stop, "upload a checkpoint", upload); err != nil {
		return err
	}
	if r.env.Fault("compute.fail_after_upload") {
		return errInjected
	}
	if err := env.Await(r.env, r.stop, previous); err != nil {
		return err
	}
	r.session.Send(protocol.ToMeta{StepDone: done})
	reported.Set(struct{}{})
	return nil
}
