// Package expr resolves and evaluates scalar expressions over column vectors, with PostgreSQL's
// answers. Batch and incremental operators share it and nothing else.
//
// An Expr is plain data and is stored in plans. Call and Cast build one from typed arguments, and
// Compile turns it into a Program. An error in one row's value fails that row alone, as a RowError;
// only a cancellation or a limit on memory ends a whole evaluation.
//
// The functions and operators themselves are in package builtin, which registers each Function and
// its Kernel here at start-up. A program that is linked without it panics at its first lookup.
package expr

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/types"
)

// Op is the form of an expression. The numbers are stored, so new forms go last.
type Op uint8

// The forms.
const (
	// OpColumn reads column Index: a column id in a logical plan, a position in a physical one.
	OpColumn Op = 0
	// OpConst is Value.
	OpConst Op = 1
	// OpParam is the statement's parameter Index, counted from 0.
	OpParam Op = 2
	// OpCall applies the function or operator Name ("lower", "+", "=", "not") to Args,
	// whose types are exactly those of one overload.
	// Index is 1 if the call is revised: see DefineRevision.
	OpCall Op = 3
	// OpCast converts Args[0] to Type. Name is "assign" where a too-long value is an error
	// and not cut short, and "reshape" where only the nesting of an array type changes.
	// It is "saturate" for an operand of a comparison: see CoerceToCompare.
	OpCast Op = 4
	// OpAnd and OpOr take two or more Args. An argument's error counts only on rows whose
	// result the other arguments leave open.
	OpAnd Op = 5
	OpOr  Op = 6
	// OpCase holds condition and result pairs, then the ELSE result. Only the branch taken can fail.
	OpCase Op = 7
	// OpCoalesce is the first non-NULL of Args. Later ones cannot fail.
	OpCoalesce Op = 8
	// OpIn tests Args[0] for equality with any of the other Args, which have its type.
	OpIn Op = 9
	// OpField is field Index of the struct Args[0].
	OpField Op = 10
	// OpSubquery is subquery Index of a logical query. It never reaches a physical plan.
	OpSubquery Op = 11
)

// Known implements codec.Enum.
func (o Op) Known() bool { return o <= OpSubquery }

// unknownOp words the panic of a switch that has no case for a form.
func unknownOp(e *Expr) string { return fmt.Sprintf("expr: no case for the form %d", e.Op) }

// Expr is a typed scalar expression. It is immutable, so trees may share nodes.
type Expr struct {
	Op    Op           `cbor:"Op"`
	Type  types.Type   `cbor:"Type"`
	Index int          `cbor:"Index,omitempty"`
	Name  string       `cbor:"Name,omitempty"`
	Value *types.Datum `cbor:"Value,omitempty"`
	Args  []*Expr      `cbor:"Args,omitempty"`
}

// Column returns a reference to a column.
func Column(index int, t types.Type) *Expr { return &Expr{Op: OpColumn, Type: t, Index: index} }

// Const returns a constant.
func Const(value types.Datum, t types.Type) *Expr { return &Expr{Op: OpConst, Type: t, Value: &value} }

// Context is what evaluation needs beyond the input rows.
type Context struct {
	Zone *time.Location
	// NowMicros is the value of now(), in microseconds from 1970-01-01 UTC.
	NowMicros int64
	// ElapsedMicros is how long after NowMicros the statement began.
	ElapsedMicros int64
	Params        []types.Datum
	Random        func() uint64
	// Sleep waits, and Interrupted checks, for a cancellation. Their errors end the whole
	// evaluation, not one row's.
	Sleep       func(time.Duration) error
	Interrupted func() error
	// Memory, unless nil, is where large values are reserved. Running short ends the whole evaluation too.
	Memory *memory.Pool
	// Session evaluates the functions that depend on the session or the catalog, such as
	// current_setting and pg_get_viewdef. It is nil in a view, where they are refused.
	Session func(call *Expr, args []types.Datum) (types.Datum, error)
	// NextValues takes from 1 to n values from the sequence with an OID. It is nil where Session is.
	// asDefault says that the call is part of a column's default.
	NextValues func(sequence int64, n int, asDefault bool) ([]int64, error)
	// wantedBytes, unless 0, lowers the limit on one result. Fold sets it, so that it does not build a
	// large value only to find that it is too large for a plan.
	wantedBytes int64
}
