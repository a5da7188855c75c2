package expr

import (
	"errors"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// errTooWide gives up an evaluation that is to be done again on fewer rows. It never reaches a user.
var errTooWide = errors.New("expr: too many wide values at once")

// calmPieces is how many pieces in a row must fit before their size is doubled.
const calmPieces = 8

// A splitter cuts chunks into pieces whose computed values are of a moderate size. That size is known only by
// trying, so it starts with the whole chunk and halves a piece that does not fit.
type splitter struct {
	// rows is the size of the next piece, or 0 for no limit.
	rows int
	calm int
}

// next calls try on the rows from first on, and again on fewer of them until they fit. It returns those rows.
// It tells try whether fewer are possible. The two halves of an update stay together.
func (s *splitter) next(c *types.Chunk, first int, try func(piece *types.Chunk, maySplit bool) error) (*types.Chunk, error) {
	for {
		end := c.Rows
		if s.rows > 0 {
			end = min(first+s.rows, end)
		}
		if end < c.Rows && c.Op(end-1) == types.UpdateDelete {
			end++
		}
		piece := c
		if end-first < c.Rows {
			piece = c.Take(tabulate(end-first, func(i int) int32 { return int32(first + i) }))
		}
		maySplit := piece.Rows > 2 || piece.Rows == 2 && piece.Op(0) != types.UpdateDelete
		err := try(piece, maySplit)
		if err == nil {
			s.grow()
			return piece, nil
		}
		if !errors.Is(err, errTooWide) {
			return nil, err
		}
		s.rows = piece.Rows / 2
		s.calm = 0
	}
}

func (s *splitter) grow() {
	s.calm++
	if s.calm == calmPieces {
		s.calm = 0
		s.rows *= 2
		if s.rows >= types.ChunkRows {
			s.rows = 0
		}
	}
}

// orFewerRows returns errTooWide in place of an error that fewer rows might not meet.
func (u *usage) orFewerRows(err error) error {
	if err == nil || !u.maySplit {
		return err
	}
	if errors.Is(err, ErrTooLarge) || errors.Is(err, errHeldTooMuch) || sqlerr.Is(err, sqlerr.OutOfMemory) {
		return errTooWide
	}
	return err
}

// hasEffects reports whether computing an expression twice on a row would show, as with nextval or pg_sleep.
func hasEffects(root *Expr) (found bool) {
	root.Walk(func(e *Expr) bool {
		t := e.traits()
		found = found || t.has(Waits) || t.has(AsksSession) && t.has(Nondeterministic)
		return !found
	})
	return found
}

func asksSession(root *Expr) (found bool) {
	root.Walk(func(e *Expr) bool {
		found = found || e.traits().has(AsksSession)
		return !found
	})
	return found
}

func (p *Program) isRepeatable() bool {
	if !p.examined {
		p.examined = true
		p.hasEffects = hasEffects(p.expr)
	}
	return !p.hasEffects
}

// A Projection computes several expressions on each row. Where their values are wide, it takes a chunk
// in pieces. One task uses it at a time.
type Projection struct {
	// StopsAtFailure leaves the other columns nil once a row has failed.
	StopsAtFailure bool

	exprs []*Expr
	// programs has nil for a plain column.
	programs []*Program
	splitter splitter
	usage    usage
}

// A Piece is some consecutive rows of a chunk, and their results.
type Piece struct {
	Input   *types.Chunk
	Columns []*types.Vector
	// Failed has each column's failures, by the rows of Input. It is nil if there are none.
	Failed [][]RowError
}

// CompileProjection prepares a column for each expression.
func CompileProjection(exprs []*Expr) (_ *Projection, err error) {
	p := &Projection{exprs: exprs, programs: make([]*Program, len(exprs))}
	for i, e := range exprs {
		if e.Op != OpColumn {
			p.programs[i], err = Compile(e)
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Next computes at least one of a chunk's rows, from first on.
func (p *Projection) Next(ctx *Context, c *types.Chunk, first int) (out Piece, err error) {
	out.Input, err = p.splitter.next(c, first, func(piece *types.Chunk, maySplit bool) error {
		out = Piece{Columns: make([]*types.Vector, len(p.exprs))}
		in := p.usage.begin(ctx, piece, maySplit)
		defer p.usage.end()
		if !maySplit {
			return p.fill(&out, &in, func(*Program) bool { return true })
		}
		// What cannot be repeated waits until the size of the piece is settled. So does what could see its effect.
		effectWaits := false
		goesFirst := func(program *Program) bool {
			effectWaits = effectWaits || !program.isRepeatable()
			return !effectWaits || program.isRepeatable() && !asksSession(program.expr)
		}
		if err := p.fill(&out, &in, goesFirst); err != nil {
			return p.usage.orFewerRows(err)
		}
		p.usage.maySplit = false
		return p.fill(&out, &in, func(*Program) bool { return true })
	})
	return out, err
}

// fill computes those of the missing columns whose programs are chosen.
func (p *Projection) fill(out *Piece, in *input, chosen func(*Program) bool) error {
	for i, program := range p.programs {
		switch {
		case out.Columns[i] != nil || p.StopsAtFailure && out.Failed != nil:
			continue
		case program == nil:
			out.Columns[i] = p.exprs[i].ColumnOf(in.chunk)
			continue
		case !chosen(program):
			continue
		}
		column, failed, err := program.evalWhole(*in)
		if err == nil {
			err = in.hold(program.root, column)
		}
		if err != nil {
			return err
		}
		if in.usage.maySplit && in.held.spentBytes > 2*in.usage.wideBytes {
			return errTooWide
		}
		out.Columns[i] = column
		if len(failed) > 0 {
			if out.Failed == nil {
				out.Failed = make([][]RowError, len(p.programs))
			}
			out.Failed[i] = failed
		}
	}
	return nil
}
