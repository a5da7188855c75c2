package spill

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

func newPartitions(t *testing.T, key []int, chunkRows int) *Partitions {
	file, err := Create(env.Real(nil), explain)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(file.Close)
	return NewPartitions(key, chunkRows, file)
}

func takeAll(t *testing.T, p *Partitions) (pieces []Piece) {
	keep := func(piece Piece) error {
		pieces = append(pieces, piece)
		return nil
	}
	if err := p.TakeAll(keep, func() error { return nil }); err != nil {
		t.Fatal(err)
	}
	return pieces
}

func mustSpill(t *testing.T, p *Partitions) {
	if err := p.Spill(); err != nil {
		t.Fatal(err)
	}
}

func TestPartitionsComeByVNodeAndThenInOrder(t *testing.T) {
	p := newPartitions(t, []int{0}, 4)
	for tag := range int64(9) {
		p.Add(numbers(1, 2, 3, 4, 5, 1), tag)
		if tag%4 == 1 {
			mustSpill(t, p)
		}
	}
	var places []int64
	for _, piece := range takeAll(t, p) {
		for _, vnode := range types.VNodesOf(nil, piece.Chunk.Columns, piece.Chunk.Rows) {
			places = append(places, int64(vnode)<<8|piece.Tag)
		}
	}
	if len(places) != 54 || !slices.IsSorted(places) {
		t.Errorf("the vnodes and tags are %x", places)
	}
}

func TestACrowdedVNodeComesNearlySorted(t *testing.T) {
	const batches, batchRows, chunkRows = 5, 400, 10
	p := newPartitions(t, nil, chunkRows)
	p.SortBy([]types.SortKey{{Column: 0}})
	values := rand.New(rand.NewPCG(1, 1)).Perm(batches * batchRows)
	for i, value := range values {
		p.Add(numbers(int64(value)), 0)
		if i%batchRows == batchRows-1 {
			mustSpill(t, p)
		}
	}
	retraction := numbers(0)
	retraction.Ops = []types.Op{types.Delete}
	p.Add(retraction, 0)

	pieces := takeAll(t, p)
	if last := pieces[len(pieces)-1]; last.Chunk.Op(0) != types.Delete {
		t.Errorf("the retraction is not last")
	}
	var seen []int64
	for _, piece := range pieces[:len(pieces)-1] {
		own := piece.Chunk.Columns[0].Ints
		ahead := len(slices.DeleteFunc(slices.Clone(seen), func(value int64) bool { return value < own[0] }))
		if ahead > batches*chunkRows {
			t.Fatalf("%d greater values came before %d", ahead, own[0])
		}
		seen = append(seen, own...)
	}
	if len(seen) != len(values) {
		t.Errorf("%d of %d rows came back", len(seen), len(values))
	}
}
