package expr

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// ReturnsSet reports whether the functions of that name return sets.
func ReturnsSet(name string) bool {
	return slices.ContainsFunc(functionsNamed(name), func(o *Function) bool { return o.generator != nil })
}

// SetColumns returns the result columns of a set-returning call. A lone column may have no name.
// A call with several columns has the type of a struct of them.
func SetColumns(call *Expr) []types.Field {
	o := call.function()
	switch {
	case o != nil && (len(o.results) > 1 || o.results[0].pseudo == anyStruct):
		return call.Type.Fields
	case o != nil && o.columns != nil:
		return []types.Field{{Name: o.columns[0], Type: call.Type}}
	default:
		return []types.Field{{Type: call.Type}}
	}
}

// SetProgram runs set-returning calls side by side. One task uses it at a time.
type SetProgram struct {
	sets []*setCall
	// columns are the types of every call's results, then of the ordinality.
	columns []types.Type
	// repeatable says that the arguments can be evaluated again with no harm.
	repeatable bool
	splitter   splitter
	usage      usage
}

type setCall struct {
	site     CallSite
	function *Function
	args     []node
	// first and end bound the call's output columns.
	first, end int
	next       Cursor
}

// CompileSets prepares calls of set-returning functions, whose arguments are scalar.
func CompileSets(calls []*Expr) (*SetProgram, error) {
	p := &SetProgram{repeatable: !slices.ContainsFunc(calls, hasEffects)}
	for _, e := range calls {
		o := e.function()
		if o == nil || o.generator == nil {
			return nil, UndefinedCall(e.Name, e.Args)
		}
		args, err := compileAll(e.Args)
		if err != nil {
			return nil, err
		}
		site := CallSite{Expr: e, Args: make([]Operand, len(args))}
		s := &setCall{site: site, function: o, args: args, first: len(p.columns)}
		p.columns = append(p.columns, fieldTypes(types.StructOf(SetColumns(e)...))...)
		s.end = len(p.columns)
		p.sets = append(p.sets, s)
	}
	p.columns = append(p.columns, types.Int64)
	return p, nil
}

// Expand runs the calls in step on each row of c, padding those that end early with NULLs. It emits
// bounded batches, which the receiver may keep: the input row of each output row, and each call's
// results followed by the ordinality. A failed row yields nothing.
func (p *SetProgram) Expand(
	ctx *Context, c *types.Chunk, emit func(rows []int32, columns []*types.Vector) error,
) (failed []RowError, err error) {
	defer p.release()
	for first := 0; first < c.Rows; {
		var bad []RowError
		piece, err := p.splitter.next(c, first, func(piece *types.Chunk, maySplit bool) (err error) {
			p.release()
			bad, err = p.evalArguments(p.usage.begin(ctx, piece, maySplit && p.repeatable))
			return p.usage.orFewerRows(err)
		})
		if err == nil {
			bad, err = p.expandPiece(bad, &setOutput{ctx: p.usage.ctx, types: p.columns, input: piece, first: first, emit: emit})
		}
		if err != nil {
			return nil, err
		}
		failed = appendFailures(failed, bad, first)
		first += piece.Rows
	}
	return failed, nil
}

func (p *SetProgram) evalArguments(in input) (failed []RowError, err error) {
	for _, s := range p.sets {
		bad, err := evalArguments(s.args, &in, s.site.Args)
		if err != nil {
			return nil, err
		}
		s.site.Context, s.site.usage, s.site.held = in.ctx, in.usage, in.held
		failed = mergeFailures(failed, bad)
	}
	return failed, nil
}

// expandPiece runs the calls on the rows whose arguments have been evaluated, and adds to those that failed.
func (p *SetProgram) expandPiece(failed []RowError, out *setOutput) ([]RowError, error) {
	out.reset(0)
	skipped := failedRows(failed)
	var refused []RowError
	for row := range out.input.Rows {
		if skipped.Has(row) {
			continue
		}
		bad, err := p.start(row)
		if err != nil {
			return nil, err
		}
		if err := out.ctx.interrupted(); err != nil {
			return nil, err
		}
		if bad != nil {
			refused = append(refused, RowError{Row: row, Err: bad})
			continue
		}
		if err := p.drain(row, out); err != nil {
			return nil, err
		}
	}
	return mergeFailures(failed, refused), out.flush(0)
}

func (p *SetProgram) release() {
	p.usage.end()
	for _, s := range p.sets {
		s.site.release()
		s.next = nil
	}
}

// start opens every call's cursor on one input row.
func (p *SetProgram) start(row int) (bad *sqlerr.Error, err error) {
	for _, s := range p.sets {
		s.next = nil
		args := tabulate(len(s.args), func(i int) types.Datum { return s.site.Args[i].DatumAt(row) })
		if !s.function.Traits.has(SeesNulls) && slices.ContainsFunc(args, func(d types.Datum) bool { return d.Null }) {
			continue
		}
		s.site.Out = &types.Vector{}
		s.site.run(func(c *CallSite) { s.next, err = s.function.generator(c, args) })
		if s.site.aborted != nil {
			return nil, s.site.aborted
		}
		if err != nil && s.site.endsEvaluation(sqlerr.From(err)) {
			return nil, cmp.Or(s.site.Context.interrupted(), err)
		}
		if err != nil {
			return sqlerr.From(err), nil
		}
	}
	return nil, nil
}

// drain writes all the results of one input row, each with its ordinal.
func (p *SetProgram) drain(row int, out *setOutput) error {
	rowBytes := out.input.RowBytes(row)
	for ordinal := int64(1); p.step(out.columns); ordinal++ {
		numbers := out.columns[len(out.columns)-1]
		numbers.Ints = append(numbers.Ints, ordinal)
		out.rows = append(out.rows, int32(out.first+row))
		out.repeatedBytes += rowBytes
		if out.full() {
			if err := out.flush(len(out.rows)); err != nil {
				return err
			}
		}
	}
	return nil
}

// step appends one row of results, unless every cursor has ended.
func (p *SetProgram) step(columns []*types.Vector) (more bool) {
	for _, s := range p.sets {
		if s.next != nil && !s.next(columns[s.first:s.end]) {
			s.next = nil
		}
		more = more || s.next != nil
	}
	for _, s := range p.sets {
		if more && s.next == nil {
			for _, column := range columns[s.first:s.end] {
				column.AppendNull()
			}
		}
	}
	return more
}

// setOutput is the batch being filled.
type setOutput struct {
	ctx   *Context
	types []types.Type
	// repeatedBytes is the size of the input rows that the batch will repeat.
	repeatedBytes int
	// input is a piece of the chunk, which begins at its row first.
	input   *types.Chunk
	first   int
	emit    func(rows []int32, columns []*types.Vector) error
	rows    []int32
	columns []*types.Vector
}

func (o *setOutput) reset(capacity int) {
	o.repeatedBytes = 0
	o.rows = make([]int32, 0, capacity)
	o.columns = types.NewChunk(o.types, capacity).Columns
}

func (o *setOutput) full() bool {
	return len(o.rows) >= types.ChunkRows || o.repeatedBytes >= types.ChunkBytes ||
		slices.ContainsFunc(o.columns, func(v *types.Vector) bool { return len(v.Data) >= types.ChunkBytes })
}

// flush emits the batch, and starts another with room for capacity rows.
func (o *setOutput) flush(capacity int) error {
	if len(o.rows) == 0 {
		return nil
	}
	if err := o.emit(o.rows, o.columns); err != nil {
		return err
	}
	o.reset(capacity)
	return o.ctx.interrupted()
}
