package opstate

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// A largeMultiset holds one large key of a joinMultisets. The rows with one hash are a piece, which is
// cached and evicted by itself. The pieces that are not cached are read from storage for each change
// that they pair with.
//
// A piece is an entry whose key is the join key followed by the hash, and whose rows have no sort
// key. That gives the very same stored keys as when the key was small.
type largeMultiset struct {
	pieces  *Cache
	rowSets joinMultisets
	// prefix is the vnode and the join key.
	prefix []byte
	rows   int64
	// partial says that some pieces may be only in storage, and uncounted that rows leaves them out.
	partial, uncounted bool
	key                *types.Vector
}

func (m joinMultisets) enlarge(id int32) largeKey {
	root, table := m.sets.roots[id], m.sets.table
	unloaded := root == notLoaded
	table.startedEmpty = !unloaded // if every piece is handed over, no new one needs a read
	large := &largeMultiset{
		pieces: NewCache(m.sets.cache.host, nil), prefix: slices.Clone(m.sets.cache.Prefix(id)),
		partial: unloaded, uncounted: unloaded, key: dense.NewBytes(),
	}
	large.rowSets = joinMultisets{sets: NewMultisets(large.pieces, table)}
	m.handOver(root, large)
	m.sets.releaseAll(root)
	m.sets.roots[id] = 0
	return large
}

// handOver copies the rows of a tree to their pieces.
func (m joinMultisets) handOver(n int32, to *largeMultiset) {
	for ; n > 0; n = m.sets.nodes[n].right {
		m.handOver(m.sets.nodes[n].left, to)
		piece := to.find(m.sets.SortKey(n))
		pieces := to.rowSets.sets
		pieces.roots[piece] = pieces.restore(pieces.roots[piece], nil, m.sets.Row(n), m.sets.nodes[n])
		to.rows += m.sets.nodes[n].copies[Current]
	}
}

// pieceKey returns the join key followed by a hash, valid until the next call.
func (l *largeMultiset) pieceKey(hash []byte) []byte {
	dense.Truncate(l.key)
	l.key.Data = append(l.key.Data, l.prefix[1:]...)
	l.key.AppendBytes(hash)
	return l.key.Bytes(0)
}

func (l *largeMultiset) find(hash []byte) (piece int32) {
	l.pieceKey(hash)
	ids, _ := l.pieces.FindKeys(l.key, 1)
	l.pieces.SetVNode(ids[0], l.prefix[0])
	l.rowSets.grow()
	return ids[0]
}

func (l *largeMultiset) load() error {
	if !l.uncounted {
		return nil
	}
	l.uncounted = false
	return scanMultiset(l.rowSets.sets.table, l.prefix, func(_, _ []byte, stored treeNode) bool {
		l.rows += stored.copies[Current]
		return true
	})
}

func (l *largeMultiset) store(row []byte, weight int64) error {
	hash := rowHash(row)
	piece := l.find(hash[:])
	if err := l.rowSets.sets.Load(piece); err != nil {
		return err
	}
	l.rowSets.sets.Add(piece, nil, row, weight)
	l.rows += weight
	return nil
}

func (l *largeMultiset) count() int64 { return l.rows }

func (l *largeMultiset) each(visit RowVisitor) (err error) {
	for piece := range int32(l.pieces.Len()) {
		if err := l.rowSets.each(piece, visit); err != nil {
			return err
		}
	}
	if !l.partial {
		return nil
	}
	scanErr := scanMultiset(l.rowSets.sets.table, l.prefix, func(hash, row []byte, stored treeNode) bool {
		if !l.pieces.Has(l.pieceKey(hash)) {
			err = visit(slices.Clone(row), stored.copies[Current], 0)
		}
		return err == nil
	})
	return cmp.Or(err, scanErr)
}

func (l *largeMultiset) flush() {
	for _, piece := range l.pieces.TakeDirty() {
		l.rowSets.flush(piece)
		l.pieces.MarkClean(piece, l.rowSets.count(piece) == 0)
	}
}

// shrink evicts nothing before the checkpoint that made the key large has committed. From then on,
// storage is right about every piece that is not cached.
func (l *largeMultiset) shrink(share float64) {
	kept, shrunk := l.pieces.Shrink(share)
	l.rowSets.follow(kept, shrunk)
	l.partial = l.partial || shrunk && share > 0
}

func (l *largeMultiset) memoryBytes() int64 { return l.pieces.MemoryBytes() + l.rowSets.memoryBytes() }
