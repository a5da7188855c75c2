package rowstore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

type fixture struct {
	*Format
	options ScanOptions
	rows    [][]types.Datum
}

func smallValue(rng *rand.Rand) types.Datum {
	if rng.IntN(6) == 0 {
		return types.Null
	}
	return types.IntDatum(rng.Int64N(7) - 3)
}

// newFixture stores random pairs under a random layout.
func newFixture(t *testing.T, rng *rand.Rand) *fixture {
	layout := catalog.Layout{Distribution: rng.IntN(3), Unique: rng.IntN(2) == 0}
	for column := range 2 {
		layout.Key = append(layout.Key, types.SortKey{Column: column, Order: types.Order{Descending: rng.IntN(2) == 0, NullsFirst: rng.IntN(2) == 0}})
	}
	f := &fixture{Format: NewFormat(&catalog.Relation{Layout: layout, Columns: []catalog.Column{{Type: types.Int32}, {Type: types.Int64}}})}
	var batch storage.Batch
	seen := map[string]bool{}
	for range 40 {
		values := []types.Datum{smallValue(rng), smallValue(rng)}
		chunk, keys := types.NewChunk(f.types, 1), types.NewVector(types.Bytea, 1)
		chunk.AppendRow(types.Insert, values)
		f.EncodeKeys(keys, chunk)
		key, value, copies := append(f.VNodes(nil, chunk), keys.Bytes(0)...), types.AppendRow(nil, chunk.Columns, 0), 1
		if seen[string(key)] {
			continue
		}
		seen[string(key)] = true
		if f.Form == Counted {
			copies += rng.IntN(5)
			key, value = append(key, value...), AppendCopies(nil, int64(copies), len(value))
		}
		batch.Put(key, value)
		f.rows = append(f.rows, slices.Repeat([][]types.Datum{values}, copies)...)
	}
	store := storage.NewStore(storage.NewMemoryBucket(), storage.Options{})
	t.Cleanup(store.Close)
	ssts, err := store.NewUpload("unused").AddBatch(&batch, 1)
	if err != nil {
		t.Fatal(err)
	}
	f.options = ScanOptions{Store: store, Tree: (*storage.Tree)(nil).Add(ssts), Epoch: 1, Columns: []int{0, 1}, ChunkRows: 3}
	return f
}

// read scans the spans, starting a new scanner wherever the position is exact.
func (f *fixture) read(t *testing.T, spans []Span) (rows []string) {
	for len(spans) > 0 {
		f.options.Spans = spans
		scanner := f.Scan(f.options)
		for exact := false; !exact; spans, exact = scanner.Remaining() {
			chunk, err := scanner.Next()
			if err != nil {
				t.Fatal(err)
			}
			for i := 0; chunk != nil && i < chunk.Rows; i++ {
				rows = append(rows, fmt.Sprint(chunk.Row(i)))
			}
		}
		scanner.Close()
	}
	return slices.Sorted(slices.Values(rows))
}

func randomRange(rng *rand.Rand) (r Range) {
	for range rng.IntN(3) {
		r.Prefix = append(r.Prefix, smallValue(rng))
	}
	for _, bound := range []**types.Datum{&r.Lower, &r.Upper} {
		if len(r.Prefix) < 2 && rng.IntN(2) == 0 {
			*bound = new(smallValue(rng))
		}
	}
	r.LowerIncluded, r.UpperIncluded = rng.IntN(2) == 0, rng.IntN(2) == 0
	return r
}

func (r Range) contains(row []types.Datum) bool {
	atMost := func(a, b types.Datum, orEqual bool) bool {
		return !a.Null && !b.Null && (a.Int < b.Int || orEqual && a.Int == b.Int)
	}
	for i, value := range r.Prefix {
		if value.Null != row[i].Null || !value.Null && value.Int != row[i].Int {
			return false
		}
	}
	return (r.Lower == nil || atMost(*r.Lower, row[len(r.Prefix)], r.LowerIncluded)) &&
		(r.Upper == nil || atMost(row[len(r.Prefix)], *r.Upper, r.UpperIncluded))
}

func TestRangesYieldExactlyTheirRows(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		f := newFixture(t, rng)
		for range 20 {
			ranges := []Range{randomRange(rng), randomRange(rng)}[:1+rng.IntN(2)]
			var want []string
			for _, row := range f.rows {
				if slices.ContainsFunc(ranges, func(r Range) bool { return r.contains(row) }) {
					want = append(want, fmt.Sprint(row))
				}
			}
			slices.Sort(want)
			if got := f.read(t, f.Spans(ranges)); !slices.Equal(got, want) {
				t.Fatalf("seed %d, ranges %+v:\n got %v\nwant %v", seed, ranges, got, want)
			}
		}
	}
}
