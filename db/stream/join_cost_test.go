package stream

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// joinRig runs one join, and counts what it reads and emits. Each step is a checkpoint that commits.
type joinRig struct {
	*testHost
	node     *plan.Node
	pipeline *Pipeline
	// A call is one round trip to storage, and bytesRead adds up the values that calls have given.
	calls, bytesRead int
	// emitted counts changes, and shown the rows that they add up to.
	emitted, shown int64
	// mostBytes is the most memory that the join has held while it emitted.
	mostBytes int64
}

func newJoinRig(node *plan.Node, chunkRows int) *joinRig {
	r := &joinRig{testHost: newTestHost(newTestStore()), node: withLayouts(node)}
	r.restart(chunkRows)
	return r
}

func (r *joinRig) restart(chunkRows int) {
	r.chunkRows = chunkRows
	r.calls, r.bytesRead, r.emitted, r.mostBytes = 0, 0, 0, 0
	r.pipeline = must(NewPipeline(r.node, r, func(c *types.Chunk) error {
		r.mostBytes = max(r.mostBytes, r.pipeline.MemoryBytes())
		for row := range c.Rows {
			r.emitted++
			r.shown += c.Op(row).Weight()
		}
		return nil
	}))
}

func (r *joinRig) step(input int, c *types.Chunk) {
	must(0, r.pipeline.Push(r.node.Inputs[input].ID, c))
	must(0, r.pipeline.Flush())
	r.store.commit(r.store.checkpoint)
	r.store.checkpoint++
}

func (r *joinRig) Table(node, n int) opstate.Table {
	return countedJoinTable{r.testHost.Table(node, n), r}
}

type countedJoinTable struct {
	opstate.Table
	rig *joinRig
}

func (t countedJoinTable) Scan(lower, upper []byte, visit func(key, value []byte) bool) error {
	return t.ScanAll([]opstate.Range{{Lower: lower, Upper: upper}}, func(_ int, key, value []byte) bool { return visit(key, value) })
}

func (t countedJoinTable) ScanAll(ranges []opstate.Range, visit func(index int, key, value []byte) bool) error {
	t.rig.calls++
	return t.Table.ScanAll(ranges, func(index int, key, value []byte) bool {
		t.rig.bytesRead += len(value)
		return visit(index, key, value)
	})
}

// eachJoinShape covers every layout of both sides. The condition, if there is one, is that the values are equal.
func eachJoinShape(t *testing.T, test func(t *testing.T, node *plan.Node)) {
	for _, kind := range []plan.JoinKind{plan.Inner, plan.Full, plan.Semi, plan.Anti} {
		for _, condition := range []*expr.Expr{nil, callOf("=", inputColumn(colValue), inputColumn(inputWidth+colValue))} {
			for _, appends := range []bool{false, true} {
				spec := plan.Join{Kind: kind, Keys: []plan.JoinKey{{}}, Condition: condition, Output: []int{colValue}}
				if kind < plan.Semi {
					spec.Output = append(spec.Output, inputWidth+colValue)
				}
				t.Run(fmt.Sprintf("kind %d, condition %v, append-only %v", kind, condition != nil, appends), func(t *testing.T) {
					test(t, joinNode(spec, appends, appends))
				})
			}
		}
	}
}

func underOneKey(op types.Op, from, to int64) *types.Chunk {
	return numbered(op, dense.Between(from, to), true)
}

func TestJoinChangeReadsLittleOfItsOwnKey(t *testing.T) {
	eachJoinShape(t, func(t *testing.T, node *plan.Node) {
		for input := range 2 {
			bytesRead := func(rows int64) int {
				r := newJoinRig(node, 8)
				for from := int64(0); from < rows; from += 100 {
					r.step(input, underOneKey(types.Insert, from, from+100))
				}
				r.restart(8)
				r.step(input, underOneKey(types.Insert, rows, rows+1))
				return r.bytesRead
			}
			if few, many := bytesRead(100), bytesRead(1600); many > 3*few {
				t.Errorf("input %d: a change reads %d bytes among 100 rows, and %d among 1,600", input, few, many)
			}
		}
	})
}

func TestJoinWalksOnlyWhenTheCountCrossesZero(t *testing.T) {
	const rows = 300
	for _, kind := range []plan.JoinKind{plan.Semi, plan.Anti} {
		r := newJoinRig(joinNode(plan.Join{Kind: kind, Keys: []plan.JoinKey{{}}, Output: []int{colValue}}, false, false), 8)
		r.step(0, underOneKey(types.Insert, 0, rows))
		r.step(1, underOneKey(types.Insert, 0, 1))
		r.restart(8)
		update := underOneKey(types.Insert, 0, 2)
		update.Ops = []types.Op{types.UpdateDelete, types.UpdateInsert}
		r.step(1, update)
		r.step(1, underOneKey(types.Insert, 2, 3))
		r.step(1, underOneKey(types.Delete, 1, 2))
		if r.emitted != 0 || r.calls != 1 {
			t.Errorf("kind %d: changes that leave a match emitted %d rows and made %d reads", kind, r.emitted, r.calls)
		}
		r.step(1, underOneKey(types.Delete, 2, 3))
		if r.emitted != rows {
			t.Errorf("kind %d: losing the last match emitted %d rows", kind, r.emitted)
		}
	}
}

func TestJoinReadsAChunksKeysTogether(t *testing.T) {
	const keys, rowsOfKey = 20, 10 // with chunks of 16 rows, a key has two levels of pages
	eachJoinShape(t, func(t *testing.T, node *plan.Node) {
		round := func(n int64) *types.Chunk {
			c := numbered(types.Insert, dense.Between(0, keys), false)
			for row := range c.Rows {
				c.Columns[colValue].Ints[row] = n
			}
			return c
		}
		r := newJoinRig(node, 16)
		for n := range int64(rowsOfKey) {
			r.step(0, round(n))
			r.step(1, round(n))
		}
		for input := range 2 {
			r.restart(16)
			r.step(input, round(rowsOfKey))
			if r.calls > 8 {
				t.Errorf("input %d: %d keys took %d round trips", input, keys, r.calls)
			}
		}
	})
}

func TestJoinStreamsAChangeToManyCountsOfMatches(t *testing.T) {
	const rows = 1000
	condition := callOf(">=", inputColumn(colValue), inputColumn(inputWidth+colValue))
	r := newJoinRig(joinNode(plan.Join{Kind: plan.Semi, Keys: []plan.JoinKey{{}}, Condition: condition, Output: []int{colValue}}, false, false), 32)
	r.step(0, underOneKey(types.Insert, 0, rows))
	whole := r.pipeline.MemoryBytes()
	r.overflowBytes = int(whole / 16)
	r.restart(32)
	r.step(1, underOneKey(types.Insert, 0, 2))
	if r.shown != rows || r.mostBytes > whole/3 {
		t.Errorf("%d rows are shown, and %d of %d bytes were held", r.shown, r.mostBytes, whole)
	}
	r.step(1, underOneKey(types.Delete, 0, 1))
	if r.shown != rows-1 {
		t.Errorf("%d rows are shown", r.shown)
	}
}

func TestJoinEndsChunksOfWideRowsByBytes(t *testing.T) {
	wide := chunkOf(inputTypes, testRow{types.IntDatum(0), types.Null, types.Null, types.TextDatum(strings.Repeat("x", 100_000)), types.Null})
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		var rows, mostBytes int
		node := withLayouts(joinNode(plan.Join{Keys: []plan.JoinKey{{}}, Output: []int{colText}}, false, false))
		p := must(NewPipeline(node, newTestHost(newTestStore()), func(c *types.Chunk) error {
			rows += c.Rows
			mostBytes = max(mostBytes, len(c.Columns[0].Data))
			return nil
		}))
		for _, input := range order {
			must(0, p.Push(node.Inputs[input].ID, []*types.Chunk{wide, underOneKey(types.Insert, 0, 100)}[input]))
		}
		if rows != 100 || mostBytes > 2*types.ChunkBytes {
			t.Errorf("inputs in the order %v: %d rows, and a chunk of %d bytes", order, rows, mostBytes)
		}
	}
}

func TestJoinHoldsFewOfAKeysWideRows(t *testing.T) {
	const chunkRows, rows, rowBytes = 64, 520, 16 << 10
	text := types.TextDatum(strings.Repeat("x", rowBytes))
	never := callOf("<", inputColumn(colValue), inputColumn(inputWidth+colValue))
	for name, spec := range map[string]plan.Join{
		"hashed":  {Keys: []plan.JoinKey{{}}, Output: []int{colValue, colText}},
		"counted": {Kind: plan.Left, Keys: []plan.JoinKey{{}}, Condition: never, Output: []int{colValue, colText}},
	} {
		r := newJoinRig(joinNode(spec, false, false), chunkRows)
		var mostBytes int64
		for from := int64(0); from < rows; from += 10 {
			c := underOneKey(types.Insert, from, from+10)
			c.Columns[colText] = types.Repeat(types.Text, text, c.Rows)
			r.step(0, c)
			mostBytes = max(mostBytes, r.pipeline.MemoryBytes())
			r.pipeline.Evict(0)
		}
		r.restart(chunkRows)
		r.step(1, underOneKey(types.Insert, 0, 1))
		mostBytes = max(mostBytes, r.pipeline.MemoryBytes())
		if r.shown != rows || mostBytes > rows*rowBytes*2/3 {
			t.Errorf("%s: %d rows are shown, and %d bytes were held", name, r.shown, mostBytes)
		}
	}
}

// Earlier releases stored every key flat. Smaller chunks make such a key large here.
func TestJoinLeavesALargeFlatKeyInStorage(t *testing.T) {
	const rows = 120
	spec := plan.Join{Kind: plan.Right, Keys: []plan.JoinKey{{}}, Output: []int{colValue}}
	r := newJoinRig(joinNode(spec, false, false), types.ChunkRows)
	r.step(0, underOneKey(types.Insert, 0, rows))
	r.restart(1)
	writes := r.store.writes
	r.step(0, underOneKey(types.Delete, 0, 1))
	if r.store.writes != writes+1 || r.bytesRead > rows*3 {
		t.Errorf("one change wrote %d entries and read %d bytes", r.store.writes-writes, r.bytesRead)
	}
	r.step(1, underOneKey(types.Insert, 0, 1))
	for left := int64(rows - 1); left > 0; left-- {
		if r.shown != left {
			t.Fatalf("%d rows are shown for %d pairs", r.shown, left)
		}
		r.pipeline.Evict(left % 2 << 20)
		r.step(0, underOneKey(types.Delete, left, left+1))
	}
	if r.shown != 1 || r.store.entries() != 1 {
		t.Errorf("for one unmatched row, %d are shown and %d stored", r.shown, r.store.entries())
	}
}

func TestJoinReadsNothingToAddToALargeKey(t *testing.T) {
	r := newJoinRig(joinNode(plan.Join{Keys: []plan.JoinKey{{}}, Output: []int{colValue}}, false, false), 8)
	for from := int64(0); from < 1000; from += 100 {
		r.step(0, underOneKey(types.Insert, from, from+100))
		r.pipeline.Evict(0)
	}
	if held := r.pipeline.MemoryBytes(); r.bytesRead > 0 || held > 10_000 {
		t.Errorf("%d bytes were read, and %d are held", r.bytesRead, held)
	}
	r.step(1, underOneKey(types.Insert, 0, 1))
	if r.shown != 1000 {
		t.Errorf("%d rows are shown", r.shown)
	}
}

func TestJoinLoadsALogOfManyCheckpoints(t *testing.T) {
	const checkpoints = 300
	r := newJoinRig(joinNode(plan.Join{Keys: []plan.JoinKey{{}}, Output: []int{colValue}}, true, true), types.ChunkRows)
	for value := range int64(checkpoints) {
		r.step(0, underOneKey(types.Insert, value, value+1))
	}
	r.restart(types.ChunkRows)
	r.step(1, underOneKey(types.Insert, 0, 1))
	if r.shown != checkpoints || r.calls > 3 {
		t.Errorf("%d rows are shown after %d round trips", r.shown, r.calls)
	}
}

// An interval join with one key: rows pair up if their times are at most reach apart.
func TestJoinExpiresAndEvictsWithinALargeKey(t *testing.T) {
	const reach, perStep, steps = 20, 8, 24
	times := [2]*expr.Expr{inputColumn(colValue), inputColumn(inputWidth + colValue)}
	near := func(side int) *expr.Expr { return callOf("-", times[1-side], bigint(reach)) }
	condition := expr.And(callOf(">=", times[0], near(0)), callOf(">=", times[1], near(1)))
	for variant := range 16 {
		chunkRows := []int{2, types.ChunkRows}[variant>>3]
		appends, kind, evicts := variant&1 != 0, []plan.JoinKind{plan.Inner, plan.Left}[variant>>1&1], variant&4 != 0
		node := joinNode(plan.Join{Kind: kind, Keys: []plan.JoinKey{{}}, Condition: condition, Output: []int{colText}}, appends, appends)
		for side := range 2 {
			node.Expiries = append(node.Expiries, plan.Expiry{Input: side, Bound: plan.Bound{Column: colValue, Least: []*expr.Expr{times[side], near(side)}}})
		}
		r := newJoinRig(node, chunkRows)
		advance := func(to int64) {
			for _, input := range node.Inputs {
				r.pipeline.Advance(input.ID, types.Watermarks{{Column: colValue, Value: to}})
			}
		}
		var mostBytes int64
		for step := range int64(steps) {
			from, to := step*perStep, (step+1)*perStep
			r.step(0, underOneKey(types.Insert, from, to))
			advance(to)
			r.step(1, underOneKey(types.Insert, from, to))
			within := min(reach, to-1)
			if want := to + within*(2*to-within-1); r.shown != want {
				t.Fatalf("variant %d, step %d: %d rows, want %d", variant, step, r.shown, want)
			}
			switch {
			case evicts && step%7 == 6:
				r.restart(chunkRows)
			case evicts:
				r.pipeline.Evict(0)
			case step < steps/3:
				mostBytes = max(mostBytes, r.pipeline.MemoryBytes())
			case r.pipeline.MemoryBytes() > 2*mostBytes:
				t.Fatalf("variant %d, step %d: the state has grown from %d to %d bytes", variant, step, mostBytes, r.pipeline.MemoryBytes())
			}
		}
		advance(2 * steps * perStep)
		r.step(0, underOneKey(types.Insert, 0, 0))
		if left := r.store.entries(); left != 0 {
			t.Errorf("variant %d: %d entries outlast the watermark", variant, left)
		}
	}
}
