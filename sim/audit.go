package sim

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
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

const (
	noLiveObjectCollected checker = "no-live-object-collected"
	noGarbageLeft         checker = "no-garbage-left"

	// garbagePatience covers the collector's longest rest.
	garbagePatience = 6 * time.Minute
)

// An audit watches the bucket from inside. It replays each entry of the commit log as it lands, so it
// knows what is durable without asking any node.
type audit struct {
	*world.World
	log     *storage.CommitLog
	durable *state.State
	// transactions counts those in the log.
	transactions int
	// stored has the data objects that exist, and live those that the durable state refers to.
	stored, live map[string]bool
}

func newAudit(w *world.World) *audit {
	a := &audit{World: w, log: storage.OpenCommitLog(w.Bucket.Objects, nil), durable: state.New(), stored: map[string]bool{}, live: map[string]bool{}}
	w.Bucket.Created, w.Bucket.Deleted = a.created, a.deleted
	return a
}

func (a *audit) created(name string) {
	if strings.HasPrefix(name, protocol.DataPrefix) {
		a.stored[name] = true
	} else if err := a.follow(); err != nil {
		a.Fail(acknowledgedSurvives.violated("the commit log cannot be replayed at %s: %w", name, err))
	}
}

func (a *audit) deleted(name string) {
	delete(a.stored, name)
	if a.live[name] {
		a.Fail(noLiveObjectCollected.violated("%s was deleted, though log entry %d refers to it", name, a.log.Index()))
	}
}

func (a *audit) follow() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	entries, err := a.log.Tail()
	for _, entry := range entries {
		ops, err := codec.Decode[[]state.Op](entry)
		if err != nil {
			return err
		}
		for _, op := range ops {
			if op.Transaction != nil {
				a.transactions++
			}
		}
		a.durable = a.durable.Apply(ops...)
		clear(a.live)
		a.durable.Blobs(a.markLive)
	}
	return err
}

func (a *audit) markLive(blob storage.Blob) {
	if blob.Object == "" {
		return
	}
	a.live[blob.Object] = true
	if !a.stored[blob.Object] {
		a.Fail(noLiveObjectCollected.violated("log entry %d refers to %s, which is not in the bucket", a.log.Index(), blob.Object))
	}
}

// holdSnapshot keeps a transaction open, and requires its objects to stay even if caches would hide
// their loss. A fault may end the frontend's session, and with it that claim.
func holdSnapshot(c *client) error {
	held := slices.Sorted(maps.Keys(c.audit.live))
	c.driver.Sleep(500 * time.Millisecond) // for every node to hear of them
	defer c.disconnect()
	if err := c.inTurn("BEGIN", "SELECT count(*) FROM heap"); err != nil {
		return err
	}
	held = slices.DeleteFunc(held, func(name string) bool { return !c.audit.live[name] })
	env.WaitAny(c.driver, c.Between(2*time.Second, 8*time.Second), &c.over)
	for _, name := range held {
		if !c.audit.stored[name] && !c.nemesis.struck {
			return noLiveObjectCollected.violated("%s was deleted, though an open transaction's snapshot refers to it", name)
		}
	}
	return nil
}

// awaitCollection waits until each object that nothing refers to now is either deleted or committed.
func (a *audit) awaitCollection(e env.Env) error {
	garbage := slices.Sorted(maps.Keys(a.stored))
	for deadline := a.Now() + garbagePatience; a.Now() < deadline; e.Sleep(250 * time.Millisecond) {
		garbage = slices.DeleteFunc(garbage, func(name string) bool { return a.live[name] || !a.stored[name] })
		if len(garbage) == 0 {
			return nil
		}
	}
	return noGarbageLeft.violated("after %v of calm, %d objects that nothing refers to remain, such as %s", garbagePatience, len(garbage), garbage[0])
}
