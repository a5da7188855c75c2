package joinstate

import (
	"cmp"
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// largeHashed holds one large key of a hashedRows. It is stored flat, however large it is.
//
// The rows with one hash are a piece, which is cached and evicted by itself. A piece is a set whose key is
// the join key followed by the hash, and whose rows have no sort key: that gives a flat set's stored keys.
// The pieces that are not cached are read from storage for each change that they pair with.
type largeHashed struct {
	table  opstate.Backing
	pieces *opstate.Cache
	sets   *multiset.Sets
	// prefix is the vnode and the join key.
	prefix []byte
	// atLeast is no more than the number of rows, and is zero only if that is. A count stops at countedRows.
	atLeast, countedRows int64
	// partial says that some pieces may be only in storage, and busy that rows have come since the last eviction.
	partial, busy bool

	// queued has the changes that are yet to be stored, keys their pieces' keys, and ids those pieces.
	queued []queuedChange
	keys   *types.Vector
	ids    []int32
}

type queuedChange struct {
	row    []byte
	weight int64
}

// newLargeHashed takes a key whose rows are all in storage, or else one that is about to be given them all.
func newLargeHashed(side Side, id int32, stored bool) *largeHashed {
	k := &largeHashed{
		table: side.Table.AssumingEmpty(!stored), pieces: opstate.NewCache(side.Host, nil),
		prefix: slices.Clone(side.Cache.Prefix(id)), partial: stored, keys: dense.NewBytes(),
		countedRows: int64(side.Host.ChunkRows()),
	}
	k.sets = multiset.New(side.Host, k.pieces, k.table, multiset.Options{})
	return k
}

// queue takes a change whose row stays valid until storeQueued.
func (k *largeHashed) queue(hash, row []byte, weight int64) {
	k.keys.Data = append(k.keys.Data, k.prefix[1:]...)
	k.keys.AppendBytes(hash)
	k.queued = append(k.queued, queuedChange{row, weight})
}

// findQueued appends the ranges that storeQueued, which must follow, is going to read.
func (k *largeHashed) findQueued(ranges []opstate.Range) []opstate.Range {
	var fresh []int32
	k.ids, fresh = k.pieces.FindKeys(k.keys, len(k.queued))
	for _, row := range fresh {
		k.pieces.SetVNode(k.ids[row], k.prefix[0])
		if k.pieces.MayHold(k.table, k.ids[row]) {
			ranges = append(ranges, opstate.PrefixRange(k.pieces.Prefix(k.ids[row])))
		}
	}
	k.sets.Grow()
	return ranges
}

func (k *largeHashed) storeQueued() error {
	err := k.sets.Load(k.ids...)
	for i := 0; i < len(k.ids) && err == nil; i++ {
		err = k.sets.Add(k.ids[i], nil, k.queued[i].row, k.queued[i].weight)
		k.atLeast += k.queued[i].weight
	}
	k.queued, k.busy = nil, true
	dense.Truncate(k.keys)
	if err != nil || k.atLeast > 0 {
		return err
	}
	return k.count()
}

var errCountedEnough = errors.New("joinstate: enough rows have been counted")

// count sets atLeast anew.
func (k *largeHashed) count() error {
	k.atLeast = 0
	err := k.each(func(_ []byte, copies int64, _ *multiset.Cursor) error {
		k.atLeast += copies
		if k.atLeast > k.countedRows {
			return errCountedEnough
		}
		return nil
	})
	if errors.Is(err, errCountedEnough) {
		return nil
	}
	return err
}

func (k *largeHashed) each(visit Visitor) (err error) {
	var cursor multiset.Cursor
	for piece := range int32(k.pieces.Len()) {
		cursor = k.sets.Cursor(piece, multiset.Current)
		if err := walkOn(&cursor, cursor.First(), visit); err != nil {
			return err
		}
	}
	if !k.partial {
		return nil
	}
	pieceEnd := len(k.prefix) + rowHashBytes
	scanErr := k.table.Scan(k.prefix, opstate.PrefixEnd(k.prefix), func(key, value []byte) bool {
		fields := opstate.FieldReader{Rest: value}
		copies := fields.Number()
		fields.Number() // the matches
		if len(key) < pieceEnd {
			fields.Fail()
		}
		err = fields.Err
		if err == nil && !k.pieces.Has(key[1:pieceEnd]) {
			err = visit(slices.Clone(fields.Rest), copies, nil)
		}
		return err == nil
	})
	return cmp.Or(err, scanErr)
}

func (k *largeHashed) flush() {
	for _, piece := range k.pieces.TakeDirty() {
		k.sets.Flush(piece)
		k.pieces.MarkClean(piece, k.sets.Size(piece, multiset.Current) == 0)
	}
}

// shrink evicts nothing before the checkpoint that made the key large has committed. From then on,
// storage is right about every piece that is not cached.
func (k *largeHashed) shrink(share float64) {
	kept, shrunk := k.pieces.Shrink(share)
	k.sets.FollowShrink(kept, shrunk, share)
	k.partial = k.partial || shrunk && share > 0
}
