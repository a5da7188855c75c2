package batch

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// A row of the models is bigints, with null for NULL, which so sorts last.
type row = []int64

const null = math.MaxInt64

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func bigints(n int) []types.Type { return slices.Repeat([]types.Type{types.Int64}, n) }
func column(i int) *expr.Expr    { return expr.Column(i, types.Int64) }
func number(v int64) *expr.Expr  { return expr.Const(datum(v), types.Int64) }

func call(name string, args ...*expr.Expr) *expr.Expr { return must(expr.Call(name, args...)) }

func datum(v int64) types.Datum {
	if v == null {
		return types.Null
	}
	return types.IntDatum(v)
}

// fixture builds plans over rows held in memory, and runs them.
type fixture struct {
	*testing.T
	random     *rand.Rand
	tables     map[*plan.Node][]*types.Chunk
	limitBytes int64
	pool       *memory.Pool
	ctx        expr.Context
	nodes      int
	// unclosed counts the open scans and files, and chunksRead what the scans have yielded.
	unclosed, chunksRead int
	crowdedShare         float64
	spills               int
}

func newFixture(t *testing.T) *fixture {
	return &fixture{T: t, random: rand.New(rand.NewPCG(1, 2)), tables: map[*plan.Node][]*types.Chunk{}, limitBytes: 1 << 30, pool: memory.NewBudget(memory.DefaultBytes).Queries}
}

func (f *fixture) Memory() (int64, *memory.Pool) { return f.limitBytes, f.pool }
func (f *fixture) Env() env.Env                  { return crowding{env.Real(nil), f} }

// crowding makes operators spill at random, and counts their files.
type crowding struct {
	env.Env
	*fixture
}

func (c crowding) Fault(string) bool { return c.random.Float64() < c.crowdedShare }

func (c crowding) Scratch() (env.ScratchFile, error) {
	file, err := c.Env.Scratch()
	c.spills, c.unclosed = c.spills+1, c.unclosed+1
	return countedFile{file, c.fixture}, err
}

type countedFile struct {
	env.ScratchFile
	fixture *fixture
}

func (c countedFile) Close() error {
	c.fixture.unclosed--
	return c.ScratchFile.Close()
}

func (f *fixture) Scan(n *plan.Node) (types.Reader, error) {
	f.unclosed++
	return &scan{f, replay(f.tables[n])}, nil
}

type scan struct {
	fixture *fixture
	next    iterator
}

func (s *scan) Close() { s.fixture.unclosed-- }

func (s *scan) Next() (*types.Chunk, error) {
	s.fixture.chunksRead++
	return s.next()
}

// randomRows draws values below a bound, a tenth of them NULL.
func (f *fixture) randomRows(count, width int, below int64) []row {
	rows := make([]row, count)
	for i := range rows {
		for range width {
			value := f.random.Int64N(below)
			if f.random.IntN(10) == 0 {
				value = null
			}
			rows[i] = append(rows[i], value)
		}
	}
	return rows
}

func (f *fixture) node(n plan.Node, output []types.Type, inputs ...*plan.Node) *plan.Node {
	f.nodes++
	n.ID, n.Types, n.Inputs = f.nodes, output, inputs
	return &n
}

// table scans rows in chunks of random sizes.
func (f *fixture) table(width int, rows []row) *plan.Node {
	n := f.node(plan.Node{Scan: &plan.Scan{}}, bigints(width))
	for len(rows) > 0 {
		size := 1 + f.random.IntN(min(len(rows), types.ChunkRows))
		chunk := types.NewChunk(n.Types, size)
		for _, r := range rows[:size] {
			for i, v := range r {
				chunk.Columns[i].Append(datum(v))
			}
			chunk.EndRow(types.Insert)
		}
		f.tables[n], rows = append(f.tables[n], chunk), rows[size:]
	}
	return n
}

func (f *fixture) project(input *plan.Node, exprs ...*expr.Expr) *plan.Node {
	var output []types.Type
	for _, e := range exprs {
		output = append(output, e.Type)
	}
	return f.node(plan.Node{Project: &plan.Project{Exprs: exprs}}, output, input)
}

func (f *fixture) limit(input *plan.Node, count int64) *plan.Node {
	return f.node(plan.Node{TopN: &plan.TopN{Limit: number(count)}}, input.Types, input)
}

// series appends the numbers from 1 to last, and their ordinality, to each row.
func (f *fixture) series(input *plan.Node, last int64) *plan.Node {
	calls := []*expr.Expr{call("generate_series", number(1), number(last))}
	return f.node(plan.Node{ProjectSet: &plan.ProjectSet{Calls: calls}}, slices.Concat(input.Types, bigints(2)), input)
}

// visit runs a plan, and checks what every run owes: bounded chunks, closed scans and released memory.
func (f *fixture) visit(root *plan.Node, see func(*types.Chunk)) error {
	f.Helper()
	reader := must(Run(root, &f.ctx, f))
	err := each(reader.Next, func(chunk *types.Chunk) error {
		if chunk.Rows == 0 || chunk.Rows > types.ChunkRows || len(chunk.Columns) != len(root.Types) {
			f.Fatalf("a chunk has %d rows and %d columns", chunk.Rows, len(chunk.Columns))
		}
		see(chunk)
		return nil
	})
	if used := reader.(*operator).query.memory.used; used != 0 || f.unclosed != 0 {
		f.Fatalf("the query left %d bytes held and %d scans open", used, f.unclosed)
	}
	return err
}

func (f *fixture) run(root *plan.Node) (rows []row, err error) {
	f.Helper()
	err = f.visit(root, func(chunk *types.Chunk) {
		for i := range chunk.Rows {
			var r row
			for _, d := range chunk.Row(i) {
				if d.Null {
					d.Int = null
				}
				r = append(r, d.Int)
			}
			rows = append(rows, r)
		}
	})
	return rows, err
}

// expect checks a plan's rows and their order, in memory and spilling. A join or an aggregate
// that spills owes no order.
func (f *fixture) expect(what string, root *plan.Node, want []row) {
	f.Helper()
	f.expectRows(what, root, want)
	f.crowdedShare = 0.5
	f.expectRows(what+", spilling", root, want)
	f.crowdedShare = 0
}

func (f *fixture) expectRows(what string, root *plan.Node, want []row) {
	f.Helper()
	spills := f.spills
	got, err := f.run(root)
	if f.spills > spills && (root.Join != nil || root.Aggregate != nil) {
		slices.SortFunc(got, slices.Compare)
		want = slices.SortedFunc(slices.Values(want), slices.Compare)
	}
	if err != nil || len(got) != len(want) {
		f.Fatalf("%s: %d rows and error %v, want %d rows", what, len(got), err, len(want))
	}
	for i := range want {
		if !slices.Equal(got[i], want[i]) {
			f.Fatalf("%s: row %d is %v, want %v", what, i, got[i], want[i])
		}
	}
}

// byKeys compares rows by keys whose NULLs are greatest.
func byKeys(keys ...types.SortKey) func(a, b row) int {
	return func(a, b row) (order int) {
		for _, key := range keys {
			c := cmp.Compare(a[key.Column], b[key.Column])
			if key.Descending {
				c = -c
			}
			order = cmp.Or(order, c)
		}
		return order
	}
}

func ascending(column int) types.SortKey { return types.SortKey{Column: column} }

func descending(column int) types.SortKey {
	return types.SortKey{Column: column, Order: types.Order{Descending: true, NullsFirst: true}}
}

func sorted(rows []row, keys ...types.SortKey) []row {
	return slices.SortedStableFunc(slices.Values(rows), byKeys(keys...))
}
