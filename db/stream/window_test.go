package stream

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

func windowNode(spec plan.Window) *plan.Node {
	n := &plan.Node{ID: 2, Inputs: []*plan.Node{leaf(1, false)}, Types: slices.Clone(inputTypes), Window: &spec}
	for _, call := range spec.Calls {
		n.Types = append(n.Types, call.Type)
	}
	return n
}

func windowFunction(name string, result types.Type, args ...int) plan.WindowCall {
	return plan.WindowCall{AggregateCall: plan.AggregateCall{Name: name, Type: result, Args: args}}
}

// boundAt is that many steps after the current row, or unbounded from 99 on.
func boundAt(steps int64) plan.FrameBound {
	switch {
	case steps <= -99:
		return plan.FrameBound{Kind: plan.UnboundedPreceding}
	case steps < 0:
		return plan.FrameBound{Kind: plan.Preceding, Offset: bigint(-steps)}
	case steps == 0:
		return plan.FrameBound{Kind: plan.CurrentRow}
	case steps < 99:
		return plan.FrameBound{Kind: plan.Following, Offset: bigint(steps)}
	}
	return plan.FrameBound{Kind: plan.UnboundedFollowing}
}

// naivePartition is sorted by colValue, and answers each call from its definition.
type naivePartition struct {
	rows []testRow
	// groups numbers the peer groups, and values rise in sort order, NULL being far from all else.
	groups, values []int64
}

func newNaivePartition(rows []testRow, order types.Order) naivePartition {
	p := naivePartition{rows: rows}
	for i, row := range rows {
		value, group := row[colValue].Int, int64(0)
		if order.Descending {
			value = -value
		}
		if row[colValue].Null {
			value = map[bool]int64{true: -1000, false: 1000}[order.NullsFirst]
		}
		if i > 0 {
			group = p.groups[i-1] + int64(cmp.Compare(value, p.values[i-1]))
		}
		p.groups, p.values = append(p.groups, group), append(p.values, value)
	}
	return p
}

func (p naivePartition) frame(f plan.Frame, i int) (rows []testRow) {
	steps := func(b plan.FrameBound) int64 {
		if b.Offset != nil {
			return int64(cmp.Compare(b.Kind, plan.CurrentRow)) * b.Offset.Value.Int
		}
		return int64(cmp.Compare(b.Kind, plan.CurrentRow)) * unlimited
	}
	for j, row := range p.rows {
		away := [...]int64{plan.Rows: int64(j - i), plan.Groups: p.groups[j] - p.groups[i], plan.Range: p.values[j] - p.values[i]}[f.Unit]
		peer := p.groups[j] == p.groups[i]
		excluded := [...]bool{plan.ExcludeCurrentRow: i == j, plan.ExcludeGroup: peer, plan.ExcludeTies: peer && i != j}[f.Exclude]
		amongNulls := f.Unit == plan.Range && peer && row[colValue].Null
		if (amongNulls || away >= steps(f.Start) && away <= steps(f.End)) && !excluded {
			rows = append(rows, row)
		}
	}
	return rows
}

func (p naivePartition) result(call plan.WindowCall, i int, errors map[string]int64) types.Datum {
	rank, _ := slices.BinarySearch(p.groups, p.groups[i])
	through, _ := slices.BinarySearch(p.groups, p.groups[i]+1)
	nth := func(rows []testRow, n int64, otherwise types.Datum) types.Datum {
		for _, row := range rows {
			if value := row[call.Args[0]]; !value.Null || !call.IgnoreNulls {
				n--
				if n == 0 {
					return value
				}
			}
		}
		return otherwise
	}
	reversed := func(rows []testRow) []testRow {
		rows = slices.Clone(rows)
		slices.Reverse(rows)
		return rows
	}
	own := p.rows[i]
	switch call.Name {
	case "row_number":
		return types.IntDatum(int64(i) + 1)
	case "rank":
		return types.IntDatum(int64(rank) + 1)
	case "dense_rank":
		return types.IntDatum(p.groups[i] + 1)
	case "cume_dist":
		return types.Datum{Float: float64(through) / float64(len(p.rows))}
	case "percent_rank":
		return types.Datum{Float: float64(rank) / float64(max(len(p.rows)-1, 1))}
	case "first_value":
		return nth(p.frame(call.Frame, i), 1, types.Null)
	case "lag":
		return nth(reversed(p.rows[:i]), 1, types.Null)
	case "lead":
		offset := own[call.Args[1]]
		if offset.Null {
			return types.Null
		} else if offset.Int < 0 {
			return nth(reversed(p.rows[:i]), -offset.Int, own[call.Args[2]])
		}
		if offset.Int == 0 {
			return own[call.Args[0]]
		}
		return nth(p.rows[i+1:], offset.Int, own[call.Args[2]])
	case "last_value":
		return nth(reversed(p.frame(call.Frame, i)), 1, types.Null)
	case "nth_value":
		if n := own[call.Args[1]]; !n.Null && n.Int <= 0 {
			errors["22016"]++
		}
		return nth(p.frame(call.Frame, i), own[call.Args[1]].Int, types.Null)
	}
	return fold(call.AggregateCall, p.frame(call.Frame, i))
}

func naiveWindow(spec plan.Window, input []testRow) (rows []testRow, errors map[string]int64) {
	errors = map[string]int64{}
	for _, group := range sortedGroups(input, spec.PartitionBy, spec.OrderBy) {
		p := newNaivePartition(group, spec.OrderBy[0].Order)
		for i, row := range group {
			row = slices.Clone(row)
			for _, call := range spec.Calls {
				row = append(row, p.result(call, i, errors))
			}
			rows = append(rows, row)
		}
	}
	return rows, errors
}

func TestWindowHistories(t *testing.T) {
	skipping := windowFunction("lag", types.Text, colText)
	skipping.IgnoreNulls = true
	callSets := [][]plan.WindowCall{
		{windowFunction("row_number", types.Int64)},
		{windowFunction("rank", types.Int64)},
		{windowFunction("dense_rank", types.Int64)},
		{windowFunction("cume_dist", types.Float64)},
		{windowFunction("lag", types.Text, colText)},
		{windowFunction("lead", types.Int64, colKey, colValue, colValue), windowFunction("rank", types.Int64)},
		{skipping},
		{windowFunction("dense_rank", types.Int64), windowFunction("lag", types.Text, colText)},
	}
	for unit := plan.Range; unit <= plan.Groups; unit++ {
		for _, end := range []int64{-2, 0, 1} {
			running := plan.Frame{Unit: unit, Start: boundAt(-99), End: boundAt(end)}
			callSets = append(callSets, []plan.WindowCall{
				{AggregateCall: flagged(aggregateOf("sum", colNumeric)), Frame: running},
				{AggregateCall: aggregateOf("array_agg", colValue), Frame: running},
			})
		}
		for i, ends := range [][2]int64{{-99, 0}, {-2, 1}, {1, 2}, {-3, -1}, {0, 99}, {0, 0}} {
			calls := []plan.WindowCall{
				{AggregateCall: flagged(aggregateOf("sum", colNumeric))},
				{AggregateCall: aggregateOf("max", colText)},
				windowFunction("last_value", types.Text, colText),
				windowFunction("nth_value", types.Numeric, colNumeric, colValue),
			}
			for j := range calls {
				calls[j].Frame = plan.Frame{Unit: unit, Start: boundAt(ends[0]), End: boundAt(ends[1]), Exclude: plan.FrameExclusion((i + j) % 2 * ((i + j + int(unit)) % 4))}
				calls[j].IgnoreNulls = j >= 2 && i%2 == 0
			}
			callSets = append(callSets, calls)
		}
	}
	for i, calls := range callSets {
		order := types.Order{Descending: i%2 == 1, NullsFirst: i%3 == 0}
		spec := plan.Window{PartitionBy: []int{colKey}, Distribution: []int{colKey}, OrderBy: []types.SortKey{{Column: colValue, Order: order}}, Calls: calls}
		t.Run(fmt.Sprintf("%d %s", i, calls[0].Name), func(t *testing.T) {
			runHistories(t, scenario{
				node:   windowNode(spec),
				routes: [][]int{spec.Distribution},
				model:  func(in [][]testRow) ([]testRow, map[string]int64) { return naiveWindow(spec, in[0]) },
			})
		})
	}
}

// A window computes every call for the rows that any of them may change. Only a call that is alone
// shows whether it overlooks some.
func TestWindowCallsAlone(t *testing.T) {
	ofFrames := []plan.WindowCall{
		windowFunction("first_value", types.Text, colText), windowFunction("last_value", types.Bool, colFlag),
		windowFunction("nth_value", types.Text, colText, colValue), windowFunction("nth_value", types.Text, colText, colKey),
	}
	for _, call := range []plan.AggregateCall{
		aggregateOf("max", colText), aggregateOf("min", colNumeric), flagged(aggregateOf("max", colValue)), aggregateOf("bool_or", colFlag),
		aggregateOf("any_value", colText), flagged(aggregateOf("count")), aggregateOf("sum", colNumeric), aggregateOf("avg", colValue),
	} {
		ofFrames = append(ofFrames, plan.WindowCall{AggregateCall: call})
	}
	others := []plan.WindowCall{
		windowFunction("percent_rank", types.Float64), windowFunction("lag", types.Text, colText),
		windowFunction("lead", types.Numeric, colNumeric, colValue, colNumeric), windowFunction("lead", types.Text, colText, colKey, colText),
	}
	r := rand.New(rand.NewPCG(1, 1))
	steps := []int64{-99, -99, -9, -3, -1, 0, 0, 1, 4, 9, 99, 99}
	for i := range 3 * (len(ofFrames) + len(others)) {
		call := slices.Concat(ofFrames, others)[i%(len(ofFrames)+len(others))]
		start, end := r.IntN(len(steps)-2), 2+r.IntN(len(steps)-2)
		call.Frame = plan.Frame{
			Unit: plan.FrameUnit(r.IntN(3)), Exclude: plan.FrameExclusion(r.IntN(2) * r.IntN(4)),
			Start: boundAt(steps[min(start, end)]), End: boundAt(steps[max(start, end)]),
		}
		call.IgnoreNulls = r.IntN(2) == 0
		order := types.Order{Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}
		spec := plan.Window{OrderBy: []types.SortKey{{Column: colValue, Order: order}}, Calls: []plan.WindowCall{call}}
		t.Run(fmt.Sprintf("%d %s", i, call.Name), func(t *testing.T) {
			runHistories(t, scenario{
				node:   windowNode(spec),
				routes: [][]int{nil},
				model:  func(in [][]testRow) ([]testRow, map[string]int64) { return naiveWindow(spec, in[0]) },
			})
		})
	}
}
