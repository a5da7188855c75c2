package batch

import (
	"fmt"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/sql/plan"
)

func nestedLoops(j *plan.Join, left, right []row) (out []row) {
	matches := func(l, r row) bool {
		for _, key := range j.Keys {
			if l[key.Left] != r[key.Right] || l[key.Left] == null && !key.NullSafe {
				return false
			}
		}
		return j.Condition == nil || l[2] < r[2] && r[2] != null
	}
	nulls, rightMatched := row{null, null, null}, make([]bool, len(right))
	for _, l := range left {
		matched := false
		for i, r := range right {
			if matches(l, r) {
				matched, rightMatched[i] = true, true
				if j.Kind <= plan.Full {
					out = append(out, slices.Concat(l, r))
				}
			}
		}
		if j.Kind == plan.Semi && matched || j.Kind == plan.Anti && !matched {
			out = append(out, l)
		} else if !matched && (j.Kind == plan.Left || j.Kind == plan.Full) {
			out = append(out, slices.Concat(l, nulls))
		}
	}
	for i, r := range right {
		if !rightMatched[i] && (j.Kind == plan.Right || j.Kind == plan.Full) {
			out = append(out, slices.Concat(nulls, r))
		}
	}
	return out
}

func TestJoinsAgainstNestedLoops(t *testing.T) {
	f := newFixture(t)
	keyings := [][]plan.JoinKey{nil, {{Left: 0, Right: 1}}, {{NullSafe: true}, {Left: 1, Right: 1}}}
	// With 4,500 right rows, the candidates of one left row span several chunks.
	for _, sizes := range [][2]int{{0, 0}, {0, 9}, {9, 0}, {60, 60}, {5, 4500}, {4500, 4}} {
		left, right := f.randomRows(sizes[0], 3, 5), f.randomRows(sizes[1], 3, 5)
		for kind := plan.Inner; kind <= plan.Anti; kind++ {
			for variant := range 2 * len(keyings) {
				j := &plan.Join{Kind: kind, Keys: keyings[variant/2], Output: []int{0, 1, 2, 3, 4, 5}}
				if variant%2 == 1 {
					j.Condition = call("<", column(2), column(5))
					j.Range = &plan.JoinRange{Bounds: []plan.Comparison{{Op: "<", Left: column(2), Right: column(5)}}}
				}
				if kind > plan.Full {
					j.Output = j.Output[:3]
				}
				root := f.node(plan.Node{Join: j}, bigints(len(j.Output)), f.table(3, left), f.table(3, right))
				f.expect(fmt.Sprintf("kind %d, variant %d, sizes %v", kind, variant, sizes), root, nestedLoops(j, left, right))
			}
		}
	}
}
