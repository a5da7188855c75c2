package batch

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// A hashJoin is a running join. However many matches one row has, it tries at most a chunk of pairs at a time.
type hashJoin struct {
	op                  *operator
	spec                *plan.Join
	left                iterator
	leftKeys, rightKeys []int
	// condition reads the joined columns named by tested.
	condition *expr.Program
	tested    []int

	// right is the block of right rows in memory. It ends with a row of NULLs, whose number is padding.
	right   *types.Chunk
	padding int32
	// keys numbers the block's keys. first has the first row of each, and after each row's next with the same key.
	keys         *keySet
	first, after []int32
	rightMatched []bool
	// sorted, unless nil, gives the candidates in the keys that have many rows.
	sorted *intervalIndex
	// rightRowBytes is the widest right row. wide says that pairs with the probed chunk may fill a chunk by their size.
	rightRowBytes int
	wide          bool

	// The probe stands at a row of a left chunk, whose rows have the keys keyOf. It has yet to try that
	// row with candidate and those after it. matched says whether the row has had a match.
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

// join is a hash join. It indexes its right input, and yields matches in the order of the left.
// Unmatched right rows come last. A right input that does not fit in memory is spilled.
// A range join also sorts the rows of each key: see intervalIndex.
//
// Example:
//
//	CREATE TABLE items (item text)
//	CREATE TABLE sales (item text, price int)
//	items (lamp) (rug)
//	sales (desk, 70) (lamp, 10) (lamp, 5)
//	SELECT items.item, price FROM items FULL JOIN sales ON items.item = sales.item
//	=> (lamp, 10) (lamp, 5) (rug, NULL) (NULL, 70)
func (o *operator) join() (iterator, error) {
	j := &hashJoin{op: o, spec: o.node.Join}
	for _, key := range j.spec.Keys {
		j.leftKeys = append(j.leftKeys, key.Left)
		j.rightKeys = append(j.rightKeys, key.Right)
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
	return j.joinBlock(o.leftInputFor(j.right).Next)
}

func (j *hashJoin) compileCondition() (err error) {
	if j.spec.Condition == nil {
		return nil
	}
	j.condition, err = expr.Compile(j.spec.Condition.Rewrite(func(e *expr.Expr) *expr.Expr {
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
func (j *hashJoin) gatherBlock(right iterator) error {
	j.right = types.NewChunk(j.op.node.Inputs[1].Types, 0)
	j.keys = newKeySet()
	for {
		chunk, err := right()
		j.lastBlock = chunk == nil
		if j.lastBlock || err != nil {
			return err
		}
		appendRows(j.right, chunk.Columns, rowRange(0, chunk.Rows))
		if err := j.op.claim.hold(bufferBytes(j.right) + indexedRowBytes*j.right.Rows); err != nil || j.op.claim.crowded() {
			return err
		}
	}
}

// joinBlock joins left rows with the gathered block.
func (j *hashJoin) joinBlock(left iterator) (iterator, error) {
	needsMatch := j.spec.Kind == plan.Inner || j.spec.Kind == plan.Right || j.spec.Kind == plan.Semi && j.matchedEarlier == nil
	if j.right.Rows == 0 && needsMatch {
		return replay(nil), nil
	}
	j.left = left
	j.chunk = nil
	j.probed = 0
	var rest iterator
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

// index chains the block's rows by key, in their order.
func (j *hashJoin) index() error {
	rows := j.right.Rows
	keyOf, _ := j.keys.add(j.right.Select(j.rightKeys), rows)
	j.first = slices.Repeat([]int32{absent}, j.keys.size())
	j.after = make([]int32, rows)
	j.rightMatched = make([]bool, rows+1)
	for row, key := range slices.Backward(keyOf) {
		if !j.hasUnmatchableKey(row) {
			j.after[row] = j.first[key]
			j.first[key] = int32(row)
		}
	}
	if err := j.sortLargeKeys(); err != nil {
		return err
	}
	j.padding = int32(rows)
	j.rightRowBytes = j.right.WidestRow()
	j.right.AppendRow(types.Insert, slices.Repeat([]types.Datum{types.Null}, len(j.right.Columns)))
	return j.op.claim.hold(bufferBytes(j.right) + j.keys.sizeBytes() + j.sorted.sizeBytes())
}

func (j *hashJoin) hasUnmatchableKey(row int) bool {
	return slices.ContainsFunc(j.spec.Keys, func(key plan.JoinKey) bool { return !key.NullSafe && j.right.Columns[key.Right].IsNull(row) })
}

// probe returns the output for the next chunk's worth of pairs, or nil once the left input has ended.
func (j *hashJoin) probe() (*types.Chunk, error) {
	if j.chunk == nil || j.row == j.chunk.Rows {
		chunk, err := j.left()
		if chunk == nil || err != nil {
			return nil, err
		}
		j.chunk = chunk
		j.keyOf = j.keys.lookUp(chunk.Select(j.leftKeys), chunk.Rows)
		if err := j.prepareSearches(); err != nil {
			return nil, err
		}
		j.wide = types.ChunkRows*(chunk.WidestRow()+j.rightRowBytes) > types.ChunkBytes
		j.moveTo(0)
	}
	lefts, rights := j.nextPairs()
	passed, err := j.test(lefts, rights)
	if err != nil {
		return nil, err
	}
	lefts, rights = j.keep(lefts, rights, passed)
	return j.joined(j.spec.Output, j.chunk, lefts, rights), nil
}

func (j *hashJoin) moveTo(row int) {
	j.row, j.candidate = row, absent
	switch {
	case row == j.chunk.Rows || j.keyOf[row] == absent:
	case j.sorted.has(j.keyOf[row]):
		j.candidate = j.firstInRange(row)
	default:
		j.candidate = j.first[j.keyOf[row]]
	}
}

func (j *hashJoin) nextCandidate() int32 {
	if j.sorted.has(j.keyOf[j.row]) {
		return j.sorted.next()
	}
	return j.after[j.candidate]
}

func (j *hashJoin) onlyTestsExistence() bool {
	return j.spec.Kind == plan.Semi || j.spec.Kind == plan.Anti
}

// nextPairs returns candidates in order. Each left row's end is marked by a pair with the padding.
func (j *hashJoin) nextPairs() (lefts, rights []int32) {
	expected := min(types.ChunkRows, 2*j.chunk.Rows)
	lefts = make([]int32, 0, expected)
	rights = make([]int32, 0, expected)
	if j.matched && j.onlyTestsExistence() {
		j.candidate = absent
	}
	for size := 0; len(lefts) < types.ChunkRows && size < types.ChunkBytes && j.row < j.chunk.Rows; {
		if j.wide {
			size += j.chunk.RowBytes(j.row)
		}
		lefts = append(lefts, int32(j.row))
		if j.candidate == absent {
			rights = append(rights, j.padding)
			j.moveTo(j.row + 1)
			continue
		}
		if j.wide {
			size += j.right.RowBytes(int(j.candidate))
		}
		rights = append(rights, j.candidate)
		j.candidate = j.nextCandidate()
		if j.condition == nil && j.onlyTestsExistence() {
			j.candidate = absent
		}
	}
	return lefts, rights
}

// test returns which pairs are matches.
func (j *hashJoin) test(lefts, rights []int32) ([]bool, error) {
	var candidates []int32
	for i, right := range rights {
		if right != j.padding {
			candidates = append(candidates, int32(i))
		}
	}
	if j.condition != nil && len(candidates) > 0 {
		kept, failed, err := j.condition.Filter(j.op.query.ctx, j.joined(j.tested, j.chunk, pick(lefts, candidates), pick(rights, candidates)), nil)
		if err := firstError(failed, err); err != nil {
			return nil, err
		}
		candidates = pick(candidates, kept)
	}
	passed := make([]bool, len(lefts))
	for _, i := range candidates {
		passed[i] = true
	}
	return passed, nil
}

// keep narrows the pairs to those that this kind of join yields.
func (j *hashJoin) keep(lefts, rights []int32, passed []bool) (_, _ []int32) {
	keepsUnmatched := j.spec.Kind == plan.Left || j.spec.Kind == plan.Full || j.spec.Kind == plan.Anti
	n := 0
	for i, right := range rights {
		var yield bool
		if right == j.padding {
			matched := j.matched || j.matchedEarlier.Has(j.probed)
			if j.lastBlock {
				yield = matched && j.spec.Kind == plan.Semi || !matched && keepsUnmatched
			} else if matched {
				j.matchedEarlier.Add(j.probed)
			}
			j.matched = false
			j.probed++
		} else if passed[i] {
			yield = !j.onlyTestsExistence()
			j.matched = true
			j.rightMatched[right] = true
		}
		if yield {
			lefts[n] = lefts[i]
			rights[n] = right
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

// unmatchedRight yields the block's rows that a right or full join shows without a partner.
func (j *hashJoin) unmatchedRight() iterator {
	if j.spec.Kind != plan.Right && j.spec.Kind != plan.Full {
		return replay(nil)
	}
	nulls := types.NewChunk(j.op.node.Inputs[0].Types, 1)
	nulls.AppendRow(types.Insert, slices.Repeat([]types.Datum{types.Null}, len(nulls.Columns)))
	rows := slices.DeleteFunc(rowRange(0, int(j.padding)), func(row int32) bool { return j.rightMatched[row] })
	return func() (*types.Chunk, error) {
		if len(rows) == 0 {
			return nil, nil
		}
		some := rows[:j.right.RowsThatFit(rows, j.rightRowBytes)]
		rows = rows[len(some):]
		return j.joined(j.spec.Output, nulls, make([]int32, len(some)), some), nil
	}
}
