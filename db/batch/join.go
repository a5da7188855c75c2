package batch

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// A hashJoin indexes its right input, and yields matches in the order of the left. However many
// one row has, it tries at most a chunk of pairs at a time.
type hashJoin struct {
	*operator
	*plan.Join
	left                step
	leftKeys, rightKeys []int
	// condition reads the joined columns named by tested.
	condition *expr.Program
	tested    []int

	// right ends with a row of NULLs, number padding. Rows with one key are chained from first.
	right        *types.Chunk
	padding      int32
	keys         *keySet
	first, after []int32
	rightMatched []bool
	// rightRowBytes is the widest right row, and maxPairs how many pairs with the probed chunk make a chunk.
	rightRowBytes, maxPairs int

	// The probe stands at row of chunk, and has yet to try it with candidate and those after.
	chunk     *types.Chunk
	keyOf     []int32
	row       int
	candidate int32
	matched   bool

	// Where the right input is joined in blocks, matchedEarlier has the left rows, by their place
	// in the input, that an earlier block matched. probed counts those done with this block.
	lastBlock      bool
	matchedEarlier types.Bitmap
	probed         int
}

func (o *operator) join() (step, error) {
	j := &hashJoin{operator: o, Join: o.node.Join}
	for _, key := range j.Keys {
		j.leftKeys, j.rightKeys = append(j.leftKeys, key.Left), append(j.rightKeys, key.Right)
	}
	if err := j.compileCondition(); err != nil {
		return nil, err
	}
	right := o.input(1).Next
	if err := j.gatherBlock(right); err != nil {
		return nil, err
	}
	if !j.lastBlock {
		return j.spilled(right)
	}
	return j.joinBlock(o.input(0).Next)
}

func (j *hashJoin) compileCondition() (err error) {
	if j.Condition == nil {
		return nil
	}
	j.condition, err = expr.Compile(j.Condition.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return e
		}
		if !slices.Contains(j.tested, e.Index) {
			j.tested = append(j.tested, e.Index)
		}
		return expr.Column(slices.Index(j.tested, e.Index), e.Type)
	}))
	return err
}

// gatherBlock reads right rows until they end or memory is crowded.
func (j *hashJoin) gatherBlock(right step) error {
	j.right, j.keys = types.NewChunk(j.node.Inputs[1].Types, 0), newKeySet()
	for {
		chunk, err := right()
		j.lastBlock = chunk == nil
		if j.lastBlock || err != nil {
			return err
		}
		appendRows(j.right, chunk.Columns, rowRange(0, chunk.Rows))
		if err := j.hold(bufferBytes(j.right) + indexedRowBytes*j.right.Rows); err != nil || j.crowded() {
			return err
		}
	}
}

// joinBlock joins left rows with the gathered block.
func (j *hashJoin) joinBlock(left step) (step, error) {
	if j.right.Rows == 0 && (j.Kind == plan.Inner || j.Kind == plan.Right || j.Kind == plan.Semi && j.matchedEarlier == nil) {
		return replay(nil), nil
	}
	j.left, j.chunk, j.probed = left, nil, 0
	var rest step
	return func() (*types.Chunk, error) {
		if rest == nil {
			if chunk, err := j.probe(); chunk != nil || err != nil {
				return chunk, err
			}
			rest = j.unmatchedRight()
		}
		return rest()
	}, j.index()
}

// indexedRowBytes is about what index adds to a row.
const indexedRowBytes = 16

func (j *hashJoin) index() error {
	rows := j.right.Rows
	keyOf, _ := j.keys.add(j.right.Select(j.rightKeys), rows)
	j.first, j.after, j.rightMatched = slices.Repeat([]int32{absent}, j.keys.size()), make([]int32, rows), make([]bool, rows+1)
	for row, key := range slices.Backward(keyOf) {
		if !j.hasUnmatchableKey(row) {
			j.after[row], j.first[key] = j.first[key], int32(row)
		}
	}
	j.padding, j.rightRowBytes = int32(rows), widestRowBytes(j.right)
	j.right.AppendRow(types.Insert, slices.Repeat([]types.Datum{types.Null}, len(j.right.Columns)))
	return j.hold(bufferBytes(j.right) + j.keys.sizeBytes())
}

func (j *hashJoin) hasUnmatchableKey(row int) bool {
	return slices.ContainsFunc(j.Keys, func(key plan.JoinKey) bool { return !key.NullSafe && j.right.Columns[key.Right].IsNull(row) })
}

func (j *hashJoin) probe() (*types.Chunk, error) {
	if j.chunk == nil || j.row == j.chunk.Rows {
		chunk, err := j.left()
		if chunk == nil || err != nil {
			return nil, err
		}
		j.chunk, j.keyOf = chunk, j.keys.lookUp(chunk.Select(j.leftKeys), chunk.Rows)
		j.maxPairs = rowsPerChunk(widestRowBytes(chunk) + j.rightRowBytes)
		j.moveTo(0)
	}
	lefts, rights := j.nextPairs()
	passed, err := j.test(lefts, rights)
	if err != nil {
		return nil, err
	}
	lefts, rights = j.keep(lefts, rights, passed)
	return j.joined(j.Output, j.chunk, lefts, rights), nil
}

func (j *hashJoin) moveTo(row int) {
	j.row, j.candidate = row, absent
	if row < j.chunk.Rows && j.keyOf[row] != absent {
		j.candidate = j.first[j.keyOf[row]]
	}
}

func (j *hashJoin) onlyTestsExistence() bool { return j.Kind == plan.Semi || j.Kind == plan.Anti }

// nextPairs returns candidates in order. Each left row's end is marked by a pair with the padding.
func (j *hashJoin) nextPairs() (lefts, rights []int32) {
	expected := min(j.maxPairs, 2*j.chunk.Rows)
	lefts, rights = make([]int32, 0, expected), make([]int32, 0, expected)
	if j.matched && j.onlyTestsExistence() {
		j.candidate = absent
	}
	for len(lefts) < j.maxPairs && j.row < j.chunk.Rows {
		lefts = append(lefts, int32(j.row))
		if j.candidate == absent {
			rights = append(rights, j.padding)
			j.moveTo(j.row + 1)
			continue
		}
		rights, j.candidate = append(rights, j.candidate), j.after[j.candidate]
		if j.condition == nil && j.onlyTestsExistence() {
			j.candidate = absent
		}
	}
	return lefts, rights
}

// test returns which pairs are matches.
func (j *hashJoin) test(lefts, rights []int32) ([]bool, error) {
	var real []int32
	for i, right := range rights {
		if right != j.padding {
			real = append(real, int32(i))
		}
	}
	if j.condition != nil && len(real) > 0 {
		kept, failed, err := j.condition.Filter(j.ctx, j.joined(j.tested, j.chunk, pick(lefts, real), pick(rights, real)), nil)
		if err := firstError(failed, err); err != nil {
			return nil, err
		}
		real = pick(real, kept)
	}
	passed := make([]bool, len(lefts))
	for _, i := range real {
		passed[i] = true
	}
	return passed, nil
}

// keep narrows the pairs to those that this kind of join yields.
func (j *hashJoin) keep(lefts, rights []int32, passed []bool) (_, _ []int32) {
	keepsUnmatched := j.Kind == plan.Left || j.Kind == plan.Full || j.Kind == plan.Anti
	n := 0
	for i, right := range rights {
		var yield bool
		if right == j.padding {
			matched := j.matched || j.matchedEarlier.Has(j.probed)
			if j.lastBlock {
				yield = matched && j.Kind == plan.Semi || !matched && keepsUnmatched
			} else if matched {
				j.matchedEarlier.Add(j.probed)
			}
			j.matched, j.probed = false, j.probed+1
		} else if passed[i] {
			yield, j.matched, j.rightMatched[right] = !j.onlyTestsExistence(), true, true
		}
		if yield {
			lefts[n], rights[n] = lefts[i], right
			n++
		}
	}
	return lefts[:n], rights[:n]
}

// joined returns some of the joined columns of some pairs.
func (j *hashJoin) joined(columns []int, left *types.Chunk, lefts, rights []int32) *types.Chunk {
	out := &types.Chunk{Rows: len(lefts), Columns: make([]*types.Vector, len(columns))}
	for i, column := range columns {
		if width := len(left.Columns); column < width {
			out.Columns[i] = left.Columns[column].Take(lefts)
		} else {
			out.Columns[i] = j.right.Columns[column-width].Take(rights)
		}
	}
	return out
}

func (j *hashJoin) unmatchedRight() step {
	if j.Kind != plan.Right && j.Kind != plan.Full {
		return replay(nil)
	}
	nulls := types.NewChunk(j.node.Inputs[0].Types, 1)
	nulls.AppendRow(types.Insert, slices.Repeat([]types.Datum{types.Null}, len(nulls.Columns)))
	rows := slices.DeleteFunc(rowRange(0, int(j.padding)), func(row int32) bool { return j.rightMatched[row] })
	return inSlices(rows, func(some []int32) *types.Chunk { return j.joined(j.Output, nulls, make([]int32, len(some)), some) })
}
