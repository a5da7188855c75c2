package analytic

import (
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/types"
)

// appendInts appends a function of each position of a span.
func appendInts(into *types.Vector, rows dense.Span, f func(position int64) int64) {
	for position := rows.Start; position < rows.End; position++ {
		into.Ints = append(into.Ints, f(position))
	}
}

type rowNumber struct{}

func (rowNumber) compute(_ *view, rows dense.Span, into *types.Vector, _ func(*sqlerr.Error)) {
	appendInts(into, rows, func(position int64) int64 { return position + 1 })
}

func (rowNumber) compare(_ *partition, r run) verdict { return sameIf(!r.moved()) }

type rank struct{}

func (rank) compute(v *view, rows dense.Span, into *types.Vector, _ func(*sqlerr.Error)) {
	appendInts(into, rows, func(position int64) int64 { return v.peersStart(position) + 1 })
}

func (rank) compare(p *partition, r run) verdict {
	return compareByPeers(p, r, agree(p.each(r.at, (*view).peersStart)), !r.moved())
}

// compareByPeers judges a run in which the peer group at one end has a result that depends on rows outside the run,
// and the other groups have results that depend on their positions.
func compareByPeers(p *partition, r run, endIsSame, restIsSame bool) verdict {
	if endIsSame == restIsSame || p.views[current].peersStart(r.last()[current]) <= r.at[current] {
		return sameIf(endIsSame)
	}
	return inDoubt
}

// share is percent_rank, or cume_dist if it counts through a row's peers.
type share struct{ throughPeers bool }

func (s share) of(v *view, position int64) float64 {
	if s.throughPeers {
		return float64(v.peersEnd(position)) / float64(v.size)
	}
	return float64(v.peersStart(position)) / float64(max(v.size-1, 1))
}

func (s share) compute(v *view, rows dense.Span, into *types.Vector, _ func(*sqlerr.Error)) {
	for position := rows.Start; position < rows.End; position++ {
		into.Floats = append(into.Floats, s.of(v, position))
	}
}

func (s share) compare(p *partition, r run) verdict {
	end := r.at
	if s.throughPeers {
		end = r.last()
	}
	endIsSame := s.of(&p.views[old], end[old]) == s.of(&p.views[current], end[current])
	return compareByPeers(p, r, endIsSame, !r.moved() && agree(p.sizes()))
}

type denseRank struct{ groups *tally }

func (d denseRank) of(v *view, position int64) int64 {
	if position == 0 {
		return 1
	}
	return d.groups.before(v, position+1)
}

func (d denseRank) compute(v *view, rows dense.Span, into *types.Vector, _ func(*sqlerr.Error)) {
	appendInts(into, rows, func(position int64) int64 { return d.of(v, position) })
}

func (d denseRank) compare(p *partition, r run) verdict { return sameIf(agree(p.each(r.at, d.of))) }

const invalidArgumentForNtile sqlerr.Code = "22014"

// ntile takes its argument from the first row that has one, as PostgreSQL does.
type ntile struct {
	column int
	values *tally
}

// A tiling is how ntile divides one view.
type tiling struct{ first, buckets, size int64 }

// These stand for results that are no bucket.
const (
	nullBucket   = 0
	failedBucket = -1
)

func (n ntile) tilingOf(v *view) tiling {
	t := tiling{first: n.values.find(v, 0), size: v.size}
	if t.first < v.size {
		t.buckets = v.datum(n.column, t.first).Int
	}
	return t
}

func (t tiling) bucket(position int64) int64 {
	position -= t.first
	switch {
	case position < 0:
		return nullBucket
	case t.buckets <= 0:
		return failedBucket
	}
	// The first few buckets are larger by one row.
	size, larger := t.size/t.buckets, t.size%t.buckets
	if position < larger*(size+1) {
		return position/(size+1) + 1
	}
	return (position-larger)/size + 1
}

func (n ntile) compute(v *view, rows dense.Span, into *types.Vector, fail func(*sqlerr.Error)) {
	t := n.tilingOf(v)
	for position := rows.Start; position < rows.End; position++ {
		bucket := t.bucket(position)
		into.Append(types.Datum{Int: bucket, Null: bucket == nullBucket || bucket == failedBucket})
		if bucket == failedBucket {
			fail(sqlerr.New(invalidArgumentForNtile, "argument of ntile must be greater than zero"))
		}
	}
}

func (n ntile) compare(p *partition, r run) verdict {
	was, is := n.tilingOf(&p.views[old]), n.tilingOf(&p.views[current])
	first := multiset.Pair{was.bucket(r.at[old]), is.bucket(r.at[current])}
	last := multiset.Pair{was.bucket(r.last()[old]), is.bucket(r.last()[current])}
	switch {
	case was == is && !r.moved():
		return same
	case first == last:
		return sameIf(agree(first))
	}
	return inDoubt
}
