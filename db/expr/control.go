package expr

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// connectiveNode is AND or OR. One term with the decisive value settles a row, and hides the
// errors of all the others, before it or after.
type connectiveNode struct {
	terms []node
	// decisive is 0 (false) for AND, and 1 (true) for OR.
	decisive int64
	// eager evaluates every term on every row, which is cheaper than picking out the unsettled rows.
	// It is set only if no term can fail or have an effect.
	eager bool
}

func (n *connectiveNode) eval(in input) (result, error) {
	settled := make([]int64, in.count)
	var nulls types.Bitmap
	var failed []RowError
	var open []int32 // nil is every position
	for i, term := range n.terms {
		asked := in
		if i > 0 && !n.eager {
			open = zeroPositions(settled)
			if len(open) == 0 {
				break
			}
			asked = in.narrow(open)
		}
		r, err := term.eval(asked)
		if err != nil {
			return result{}, err
		}
		failed = mergeFailures(failed, renumber(r.failed, open))
		n.note(r.Operand, input{rows: open, count: asked.count}, settled, &nulls)
	}
	out := &types.Vector{Type: types.Bool, Ints: settled}
	for row := range min(len(nulls)*64, in.count) {
		if nulls.Has(row) && settled[row] == 0 {
			out.Nulls.Add(row)
		}
	}
	failed = slices.DeleteFunc(failed, func(f RowError) bool { return settled[f.Row] != 0 })
	// A settled row has the decisive value, and any other has the opposite one.
	for row := range settled {
		settled[row] ^= n.decisive ^ 1
	}
	return result{varying(out), failed}, nil
}

// note records the positions that one term settles, and those where it is NULL.
func (n *connectiveNode) note(term Operand, at input, settled []int64, nulls *types.Bitmap) {
	flip := n.decisive ^ 1
	if at.rows == nil && !term.IsConstant() && len(term.Nulls) == 0 {
		for i, truth := range term.Ints {
			settled[i] |= truth ^ flip
		}
		return
	}
	for i := range at.count {
		if term.NullAt(i) {
			nulls.Add(int(at.row(i)))
		} else {
			settled[at.row(i)] |= term.Ints[i&term.Mask] ^ flip
		}
	}
}

// zeroPositions returns the positions of the flags that are 0. Every flag is 0 or 1.
func zeroPositions(flags []int64) []int32 {
	positions := make([]int32, len(flags))
	n := 0
	for i, flag := range flags {
		positions[n] = int32(i)
		n += int(flag ^ 1)
	}
	return positions[:n]
}

func allPositions(count int) []int32 { return tabulate(count, func(i int) int32 { return int32(i) }) }

// caseNode evaluates each condition on the rows that are still open, and each result on its own rows.
type caseNode struct {
	result types.Type
	args   []node
}

func (n *caseNode) eval(in input) (result, error) {
	merged := newPatchwork(in.count)
	open := allPositions(in.count)
	args := n.args
	for ; len(args) > 1 && len(open) > 0; args = args[2:] {
		when, err := merged.eval(args[0], in, open)
		if err != nil {
			return result{}, err
		}
		taken, rest := splitPositions(open, when, when.trueAt)
		if err := merged.fill(args[1], in, taken); err != nil {
			return result{}, err
		}
		open = rest
	}
	if err := merged.fill(args[len(args)-1], in, open); err != nil {
		return result{}, err
	}
	return merged.result(in, n.result)
}

// coalesceNode evaluates each argument on the rows where those before it were NULL.
type coalesceNode struct {
	result types.Type
	args   []node
}

func (n *coalesceNode) eval(in input) (result, error) {
	first, err := n.args[0].eval(in)
	if err != nil || len(first.Nulls) == 0 {
		return first, err
	}
	merged := newPatchwork(in.count)
	merged.failed = first.failed
	open := allPositions(in.count)
	r := first
	for i := 1; ; i++ {
		merged.place(r.Operand, open)
		open, _ = splitPositions(open, r, r.NullAt)
		if len(open) == 0 || i == len(n.args) {
			return merged.result(in, n.result)
		}
		r, err = merged.eval(n.args[i], in, open)
		if err != nil {
			return result{}, err
		}
	}
}

// splitPositions divides the positions at which r was evaluated by a test of its rows. Failed rows join neither side.
func splitPositions(positions []int32, r result, test func(row int) bool) (yes, no []int32) {
	bad := failedRows(r.failed)
	yes = make([]int32, 0, len(positions))
	no = make([]int32, 0, len(positions))
	for i, position := range positions {
		switch {
		case bad.Has(i):
		case test(i):
			yes = append(yes, position)
		default:
			no = append(no, position)
		}
	}
	return yes, no
}

// patchwork assembles a result from pieces computed on parts of the input. A position with no piece is NULL.
type patchwork struct {
	pieces  []Operand
	sources []patch
	failed  []RowError
	// heldBytes is the size of the pieces.
	heldBytes int
}

// patch is a row of a piece. Pieces count from 1.
type patch struct{ piece, row int32 }

func newPatchwork(count int) *patchwork { return &patchwork{sources: make([]patch, count)} }

// eval evaluates a node at some positions, and records its failures.
func (p *patchwork) eval(n node, in input, positions []int32) (result, error) {
	in.held.spentBytes += p.heldBytes
	r, err := n.eval(in.narrow(positions))
	p.failed = mergeFailures(p.failed, renumber(r.failed, positions))
	return r, err
}

// fill takes the values at some positions from a node.
func (p *patchwork) fill(n node, in input, positions []int32) error {
	if len(positions) == 0 {
		return nil
	}
	r, err := p.eval(n, in, positions)
	if err == nil {
		p.place(r.Operand, positions)
	}
	return err
}

func (p *patchwork) place(piece Operand, positions []int32) {
	p.pieces = append(p.pieces, piece)
	p.heldBytes += len(piece.Data)
	for i, position := range positions {
		p.sources[position] = patch{int32(len(p.pieces)), int32(i & piece.Mask)}
	}
}

func (p *patchwork) result(in input, t types.Type) (result, error) {
	in.held.spentBytes += p.heldBytes
	out := types.NewVector(t, len(p.sources))
	for _, source := range p.sources {
		if source.piece == 0 {
			out.AppendNull()
		} else {
			out.AppendFrom(p.pieces[source.piece-1].Vector, int(source.row))
		}
		if len(out.Data) > in.usage.uncountedBytes {
			if err := in.usage.needVector(in.held, in.count, len(out.Data)); err != nil {
				return result{}, err
			}
		}
	}
	return result{varying(out), p.failed}, nil
}
