package stream

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

const benchmarkChunks = 128

// skewedChunks has about 16 rows a key. Keys rise with time, and half the rows go to a hot one.
func skewedChunks() (chunks []*types.Chunk) {
	r, text := rand.New(rand.NewPCG(1, 1)), types.TextDatum(strings.Repeat("x", 100))
	for i := range benchmarkChunks {
		c := types.NewChunk(inputTypes, types.ChunkRows)
		for row := range types.ChunkRows {
			key := int64(i*types.ChunkRows+row) / 16
			key -= key % 100
			if r.IntN(2) == 0 {
				key += r.Int64N(100)
			}
			c.AppendRow(types.Insert, testRow{types.IntDatum(key), types.IntDatum(r.Int64N(1000)), types.Null, text, types.BoolDatum(r.IntN(3) == 0)})
		}
		chunks = append(chunks, c)
	}
	return chunks
}

func benchmarkPipeline(node *plan.Node) (p *Pipeline, checkpoint func()) {
	store := newTestStore()
	store.discard = true
	p = must(NewPipeline(withLayouts(node), newTestHost(store), func(*types.Chunk) error { return nil }))
	return p, func() {
		must(0, p.Flush())
		store.committed, store.checkpoint = store.checkpoint, store.checkpoint+1
	}
}

// benchmarkSkewed feeds the first input. A second input gets one row for each key.
func benchmarkSkewed(b *testing.B, node *plan.Node) {
	chunks := skewedChunks()
	keys := numbered(types.Insert, dense.Between(0, benchmarkChunks*types.ChunkRows/16+100), false)
	b.ReportAllocs()
	for b.Loop() {
		p, checkpoint := benchmarkPipeline(node)
		if len(node.Inputs) > 1 {
			must(0, p.Push(2, keys))
		}
		for i, c := range chunks {
			must(0, p.Push(1, c))
			if i%64 == 63 {
				checkpoint()
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchmarkChunks*types.ChunkRows), "ns/row")
}

func BenchmarkJoin(b *testing.B) {
	condition := callOf("<", inputColumn(colValue), inputColumn(inputWidth+colValue))
	for _, appendOnly := range []bool{true, false} {
		for _, condition := range []*expr.Expr{nil, condition} {
			spec := plan.Join{Keys: []plan.JoinKey{{}}, Condition: condition, Output: []int{colKey, colValue, colText, inputWidth + colText}}
			b.Run(fmt.Sprintf("appendOnly=%t,condition=%t", appendOnly, condition != nil), func(b *testing.B) {
				benchmarkSkewed(b, joinNode(spec, appendOnly, appendOnly))
			})
		}
	}
}

func BenchmarkAggregate(b *testing.B) {
	plain := []plan.AggregateCall{aggregateOf("count"), flagged(aggregateOf("count")), aggregateOf("sum", colValue), aggregateOf("max", colValue)}
	count := distinctly(aggregateOf("count", colKey))
	for _, appendOnly := range []bool{true, false} {
		b.Run(fmt.Sprintf("grouped,appendOnly=%t", appendOnly), func(b *testing.B) {
			benchmarkSkewed(b, aggregateNode(plan.Aggregate{GroupBy: []int{colKey}, Distribution: []int{colKey}, Calls: plain}, appendOnly))
		})
		b.Run(fmt.Sprintf("distinct,appendOnly=%t", appendOnly), func(b *testing.B) {
			benchmarkSkewed(b, aggregateNode(plan.Aggregate{Calls: []plan.AggregateCall{count, flagged(count)}}, appendOnly))
		})
	}
}

func BenchmarkTopN(b *testing.B) {
	byKey := []int{colKey}
	benchmarkSkewed(b, topNNode(plan.TopN{PartitionBy: byKey, Distribution: byKey, OrderBy: ascending(colValue), Limit: bigint(1)}, true))
}

// BenchmarkOneChange deletes and restores a row among many that share its key.
func BenchmarkOneChange(b *testing.B) {
	for name, node := range statefulNodes() {
		for _, rows := range []int64{10_000, 1_000_000} {
			b.Run(fmt.Sprintf("%s,rows=%d", name, rows), func(b *testing.B) {
				p, checkpoint := benchmarkPipeline(node)
				must(0, p.Push(1, numbered(types.Insert, dense.Between(0, rows), true)))
				checkpoint()
				row := dense.Between(rows/2, rows/2+1)
				changes := []*types.Chunk{numbered(types.Delete, row, true), numbered(types.Insert, row, true)}
				for i := 0; b.Loop(); i++ {
					must(0, p.Push(1, changes[i%2]))
					checkpoint()
				}
			})
		}
	}
}

// BenchmarkSmallGroups gives each key three rows, in different chunks.
func BenchmarkSmallGroups(b *testing.B) {
	const keys = 100 * types.ChunkRows
	var chunks []*types.Chunk
	for first := int64(0); first < 3*keys; first += types.ChunkRows {
		c := numbered(types.Insert, dense.Between(first, first+types.ChunkRows), false)
		for row := range c.Rows {
			c.Columns[colKey].Ints[row] %= keys
		}
		chunks = append(chunks, c)
	}
	byKey := []int{colKey}
	latest := plan.TopN{PartitionBy: byKey, OrderBy: []types.SortKey{{Column: colValue, Order: types.Order{Descending: true}}}, Limit: bigint(1)}
	for name, node := range map[string]*plan.Node{
		"latest":          topNNode(latest, false),
		"latest,appended": topNNode(latest, true),
		"max":             aggregateNode(plan.Aggregate{GroupBy: byKey, Calls: []plan.AggregateCall{aggregateOf("max", colValue)}}, false),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p, checkpoint := benchmarkPipeline(node)
				for i, c := range chunks {
					must(0, p.Push(1, c))
					if i%50 == 49 {
						checkpoint()
					}
				}
				b.ReportMetric(float64(p.MemoryBytes())/keys, "bytes/group")
			}
		})
	}
}
