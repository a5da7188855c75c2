package stream

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

type testRow = []types.Datum

// The columns of every random input.
const (
	colKey = iota
	colValue
	colNumeric
	colText
	colFlag
	inputWidth
)

var inputTypes = []types.Type{types.Int64, types.Int64, types.Numeric, types.Text, types.Bool}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func numeric(text string) types.Datum { return must(types.ParseText(types.Numeric, []byte(text), nil)) }

func bigint(n int64) *expr.Expr { return expr.Const(types.IntDatum(n), types.Int64) }

func inputColumn(i int) *expr.Expr { return expr.Column(i, inputTypes[i%inputWidth]) }

func callOf(name string, args ...*expr.Expr) *expr.Expr { return must(expr.Call(name, args...)) }

func randomRow(r *rand.Rand, keys int64) testRow {
	row := testRow{
		types.IntDatum(r.Int64N(keys)),
		types.IntDatum(r.Int64N(9) - 2),
		numeric([]string{"2.5", "2.50", "1", "1.000", "-7.25"}[r.IntN(5)]),
		types.TextDatum([]string{"", "a", "b", strings.Repeat("long", 40)}[r.IntN(4)]),
		types.BoolDatum(r.IntN(2) == 0),
	}
	for i := range row {
		if r.IntN(9) == 0 {
			row[i] = types.Null
		}
	}
	return row
}

func leaf(id int, appendOnly bool) *plan.Node {
	return &plan.Node{ID: id, Types: inputTypes, Names: []string{"k", "v", "n", "s", "f"}, AppendOnly: appendOnly, Exchange: &plan.Exchange{}}
}

func chunkOf(columns []types.Type, rows ...testRow) *types.Chunk {
	c := types.NewChunk(columns, len(rows))
	for _, row := range rows {
		c.AppendRow(types.Insert, row)
	}
	return c
}

func rowString(columns []types.Type, row testRow) string {
	return RowText(chunkOf(columns, row), 0, nil)
}

// keyOf encodes some columns of a row so that equal values give equal strings.
func keyOf(columns []types.Type, row testRow, keys ...types.SortKey) string {
	var key []byte
	for _, k := range keys {
		key = types.AppendDatumKey(key, columns[k.Column], row[k.Column], k.Order)
	}
	return string(key)
}

func ascending(columns ...int) (keys []types.SortKey) {
	for _, column := range columns {
		keys = append(keys, types.SortKey{Column: column})
	}
	return keys
}

// sortedGroups splits input rows into groups, each sorted as a multiset is.
func sortedGroups(rows []testRow, groupBy []int, orderBy []types.SortKey) (groups [][]testRow) {
	type keyed struct {
		order string
		row   testRow
	}
	byKey := map[string][]keyed{}
	for _, row := range rows {
		key := keyOf(inputTypes, row, ascending(groupBy...)...)
		order := keyOf(inputTypes, row, orderBy...) + string(types.AppendRow(nil, chunkOf(inputTypes, row).Columns, 0))
		byKey[key] = append(byKey[key], keyed{order, row})
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		slices.SortFunc(byKey[key], func(a, b keyed) int { return strings.Compare(a.order, b.order) })
		var group []testRow
		for _, k := range byKey[key] {
			group = append(group, k.row)
		}
		groups = append(groups, group)
	}
	return groups
}

// scenario is an operator over random inputs, with a naive account of what it must show.
type scenario struct {
	node     *plan.Node
	relation *catalog.Relation
	// routes gives the columns by which each input is spread over actors.
	routes [][]int
	model  func(inputs [][]testRow) (rows []testRow, errors map[string]int64)
	// committed, if set, checks the store against the rows that it must hold.
	committed func(store *testStore, rows map[string]int64)
}

// world is what a history has made so far. Output rows are keyed by their exact encodings.
type world struct {
	inputs         [][]testRow
	output, errors map[string]int64
}

func (w world) clone() world {
	clone := world{output: maps.Clone(w.output), errors: maps.Clone(w.errors)}
	for _, rows := range w.inputs {
		clone.inputs = append(clone.inputs, slices.Clone(rows))
	}
	return clone
}

// history drives a scenario with random changes, lagging commits, evictions, and crashes that
// change the number of actors.
type history struct {
	scenario
	world
	t         *testing.T
	random    *rand.Rand
	keys      int64
	store     *testStore
	actors    []*Pipeline
	snapshots map[uint64]world
}

func runHistories(t *testing.T, s scenario) {
	t.Helper()
	for seed := range uint64(4) {
		h := &history{scenario: s, t: t, random: rand.New(rand.NewPCG(seed, 1)), store: newTestStore()}
		h.keys = []int64{1, 3, 8, 200}[seed%4]
		h.snapshots = map[uint64]world{0: {inputs: make([][]testRow, len(s.node.Inputs)), output: map[string]int64{}, errors: map[string]int64{}}}
		h.restart()
		for range 25 {
			h.step()
		}
		h.drain()
	}
}

func (h *history) restart() {
	h.store.crash()
	h.world, h.actors = h.snapshots[h.store.committed].clone(), nil
	actors := 1 + h.random.IntN(3)
	for actor := range actors {
		host := newTestHost(h.store)
		host.actor, host.actors, host.errors, host.relation = actor, actors, h.errors, h.relation
		host.chunkRows = []int{1, 3, 100}[h.random.IntN(3)]
		host.overflowBytes = []int{1, 2000, 1 << 20}[h.random.IntN(3)]
		h.actors = append(h.actors, must(NewPipeline(withLayouts(h.node), host, func(c *types.Chunk) error { return h.receive(host, c) })))
	}
}

func (h *history) receive(host *testHost, c *types.Chunk) error {
	if c.Rows == 0 || c.Rows > max(host.chunkRows+1, maxPushedRows) {
		h.t.Fatalf("a chunk of %d rows", c.Rows)
	}
	for row := range c.Rows {
		key := string(types.AppendRow(nil, c.Columns, row))
		addCount(h.output, key, c.Op(row).Weight())
		if h.output[key] < 0 {
			h.t.Fatalf("retracted %s, which was not emitted", rowString(h.node.Types, c.Row(row)))
		}
	}
	return nil
}

const maxPushedRows = 8

func (h *history) step() {
	for range h.random.IntN(4) {
		h.change(h.random.IntN(len(h.inputs)))
	}
	h.checkpoint()
	if h.random.IntN(2) == 0 {
		h.commit(h.store.committed + h.random.Uint64N(h.store.checkpoint-h.store.committed))
	}
	switch h.random.IntN(8) {
	case 0:
		h.restart()
	case 1, 2:
		for _, p := range h.actors {
			p.Evict(h.random.Int64N(2) * p.MemoryBytes() / 2)
		}
	}
}

func (h *history) change(input int) {
	c, rows := types.NewChunk(inputTypes, 0), &h.inputs[input]
	for range 1 + h.random.IntN(maxPushedRows) {
		switch choice := h.random.IntN(10); {
		case len(*rows) > 0 && choice < 4 && !h.node.Inputs[input].AppendOnly:
			i := h.random.IntN(len(*rows))
			c.AppendRow(types.Delete, (*rows)[i])
			*rows = slices.Delete(*rows, i, i+1)
			continue
		case len(*rows) > 0 && choice == 9:
			*rows = append(*rows, (*rows)[h.random.IntN(len(*rows))])
		default:
			*rows = append(*rows, randomRow(h.random, h.keys))
		}
		c.AppendRow(types.Insert, (*rows)[len(*rows)-1])
	}
	h.push(input, c)
}

func (h *history) push(input int, c *types.Chunk) {
	vnodes := types.VNodesOf(nil, c.Select(h.routes[input]), c.Rows)
	for _, p := range h.actors {
		owned := dense.RowsWhere(nil, c.Rows, func(row int) bool { return p.host.Owns(vnodes[row]) })
		if err := p.Push(h.node.Inputs[input].ID, c.Take(owned)); err != nil {
			h.t.Fatal(err)
		}
	}
}

func (h *history) checkpoint() {
	for _, p := range h.actors {
		if err := p.Flush(); err != nil {
			h.t.Fatal(err)
		}
	}
	h.check()
	h.snapshots[h.store.checkpoint] = h.clone()
	h.store.checkpoint++
}

func (h *history) commit(through uint64) {
	h.store.commit(through)
	if h.committed != nil {
		h.committed(h.store.withoutUploads(), h.snapshots[through].output)
	}
}

// check compares by value, since a group may show any spelling of its key.
func (h *history) check() {
	columns := h.node.Types
	all := ascending(dense.Sequence[int](len(columns))...)
	surplus, examples := map[string]int64{}, map[string]testRow{}
	count := func(row testRow, copies int64) {
		key := keyOf(columns, row, all...)
		addCount(surplus, key, copies)
		examples[key] = row
	}
	rows, errors := h.model(h.inputs)
	for _, row := range rows {
		count(row, -1)
	}
	for encoded, copies := range h.output {
		c := types.NewChunk(columns, 1)
		must(types.DecodeRow([]byte(encoded), columns, c.Columns))
		count(c.Row(0), copies)
	}
	for _, key := range slices.Sorted(maps.Keys(surplus)) {
		h.t.Errorf("%+d %s", surplus[key], rowString(columns, examples[key]))
	}
	if len(surplus) > 0 || !maps.Equal(h.errors, errors) {
		h.t.Fatalf("with %d keys, checkpoint %d differs from the model; errors %v, want %v", h.keys, h.store.checkpoint, h.errors, errors)
	}
}

// drain retracts every row, which must leave nothing stored but a global aggregate's group.
func (h *history) drain() {
	if slices.ContainsFunc(h.node.Inputs, func(n *plan.Node) bool { return n.AppendOnly }) {
		return
	}
	for input, rows := range h.inputs {
		for batch := range slices.Chunk(rows, maxPushedRows) {
			c := chunkOf(inputTypes, batch...)
			c.Ops = dense.Extend(nil, c.Rows, types.Delete)
			h.push(input, c)
		}
		h.inputs[input] = nil
	}
	h.checkpoint()
	h.commit(h.store.checkpoint - 1)
	if left := h.store.entries(); left != len(h.output) {
		h.t.Fatalf("%d entries are stored for %d rows", left, len(h.output))
	}
}
