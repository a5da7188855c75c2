package compute

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/stream"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// deferredChunksPerRead bounds one read of deferred rows.
const deferredChunksPerRead = 256

// The second byte of a key in deferredRows.
const (
	sortedChunk   = 0
	unsortedChunk = 1
)

// deferredRows is the state table in which a fragment's deferred rows outlast a checkpoint. They are taken
// in the order of their keys, which is that of spill.Partitions, and are then deleted:
//
//	vnode | 0 | start of the first row's sort key | checkpoint (8) | serial (4)  ->  Exchange node (4) | chunk
//	vnode | 1 | checkpoint (8) | serial (4)                                      ->  Exchange node (4) | chunk
type deferredRows struct {
	table *table
	// used says that this run has found or added rows.
	used bool
	// writtenIn is the last checkpoint that added rows, and serial counts its chunks.
	writtenIn uint64
	serial    uint32
	// takenThrough is the last key that was taken. Reads may not show its deletion yet.
	takenThrough []byte
	encoded      []byte
}

// A leafChunk is rows for one leaf.
type leafChunk struct {
	leaf  int
	chunk *types.Chunk
}

// hasAny reports whether the vnodes from first to last have committed rows.
func (r *deferredRows) hasAny(first, last types.VNode) (found bool, err error) {
	if r.table.Empty() {
		return false, nil
	}
	err = r.table.Scan([]byte{first}, opstate.PrefixEnd([]byte{last}), func(_, _ []byte) bool {
		found = true
		return false
	})
	r.used = found
	return found, err
}

func (r *deferredRows) add(vnode types.VNode, leaf int, piece spill.Piece) {
	if checkpoint := r.table.host.Checkpoint(); checkpoint != r.writtenIn {
		r.writtenIn, r.serial = checkpoint, 0
	}
	key := []byte{vnode, unsortedChunk}
	// Once a vnode is being taken, only an unsorted chunk's key is sure to come after takenThrough.
	if piece.Start != nil && !r.hasBegunTaking(vnode) {
		key = append([]byte{vnode, sortedChunk}, piece.Start...)
	}
	key = binary.BigEndian.AppendUint64(key, r.writtenIn)
	key = binary.BigEndian.AppendUint32(key, r.serial)
	r.serial++
	r.used = true
	r.encoded = types.AppendChunk(binary.BigEndian.AppendUint32(r.encoded[:0], uint32(leaf)), piece.Chunk)
	r.table.Put(key, r.encoded)
}

func (r *deferredRows) hasBegunTaking(vnode types.VNode) bool {
	return len(r.takenThrough) > 0 && r.takenThrough[0] == vnode
}

// take returns and deletes the oldest rows of a vnode, about maxBytes by weight, and reports whether more may follow.
// The vnodes must be taken in order.
func (r *deferredRows) take(vnode types.VNode, maxBytes int64) (taken []leafChunk, more bool, err error) {
	h := r.table.host
	if r.writtenIn > h.Committed() {
		if err := h.overflow.awaitCommits(); err != nil {
			return nil, false, err
		}
	}
	unread := storage.KeyRange{Lower: []byte{vnode}, Upper: opstate.PrefixEnd([]byte{vnode}), Limit: deferredChunksPerRead}
	if r.hasBegunTaking(vnode) {
		unread.Lower = append(bytes.Clone(r.takenThrough), 0)
	}
	var decodeErr error
	err = r.table.ScanAll([]storage.KeyRange{unread}, func(_ int, key, value []byte) bool {
		rows := leafChunk{leaf: int(binary.BigEndian.Uint32(value))}
		rows.chunk, _, decodeErr = types.DecodeChunk(bytes.Clone(value[4:]), nil)
		if decodeErr != nil {
			return false
		}
		taken = append(taken, rows)
		r.takenThrough = append(r.takenThrough[:0], key...)
		r.table.Delete(key)
		maxBytes -= stream.Weight(int64(rows.chunk.Rows), int64(len(value)))
		more = maxBytes <= 0 || len(taken) == deferredChunksPerRead
		return !more
	})
	return taken, more, cmp.Or(err, decodeErr)
}
