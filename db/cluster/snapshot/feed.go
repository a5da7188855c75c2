package snapshot

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// readAheadBytes is about how much a Feed reads at once.
const readAheadBytes = 1 << 20

// Position is a place in a relation's changes: past all through After, and past Rows rows of the net
// change from there through Through. Those rows have one order for good.
type Position struct {
	After, Through state.Epoch
	Rows           int64
}

// After returns the position past all the changes through an epoch.
func After(epoch state.Epoch) Position { return Position{After: epoch, Through: epoch} }

// Changes is some consecutive changes. They belong to the epoch From.Through.
type Changes struct {
	*types.Chunk
	// From is the position before the first.
	From Position
}

// Feed reads a relation's durable changes in order. While a row fails an expression of the relation or
// upstream of it, it holds back, and then gives the net change. Between calls it holds nothing of the
// cluster, so a reader that stalls slows nobody. One task uses it.
type Feed struct {
	env        env.Env
	cluster    *client.Cluster
	subscriber *catalog.Relation
	columns    []int

	// at is the position past queue. If next is set, it is the key to read on from.
	at    Position
	next  []byte
	queue []Changes
	// readAt is the monotonic time of the last read, and changed is set once there is a newer state.
	readAt  time.Duration
	changed *env.Latch
}

// Follow returns a feed of some columns of what a relation with a catalog.Feed subscribes to.
func Follow(cluster *client.Cluster, subscriber *catalog.Relation, columns []int, from Position) *Feed {
	e := cluster.Env()
	return &Feed{env: e, cluster: cluster, subscriber: subscriber, columns: columns, at: from, readAt: e.Monotonic()}
}

// Poll returns the next changes, whose Chunk is nil if there are none yet. It may be called again after an error.
func (f *Feed) Poll() (Changes, error) {
	if len(f.queue) == 0 {
		err := f.read()
		if len(f.queue) == 0 {
			return Changes{}, err
		}
	}
	first := f.queue[0]
	f.queue[0], f.queue = Changes{}, f.queue[1:]
	return first, nil
}

// Frontier returns, after a Poll that gave nothing, the epoch through which all has been given.
func (f *Feed) Frontier() state.Epoch { return f.at.After }

// Wait follows a Poll that gave nothing. It returns once another may give more, or the time is up.
func (f *Feed) Wait(cancel *env.Cancel, timeout time.Duration) error {
	env.WaitAny(f.env, timeout, f.changed, cancel)
	return cancel.Err()
}

func (f *Feed) read() error {
	hold := f.cluster.Hold()
	defer hold.Release()
	f.changed = hold.Changed
	subscriber := hold.Catalog.Relation(f.subscriber.ID)
	if subscriber == nil {
		return f.errDropped(hold.State)
	}
	h := historyOf(f.cluster.Store(), hold.State, subscriber.Feed.Of)
	if f.at.After < h.job.History.Floor {
		return ErrChangesGone(h.relation, f.at.After)
	}
	frontier, from := hold.Frontiers().Of(h.job), f.at.After
	for more := true; more && len(f.queue) == 0 && f.at.Through <= frontier; {
		var err error
		if f.at.Through > f.at.After+1 {
			err = f.readNet(h)
		} else {
			more, err = f.readEpochs(hold.State, h, frontier)
		}
		if err != nil {
			return err
		}
	}
	now, kept := f.env.Monotonic(), subscriber.Feed.RetentionMicros
	if len(f.queue) > 0 && (now-f.readAt).Microseconds() > kept && int64(f.queue[0].From.Through) < f.env.Now().UnixMicro()-kept {
		f.at, f.next, f.queue = f.queue[0].From, nil, nil
		return ErrChangesGone(h.relation, from)
	}
	f.readAt = now
	return nil
}

func (f *Feed) errDropped(current *state.State) error {
	switch of := f.subscriber.Feed.Of; {
	case !f.subscriber.IsTransient():
		return sqlerr.New(sqlerr.UndefinedTable, "subscription %q has been dropped", f.subscriber.Name)
	case of != f.subscriber.ID && current.Catalog.Relation(of) != nil || of == f.subscriber.ID &&
		!slices.ContainsFunc(f.subscriber.DependsOn, func(id catalog.ID) bool {
			return current.Catalog.Relation(id) == nil && current.Catalog.Function(id) == nil
		}):
		return sqlerr.New(sqlerr.QueryCanceled, "the TAIL has ended, since this frontend was out of touch with the cluster for too long")
	}
	return sqlerr.New(sqlerr.UndefinedTable, "a relation was dropped while this TAIL was following it")
}

// readEpochs queues changes as they were written, up to an epoch at which rows fail. It reports
// whether there may be more to read.
func (f *Feed) readEpochs(held *state.State, h history, frontier state.Epoch) (more bool, err error) {
	if h.job.Epoch <= f.at.After {
		f.at, f.next = After(frontier), nil
		return false, nil
	}
	from, skip := f.next, int64(0)
	if from == nil {
		from, skip = state.HistoryKey(f.at.After+1, 0, 0), f.at.Rows
	}
	// end is the position once the scan has ended, unless it ends because enough is queued.
	end, size := After(frontier), 0
	err = h.scan(from, func(key []byte, c *types.Chunk) bool {
		if epoch := state.EpochOfHistoryKey(key); epoch != f.at.Through {
			if clean, ok := held.CleanFrom(h.job.ID, epoch); !ok || clean > frontier {
				end = After(epoch - 1)
				return false
			} else if clean > epoch {
				end, more = Position{After: epoch - 1, Through: clean}, true
				return false
			}
			f.at, skip = Position{After: epoch - 1, Through: epoch}, 0
		}
		skip = f.enqueue(c.Project(f.columns), skip)
		if skip == 0 {
			f.next = append(slices.Clone(key), 0)
			size += c.SizeBytes() + c.Rows
		}
		return size < readAheadBytes
	})
	if err == nil && size < readAheadBytes {
		f.at, f.next = end, nil
	}
	return more || size >= readAheadBytes, err
}

// readNet queues the rest of the net change that the position is in.
func (f *Feed) readNet(h history) error {
	f.env.Probe("feed.net_change")
	// Only a view's rows can fail, and a view's columns never change.
	whole, key := make([]int, len(h.relation.Columns)), []int{}
	for i := range whole {
		whole[i] = i
	}
	for _, k := range h.relation.Layout.Key {
		key = append(key, k.Column)
	}
	net, err := h.sum(whole, f.at.After, f.at.Through)
	if err != nil {
		return err
	}
	c, err := net.Changes(h.relation.Layout.Unique, key)
	if err != nil {
		return err
	}
	f.enqueue(c.Project(f.columns), f.at.Rows)
	f.at, f.next = After(f.at.Through), nil
	return nil
}

// enqueue adds a chunk without its first skip rows, and returns how many are still to be skipped.
func (f *Feed) enqueue(c *types.Chunk, skip int64) int64 {
	for first := int(min(skip, int64(c.Rows))); first < c.Rows; first += types.ChunkRows {
		part := c
		if n := min(c.Rows-first, types.ChunkRows); n < c.Rows {
			rows := make([]int32, n)
			for i := range rows {
				rows[i] = int32(first + i)
			}
			part = c.Take(rows)
		}
		f.queue = append(f.queue, Changes{Chunk: part, From: f.at})
		f.at.Rows += int64(part.Rows)
	}
	return max(skip-int64(c.Rows), 0)
}
