package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

const (
	// NoLiveObjectCollected says that every object which a durable or held state refers to exists.
	NoLiveObjectCollected promise.Checker = "no-live-object-collected"
	// NoGarbageLeft says that what nothing refers to is deleted in the end.
	NoGarbageLeft promise.Checker = "no-garbage-left"

	// garbageTimeout is longer than the collector ever waits between two rounds.
	garbageTimeout = 6 * time.Minute
)

// An Audit watches the bucket from inside. It replays each entry of the commit log as it lands, so it knows
// what is durable without asking any node.
type Audit struct {
	world   *world.World
	Log     *storage.CommitLog
	Durable *state.State
	// Transactions counts those in the log.
	Transactions int
	// Stored has the data objects that exist, and Live those that the durable state refers to.
	Stored, Live map[string]bool
}

func newAudit(w *world.World) *Audit {
	a := &Audit{
		world:   w,
		Log:     storage.OpenCommitLog(w.Bucket.Objects, nil),
		Durable: state.New(),
		Stored:  map[string]bool{},
		Live:    map[string]bool{},
	}
	w.Bucket.Created, w.Bucket.Deleted = a.created, a.deleted
	return a
}

func (a *Audit) created(name string) {
	if strings.HasPrefix(name, protocol.DataPrefix) {
		a.Stored[name] = true
	} else if err := a.replayNewEntries(); err != nil {
		a.world.Fail(promise.AcknowledgedSurvives.Violated("the commit log cannot be replayed at %s: %w", name, err))
	}
}

func (a *Audit) deleted(name string) {
	delete(a.Stored, name)
	if a.Live[name] {
		a.world.Fail(NoLiveObjectCollected.Violated("%s was deleted, though log entry %d refers to it", name, a.Log.Index()))
	}
}

// replayNewEntries brings Durable up to date. An op that cannot be applied panics, which becomes the error.
func (a *Audit) replayNewEntries() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	entries, err := a.Log.Tail()
	for _, entry := range entries {
		ops, err := codec.Decode[[]state.Op](entry)
		if err != nil {
			return err
		}
		for _, op := range ops {
			if op.Transaction != nil {
				a.Transactions++
			}
		}
		a.Durable = a.Durable.Apply(ops...)
		clear(a.Live)
		a.Durable.Blobs(a.markLive)
	}
	return err
}

func (a *Audit) markLive(blob storage.Blob) {
	if blob.Object == "" {
		return
	}
	a.Live[blob.Object] = true
	if !a.Stored[blob.Object] {
		a.world.Fail(NoLiveObjectCollected.Violated("log entry %d refers to %s, which is not in the bucket",
			a.Log.Index(), blob.Object))
	}
}

// AwaitCollection waits until each object that nothing refers to now is either deleted or committed.
func (a *Audit) AwaitCollection(e env.Env) error {
	garbage := slices.Sorted(maps.Keys(a.Stored))
	for deadline := a.world.Now() + garbageTimeout; a.world.Now() < deadline; e.Sleep(250 * time.Millisecond) {
		garbage = slices.DeleteFunc(garbage, func(name string) bool { return a.Live[name] || !a.Stored[name] })
		if len(garbage) == 0 {
			return nil
		}
	}
	return NoGarbageLeft.Violated("after %v of calm, %d objects that nothing refers to remain, such as %s",
		garbageTimeout, len(garbage), garbage[0])
}
