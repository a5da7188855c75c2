package spill

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

const (
	// A vnode is crowded if it has more than one in crowdedShare of the rows in memory.
	crowdedShare = 32
	// startBytes is the most of a key that a Piece's Start has.
	startBytes = 64
)

// SortBy makes the rows of a crowded vnode come back nearly sorted. Each batch of them that was in memory
// together is sorted and cut into chunks, and the chunks of all batches are returned in the order of their
// first rows. That takes no merge, and yet a reader has only one chunk of each batch under way at a time.
//
// A batch with retractions stays as it is, and comes after the sorted ones. So none overtakes its insertion.
func (p *Partitions) SortBy(keys []types.SortKey) { p.order = keys }

// sortCrowded sorts a vnode's pieces that are in memory, which are the last, if it should.
func (p *Partitions) sortCrowded(pieces []Piece) []Piece {
	first := len(pieces)
	rows := 0
	for ; first > 0 && pieces[first-1].Chunk != nil; first-- {
		piece := pieces[first-1]
		retracts := slices.ContainsFunc(piece.Chunk.Ops, func(op types.Op) bool { return op.Weight() < 0 })
		if p.order == nil || retracts || piece.Tag != pieces[len(pieces)-1].Tag {
			return pieces
		}
		rows += piece.Chunk.Rows
	}
	if rows <= p.chunkRows || crowdedShare*int64(rows) <= p.rows {
		return pieces
	}
	return append(pieces[:first:first], p.sorted(pieces[first:], rows)...)
}

func (p *Partitions) sorted(pieces []Piece, rows int) (sorted []Piece) {
	type place struct{ piece, row int32 }
	var columns []int
	var orders []types.Order
	for _, key := range p.order {
		columns = append(columns, key.Column)
		orders = append(orders, key.Order)
	}
	keys := make([]*types.Vector, len(pieces))
	places := make([]place, 0, rows)
	for i, piece := range pieces {
		keys[i] = types.NewVector(types.Bytea, piece.Chunk.Rows)
		types.EncodeKeys(keys[i], piece.Chunk.Select(columns), orders, piece.Chunk.Rows)
		for row := range piece.Chunk.Rows {
			places = append(places, place{int32(i), int32(row)})
		}
	}
	keyAt := func(at place) []byte { return keys[at.piece].Bytes(int(at.row)) }
	slices.SortFunc(places, func(a, b place) int {
		if order := bytes.Compare(keyAt(a), keyAt(b)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.piece, b.piece), cmp.Compare(a.row, b.row))
	})
	for next := range slices.Chunk(places, p.chunkRows) {
		chunk := emptyLike(pieces[0].Chunk, len(next))
		for _, at := range next {
			chunk.AppendFrom(types.Insert, pieces[at.piece].Chunk, int(at.row))
		}
		start := keyAt(next[0])
		sorted = append(sorted, Piece{Chunk: chunk, Tag: pieces[0].Tag, Start: bytes.Clone(start[:min(len(start), startBytes)])})
	}
	return sorted
}

// compareStarts puts sorted pieces before the others.
func compareStarts(a, b Piece) int {
	if a.Start == nil || b.Start == nil {
		return cmp.Compare(len(b.Start), len(a.Start))
	}
	return bytes.Compare(a.Start, b.Start)
}
