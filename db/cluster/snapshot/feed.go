package snapshot

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// readAheadBytes is about how much a Feed reads at once.
const readAheadBytes = 1 << 20

// Position is a place in a relation's changes. A reader there has had every change through the epoch
// After, and the first Rows rows of the net change from there through the epoch Through.
// Those rows always come in the same order, so a reader can resume among them.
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

// Feed reads a relation's durable changes in order.
//
// While a row fails an expression of the relation or upstream of it, the feed holds back. Once none
// does, it gives the net change of those epochs. Between calls it holds nothing of the cluster, so a
// reader that stalls slows nobody. One task uses it.
type Feed struct {
	env        env.Env
	cluster    *client.Cluster
	subscriber *catalog.Relation
	columns    []int

	// queue has what has been read ahead, and at is the position past it.
	queue []Changes
	at    Position
	// held counts the queue.
	held memory.Account
	// next, if set, is the key of the history to read on from.
	next []byte
	// readAt is the monotonic time of the last read.
	readAt time.Duration
	// changed is set once there is a newer state than that read saw.
	changed *env.Latch
}

// Follow returns a feed of some columns of what a relation with a catalog.Feed subscribes to.
func Follow(cluster *client.Cluster, subscriber *catalog.Relation, columns []int, from Position, pool *memory.Pool) *Feed {
	e := cluster.Env()
	return &Feed{env: e, cluster: cluster, subscriber: subscriber, columns: columns, at: from, held: pool.Open(), readAt: e.Monotonic()}
}

// Poll returns the next changes, whose Chunk is nil if there are none yet. It may be called again after an error.
func (f *Feed) Poll() (Changes, error) {
	if len(f.queue) == 0 {
		err := f.read()
		size := 0
		for _, queued := range f.queue {
			size += queued.SizeBytes()
		}
		f.held.Count(int64(size))
		if len(f.queue) == 0 {
			return Changes{}, err
		}
	}
	first := f.queue[0]
	f.queue[0] = Changes{} // so that the array lets go of the chunk
	f.queue = f.queue[1:]
	f.held.Release(int64(first.SizeBytes()))
	return first, nil
}

// Close frees what has been read ahead.
func (f *Feed) Close() {
	f.queue = nil
	f.held.Close()
}

// Frontier returns, after a Poll that gave nothing, the epoch through which all has been given.
func (f *Feed) Frontier() state.Epoch { return f.at.After }

// Wait follows a Poll that gave nothing. It returns once another may give more, or the time is up.
func (f *Feed) Wait(cancel *env.Cancel, timeout time.Duration) error {
	env.WaitAny(f.env, timeout, f.changed, cancel)
	return cancel.Err()
}

// read fills the queue from the newest state, if that has anything more.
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
	frontier := hold.Frontiers().Of(h.job)
	from := f.at.After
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
	if f.hasLapsed(subscriber.Feed.RetentionMicros) {
		f.moveTo(f.queue[0].From)
		f.queue = nil
		return ErrChangesGone(h.relation, from)
	}
	f.readAt = f.env.Monotonic()
	return nil
}

// hasLapsed reports whether the reader has been away for longer than the retention, and its next
// change is older than that. It is refused even if compaction has yet to drop the change.
func (f *Feed) hasLapsed(retentionMicros int64) bool {
	away := f.env.Monotonic() - f.readAt
	return len(f.queue) > 0 && away.Microseconds() > retentionMicros &&
		int64(f.queue[0].From.Through) < f.env.Now().UnixMicro()-retentionMicros
}

// moveTo sets the position, and forgets where the last scan stopped.
func (f *Feed) moveTo(position Position) {
	f.at = position
	f.next = nil
}

// errDropped explains why the subscriber is gone.
func (f *Feed) errDropped(current *state.State) error {
	switch {
	case !f.subscriber.IsTransient():
		return sqlerr.New(sqlerr.UndefinedTable, "subscription %q has been dropped", f.subscriber.Name)
	case f.inputsExist(current.Catalog):
		return sqlerr.New(sqlerr.QueryCanceled, "the TAIL has ended, since this frontend was out of touch with the cluster for too long")
	default:
		return sqlerr.New(sqlerr.UndefinedTable, "a relation was dropped while this TAIL was following it")
	}
}

// inputsExist reports whether a catalog has all that the feed's TAIL reads.
func (f *Feed) inputsExist(in *catalog.Catalog) bool {
	if of := f.subscriber.Feed.Of; of != f.subscriber.ID {
		return in.Relation(of) != nil
	}
	// The TAIL of a query follows a view of its own.
	dropped := func(id catalog.ID) bool { return in.Relation(id) == nil && in.Function(id) == nil }
	return !slices.ContainsFunc(f.subscriber.DependsOn, dropped)
}

// readEpochs queues changes as they were written, up to an epoch at which rows fail. It reports
// whether there may be more to read.
func (f *Feed) readEpochs(held *state.State, h history, frontier state.Epoch) (more bool, err error) {
	if h.job.Epoch <= f.at.After {
		f.moveTo(After(frontier))
		return false, nil
	}
	from := f.next
	var skip int64
	if from == nil {
		from = state.HistoryKey(f.at.After+1, 0, 0)
		skip = f.at.Rows
	}
	// end is the position once the scan has ended, unless it ends because enough is queued.
	end := After(frontier)
	size := 0
	err = h.scan(from, f.columns, func(key []byte, c *types.Chunk) bool {
		if epoch := state.EpochOfHistoryKey(key); epoch != f.at.Through {
			clean, ok := held.CleanFrom(h.job.ID, epoch)
			if !ok || clean > frontier { // rows still fail
				end = After(epoch - 1)
				return false
			}
			if clean > epoch { // rows failed for a while, which readNet takes as one change
				end = Position{After: epoch - 1, Through: clean}
				more = true
				return false
			}
			f.at = Position{After: epoch - 1, Through: epoch}
			skip = 0
		}
		skip = f.enqueue(c, skip)
		if skip == 0 {
			f.next = append(slices.Clone(key), 0) // the least key after this one
			size += c.SizeBytes() + c.Rows
		}
		return size < readAheadBytes
	})
	if err == nil && size < readAheadBytes {
		f.moveTo(end)
	}
	return more || size >= readAheadBytes, err
}

// readNet queues the rest of the net change that the position is in.
func (f *Feed) readNet(h history) error {
	f.env.Probe("feed.net_change")
	// Only a view's rows can fail, and a view's columns never change.
	whole := make([]int, len(h.relation.Columns))
	for i := range whole {
		whole[i] = i
	}
	key := []int{}
	for _, k := range h.relation.Layout.Key {
		key = append(key, k.Column)
	}
	net, err := h.sum(whole, f.at.After, f.at.Through, &f.held)
	if err != nil {
		return err
	}
	c, err := net.Changes(h.relation.Layout.Unique, key)
	if err != nil {
		return err
	}
	f.enqueue(c.Project(f.columns), f.at.Rows)
	f.moveTo(After(f.at.Through))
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
