package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// temporalJoin pairs each left row with what the right input holds at the end of the row's
// checkpoint, and never again. It is a join that keeps no left rows and is given them last.
// A pair that fails the condition cannot be fixed later, and so is rejected.
//
// State table 1 is the join's. Unless the left input is append-only, table 0 has a bag for each
// left row, of what each of its copies yielded, oldest first, so that a retraction can undo that.
type temporalJoin struct {
	site
	join    *join
	pending []*types.Chunk

	yields  *bags
	emitter *rowEmitter
	// yielded has the encoded output rows of each row being looked up.
	yielded [][]byte
	encoded *types.Vector
}

func newTemporalJoin(s site) (_ *temporalJoin, err error) {
	t := &temporalJoin{site: s}
	lookups, inner := *s.node, s
	lookups.FromSource, inner.node = true, &lookups
	if s.layout(0) == plan.JoinYields {
		t.yields, t.emitter, t.encoded = newBags(newCache(s.host), s.openTable(0)), newRowEmitter(s, s.node.Types), newBytes()
		numberLeftRows(&lookups)
		inner.out = t.noteYields
	}
	t.join, err = newJoin(inner)
	return t, err
}

// numberLeftRows gives a copy of a join one more left column, which it also yields last.
func numberLeftRows(n *plan.Node) {
	left, spec := *n.Inputs[0], *n.Join
	width := len(left.Types)
	shifted := func(column int) int {
		if column >= width {
			return column + 1
		}
		return column
	}
	left.Types, left.Names = append(slices.Clip(left.Types), types.Int64), append(slices.Clip(left.Names), "row")
	spec.Output = nil
	for _, column := range n.Join.Output {
		spec.Output = append(spec.Output, shifted(column))
	}
	spec.Output = append(spec.Output, width)
	if spec.Condition != nil {
		spec.Condition = spec.Condition.Rewrite(func(e *expr.Expr) *expr.Expr {
			if e.Op != expr.OpColumn {
				return e
			}
			return expr.Column(shifted(e.Index), e.Type)
		})
	}
	n.Inputs, n.Join, n.Types = []*plan.Node{&left, n.Inputs[1]}, &spec, append(slices.Clip(n.Types), types.Int64)
}

func (t *temporalJoin) push(input int, c *types.Chunk) error {
	if input == 1 {
		return t.join.push(input, c)
	}
	t.pending = append(t.pending, c)
	return nil
}

func (t *temporalJoin) flush() error {
	for i, c := range t.pending {
		t.pending[i] = nil
		if err := t.lookUp(c); err != nil {
			return err
		}
	}
	t.pending = nil
	if t.yields != nil {
		for _, id := range t.yields.cache.takeDirty() {
			t.yields.flush(id)
			t.yields.cache.settle(id, t.yields.size(id, current) == 0)
		}
	}
	return t.join.flush()
}

func (t *temporalJoin) lookUp(c *types.Chunk) error {
	if t.yields == nil {
		return t.join.push(0, c)
	}
	t.yielded = make([][]byte, c.Rows)
	if inserts := rowsWhere(nil, c.Rows, func(row int) bool { return c.Op(row).Weight() > 0 }); len(inserts) > 0 {
		numbered, numbers := c.Take(inserts), types.NewVector(types.Int64, len(inserts))
		for _, row := range inserts {
			numbers.Ints = append(numbers.Ints, int64(row))
		}
		numbered.Columns, numbered.Ops = append(numbered.Columns, numbers), nil
		if err := t.join.push(0, numbered); err != nil {
			return err
		}
	}
	ids, _ := t.yields.cache.find(c, sequence[int](len(c.Columns)), t.join.sides[0].keys)
	t.yields.grow()
	age := storage.AppendTime(nil, int64(t.host.Checkpoint()))
	for row, id := range ids {
		if err := t.yields.load(id); err != nil {
			return err
		}
		if c.Op(row).Weight() > 0 {
			t.yields.add(id, age, t.yielded[row], 1)
		} else if err := t.undoOldest(id); err != nil {
			return err
		}
	}
	return t.emitter.flush()
}

func (t *temporalJoin) noteYields(c *types.Chunk) error {
	last := len(c.Columns) - 1
	types.EncodeRows(t.encoded, c.Columns[:last], c.Rows)
	for row, left := range c.Columns[last].Ints[:c.Rows] {
		t.yielded[left] = appendString(t.yielded[left], t.encoded.Bytes(row))
	}
	return t.emit(&types.Chunk{Rows: c.Rows, Columns: c.Columns[:last:last]})
}

func (t *temporalJoin) undoOldest(id int32) error {
	n := t.yields.at(id, current, 0)
	t.yields.add(id, t.yields.sortKey(n), t.yields.row(n), -1)
	fields := fieldReader{rest: t.yields.row(n)}
	for len(fields.rest) > 0 {
		row := fields.string()
		if fields.err == nil {
			if err := t.emitter.add(row, -1); err != nil {
				return err
			}
		}
	}
	return fields.err
}

func (t *temporalJoin) shrink(share float64) {
	t.join.shrink(share)
	if t.yields != nil {
		t.yields.follow(t.yields.cache.shrink(share))
	}
}

func (t *temporalJoin) memoryBytes() int64 {
	if t.yields == nil {
		return t.join.memoryBytes()
	}
	return t.join.memoryBytes() + t.yields.cache.memoryBytes() + t.yields.memoryBytes()
}

// noRows is a join side that forgets what it is given.
type noRows struct{}

func (noRows) grow()                            {}
func (noRows) load(int32, int64) (bool, error)  { return true, nil }
func (noRows) store(int32, []byte, int64) int32 { return 0 }
func (noRows) count(int32) int64                { return 0 }
func (noRows) each(int32, rowVisitor) error     { return nil }
func (noRows) flush(int32)                      {}
func (noRows) enlarge(int32) largeKey           { panic("stream: a key with no rows became large") }
func (noRows) follow([]int32, bool)             {}
func (noRows) dropExpired()                     {}
func (noRows) memoryBytes() int64               { return 0 }
