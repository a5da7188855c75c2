package stream

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

func joinNode(spec plan.Join, leftAppends, rightAppends bool) *plan.Node {
	return &plan.Node{
		ID:     3,
		Inputs: []*plan.Node{leaf(1, leftAppends), leaf(2, rightAppends)},
		Types:  dense.Pick(slices.Concat(inputTypes, inputTypes), spec.Output),
		Join:   &spec,
	}
}

// quotientIsPositive is left.v / right.v > 0, which fails for some pairs.
func quotientIsPositive() *expr.Expr {
	return callOf(">", callOf("/", inputColumn(colValue), inputColumn(inputWidth+colValue)), bigint(0))
}

func naiveJoin(spec plan.Join, left, right []testRow) (rows []testRow, errors map[string]int64) {
	errors = map[string]int64{}
	matches := func(l, r testRow) bool {
		for _, key := range spec.Keys {
			a, b := l[key.Left], r[key.Right]
			if a.Null != b.Null || a.Null && !key.NullSafe || !a.Null && types.Compare(inputTypes[key.Left], a, b) != 0 {
				return false
			}
		}
		if spec.Condition == nil || l[colValue].Null || r[colValue].Null {
			return spec.Condition == nil
		}
		if r[colValue].Int == 0 {
			errors[string(sqlerr.DivisionByZero)]++
			return false
		}
		return l[colValue].Int/r[colValue].Int > 0
	}
	show := func(l, r testRow) { rows = append(rows, dense.Pick(slices.Concat(l, r), spec.Output)) }
	nulls, rightMatched := dense.Extend(nil, inputWidth, types.Null), make([]bool, len(right))
	for _, l := range left {
		matched := false
		for i, r := range right {
			if matches(l, r) {
				matched, rightMatched[i] = true, true
				if spec.Kind < plan.Semi {
					show(l, r)
				}
			}
		}
		if matched && spec.Kind == plan.Semi || !matched && (spec.Kind == plan.Left || spec.Kind == plan.Full || spec.Kind == plan.Anti) {
			show(l, nulls)
		}
	}
	for i, r := range right {
		if !rightMatched[i] && (spec.Kind == plan.Right || spec.Kind == plan.Full) {
			show(nulls, r)
		}
	}
	return rows, errors
}

func TestJoinHistories(t *testing.T) {
	keySets := [][]plan.JoinKey{
		{{Left: colKey, Right: colKey}},
		{{Left: colKey, Right: colValue, NullSafe: true}, {Left: colNumeric, Right: colNumeric}},
		nil,
	}
	for kind := plan.Inner; kind <= plan.Anti; kind++ {
		for variant := range 8 {
			spec := plan.Join{Kind: kind, Keys: keySets[(variant+int(kind))%3], Output: []int{colNumeric, colKey}}
			if kind < plan.Semi {
				spec.Output = []int{inputWidth + colText, colNumeric, inputWidth + colFlag, colNumeric}
			}
			if spec.Keys == nil && variant%2 == 0 {
				spec.Output = nil
			}
			if variant&4 != 0 {
				spec.Condition = quotientIsPositive()
			}
			routes := make([][]int, 2)
			for _, key := range spec.Keys {
				routes[0], routes[1] = append(routes[0], key.Left), append(routes[1], key.Right)
			}
			t.Run(fmt.Sprintf("kind %d variant %d", kind, variant), func(t *testing.T) {
				runHistories(t, scenario{
					node:   joinNode(spec, variant&1 != 0, variant&2 != 0),
					routes: routes,
					model:  func(in [][]testRow) ([]testRow, map[string]int64) { return naiveJoin(spec, in[0], in[1]) },
				})
			})
		}
	}
}

// One key's rows need not fit in memory, however they came to be there.
func TestJoinEvictsWithinALargeKey(t *testing.T) {
	const rows, perCheckpoint = 4000, 200
	for _, appends := range []bool{false, true} {
		spec := plan.Join{Kind: plan.Inner, Keys: []plan.JoinKey{{Left: colKey, Right: colKey}}, Output: []int{colValue, colText}}
		store, node := newTestStore(), joinNode(spec, appends, false)
		host := newTestHost(store)
		host.chunkRows = 10
		var sum int64
		start := func() *Pipeline {
			return must(NewPipeline(withLayouts(node), host, func(c *types.Chunk) error {
				for row := range c.Rows {
					sum += c.Op(row).Weight() * c.Columns[0].Ints[row]
				}
				return nil
			}))
		}
		p := start()
		step := func(leaf int, first, n int64) {
			c := types.NewChunk(inputTypes, 0)
			for v := first; v < first+n; v++ {
				c.AppendRow(types.Insert, testRow{types.IntDatum(1), types.IntDatum(v), types.Null, types.TextDatum(strings.Repeat("x", 1000)), types.Null})
			}
			if err := errors.Join(p.Push(leaf, c), p.Flush()); err != nil {
				t.Fatal(err)
			}
			p.Evict(0)
			store.commit(store.checkpoint)
			store.checkpoint++
			if held := p.MemoryBytes(); held > rows*1000/4 {
				t.Fatalf("append-only %v: %d bytes are held", appends, held)
			}
		}
		for first := int64(1); first <= rows; first += perCheckpoint {
			step(1, first, perCheckpoint)
		}
		step(2, 0, 1)
		p = start()
		step(2, 1, 1)
		if want := int64(rows * (rows + 1)); sum != want {
			t.Errorf("append-only %v: the pairs sum to %d, want %d", appends, sum, want)
		}
	}
}
