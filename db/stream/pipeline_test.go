package stream

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/planversion"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// script runs one actor, a checkpoint at a time, on changes written as text.
type script struct {
	t        *testing.T
	node     *plan.Node
	store    *testStore
	host     *testHost
	pipeline *Pipeline
	emitted  []string
}

var opSigns = []string{types.Insert: "+", types.Delete: "-", types.UpdateDelete: "U-", types.UpdateInsert: "U+"}

func newScript(t *testing.T, node *plan.Node, relation *catalog.Relation) *script {
	s := &script{t: t, node: node, store: newTestStore()}
	s.host = newTestHost(s.store)
	s.host.relation = relation
	s.restart()
	return s
}

func (s *script) restart() {
	s.pipeline = must(NewPipeline(withLayouts(s.node), s.host, func(c *types.Chunk) error {
		for row := range c.Rows {
			s.emitted = append(s.emitted, opSigns[c.Op(row)]+rowString(s.node.Types, c.Row(row)))
		}
		return nil
	}))
}

// expect pushes changes to the first input, ends the checkpoint and checks the output.
// Columns that a change leaves out are NULL.
func (s *script) expect(changes, want string) {
	s.t.Helper()
	s.apply(changes)
	if got := strings.Join(s.emitted, " "); got != want {
		s.t.Errorf("%s\n got %s\nwant %s", changes, got, want)
	}
}

func (s *script) apply(changes string) {
	input := s.node.Inputs[0]
	c := types.NewChunk(input.Types, 0)
	for _, change := range strings.FieldsFunc(changes, func(r rune) bool { return r == ';' }) {
		words, row := strings.Fields(change), dense.Extend(nil, len(input.Types), types.Null)
		for i, word := range words[1:] {
			if word != "NULL" {
				row[i] = must(types.ParseText(input.Types[i], []byte(word), nil))
			}
		}
		c.AppendRow(types.Op(slices.Index(opSigns, words[0])), row)
	}
	s.emitted = nil
	s.run(input.ID, c)
}

func (s *script) run(leaf int, c *types.Chunk) {
	if err := errors.Join(s.pipeline.Push(leaf, c), s.pipeline.Flush()); err != nil {
		s.t.Fatal(err)
	}
	s.store.commit(s.store.checkpoint)
	s.store.checkpoint++
}

func (s *script) expectErrors(code sqlerr.Code, want int64) {
	s.t.Helper()
	if got := s.host.errors[string(code)]; got != want {
		s.t.Errorf("%d rows fail with %s, want %d", got, code, want)
	}
}

func over(n plan.Node, columns ...types.Type) *plan.Node {
	n.ID, n.Inputs, n.Types = 2, []*plan.Node{leaf(1, false)}, columns
	return &n
}

func quotient() *expr.Expr { return callOf("/", inputColumn(colKey), inputColumn(colValue)) }

func TestRetractingAFailedRowCancelsItsError(t *testing.T) {
	s := newScript(t, over(plan.Node{Project: &plan.Project{Exprs: []*expr.Expr{quotient()}}}, types.Int64), nil)
	s.expect("+ 6 3; + 6 0; + 7 0", "+(2) +(NULL) +(NULL)")
	s.expectErrors(sqlerr.DivisionByZero, 2)
	s.expect("- 6 0; - 7 0", "-(NULL) -(NULL)")
	s.expectErrors(sqlerr.DivisionByZero, 0)

	s = newScript(t, over(plan.Node{Filter: &plan.Filter{Condition: callOf(">", quotient(), bigint(1))}}, inputTypes...), nil)
	s.expect("+ 6 3; + 6 0; + 6 6; - 6 3", "+(6, 3, NULL, NULL, NULL) -(6, 3, NULL, NULL, NULL)")
	s.expectErrors(sqlerr.DivisionByZero, 1)
}

func TestASourcesFailedRowIsRejectedOnce(t *testing.T) {
	project := &plan.Project{Exprs: []*expr.Expr{quotient(), quotient()}}
	s := newScript(t, over(plan.Node{FromSource: true, Project: project}, types.Int64, types.Int64), nil)
	s.expect("+ 6 0; + 6 3", "+(2, 2)")
	s.expectErrors(sqlerr.DivisionByZero, 0)
	if len(s.host.rejected) != 1 || !strings.HasPrefix(s.host.rejected[0], "(6, 0, NULL") {
		t.Errorf("rejected %q", s.host.rejected)
	}
}

func TestProjectSetRepeatsTheChange(t *testing.T) {
	set := &plan.ProjectSet{Calls: []*expr.Expr{callOf("generate_series", bigint(5), quotient())}}
	s := newScript(t, over(plan.Node{ProjectSet: set}, append(slices.Clone(inputTypes), types.Int64, types.Int64)...), nil)
	s.expect("+ 6 1; + 1 0; - 5 1", "+(6, 1, NULL, NULL, NULL, 5, 1) +(6, 1, NULL, NULL, NULL, 6, 2) -(5, 1, NULL, NULL, NULL, 5, 1)")
	s.expectErrors(sqlerr.DivisionByZero, 1)
}

func TestGlobalAggregateStartsOnce(t *testing.T) {
	s := newScript(t, aggregateNode(plan.Aggregate{Calls: []plan.AggregateCall{aggregateOf("count")}}, false), nil)
	s.expect("", "+(0)")
	s.restart()
	s.expect("", "")
	s.expect("+ 1; - 1", "")
	s.expect("+ 1", "U-(0) U+(1)")
}

func TestAggregateOverflowIsRetractable(t *testing.T) {
	sum := plan.AggregateCall{Name: "sum", Args: []int{0}, Type: types.Float64}
	node := aggregateNode(plan.Aggregate{Calls: []plan.AggregateCall{sum}}, false)
	node.Inputs[0].Types = []types.Type{types.Float64}
	s := newScript(t, node, nil)
	s.expect("+ 1e308; + 1e308", "+(NULL)")
	s.expectErrors(sqlerr.NumericValueOutOfRange, 1)
	s.restart()
	s.expect("- 1e308", "U-(NULL) U+(1e+308)")
	s.expectErrors(sqlerr.NumericValueOutOfRange, 0)
}

func TestNtileSpreadsTheRemainder(t *testing.T) {
	node := windowNode(plan.Window{OrderBy: ascending(0), Calls: []plan.WindowCall{windowFunction("ntile", types.Int32, 1)}})
	node.Inputs[0].Types, node.Types = inputTypes[:2], []types.Type{types.Int64, types.Int64, types.Int32}
	s := newScript(t, node, nil)
	s.expect("+ 1 3; + 2 3; + 3 3; + 4 3", "+(1, 3, 1) +(2, 3, 1) +(3, 3, 2) +(4, 3, 3)")
	s.expect("+ 5 3", "-(4, 3, 3) +(4, 3, 2) +(5, 3, 3)")
}

// numbered returns rows whose values count up, under one key or under a key each.
func numbered(op types.Op, values dense.Span, oneKey bool) *types.Chunk {
	c := types.NewChunk(inputTypes, int(values.Len()))
	for value := values.Start; value < values.End; value++ {
		row := testRow{types.IntDatum(value), types.IntDatum(value), types.Null, types.TextDatum("some text"), types.Null}
		if oneKey {
			row[colKey].Int = 0
		}
		c.AppendRow(op, row)
	}
	return c
}

func statefulNodes() map[string]*plan.Node {
	byKey, byValue := []int{colKey}, ascending(colValue)
	calls := []plan.AggregateCall{aggregateOf("sum", colValue), aggregateOf("min", colValue), distinctly(aggregateOf("count", colValue))}
	return map[string]*plan.Node{
		"aggregate": aggregateNode(plan.Aggregate{GroupBy: byKey, Calls: calls}, false),
		"join":      joinNode(plan.Join{Kind: plan.Left, Keys: []plan.JoinKey{{}}, Output: []int{colValue, colText}}, false, true),
		"top-n":     topNNode(plan.TopN{PartitionBy: byKey, OrderBy: byValue, Offset: bigint(2)}, false),
		"window":    windowNode(plan.Window{PartitionBy: byKey, OrderBy: byValue, Calls: []plan.WindowCall{windowFunction("lag", types.Int64, colValue)}}),
	}
}

func TestOneChangeTouchesLittleOfALargeGroup(t *testing.T) {
	for name, node := range statefulNodes() {
		s := newScript(t, node, nil)
		s.run(1, numbered(types.Insert, dense.Between(0, 5000), true))
		s.emitted, s.store.writes = nil, 0
		s.run(1, numbered(types.Delete, dense.Between(0, 1), true))
		if s.store.reads > 0 || s.store.writes > 5 || len(s.emitted) == 0 || len(s.emitted) > 3 {
			t.Errorf("%s: %d reads, %d writes, output %v", name, s.store.reads, s.store.writes, s.emitted)
		}
	}
}

func TestMemoryIsGivenBack(t *testing.T) {
	rows := dense.Between(0, 5000)
	for name, node := range statefulNodes() {
		for how, release := range map[string]func(*script){
			"evicting": func(s *script) { s.pipeline.Evict(0) },
			"deleting": func(s *script) {
				s.run(1, numbered(types.Delete, rows, false))
				s.expect("", "")
			},
		} {
			s := newScript(t, node, nil)
			s.run(1, numbered(types.Insert, rows, false))
			full := s.pipeline.MemoryBytes()
			release(s)
			if s.pipeline.MemoryBytes() > full/30 {
				t.Errorf("%s: %s left %d of %d bytes", name, how, s.pipeline.MemoryBytes(), full)
			}
		}
	}
}

func TestNewKeysReadNothingAfterEviction(t *testing.T) {
	for name, node := range statefulNodes() {
		s := newScript(t, node, nil)
		s.run(1, numbered(types.Insert, dense.Between(0, 500), false))
		s.pipeline.Evict(0)
		s.run(1, numbered(types.Insert, dense.Between(500, 1500), false))
		if s.store.reads > 30 {
			t.Errorf("%s: %d reads for 1000 new keys", name, s.store.reads)
		}
	}
}

func TestALongJoinCanBeInterrupted(t *testing.T) {
	s := newScript(t, joinNode(plan.Join{}, true, true), nil)
	s.run(1, numbered(types.Insert, dense.Between(0, 100_000), true))
	canceled, polls := sqlerr.New(sqlerr.QueryCanceled, "canceled"), 0
	s.host.eval.Interrupted = func() error {
		polls++
		if polls > 2 {
			return canceled
		}
		return nil
	}
	if err := s.pipeline.Push(2, numbered(types.Insert, dense.Between(0, 100_000), true)); !errors.Is(err, canceled) {
		t.Errorf("got %v", err)
	}
}

// withLayouts gives a node the state layouts that the planner would.
func withLayouts(node *plan.Node) *plan.Node {
	planversion.ChooseLayouts(node)
	return node
}
