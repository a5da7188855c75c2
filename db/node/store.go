package node

import (
	"errors"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/storage"
)

// ErrOtherStore ends a process that would write where the rest of its cluster cannot read.
var ErrOtherStore = errors.New("the meta leader uses another store: every role needs the same --store")

// checkStore makes sure that this process shares the leader's bucket, by looking there for the marker object
// that the leader has named.
func (n *Node) checkStore(marker string) error {
	if known := n.marker.Load(); known != nil && *known == marker {
		return nil
	}
	_, err := n.bucket.Get(marker)
	if err == nil {
		n.marker.Store(&marker)
	} else if errors.Is(err, storage.ErrNotFound) {
		n.Failed.Set(ErrOtherStore)
		return ErrOtherStore
	}
	return err
}

// storeTasks implements storage.Tasks.
type storeTasks struct{ env.Env }

func (t storeTasks) Start(task func()) (wait func()) {
	running := new(env.Group)
	running.Go(t.Env, "fetch", task)
	return func() { running.Wait(t.Env) }
}

// An uncachingBucket drops what it deletes from the process's disk cache, if there is one, to keep that small.
type uncachingBucket struct {
	*countedBucket
	cache storage.RangeCache
}

func (b uncachingBucket) Delete(name string) error {
	if b.cache != nil {
		b.cache.Forget(name)
	}
	return b.countedBucket.Delete(name)
}
