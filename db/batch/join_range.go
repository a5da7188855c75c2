package batch

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// mostUnsorted is the most right rows of one key that a range join simply tries in turn.
const mostUnsorted = 16

// An intervalIndex finds the right rows of a range join whose intervals overlap that of a left row.
//
// Each key's rows are sorted by their low ends. They form a binary tree whose root is the middle one, and each
// node knows the highest end below it. A search leaves out the subtrees that end too early or start too late.
type intervalIndex struct {
	// spans has each key's part of rows. It is empty for a key with few rows, which are not indexed.
	spans []span
	rows  []int32
	// right has the interval at each place of rows, and highest the place of the highest end in its subtree.
	right   intervals
	highest []int32

	// left has the intervals of the chunk being probed, of which sought is the row being searched for.
	left   intervals
	sought int
	// open has the subtrees that the search has yet to look at.
	open []span
	// found has the candidates that are yet to be handed out.
	found []int32
	// witnesses has, for the left rows of a semi or anti join, a right row that is known to match, or absent.
	witnesses []int32
}

// A span is the places from start up to but excluding end.
type span struct{ start, end int32 }

func (s span) middle() int32 { return s.start + (s.end-s.start)/2 }

// intervals has the ends of some rows, encoded so that a bound holds just if low <= high as bytes.
type intervals struct{ low, high *types.Vector }

// These ends are for operands that bound nothing, and for NULLs that nothing matches.
var (
	openLow, openHigh           = []byte{0}, []byte{0xff}
	unmatchedLow, unmatchedHigh = []byte{0xff, 0xff}, []byte{}
)

// intervalsOf computes the intervals of a chunk of one input.
func (j *hashJoin) intervalsOf(input int, chunk *types.Chunk) (ends intervals, err error) {
	low, high := j.spec.Range.Ends(input)
	ends.low, err = j.encodeEnds(low, input, chunk, openLow, unmatchedLow)
	if err == nil {
		ends.high, err = j.encodeEnds(high, input, chunk, openHigh, unmatchedHigh)
	}
	return ends, err
}

func (j *hashJoin) encodeEnds(bound *plan.Comparison, input int, chunk *types.Chunk, open, unmatched []byte) (*types.Vector, error) {
	if bound == nil {
		return types.Repeat(types.Bytea, types.Datum{Bytes: open}, chunk.Rows), nil
	}
	operand, err := expr.Compile(j.op.node.OverInput(bound.Operand(input)))
	if err != nil {
		return nil, err
	}
	values, failed, err := operand.Eval(j.op.query.ctx, chunk)
	if err != nil {
		return nil, err
	}
	ends := types.NewVector(types.Bytea, chunk.Rows)
	var key []byte
	for row := range chunk.Rows {
		switch {
		case len(failed) > 0 && failed[0].Row == row:
			failed = failed[1:]
			ends.AppendBytes(open)
		case values.IsNull(row) && bound.NullPasses:
			ends.AppendBytes(open)
		case values.IsNull(row):
			ends.AppendBytes(unmatched)
		default:
			key = types.AppendKey(key[:0], values, row, types.Order{})
			if bound.IsStrict() && bound.IsBelow(input) {
				key = append(key, 0) // just above the value itself
			}
			ends.AppendBytes(key)
		}
	}
	return ends, nil
}

// sortLargeKeys indexes the keys of the block that have many rows. If there are none, j.sorted is nil.
func (j *hashJoin) sortLargeKeys() error {
	j.sorted = nil
	if j.spec.Range == nil {
		return nil
	}
	unsorted := mostUnsorted
	if j.op.query.inputs.Env().Fault("batch.sort_small_keys") {
		unsorted = 0
	}
	x := &intervalIndex{spans: make([]span, len(j.first))}
	for key, row := range j.first {
		start := len(x.rows)
		for ; row != absent; row = j.after[row] {
			x.rows = append(x.rows, row)
		}
		if len(x.rows)-start <= unsorted {
			x.rows = x.rows[:start]
		}
		x.spans[key] = span{int32(start), int32(len(x.rows))}
	}
	if len(x.rows) == 0 {
		return nil
	}
	ends, err := j.intervalsOf(1, j.right)
	if err != nil {
		return err
	}
	for _, s := range x.spans {
		slices.SortFunc(x.rows[s.start:s.end], func(a, b int32) int { return bytes.Compare(ends.low.Bytes(int(a)), ends.low.Bytes(int(b))) })
	}
	x.right = intervals{ends.low.Take(x.rows), ends.high.Take(x.rows)}
	x.highest = make([]int32, len(x.rows))
	for _, s := range x.spans {
		x.noteHighest(s)
	}
	j.sorted = x
	return nil
}

// noteHighest fills in highest for a subtree, and returns that of its root, or absent if it is empty.
func (x *intervalIndex) noteHighest(s span) int32 {
	if s.start == s.end {
		return absent
	}
	root := s.middle()
	highest := root
	for _, below := range [2]int32{x.noteHighest(span{s.start, root}), x.noteHighest(span{root + 1, s.end})} {
		if below != absent && bytes.Compare(x.right.high.Bytes(int(below)), x.right.high.Bytes(int(highest))) > 0 {
			highest = below
		}
	}
	x.highest[root] = highest
	return highest
}

func (x *intervalIndex) sizeBytes() int {
	if x == nil {
		return 0
	}
	return 8*len(x.spans) + 12*len(x.rows) + x.right.low.SizeBytes() + x.right.high.SizeBytes()
}

// has reports whether a key's rows are indexed.
func (x *intervalIndex) has(key int32) bool {
	return x != nil && key != absent && x.spans[key].start < x.spans[key].end
}

// start begins a search for a left row among the rows of a key.
func (x *intervalIndex) start(row int, key int32) {
	x.sought = row
	x.open = append(x.open[:0], x.spans[key])
	x.found = x.found[:0]
}

// search returns another row that overlaps, in no particular order, or absent if there is none.
func (x *intervalIndex) search() int32 {
	low, high := x.left.low.Bytes(x.sought), x.left.high.Bytes(x.sought)
	reaches := func(place int32) bool { return bytes.Compare(low, x.right.high.Bytes(int(place))) <= 0 }
	for len(x.open) > 0 {
		s := x.open[len(x.open)-1]
		x.open = x.open[:len(x.open)-1]
		root := s.middle()
		if s.start == s.end || !reaches(x.highest[root]) {
			continue
		}
		x.open = append(x.open, span{s.start, root})
		if bytes.Compare(x.right.low.Bytes(int(root)), high) > 0 {
			continue
		}
		x.open = append(x.open, span{root + 1, s.end})
		if reaches(root) {
			return x.rows[root]
		}
	}
	return absent
}

// next returns the sought row's next candidate, or absent.
func (x *intervalIndex) next() int32 {
	if len(x.found) == 0 {
		return x.search()
	}
	row := x.found[len(x.found)-1]
	x.found = x.found[:len(x.found)-1]
	return row
}

// firstInRange returns the first candidate of a left row whose key is indexed. If the join shows pairs, the
// candidates come in the order of the right input, as they do without the index.
func (j *hashJoin) firstInRange(row int) int32 {
	x := j.sorted
	x.start(row, j.keyOf[row])
	switch {
	case !j.onlyTestsExistence():
		for right := x.search(); right != absent; right = x.search() {
			x.found = append(x.found, right)
		}
		slices.Sort(x.found)
		slices.Reverse(x.found)
	case x.witnesses[row] != absent:
		x.open = x.open[:0]
		return x.witnesses[row]
	}
	return x.next()
}

// prepareSearches takes in the chunk that is to be probed. A semi or anti join needs only one match for a
// row, so it tries a few candidates of each at once, which settles most rows.
func (j *hashJoin) prepareSearches() (err error) {
	const tried = 4
	x := j.sorted
	if x == nil {
		return nil
	}
	x.left, err = j.intervalsOf(0, j.chunk)
	if err != nil || !j.onlyTestsExistence() {
		return err
	}
	var lefts, rights []int32
	for row, key := range j.keyOf {
		if !x.has(key) {
			continue
		}
		x.start(row, key)
		for range tried {
			if right := x.search(); right != absent {
				lefts, rights = append(lefts, int32(row)), append(rights, right)
			}
		}
	}
	x.witnesses = slices.Repeat([]int32{absent}, j.chunk.Rows)
	maxPairs := min(1+types.ChunkBytes/(j.chunk.WidestRow()+j.rightRowBytes+1), types.ChunkRows)
	for first := 0; first < len(lefts); first += maxPairs {
		end := min(first+maxPairs, len(lefts))
		passed, err := j.test(lefts[first:end], rights[first:end])
		if err != nil {
			return err
		}
		for i, matches := range passed {
			if matches {
				x.witnesses[lefts[first+i]] = rights[first+i]
			}
		}
	}
	return nil
}
