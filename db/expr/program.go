package expr

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// RowError is the failure of an expression on one row.
type RowError struct {
	Row int
	Err *sqlerr.Error
}

// Program is a compiled expression. One task uses it at a time; each use may bring another Context.
type Program struct {
	expr     *Expr
	root     node
	splitter splitter
	usage    usage
	// hasEffects is known once the expression has been examined.
	examined, hasEffects bool
}

// Compile prepares an expression whose columns are positions in the chunks it will be given.
func Compile(e *Expr) (*Program, error) {
	root, err := compile(e)
	if err != nil {
		return nil, err
	}
	return &Program{expr: e, root: root}, nil
}

// Eval computes the expression on every row. A row that fails is NULL in v, and is listed once in failed,
// which is in row order. If err is set there is no result. v may share memory with c, and is never changed
// afterwards.
func (p *Program) Eval(ctx *Context, c *types.Chunk) (v *types.Vector, failed []RowError, err error) {
	if c.Rows == 0 {
		return types.NewVector(p.expr.Type, 0), nil, nil
	}
	for first := 0; first < c.Rows; {
		var part *types.Vector
		var bad []RowError
		piece, err := p.splitter.next(c, first, func(piece *types.Chunk, maySplit bool) (err error) {
			in := p.usage.begin(ctx, piece, maySplit && p.isRepeatable())
			defer p.usage.end()
			if v != nil {
				in.held.spentBytes = len(v.Data)
			}
			part, bad, err = p.evalWhole(in)
			return p.usage.orFewerRows(err)
		})
		if err != nil || piece == c {
			return part, bad, err
		}
		if v == nil {
			v = types.NewVector(p.expr.Type, c.Rows)
		}
		if len(v.Data)+len(part.Data) > MaxVectorBytes {
			return nil, nil, ErrTooLarge
		}
		v.AppendRows(part, allPositions(piece.Rows))
		failed = appendFailures(failed, bad, first)
		first += piece.Rows
	}
	return v, failed, nil
}

// evalWhole computes a vector with a value for each row of a chunk.
func (p *Program) evalWhole(in input) (*types.Vector, []RowError, error) {
	r, err := p.root.eval(in)
	if err != nil {
		return nil, nil, err
	}
	if !r.IsConstant() || in.count == 1 {
		return relabel(r.Vector, p.expr.Type), r.failed, nil
	}
	if err := in.usage.needVector(in.held, in.count, len(r.Data)*in.count); err != nil {
		return nil, nil, err
	}
	return relabel(r.Take(make([]int32, in.count)), p.expr.Type), r.failed, nil
}

// appendFailures adds the failures of a piece that begins at a row of its chunk.
func appendFailures(to, failed []RowError, first int) []RowError {
	for _, f := range failed {
		to = append(to, RowError{Row: first + f.Row, Err: f.Err})
	}
	return to
}

// Filter returns the rows on which the expression is true, in the memory of into. Each conjunct sees
// only the rows that the earlier ones left, and a row that any conjunct excludes does not fail.
func (p *Program) Filter(ctx *Context, c *types.Chunk, into []int32) (kept []int32, failed []RowError, err error) {
	kept = into[:0]
	for first := 0; first < c.Rows; {
		var passed []int32
		var bad []RowError
		piece, err := p.splitter.next(c, first, func(piece *types.Chunk, maySplit bool) (err error) {
			in := p.usage.begin(ctx, piece, maySplit && p.isRepeatable())
			defer p.usage.end()
			passed, bad, err = p.filterWhole(in, kept[len(kept):])
			return p.usage.orFewerRows(err)
		})
		if err != nil || piece == c {
			return passed, bad, err
		}
		for _, row := range passed {
			kept = append(kept, int32(first)+row)
		}
		failed = appendFailures(failed, bad, first)
		first += piece.Rows
	}
	return kept, failed, nil
}

func (p *Program) filterWhole(in input, into []int32) (kept []int32, failed []RowError, err error) {
	terms := []node{p.root}
	if and, ok := p.root.(*connectiveNode); ok && and.decisive == 0 {
		terms = and.terms
	}
	kept = slices.Grow(into, in.count)
	for _, term := range terms {
		if in.count == 0 {
			break
		}
		r, err := term.eval(in)
		if err != nil {
			return nil, nil, err
		}
		failed = mergeFailures(failed, renumber(r.failed, in.rows))
		kept = keepTrueOrFailed(kept[:in.count], in, r)
		if len(kept) < in.count {
			in.rows = kept
			in.count = len(kept)
		}
	}
	if len(failed) > 0 {
		failed = slices.DeleteFunc(failed, func(f RowError) bool {
			_, open := slices.BinarySearch(kept, int32(f.Row))
			return !open
		})
		bad := failedRows(failed)
		kept = slices.DeleteFunc(kept, func(row int32) bool { return bad.Has(int(row)) })
	}
	return kept, failed, nil
}

// keepTrueOrFailed writes to kept the chunk rows on which r is true or has failed, and returns them. It is
// safe for kept to be in.rows itself.
func keepTrueOrFailed(kept []int32, in input, r result) []int32 {
	n := 0
	if in.rows == nil && !r.IsConstant() && len(r.Nulls) == 0 {
		for i, truth := range r.Ints {
			kept[n] = int32(i)
			n += int(truth)
		}
		return kept[:n]
	}
	bad := failedRows(r.failed)
	for i := range in.count {
		kept[n] = in.row(i)
		n += int(types.Bit(r.trueAt(i) || bad.Has(i)))
	}
	return kept[:n]
}

// Evaluate computes an expression that reads no column.
func Evaluate(ctx *Context, e *Expr) (types.Datum, error) {
	if e.Op == OpConst {
		return *e.Value, nil
	}
	if e.Op == OpParam && e.Index < len(ctx.Params) {
		return ctx.Params[e.Index], nil
	}
	p, err := Compile(e)
	if err != nil {
		return types.Null, err
	}
	v, err := p.EvalAll(ctx, &types.Chunk{Rows: 1})
	if err != nil {
		return types.Null, err
	}
	return v.Datum(0), nil
}

// ColumnOf returns the vector that an OpColumn refers to, without the cost of a Program.
func (e *Expr) ColumnOf(c *types.Chunk) *types.Vector { return relabel(c.Columns[e.Index], e.Type) }

// EvalAll is like Eval, but returns the first row's failure as its error.
func (p *Program) EvalAll(ctx *Context, c *types.Chunk) (*types.Vector, error) {
	v, failed, err := p.Eval(ctx, c)
	if len(failed) > 0 {
		return nil, failed[0].Err
	}
	return v, err
}

// input is the rows of a chunk on which a node is evaluated. There is at least one.
type input struct {
	ctx   *Context
	chunk *types.Chunk
	// rows lists the chunk's rows, or is nil for all of them. An index into it is called a position.
	rows  []int32
	count int
	// held counts the memory of the arguments that enclosing calls have computed and still hold.
	held  Allowance
	usage *usage
}

var defaultContext = Context{Zone: time.UTC}

func wholeChunk(ctx *Context, c *types.Chunk) input {
	if ctx == nil {
		ctx = &defaultContext
	} else if ctx.Zone == nil {
		inUTC := *ctx
		inUTC.Zone = time.UTC
		ctx = &inUTC
	}
	return input{ctx: ctx, chunk: c, count: c.Rows}
}

func (ctx *Context) interrupted() error {
	if ctx.Interrupted == nil {
		return nil
	}
	return ctx.Interrupted()
}

// row returns the chunk row at a position of the input.
func (in input) row(position int) int32 {
	if in.rows == nil {
		return int32(position)
	}
	return in.rows[position]
}

// narrow returns the part of the input that is at the given positions, which are ascending.
func (in input) narrow(positions []int32) input {
	if len(positions) == in.count {
		return in
	}
	if in.rows != nil {
		positions = tabulate(len(positions), func(i int) int32 { return in.rows[positions[i]] })
	}
	in.rows = positions
	in.count = len(positions)
	return in
}

// result has a value for each position of an input. A position that failed is NULL, and is listed in failed,
// which is in order.
type result struct {
	Operand
	failed []RowError
}

// relabel returns v as a vector of a type with the same layout.
func relabel(v *types.Vector, t types.Type) *types.Vector {
	if v.Type.Equal(t) {
		return v
	}
	renamed := *v
	renamed.Type = t
	return &renamed
}

// mergeFailures merges two ascending lists. Where both have a row, the first list's error stays.
func mergeFailures(first, second []RowError) []RowError {
	if len(second) == 0 {
		return first
	}
	merged := slices.Concat(first, second)
	slices.SortStableFunc(merged, func(a, b RowError) int { return a.Row - b.Row })
	return slices.CompactFunc(merged, func(a, b RowError) bool { return a.Row == b.Row })
}

// renumber translates failures at positions of a narrowed input to positions of the input that it came from.
// Nil positions mean that it was not narrowed.
func renumber(failed []RowError, positions []int32) []RowError {
	if positions == nil || len(failed) == 0 {
		return failed
	}
	return tabulate(len(failed), func(i int) RowError {
		return RowError{Row: int(positions[failed[i].Row]), Err: failed[i].Err}
	})
}

func failedRows(failed []RowError) (rows types.Bitmap) {
	for _, f := range failed {
		rows.Add(f.Row)
	}
	return rows
}
