package stream

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/types"
)

// joinBags keeps a side's rows in bags. Where a key may become large their sort key is a hash
// of the row, by which one row of it can be found in storage.
type joinBags struct {
	*bags
	countsMatches, hashed bool
}

const rowHashBytes = 4

func rowHash(row []byte) (hash [rowHashBytes]byte) {
	binary.BigEndian.PutUint32(hash[:], uint32(xxh3.Hash(row)))
	return hash
}

func (b joinBags) load(id int32, limit int64) (bool, error) { return b.loadAtMost(id, limit) }

func (b joinBags) store(id int32, row []byte, weight int64) int32 {
	if !b.hashed {
		return b.add(id, nil, row, weight)
	}
	hash := rowHash(row)
	return b.add(id, hash[:], row, weight)
}

func (b joinBags) count(id int32) int64 { return b.size(id, current) }

func (b joinBags) each(id int32, visit rowVisitor) error { return b.eachIn(b.roots[id], visit) }

func (b joinBags) eachIn(n int32, visit rowVisitor) error {
	for ; b.nodes[n].total[current] > 0; n = b.nodes[n].right {
		node := &b.nodes[n]
		// The visitor may change the matches of any node, and flush must find it.
		node.touched = node.touched || b.countsMatches
		if err := b.eachIn(node.left, visit); err != nil {
			return err
		}
		if node.copies[current] > 0 {
			if err := visit(b.row(n), node.copies[current], n); err != nil {
				return err
			}
		}
	}
	return nil
}

// largeBag holds one large key of a joinBags. The rows with one hash are a piece, which is cached
// and evicted by itself. The pieces that are not cached are read from storage for each change that
// they pair with.
type largeBag struct {
	pieces *cache
	bags   joinBags
	prefix []byte
	rows   int64
	// partial says that some pieces may be only in storage, and uncounted that rows leaves them out.
	partial, uncounted bool
	key                *types.Vector
}

func (b joinBags) enlarge(id int32) largeKey {
	root, table := b.roots[id], b.table
	unloaded := root == notLoaded
	table.startedEmpty = !unloaded
	large := &largeBag{pieces: newCache(b.cache.host), prefix: slices.Clone(b.cache.prefix(id)), partial: unloaded, uncounted: unloaded, key: newBytes()}
	large.bags = joinBags{bags: newBags(large.pieces, table)}
	b.handOver(root, large)
	b.releaseAll(root)
	b.roots[id] = 0
	return large
}

func (b joinBags) handOver(n int32, to *largeBag) {
	for ; n > 0; n = b.nodes[n].right {
		b.handOver(b.nodes[n].left, to)
		piece := to.find(b.sortKey(n))
		to.bags.roots[piece] = to.bags.restore(to.bags.roots[piece], nil, b.row(n), b.nodes[n])
		to.rows += b.nodes[n].copies[current]
	}
}

// pieceKey returns the join key followed by a hash, valid until the next call.
func (l *largeBag) pieceKey(hash []byte) []byte {
	truncate(l.key)
	l.key.Data = append(l.key.Data, l.prefix[1:]...)
	l.key.AppendBytes(hash)
	return l.key.Bytes(0)
}

func (l *largeBag) find(hash []byte) (piece int32) {
	l.pieceKey(hash)
	ids, _ := l.pieces.findKeys(l.key, 1)
	l.pieces.entries[ids[0]].vnode = l.prefix[0]
	l.bags.grow()
	return ids[0]
}

func (l *largeBag) load() error {
	if !l.uncounted {
		return nil
	}
	l.uncounted = false
	return scanBag(l.bags.table, l.prefix, func(_, _ []byte, stored bagNode) bool {
		l.rows += stored.copies[current]
		return true
	})
}

func (l *largeBag) store(row []byte, weight int64) error {
	hash := rowHash(row)
	piece := l.find(hash[:])
	if err := l.bags.bags.load(piece); err != nil {
		return err
	}
	l.bags.add(piece, nil, row, weight)
	l.rows += weight
	return nil
}

func (l *largeBag) count() int64 { return l.rows }

func (l *largeBag) each(visit rowVisitor) (err error) {
	for piece := range int32(l.pieces.len()) {
		if err := l.bags.each(piece, visit); err != nil {
			return err
		}
	}
	if !l.partial {
		return nil
	}
	scanErr := scanBag(l.bags.table, l.prefix, func(hash, row []byte, stored bagNode) bool {
		if !l.pieces.index.has(l.pieceKey(hash)) {
			err = visit(slices.Clone(row), stored.copies[current], 0)
		}
		return err == nil
	})
	return cmp.Or(err, scanErr)
}

func (l *largeBag) flush() {
	for _, piece := range l.pieces.takeDirty() {
		l.bags.flush(piece)
		l.pieces.settle(piece, l.bags.count(piece) == 0)
	}
}

// shrink evicts nothing before the checkpoint that made the key large has committed. From then on,
// storage is right about every piece that is not cached.
func (l *largeBag) shrink(share float64) {
	kept, shrunk := l.pieces.shrink(share)
	l.bags.follow(kept, shrunk)
	l.partial = l.partial || shrunk && share > 0
}

func (l *largeBag) memoryBytes() int64 { return l.pieces.memoryBytes() + l.bags.memoryBytes() }
