package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// temporalJoin pairs each left row with what the right input holds at the end of the row's
// checkpoint, and never again. It wraps a join that keeps no left rows, and holds those back until
// the flush. A pair for which the condition fails cannot be fixed later, and so is rejected.
//
// State table 1 has the right rows, as in join. A retraction must undo what its row yielded back
// then. So unless the left input is append-only, table 0 has a multiset for each distinct left
// row, with an element for each copy, oldest first:
//
//	vnode | left row | age (8) | checkpoint (8) | serial (4)  ->  copies | 0 | yielded rows, each behind its length
//
// Example:
//
//	CREATE TABLE orders (item text)
//	CREATE TABLE prices (item text PRIMARY KEY, price int)
//	SELECT o.item, price FROM orders o JOIN prices FOR SYSTEM_TIME AS OF PROCTIME() p ON o.item = p.item
//
//	orders +(lamp); prices +(lamp, 10)  =>  +(lamp, 10)
//	prices -(lamp, 10) +(lamp, 12)      =>  nothing
//	orders +(lamp)                      =>  +(lamp, 12)
//	orders -(lamp)                      =>  -(lamp, 10)
type temporalJoin struct {
	ctx  operatorContext
	join *join
	// pending has the left rows of this checkpoint.
	pending *spill.Partitions

	// leftRows and yields are table 0, and are nil if the left input is append-only.
	leftRows *opstate.Cache
	yields   *multiset.Sets
	emitter  *rowEmitter
	// yielded has the encoded output rows of each row being looked up.
	yielded [][]byte
	encoded *types.Vector
}

func newTemporalJoin(ctx operatorContext) (_ *temporalJoin, err error) {
	t := &temporalJoin{ctx: ctx}
	lookups := *ctx.node
	lookups.FromSource = true // so that failures are rejected
	inner := ctx
	inner.node = &lookups
	if ctx.layout(0) == plan.JoinYields {
		t.leftRows = opstate.NewCache(ctx.host, nil)
		t.yields = multiset.New(ctx.host, t.leftRows, ctx.openTable(0), multiset.Options{})
		t.emitter = newRowEmitter(ctx, ctx.node.Types)
		t.encoded = dense.NewBytes()
		numberLeftRows(&lookups)
		inner.out = t.noteYields
	}
	t.join, err = newJoin(inner)
	if err != nil {
		return nil, err
	}
	t.pending = spill.NewPartitions(t.join.sides[0].keys, ctx.host.ChunkRows(), ctx.host.Overflow())
	return t, nil
}

// numberLeftRows gives a copy of a join one more left column, which it also yields last. With a row's
// number in that column, noteYields can tell which left row an output row came from.
func numberLeftRows(n *plan.Node) {
	left, spec := *n.Inputs[0], *n.Join
	width := len(left.Types)
	shifted := func(column int) int {
		if column >= width {
			return column + 1
		}
		return column
	}
	left.Types = append(slices.Clip(left.Types), types.Int64)
	left.Names = append(slices.Clip(left.Names), "row")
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
	n.Inputs = []*plan.Node{&left, n.Inputs[1]}
	n.Join = &spec
	n.Types = append(slices.Clip(n.Types), types.Int64)
}

func (t *temporalJoin) push(input int, c *types.Chunk) error {
	if input == 1 {
		return t.join.push(input, c)
	}
	t.pending.Add(c, 0)
	if t.ctx.host.Overflow().Fits(t.ctx.node.ID, Weight(t.pending.InMemory())) {
		return nil
	}
	return t.pending.Spill()
}

// lookUpPending waits for the end of the checkpoint, since until then the right input may yet change.
func (t *temporalJoin) lookUpPending() error {
	if t.ctx.stage.early {
		return nil
	}
	return t.pending.TakeAll(func(left spill.Piece) error {
		// State that has expired with this checkpoint must stay for all of its rows.
		if err := t.lookUp(left.Chunk); err != nil || t.ctx.expiryOf(0) != nil {
			return err
		}
		return t.ctx.stage.took(left.Chunk)
	}, t.ctx.interrupted)
}

func (t *temporalJoin) flush() error {
	if err := t.lookUpPending(); err != nil {
		return err
	}
	if t.yields != nil {
		for _, id := range t.leftRows.TakeDirty() {
			t.yields.Flush(id)
			t.leftRows.MarkClean(id, t.yields.Size(id, multiset.Current) == 0)
		}
	}
	return t.join.flush()
}

// lookUp joins a chunk's inserted rows, and retracts what its retracted ones once yielded.
func (t *temporalJoin) lookUp(c *types.Chunk) error {
	if t.yields == nil {
		return t.join.push(0, c)
	}
	t.yielded = make([][]byte, c.Rows)
	inserts := dense.RowsWhere(nil, c.Rows, func(row int) bool { return c.Op(row).Weight() > 0 })
	if len(inserts) > 0 {
		numbered := c.Take(inserts)
		numbers := types.NewVector(types.Int64, len(inserts))
		for _, row := range inserts {
			numbers.Ints = append(numbers.Ints, int64(row))
		}
		numbered.Columns = append(numbered.Columns, numbers)
		numbered.Ops = nil
		if err := t.join.push(0, numbered); err != nil {
			return err
		}
	}
	ids, _ := t.leftRows.Find(c, dense.Sequence[int](len(c.Columns)), t.join.sides[0].keys)
	t.yields.Grow()
	age := storage.AppendTime(nil, int64(t.ctx.host.Checkpoint()))
	err := t.yields.Load(ids...)
	for row := 0; row < c.Rows && err == nil; row++ {
		if c.Op(row).Weight() > 0 {
			err = t.yields.Add(ids[row], age, t.yielded[row], 1)
		} else {
			err = t.undoOldest(ids[row])
		}
	}
	if err != nil {
		return err
	}
	return t.emitter.flush()
}

// noteYields takes the inner join's output, and passes it on without the rows' numbers.
func (t *temporalJoin) noteYields(c *types.Chunk) error {
	last := len(c.Columns) - 1
	types.EncodeRows(t.encoded, c.Columns[:last], c.Rows)
	for row, left := range c.Columns[last].Ints[:c.Rows] {
		t.yielded[left] = opstate.AppendString(t.yielded[left], t.encoded.Bytes(row))
	}
	return t.ctx.emit(&types.Chunk{Rows: c.Rows, Columns: c.Columns[:last:last]})
}

// undoOldest retracts what the oldest copy of a left row yielded.
func (t *temporalJoin) undoOldest(id int32) error {
	oldest, err := t.yields.At(id, multiset.Current, 0)
	if err != nil {
		return err
	}
	if err := t.yields.Add(id, oldest.SortKey, oldest.Row, -1); err != nil {
		return err
	}
	fields := opstate.FieldReader{Rest: oldest.Row}
	for len(fields.Rest) > 0 {
		row := fields.Bytes()
		if fields.Err == nil {
			if err := t.emitter.add(row, -1); err != nil {
				return err
			}
		}
	}
	return fields.Err
}

func (t *temporalJoin) shrink(share float64) {
	t.join.shrink(share)
	if t.yields != nil {
		kept, shrunk := t.leftRows.Shrink(share)
		t.yields.FollowShrink(kept, shrunk, share)
	}
}

func (t *temporalJoin) memoryBytes() int64 {
	if t.yields == nil {
		return t.join.memoryBytes()
	}
	return t.join.memoryBytes() + t.leftRows.MemoryBytes() + t.yields.MemoryBytes()
}
