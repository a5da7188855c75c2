package expr

import (
	"errors"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/types"
)

// Folding must not put large values into plans. A folded value takes at most maxFoldedBytes, and the
// result of a call is at most maxFoldedGrowthBytes larger than its arguments together.
const (
	maxFoldedBytes       = 1 << 20
	maxFoldedGrowthBytes = 1 << 10
	// maxFoldScratchBytes bounds what folding takes meanwhile, since no budget counts that.
	maxFoldScratchBytes = 48 << 20
)

// Fold computes the immutable parts of e that read no column, and drops branches that cannot be taken.
// It never raises an error: a constant that fails stays, to fail on the rows that reach it.
// So does one that takes long, since it can be cancelled only once the statement runs.
func Fold(e *Expr) *Expr { return e.Rewrite(new(folder).fold) }

// maxFoldChecks bounds the work of one Fold, by how often its evaluations may look for a cancellation.
const maxFoldChecks = 16

var errTooLongToFold = errors.New("expr: the constant takes too long to fold")

type folder struct{ checks int }

func (f *folder) check() error {
	f.checks++
	if f.checks > maxFoldChecks {
		return errTooLongToFold
	}
	return nil
}

// foldNode folds a node whose arguments are folded already.
func foldNode(e *Expr) *Expr { return new(folder).fold(e) }

func (f *folder) fold(e *Expr) *Expr {
	switch e.Op {
	case OpAnd:
		return foldConnective(e, false)
	case OpOr:
		return foldConnective(e, true)
	case OpCase:
		return foldCase(e)
	case OpCoalesce:
		return foldCoalesce(e)
	case OpCall, OpCast, OpIn, OpField:
		return f.foldApplication(e)
	case OpColumn, OpConst, OpParam, OpSubquery:
		return e
	}
	panic(unknownOp(e))
}

func (f *folder) foldApplication(e *Expr) *Expr {
	hasNull := slices.ContainsFunc(e.Args, (*Expr).isNull)
	varies := slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op != OpConst })
	switch {
	case varies && !hasNull, e.Op == OpCall && ReturnsSet(e.Name):
		return e
	case hasNull && e.Strict():
		return Const(types.Null, e.Type)
	case varies || e.traits().volatility() != Immutable || e.dependsOnUserType():
		return e
	}
	wanted := maxFoldedBytes
	if e.Op == OpCall {
		wanted = maxFoldedGrowthBytes
		for _, arg := range e.Args {
			wanted = min(wanted+len(arg.Value.Bytes), maxFoldedBytes)
		}
	}
	value, err := Evaluate(&Context{Zone: time.UTC, Interrupted: f.check, wantedBytes: int64(wanted)}, e)
	if err != nil || len(value.Bytes) > wanted {
		return e
	}
	return Const(value, e.Type)
}

func (e *Expr) isBool(b bool) bool {
	return e.Op == OpConst && !e.Value.Null && e.Value.Int == types.Bit(b)
}

// foldConnective folds AND, which false decides, or OR, which true decides.
func foldConnective(e *Expr, decisive bool) *Expr {
	var open []*Expr
	for _, term := range e.Args {
		if term.isBool(decisive) {
			return term
		}
		if !term.isBool(!decisive) && (!term.isNull() || !slices.ContainsFunc(open, (*Expr).isNull)) {
			open = append(open, term)
		}
	}
	if len(open) == 0 {
		return Const(types.BoolDatum(!decisive), types.Bool)
	}
	return connect(e.Op, open)
}

func foldCase(e *Expr) *Expr {
	var kept []*Expr
	otherwise := e.Args[len(e.Args)-1]
	for i := 0; i+1 < len(e.Args); i += 2 {
		when := e.Args[i]
		then := e.Args[i+1]
		if when.isBool(true) {
			otherwise = then
			break
		}
		if when.Op != OpConst {
			kept = append(kept, when, then)
		}
	}
	if len(kept) == 0 {
		return retype(otherwise, e.Type)
	}
	return e.withArgs(append(kept, otherwise))
}

func foldCoalesce(e *Expr) *Expr {
	kept := slices.DeleteFunc(slices.Clone(e.Args), (*Expr).isNull)
	if last := slices.IndexFunc(kept, func(arg *Expr) bool { return arg.Op == OpConst }); last >= 0 {
		kept = kept[:last+1]
	}
	switch len(kept) {
	case 0:
		return Const(types.Null, e.Type)
	case 1:
		return retype(kept[0], e.Type)
	default:
		return e.withArgs(kept)
	}
}

// retype gives a branch the exact type of the expression that it replaces.
func retype(e *Expr, t types.Type) *Expr {
	if e.Type.Equal(t) {
		return e
	}
	return foldNode(newCast(e, t, Explicit))
}
