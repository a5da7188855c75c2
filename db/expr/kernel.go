package expr

import (
	"cmp"
	"errors"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// MaxVectorBytes bounds the bytes of one result vector, and so of one value.
const MaxVectorBytes = types.MaxValueBytes

var (
	// ErrNull is what a lifted function returns for a NULL result. It never reaches a user.
	ErrNull = errors.New("expr: the result is NULL")
	// ErrTooLarge refuses a result of more than MaxVectorBytes.
	ErrTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded, "requested length too large").
			WithDetail("The results of one expression over one batch of rows may take %d MiB.", MaxVectorBytes>>20)
)

// Kernel computes c.Rows values into c.Out. A row that is already in c.Out.Nulls needs a slot but no value.
// Most kernels are made from a function of single values, by Lift1 and its kin.
type Kernel func(c *CallSite)

// CallSite is one place in a program where a function is applied, with the batch of rows that it is working
// on. It lasts as long as the program, so it can keep work from batch to batch.
type CallSite struct {
	Context *Context
	// Expr is the call itself, which gives the name and the result type.
	Expr *Expr
	// Rows is how many values to compute. It is 1 if every argument is constant.
	Rows int
	Args []Operand
	// Out starts empty, with room for that many rows.
	Out *types.Vector

	failed  []RowError
	aborted error
	// held is what the evaluation holds beside this call's result, its arguments included.
	held  Allowance
	usage *usage
	// checkedBytes is the size that the result may reach before it is counted again.
	checkedBytes int
	// pollMask is one less than the number of rows between looks for a cancellation.
	pollMask int
	// memos holds one value of each type that stateOf has been asked for.
	memos []any
	// domains is the checker that CheckValue last used.
	domains *DomainChecker
}

// Operand is one argument: a vector with a value for each row, or one constant that stands for every row. Row
// i is at index i&Mask, where Mask is -1 for a vector and 0 for a constant, so reading needs no branch.
type Operand struct {
	*types.Vector
	Mask int
}

func varying(v *types.Vector) Operand { return Operand{v, -1} }

func constant(t types.Type, d types.Datum) Operand { return Operand{types.Repeat(t, d, 1), 0} }

// IsConstant reports whether one value stands for every row.
func (o Operand) IsConstant() bool { return o.Mask == 0 }

// NullAt reports whether a row is NULL.
func (o Operand) NullAt(row int) bool { return o.IsNull(row & o.Mask) }

// BytesAt returns a row of a LayoutBytes operand, without copying.
func (o Operand) BytesAt(row int) []byte { return o.Bytes(row & o.Mask) }

// DatumAt returns a row of any type.
func (o Operand) DatumAt(row int) types.Datum { return o.Datum(row & o.Mask) }

// ArgType returns the type of argument i.
func (c *CallSite) ArgType(i int) types.Type { return c.Args[i].Type }

// Buffer returns an empty slice to append this row's result to. It lies at the end of the result vector, so
// the result usually needs no copying. Call it at most once for each row.
func (c *CallSite) Buffer() []byte { return c.Out.Data[len(c.Out.Data):] }

// Reserve checks the size of a result before it is built. One that is too large by itself fails its row; one
// that would overfill the batch or the memory ends the evaluation.
func (c *CallSite) Reserve(bytes int64) error {
	switch {
	case bytes < 0 || bytes > MaxVectorBytes:
		return ErrTooLarge
	case c.Context != nil && c.Context.wantedBytes > 0 && bytes > c.Context.wantedBytes:
		return ErrTooLarge
	case int(bytes)+len(c.Out.Data) > c.checkedBytes:
		return c.Abort(c.usage.needVector(c.held, c.Rows, int(bytes)+len(c.Out.Data)))
	}
	return nil
}

// Abort ends the whole evaluation with err, unless it is nil, and returns it.
func (c *CallSite) Abort(err error) error {
	if c.aborted == nil {
		c.aborted = err
	}
	return err
}

// Fail makes a row NULL and records why. Kernels call it in row order. A NULL row cannot fail.
func (c *CallSite) Fail(row int, err error) {
	if c.Out.IsNull(row) {
		return
	}
	c.Out.Nulls.Add(row)
	if errors.Is(err, ErrNull) {
		return
	}
	failure := sqlerr.From(err)
	if c.endsEvaluation(failure) {
		_ = c.Abort(cmp.Or(c.Context.interrupted(), err))
	}
	c.failed = append(c.failed, RowError{Row: row, Err: failure})
}

// stateOf returns the call's own value of type T, which starts as zero and lasts as long as the program.
func stateOf[T any](c *CallSite) *T {
	for _, memo := range c.memos {
		if state, ok := memo.(*T); ok {
			return state
		}
	}
	state := new(T)
	c.memos = append(c.memos, state)
	return state
}

// What is prepared, such as a pattern or a format, takes about so much for each byte of its text.
const preparedBytesPerByte, preparedStepsPerByte = 32, 32

// memo is what Prepared built last, and from which key.
type memo[T any] struct {
	filled      bool
	key, option string
	value       T
	err         error
}

// Prepared returns build(key), and builds again only when the key differs from the last one. So a constant
// pattern, format or zone is prepared once, and a varying one still works. A call site remembers one value of
// each type T.
func Prepared[T any](c *CallSite, key string, build func(key string) (T, error)) (T, error) {
	return PreparedWith(c, key, "", func(key, _ string) (T, error) { return build(key) })
}

// PreparedWith is like Prepared, for a key in two parts.
func PreparedWith[T any](c *CallSite, key, option string, build func(key, option string) (T, error)) (T, error) {
	m := stateOf[memo[T]](c)
	if !m.filled || m.key != key || m.option != option {
		c.Scratch(preparedBytesPerByte * (len(key) + len(option)))
		c.Work(preparedStepsPerByte * (len(key) + len(option)))
		m.filled = false // until build has returned
		m.key = strings.Clone(key)
		m.option = strings.Clone(option)
		m.value, m.err = build(m.key, m.option)
		m.filled = true
	}
	return m.value, m.err
}

// Ints fills c.Out with a zero for every row and returns them, for a kernel that writes by index.
func (c *CallSite) Ints() []int64 {
	c.Out.Ints = c.Out.Ints[:c.Rows]
	return c.Out.Ints
}

// Floats is like Ints, for a floating-point result.
func (c *CallSite) Floats() []float64 {
	c.Out.Floats = c.Out.Floats[:c.Rows]
	return c.Out.Floats
}

// release drops the references to the last batch, so that an idle program holds no rows.
func (c *CallSite) release() {
	clear(c.Args)
	c.Context = nil
	c.Out = nil
	c.failed = nil
	c.aborted = nil
}

func (o Operand) trueAt(row int) bool { return o.Ints[row&o.Mask] != 0 && !o.NullAt(row) }

// Identity is the kernel of a strict function that returns its argument.
func Identity(c *CallSite) { c.Out = relabel(c.Args[0].Vector, c.Expr.Type) }
