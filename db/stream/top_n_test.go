package stream

import (
	"fmt"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

func topNNode(spec plan.TopN, appendOnly bool) *plan.Node {
	n := &plan.Node{ID: 2, Inputs: []*plan.Node{leaf(1, appendOnly)}, Types: inputTypes, TopN: &spec}
	if spec.Ranked {
		n.Types = append(slices.Clone(inputTypes), types.Int64)
	}
	return n
}

func naiveTopN(spec plan.TopN, shown dense.Span, input []testRow) (rows []testRow) {
	for _, group := range sortedGroups(input, spec.PartitionBy, spec.OrderBy) {
		var place int64
		for i, row := range group {
			if !spec.WithTies || i > 0 && keyOf(inputTypes, row, spec.OrderBy...) != keyOf(inputTypes, group[i-1], spec.OrderBy...) {
				place = int64(i)
			}
			if int64(i) < shown.Start || place >= shown.End || shown.Len() == 0 {
				continue
			}
			if spec.Ranked {
				row = append(slices.Clone(row), types.IntDatum(place+1))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func TestTopNHistories(t *testing.T) {
	orders := [][]types.SortKey{{{Column: colValue, Order: types.Order{Descending: true}}}, ascending(colNumeric, colFlag), nil}
	for i, shown := range []dense.Span{dense.Between(0, 1), dense.Between(0, 5), dense.Between(2, 9), dense.Between(3, unlimited), dense.Between(2, 2)} {
		for variant := range 8 {
			spec := plan.TopN{OrderBy: orders[(i+variant)%3], Offset: bigint(shown.Start), WithTies: variant&1 != 0, Ranked: variant&2 != 0}
			if shown.End != unlimited {
				spec.Limit = bigint(shown.Len())
			}
			if (i+variant)%5 != 0 {
				spec.PartitionBy, spec.Distribution = []int{colKey}, []int{colKey}
			}
			t.Run(fmt.Sprintf("span %v variant %d", shown, variant), func(t *testing.T) {
				runHistories(t, scenario{
					node:   topNNode(spec, variant&4 != 0),
					routes: [][]int{spec.Distribution},
					model:  func(in [][]testRow) ([]testRow, map[string]int64) { return naiveTopN(spec, shown, in[0]), nil },
				})
			})
		}
	}
}
