package stream

import (
	"testing"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

func framed(call plan.AggregateCall, unit plan.FrameUnit, start, end plan.FrameBound) plan.WindowCall {
	return plan.WindowCall{AggregateCall: call, Frame: plan.Frame{Unit: unit, Start: start, End: end}}
}

func ignoringNulls(call plan.WindowCall) plan.WindowCall {
	call.IgnoreNulls = true
	return call
}

// After a restart, a change that alters a few result rows must read a few of its group's 400 pages.
func TestAColdChangeReadsFewPages(t *testing.T) {
	const (
		rows      = 3000
		mostReads = 32
		// These changes give a key, a value, a numeric and a text. All stored rows have the same text, and no numeric.
		atEnd    = "+ 0 9000 1 z"
		inMiddle = "+ 0 1500 NULL a"
		newPeer  = "+ 0 1500 NULL NULL"
	)
	byValue := ascending(colValue)
	grouped := func(call plan.AggregateCall) *plan.Node {
		return aggregateNode(plan.Aggregate{GroupBy: []int{colKey}, Calls: []plan.AggregateCall{call}}, false)
	}
	windowOf := func(call plan.WindowCall) *plan.Node {
		return windowNode(plan.Window{OrderBy: byValue, Calls: []plan.WindowCall{call}})
	}
	first, here, last := boundAt(-99), boundAt(0), boundAt(99)
	farBack := plan.FrameBound{Kind: plan.Preceding, Offset: bigint(1000)}
	percentile := plan.AggregateCall{Name: "percentile_disc", Type: types.Int64, Args: []int{colFlag}, OrderBy: byValue}
	for name, c := range map[string]struct {
		node   *plan.Node
		change string
	}{
		"min":             {grouped(aggregateOf("min", colValue)), "- 0 0"},
		"last_value":      {grouped(orderedBy(aggregateOf("last_value", colText), byValue...)), atEnd},
		"percentile":      {grouped(percentile), atEnd},
		"mode":            {grouped(plan.AggregateCall{Name: "mode", Type: types.Int64, OrderBy: byValue}), inMiddle},
		"distinct sum":    {grouped(settled(distinctly(aggregateOf("sum", colValue)))), atEnd},
		"offset":          {topNNode(plan.TopN{OrderBy: byValue, Offset: bigint(2000), Limit: bigint(500)}, false), inMiddle},
		"no order":        {topNNode(plan.TopN{Offset: bigint(1000)}, false), inMiddle},
		"ties":            {topNNode(plan.TopN{OrderBy: ascending(colKey), Limit: bigint(1), WithTies: true, Ranked: true}, false), inMiddle},
		"rank":            {windowOf(windowFunction("rank", types.Int64)), atEnd},
		"dense_rank":      {windowOf(windowFunction("dense_rank", types.Int64)), newPeer},
		"lead":            {windowOf(windowFunction("lead", types.Int64, colValue, colKey)), inMiddle},
		"lag past NULLs":  {windowOf(ignoringNulls(windowFunction("lag", types.Numeric, colNumeric))), inMiddle},
		"running sum":     {windowOf(framed(aggregateOf("sum", colValue), plan.Range, first, here)), atEnd},
		"running count":   {windowOf(framed(aggregateOf("count", colText), plan.Rows, first, here)), newPeer},
		"running max":     {windowOf(framed(aggregateOf("max", colText), plan.Range, first, here)), inMiddle},
		"whole max":       {windowOf(framed(aggregateOf("max", colValue), plan.Rows, first, last)), inMiddle},
		"whole avg":       {windowOf(framed(aggregateOf("avg", colKey), plan.Rows, first, last)), inMiddle},
		"moving avg":      {windowOf(framed(aggregateOf("avg", colValue), plan.Range, boundAt(-2), boundAt(2))), inMiddle},
		"wide groups":     {windowOf(framed(aggregateOf("sum", colValue), plan.Groups, farBack, here)), atEnd},
		"first in frame":  {windowOf(framed(aggregateOf("first_value", colValue), plan.Range, first, here)), inMiddle},
		"last known":      {windowOf(ignoringNulls(framed(aggregateOf("last_value", colText), plan.Rows, first, here))), newPeer},
		"wide moving max": {windowOf(framed(aggregateOf("max", colValue), plan.Rows, farBack, here)), "+ 0 2700"},
	} {
		input := numbered(types.Insert, dense.Between(0, rows), true)
		change := c.change
		if name == "percentile" {
			half := types.Datum{Float: 0.5}
			c.node.Inputs[0].Types = append(inputTypes[:colFlag:colFlag], types.Float64)
			input.Columns[colFlag] = types.Repeat(types.Float64, half, rows)
			change += " 0.5"
		}
		s := newScript(t, c.node, nil)
		s.host.chunkRows = 128
		s.restart()
		s.run(1, input)
		s.restart()
		s.store.reads, s.store.writes = 0, 0
		s.apply(change)
		if s.store.reads > mostReads || s.store.writes > 16 || len(s.emitted) > 10 {
			t.Errorf("%s: %d reads, %d writes and %d changes", name, s.store.reads, s.store.writes, len(s.emitted))
		}
	}
}

func TestAChangeToEveryRowStreams(t *testing.T) {
	const rows = 10_000
	running := framed(aggregateOf("sum", colValue), plan.Rows, boundAt(-99), boundAt(0))
	s := newScript(t, windowNode(plan.Window{OrderBy: ascending(colValue), Calls: []plan.WindowCall{running}}), nil)
	s.host.chunkRows = 256
	s.restart()
	s.run(1, numbered(types.Insert, dense.Between(0, rows), true))
	whole := s.pipeline.MemoryBytes()
	var peak int64
	var emitted int
	s.pipeline = must(NewPipeline(s.node, s.host, func(c *types.Chunk) error {
		peak = max(peak, s.pipeline.MemoryBytes())
		emitted += c.Rows
		return nil
	}))
	s.apply("+ 0 -1")
	if emitted != 2*rows+1 || peak > whole/2 {
		t.Errorf("%d changes took %d bytes, and the whole partition takes %d", emitted, peak, whole)
	}
}

func TestColdGroupsAreReadTogether(t *testing.T) {
	const groups, rows = 30, 3000
	percentile := plan.AggregateCall{Name: "percentile_disc", Type: types.Int64, Args: []int{colFlag}, OrderBy: ascending(colValue)}
	byKey := []int{colKey}
	for name, node := range map[string]*plan.Node{
		"max":        aggregateNode(plan.Aggregate{GroupBy: byKey, Calls: []plan.AggregateCall{aggregateOf("max", colValue)}}, false),
		"percentile": aggregateNode(plan.Aggregate{GroupBy: byKey, Calls: []plan.AggregateCall{percentile}}, false),
		"top-n":      topNNode(plan.TopN{PartitionBy: byKey, OrderBy: ascending(colValue), Limit: bigint(50)}, false),
	} {
		node.Inputs[0].Types = append(inputTypes[:colFlag:colFlag], types.Float64)
		if node.TopN != nil {
			node.Types = node.Inputs[0].Types
		}
		inGroups := func(op types.Op, values dense.Span) *types.Chunk {
			c := numbered(op, values, false)
			for row := range c.Rows {
				c.Columns[colKey].Ints[row] %= groups
			}
			c.Columns[colFlag] = types.Repeat(types.Float64, types.Datum{Float: 0.5}, c.Rows)
			return c
		}
		s := newScript(t, node, nil)
		s.host.chunkRows = 128
		s.restart()
		s.run(1, inGroups(types.Insert, dense.Between(0, rows)))
		s.restart()
		s.store.scanBatches = 0
		s.run(1, inGroups(types.Delete, dense.Between(rows/4, rows/4+groups)))
		if s.store.scanBatches > 8 {
			t.Errorf("%s: a change to each of %d groups took %d batches of reads", name, groups, s.store.scanBatches)
		}
	}
}
