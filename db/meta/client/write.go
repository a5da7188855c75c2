package client

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/protocol"
	"github.com/freshet-db/freshet/db/meta/state"
	"github.com/freshet-db/freshet/db/types"
)

// rowIDBlock is how many row ids a frontend takes at a time.
const rowIDBlock = 1 << 24

// Write is changes to one table: whole rows, applied in order. An Insert obeys the table's
// conflict action, an UpdateInsert overwrites, and deletes go by key.
type Write struct {
	Table  *catalog.Relation
	Chunks []*types.Chunk
	// Guarded writes depend on what was read, so their keys must not have changed since.
	Guarded bool
	// Claims has the keys that the rows take in each unique index of the table.
	Claims []protocol.Keys
}

// Commit makes the writes durable, all or none. It fails with 40001 if anyone has written a key of
// a Guarded write after basis's epoch, or if a table has been altered or dropped. Basis may be nil
// when nothing is Guarded.
func (c *Cluster) Commit(cancel *env.Cancel, basis *Snapshot, writes []Write) error {
	return c.commit(cancel, basis, Carried{Writes: writes})
}

func (c *Cluster) commit(cancel *env.Cancel, basis *Snapshot, carried Carried) error {
	for {
		l, err := c.connected(cancel)
		if err != nil {
			return err
		}
		object, release := l.NewObject()
		request, err := c.upload(cancel, object, carried)
		if err != nil || len(request.Writes) == 0 && request.Advance == nil {
			release()
			return err
		}
		if c.env.Fault("dml.stall_after_upload") {
			env.WaitAny(c.env, time.Second, cancel)
		}
		if l.Closed.Err() != nil {
			continue // nothing was sent, and only this session could have committed the object
		}
		if basis != nil {
			request.ReadAt = basis.readAt()
		}
		_, err = l.change(cancel, protocol.Request{Write: request}, release)
		return err
	}
}

func (c *Cluster) upload(cancel *env.Cancel, object string, carried Carried) (*protocol.Write, error) {
	upload := c.store.NewUpload(object)
	advance, err := c.advanceOf(upload, carried)
	if err != nil {
		return nil, err
	}
	request := &protocol.Write{Advance: advance}
	for _, write := range carried.Writes {
		chunks := slices.DeleteFunc(slices.Clone(write.Chunks), func(c *types.Chunk) bool { return c.Rows == 0 })
		if len(chunks) == 0 {
			continue
		}
		rows := upload.AddAppended(types.ChunksEncoder(chunks))
		table := write.Table
		request.Writes = append(request.Writes, state.TableWrite{Table: table.ID, Version: table.Version, Rows: rows})
		request.Keys = append(request.Keys, write.Claims...)
		if hashes := write.keyHashes(); len(hashes) > 0 {
			request.Keys = append(request.Keys, protocol.Keys{Table: table.ID, Hashes: hashes, Guarded: write.Guarded})
		}
	}
	return request, env.Retry(c.env, cancel, "upload a write", upload.Finish)
}

// keyHashes returns the sorted hashes of the keys that another writer could also write.
func (w Write) keyHashes() []uint64 {
	key := make([]int, len(w.Table.Layout.Key))
	for i, column := range w.Table.Layout.Key {
		key[i] = column.Column
	}
	var all, hashes []uint64
	for _, chunk := range w.Chunks {
		if freshRowIDs := chunk.Ops == nil && w.Table.Conflict.Action == catalog.NoConflict; !freshRowIDs {
			hashes = types.Hash(hashes[:0], chunk.Select(key), chunk.Rows)
			all = append(all, hashes...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// RowIDs returns the first of n consecutive row ids that nobody else will get.
func (c *Cluster) RowIDs(cancel *env.Cancel, n int) (first int64, err error) {
	ids := &c.rowIDs
	if err := ids.Lock(c.env, cancel); err != nil {
		return 0, err
	}
	defer ids.Unlock()
	if ids.end-ids.next < int64(n) {
		block := int64(max(n, rowIDBlock))
		reply, err := c.ask(cancel, protocol.Request{RowIDs: block})
		if err != nil {
			return 0, err
		}
		ids.next, ids.end = reply.FirstRowID, reply.FirstRowID+block
	}
	first = ids.next
	ids.next += int64(n)
	return first, nil
}
