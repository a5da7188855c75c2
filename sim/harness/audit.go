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
	NoLiveObjectCollected promise.Checker = "no-live-object-collected"
	NoGarbageLeft         promise.Checker = "no-garbage-left"

	// garbagePatience covers the collector's longest rest.
	garbagePatience = 6 * time.Minute
)

// An audit watches the bucket from inside. It replays each entry of the commit log as it lands, so it
// knows what is durable without asking any node.
type audit struct {
	world   *world.World
	Log     *storage.CommitLog
	Durable *state.State
	// Transactions counts those in the log.
	Transactions int
	// Stored has the data objects that exist, and live those that the durable state refers to.
	Stored, Live map[string]bool
}

func newAudit(w *world.World) *audit {
	a := &audit{
		world:   w,
		Log:     storage.OpenCommitLog(w.Bucket.Objects, nil),
		Durable: state.New(),
		Stored:  map[string]bool{},
		Live:    map[string]bool{},
	}
	w.Bucket.Created, w.Bucket.Deleted = a.created, a.deleted
	return a
}

func (a *audit) created(name string) {
	if strings.HasPrefix(name, protocol.DataPrefix) {
		a.Stored[name] = true
	} else if err := a.replayNewEntries(); err != nil {
		a.world.Fail(promise.AcknowledgedSurvives.Violated("the commit log cannot be replayed at %s: %w", name, err))
	}
}

func (a *audit) deleted(name string) {
	delete(a.Stored, name)
	if a.Live[name] {
		a.world.Fail(NoLiveObjectCollected.Violated("%s was deleted, though log entry %d refers to it", name, a.Log.Index()))
	}
}

func (a *audit) replayNewEntries() (err error) {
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

func (a *audit) markLive(blob storage.Blob) {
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
func (a *audit) AwaitCollection(e env.Env) error {
	garbage := slices.Sorted(maps.Keys(a.Stored))
	for deadline := a.world.Now() + garbagePatience; a.world.Now() < deadline; e.Sleep(250 * time.Millisecond) {
		garbage = slices.DeleteFunc(garbage, func(name string) bool { return a.Live[name] || !a.Stored[name] })
		if len(garbage) == 0 {
			return nil
		}
	}
	return NoGarbageLeft.Violated("after %v of calm, %d objects that nothing refers to remain, such as %s",
		garbagePatience, len(garbage), garbage[0])
}
