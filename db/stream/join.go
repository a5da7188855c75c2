package stream

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// join is a symmetric hash join. A change to one side is paired with the rows that the other
// side has under its key, and then stored. Outer, semi and anti joins also show a row by itself,
// depending on whether it has a match; that changes when its number of matches leaves or
// reaches zero. A pair that fails the condition is no match.
//
// State tables 0 and 1 hold the left and right rows, with only the columns that the condition
// or the output reads: in a rowLog if the side is append-only, else in bags. Without a condition
// a row's matches are all the other side's rows under its key. With one they are counted per
// row, which takes bags. A row with a NULL key that cannot match is not stored.
type join struct {
	site
	cache     *cache
	sides     [2]*joinSide
	condition *joinCondition
	// showsPairs is false for semi and anti joins.
	showsPairs bool

	// The chunk being pushed comes from own, and row is the one being paired.
	own, other *joinSide
	chunk      *types.Chunk
	row        int32
	// matches and nodes give each of its rows' number of matches, and its node if it is in bags.
	matches []int64
	nodes   []int32
	encoded *types.Vector

	candidates joinCandidates
	pairs      joinPairs

	// sweepCost rows were left by the last dropExpired, and sweepCredit have come since. swept says
	// that the keys which it emptied are still in the cache.
	sweepCost, sweepCredit int64
	swept                  bool
}

func newJoin(s site) (*join, error) {
	spec := s.node.Join
	j := &join{site: s, cache: newCache(s.host), encoded: newBytes(), showsPairs: spec.Kind != plan.Semi && spec.Kind != plan.Anti}
	var tested []int
	if spec.Condition != nil {
		var err error
		j.condition, err = newJoinCondition(s)
		if err != nil {
			return nil, err
		}
		tested = j.condition.columns
	}
	for i := range j.sides {
		j.sides[i] = newJoinSide(s, j.cache, i, tested)
	}
	return j, nil
}

func (j *join) push(input int, c *types.Chunk) error {
	j.own, j.other = j.sides[input], j.sides[1-input]
	c, err := j.dropNullKeys(c)
	if err != nil || c.Rows == 0 {
		return err
	}
	ids, _ := j.cache.find(c, j.own.keys, j.own.keys)
	j.sweepCredit += int64(c.Rows)
	j.own.rows.small.grow()
	j.other.rows.small.grow()
	types.EncodeRows(j.encoded, c.Select(j.own.stored), c.Rows)
	j.chunk, j.matches, j.nodes = c, resize(j.matches, c.Rows), resize(j.nodes, c.Rows)
	clear(j.matches)
	if err := j.pairRows(ids); err != nil {
		return err
	}
	return j.finishChunk()
}

// dropNullKeys deals with the rows that can match nothing, and returns the others.
func (j *join) dropNullKeys(c *types.Chunk) (*types.Chunk, error) {
	var nulls types.Bitmap
	for _, column := range j.own.strictKeys {
		for i, word := range c.Columns[column].Nulls {
			if word != 0 {
				nulls = extend(nulls, i+1, 0)
				nulls[i] |= word
			}
		}
	}
	if nulls == nil {
		return c, nil
	}
	if j.own.alone == whenUnmatched {
		if err := j.emitAlone(c, nulls.Has); err != nil {
			return nil, err
		}
	}
	return c.Take(rowsWhere(nil, c.Rows, func(row int) bool { return !nulls.Has(row) })), nil
}

func (j *join) pairRows(ids []int32) error {
	pair := j.addPair
	if j.condition != nil {
		pair = j.addCandidate
	}
	// Without a condition, the other side's rows gain their first match or lose their last together.
	watchesCount := j.condition == nil && j.other.alone != never
	loadsOwn := watchesCount || j.own.bags != nil
	for row, id := range ids {
		j.row = int32(row)
		if err := j.other.rows.load(id); err != nil {
			return err
		}
		if loadsOwn {
			if err := j.own.rows.load(id); err != nil {
				return err
			}
		}
		weight := j.chunk.Op(row).Weight()
		var err error
		j.nodes[row], err = j.own.rows.store(id, j.encoded.Bytes(row), weight)
		if err != nil {
			return err
		}
		j.cache.markDirty(id)
		if watchesCount && crossedZero(j.own.rows.count(id), weight) {
			if err := j.other.emitAllAlone(id, weight); err != nil {
				return err
			}
		}
		if j.condition == nil {
			j.matches[row] = j.other.rows.count(id)
		}
		if j.condition != nil || j.showsPairs {
			if err := j.other.rows.each(id, pair); err != nil {
				return err
			}
		}
	}
	return nil
}

// crossedZero reports whether a count has just left or reached zero by a change of 1 or -1.
func crossedZero(count, weight int64) bool { return count == 0 || count == weight }

// finishChunk emits all that the chunk being pushed still owes.
func (j *join) finishChunk() error {
	if err := j.testCandidates(); err != nil {
		return err
	}
	if err := j.other.emitter.flush(); err != nil {
		return err
	}
	if err := j.emitPairs(); err != nil {
		return err
	}
	c := j.chunk
	j.chunk = nil
	if j.own.countsMatches {
		for row, n := range j.nodes {
			j.own.bags.nodes[n].matches = j.matches[row]
		}
	}
	if j.own.alone == never {
		return nil
	}
	return j.emitAlone(c, func(row int) bool { return (j.matches[row] > 0) == (j.own.alone == whenMatched) })
}

// emitAlone emits some rows of the side being pushed, without a partner.
func (j *join) emitAlone(c *types.Chunk, shown func(row int) bool) error {
	rows := rowsWhere(nil, c.Rows, shown)
	if len(rows) == 0 {
		return nil
	}
	out := &types.Chunk{Rows: len(rows)}
	if c.Ops != nil {
		out.Ops = pick(c.Ops, rows)
	}
	out.Columns = j.own.padded(len(rows), func(column int) *types.Vector { return c.Columns[column].Take(rows) })
	return j.emit(out)
}

// joinPairs is a batch of rows of the chunk being pushed, each with a row of the other side.
type joinPairs struct {
	own   []int32
	other [][]byte
}

func (p *joinPairs) add(own int32, other []byte) {
	p.own, p.other = append(p.own, own), append(p.other, other)
}

func (p *joinPairs) reset() {
	clear(p.other)
	p.own, p.other = p.own[:0], p.other[:0]
}

// gather builds the given columns, numbered across both inputs, for a batch of pairs.
func (j *join) gather(pairs *joinPairs, columns []int, decoder *rowDecoder) ([]*types.Vector, error) {
	if err := j.interrupted(); err != nil {
		return nil, err
	}
	decoded, err := decoder.decode(pairs.other)
	if err != nil {
		return nil, err
	}
	whole := isWhole(pairs.own, j.chunk.Rows)
	vectors := make([]*types.Vector, len(columns))
	for i, column := range columns {
		switch own, ok := j.own.local(column); {
		case !ok:
			vectors[i] = decoded[j.other.slots[column-j.other.firstColumn]]
		case whole:
			vectors[i] = j.chunk.Columns[own]
		default:
			vectors[i] = j.chunk.Columns[own].Take(pairs.own)
		}
	}
	return vectors, nil
}

// isWhole reports whether rows is 0 to n-1.
func isWhole(rows []int32, n int) bool {
	for i, row := range rows {
		if int(row) != i {
			return false
		}
	}
	return len(rows) == n
}

func (j *join) addPair(other []byte, copies int64, _ int32) error {
	return j.addPairs(j.row, other, copies)
}

func (j *join) addPairs(own int32, other []byte, copies int64) error {
	for range copies {
		j.pairs.add(own, other)
		if len(j.pairs.own) >= j.host.ChunkRows() {
			if err := j.emitPairs(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *join) emitPairs() error {
	if len(j.pairs.own) == 0 {
		return nil
	}
	columns, err := j.gather(&j.pairs, j.node.Join.Output, j.other.outputDecoder)
	if err != nil {
		return err
	}
	out := &types.Chunk{Rows: len(j.pairs.own), Columns: columns}
	if j.chunk.Ops != nil {
		out.Ops = pick(j.chunk.Ops, j.pairs.own)
	}
	j.pairs.reset()
	return j.emit(out)
}

// joinCondition is the join's condition, rewritten to read a chunk of only the columns it needs.
type joinCondition struct {
	program *expr.Program
	columns []int
	text    string
	kept    []int32
}

func newJoinCondition(s site) (*joinCondition, error) {
	c := &joinCondition{text: s.describe(s.node.Join.Condition)}
	narrow := s.node.Join.Condition.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return e
		}
		return expr.Column(include(&c.columns, e.Index), e.Type)
	})
	var err error
	c.program, err = expr.Compile(narrow)
	return c, err
}

// joinCandidates is a batch of pairs with equal keys that await the condition.
type joinCandidates struct {
	joinPairs
	copies []int64
	nodes  []int32
}

func (j *join) addCandidate(other []byte, copies int64, node int32) error {
	c := &j.candidates
	c.add(j.row, other)
	c.copies, c.nodes = append(c.copies, copies), append(c.nodes, node)
	if len(c.own) < j.host.ChunkRows() {
		return nil
	}
	return j.testCandidates()
}

func (j *join) testCandidates() error {
	c := &j.candidates
	if len(c.own) == 0 {
		return nil
	}
	columns, err := j.gather(&c.joinPairs, j.condition.columns, j.other.testDecoder)
	if err != nil {
		return err
	}
	tested := &types.Chunk{Rows: len(c.own), Columns: columns}
	kept, failed, err := j.condition.program.Filter(j.host.Eval(), tested, j.condition.kept[:0])
	if err != nil {
		return err
	}
	j.condition.kept = kept
	for _, failure := range failed {
		weight := j.chunk.Op(int(c.own[failure.Row])).Weight()
		j.fail(j.condition.text, tested, failure, weight*c.copies[failure.Row])
	}
	for _, i := range kept {
		if err := j.match(c.own[i], c.other[i], c.copies[i], c.nodes[i]); err != nil {
			return err
		}
	}
	c.reset()
	c.copies, c.nodes = c.copies[:0], c.nodes[:0]
	return nil
}

// match acts on a candidate that met the condition.
func (j *join) match(own int32, other []byte, copies int64, n int32) error {
	j.matches[own] += copies
	if j.other.countsMatches {
		node, weight := &j.other.bags.nodes[n], j.chunk.Op(int(own)).Weight()
		node.matches += weight
		node.changed = true
		if crossedZero(node.matches, weight) {
			if err := j.other.emitAlone(other, copies, weight); err != nil {
				return err
			}
		}
	}
	if !j.showsPairs {
		return nil
	}
	return j.addPairs(own, other, copies)
}

func (j *join) flush() error {
	left, right := j.sides[0].rows, j.sides[1].rows
	for _, id := range j.cache.takeDirty() {
		left.flush(id)
		right.flush(id)
		j.cache.settle(id, left.count(id) == 0 && right.count(id) == 0)
	}
	j.dropExpired()
	return nil
}

func (j *join) shrink(share float64) {
	shrink := j.cache.shrink
	if j.swept {
		shrink, j.swept = j.cache.sweep, false
	}
	kept, shrunk := shrink(share)
	for _, side := range j.sides {
		side.rows.follow(kept, shrunk, share)
	}
}

func (j *join) memoryBytes() int64 {
	return j.cache.memoryBytes() + j.sides[0].rows.memoryBytes() + j.sides[1].rows.memoryBytes()
}
