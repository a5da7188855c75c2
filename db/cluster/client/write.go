package client

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
)

// rowIDBlock is how many row ids a frontend takes at a time.
const rowIDBlock = 1 << 24

// Write is changes to one table: whole rows, applied in order. An Insert obeys the table's
// conflict action, an UpdateInsert overwrites, and deletes go by key.
type Write struct {
	Table *catalog.Relation
	// Spilled has the chunks that are on disk, which come first. They may lack the table's newest columns.
	Spilled []spill.Block
	Chunks  []*types.Chunk
	// Truncates is set for a write with no rows that removes all the table's. It must be the table's first,
	// and the commit fails with ErrCatalogChanged unless the leader's state CanTruncate.
	Truncates bool
	// Unlisted says that the leader is not told the rows' keys, and takes them for any of the table's.
	Unlisted bool
	// Guarded writes depend on what was read, so their keys must not have changed since.
	Guarded bool
	// ChangesKeys says that an update changes a key of a unique index.
	ChangesKeys bool
	// Claims has the keys that the rows take in each unique index of the table.
	Claims []protocol.Keys
	// Reads guard keys as of positions of their own, in a transaction whose statements read different snapshots.
	Reads []Read
	// Watermark, unless nil, is the table's as the write's statement knew it. The rows behind it are late.
	Watermark *int64
	// Marks are keys that count as written though no row has them, for the Reads of other transactions to meet.
	Marks []protocol.Keys
}

// Rows returns all the write's chunks.
func (w Write) Rows() spill.List { return spill.List{Blocks: w.Spilled, Chunks: w.Chunks} }

// HasRows reports whether the write has any chunk.
func (w Write) HasRows() bool { return len(w.Spilled)+len(w.Chunks) > 0 }

// Commit makes the writes durable, all or none. It fails with 40001 if anyone has written a key of
// a Guarded write after readAt, or if a table has been altered or dropped. That position
// may be zero when nothing is Guarded. It takes no locks and waits for none.
func (c *Cluster) Commit(cancel *env.Cancel, readAt state.Position, writes []Write) error {
	_, err := c.commit(cancel, c.connected, PendingBatch{Writes: writes}, func(request *protocol.Write) { request.ReadAt = readAt })
	return err
}

// commit sends a batch under the session that connected returns, once complete has had its say on the request.
// It returns the watermarks that the writes met.
func (c *Cluster) commit(
	cancel *env.Cancel, connected func(*env.Cancel) (*link, error), batch PendingBatch, complete func(*protocol.Write),
) ([]protocol.TableWatermark, error) {
	for {
		l, err := connected(cancel)
		if err != nil {
			return nil, err
		}
		u := l.newUploader(cancel)
		request, err := u.finish(batch)
		release := u.release
		if err != nil || len(request.Writes) == 0 && request.Advance == nil {
			release()
			if errors.Is(err, errSessionEnded) {
				continue
			}
			return nil, err
		}
		if c.env.Fault("dml.stall_after_upload") {
			env.WaitAny(c.env, time.Second, cancel)
		}
		if l.session.Closed.Err() != nil {
			continue // nothing was sent, and only this session could have committed the object
		}
		complete(request)
		if batch.Spool != nil {
			release = batch.Spool.handOver(request, release)
		}
		reply, err := l.change(cancel, protocol.Request{Write: request}, release)
		if err != nil {
			return nil, err
		}
		if reply.Busy != nil {
			return nil, ErrLockedOut
		}
		if reply.Stale {
			return nil, ErrCatalogChanged
		}
		return reply.Watermarks, nil
	}
}

// RowIDs returns the first of n consecutive row ids that nobody else will get.
func (c *Cluster) RowIDs(cancel *env.Cancel, n int) (first int64, err error) {
	ids := &c.rowIDs
	if err := ids.mu.Lock(c.env, cancel); err != nil {
		return 0, err
	}
	defer ids.mu.Unlock()
	if ids.end-ids.next < int64(n) {
		block := int64(max(n, rowIDBlock))
		reply, err := c.ask(cancel, protocol.Request{RowIDs: block})
		if err != nil {
			return 0, err
		}
		ids.next = reply.FirstRowID
		ids.end = reply.FirstRowID + block
	}
	first = ids.next
	ids.next += int64(n)
	return first, nil
}
