package expr

// The helpers here lift a Go function over single values to a kernel over vectors.
//
//	func addDays(c *call, date, days int64) (int64, error)    // fn2(addDays)
//	func hex(c *call, n int64) ([]byte, error)                // fn1(hex): return strconv.AppendInt(c.buffer(), n, 16), nil
//	pure1(math.Cbrt)                                          // needs no call and cannot fail
//
// Parameters and results take the Go type of their layout: int64 (or bool), float64, Decimal, Span,
// and []byte or string, which share the vector's memory and must not be changed. A Datum serves
// any type, and is the only one that shows a NULL to a seesNulls function.
//
// A returned error fails that row alone. Return errNull for a NULL result, and c.abort(err) to end
// the evaluation. Constants and parameters are never repeated in memory; see prepared for work that
// should be done once for such an argument.

import (
	"errors"
	"slices"
	"strings"
	"unsafe"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxVectorBytes bounds the bytes of one result vector, and so of one value.
const maxVectorBytes = types.MaxValueBytes

// The first sampledRows results predict the bytes of the rest, up to maxGuessedBytes.
const (
	sampledRows     = 16
	maxGuessedBytes = 1 << 20
)

// rowsBetweenChecks is how many per-value calls may pass before a cancellation is noticed.
const rowsBetweenChecks = 256

var (
	errNull     = errors.New("expr: the result is NULL")
	errTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded, "requested length too large").
			WithDetail("The results of one expression over one batch of rows may take %d MiB.", maxVectorBytes>>20)
)

// kernel computes c.rows values into c.out. Rows already in c.out.Nulls need a slot but no value.
type kernel func(c *call)

// call is one place in a program where a function is applied, with the batch in hand.
type call struct {
	ctx *Context
	// expr gives the result type, and its Args the argument types.
	expr *Expr
	rows int
	args []operand
	out  *types.Vector

	failed  []RowError
	aborted error
	memos   []any
}

// operand is a vector of arguments, or one constant that stands for every row.
// Row i is at index i&mask.
type operand struct {
	*types.Vector
	mask int
}

func varying(v *types.Vector) operand { return operand{v, -1} }

func constant(t types.Type, d types.Datum) operand { return operand{types.Repeat(t, d, 1), 0} }

func (o operand) isConstant() bool          { return o.mask == 0 }
func (o operand) nullAt(row int) bool       { return o.IsNull(row & o.mask) }
func (o operand) bytesAt(row int) []byte    { return o.Bytes(row & o.mask) }
func (o operand) datum(row int) types.Datum { return o.Datum(row & o.mask) }

// argType returns the type of argument i.
func (c *call) argType(i int) types.Type { return c.args[i].Type }

// buffer returns an empty slice to append this row's result to, usually in its final place.
// It serves once a row.
func (c *call) buffer() []byte { return c.out.Data[len(c.out.Data):] }

// reserve refuses a result of the given size before it is built, if it would be too large.
func (c *call) reserve(bytes int64) error {
	switch {
	case bytes < 0 || bytes > maxVectorBytes, c.ctx != nil && c.ctx.wantedBytes > 0 && bytes > c.ctx.wantedBytes:
		return errTooLarge
	case c.out != nil && bytes+int64(len(c.out.Data)) > maxVectorBytes:
		return c.abort(errTooLarge)
	}
	return nil
}

// abort ends the whole evaluation with err, unless it is nil, and returns it.
func (c *call) abort(err error) error {
	if c.aborted == nil {
		c.aborted = err
	}
	return err
}

// fail makes a row NULL and records why. Kernels call it in row order. A NULL row cannot fail.
func (c *call) fail(row int, err error) {
	if c.out.IsNull(row) {
		return
	}
	c.out.Nulls.Add(row)
	if !errors.Is(err, errNull) {
		c.failed = append(c.failed, RowError{Row: row, Err: sqlerr.From(err)})
	}
}

// stateOf returns the call's own value of type T, which starts as zero and lasts as long as the program.
func stateOf[T any](c *call) *T {
	for _, memo := range c.memos {
		if state, ok := memo.(*T); ok {
			return state
		}
	}
	state := new(T)
	c.memos = append(c.memos, state)
	return state
}

type memo[T any] struct {
	filled      bool
	key, option string
	value       T
	err         error
}

// prepared returns build(key), built again only when the key differs from the last one. So a constant
// pattern, format or zone is prepared once, and a varying one still works. There is one memo for each T.
func prepared[T any](c *call, key string, build func(key string) (T, error)) (T, error) {
	return preparedWith(c, key, "", func(key, _ string) (T, error) { return build(key) })
}

// preparedWith is prepared for a key in two parts.
func preparedWith[T any](c *call, key, option string, build func(key, option string) (T, error)) (T, error) {
	m := stateOf[memo[T]](c)
	if !m.filled || m.key != key || m.option != option {
		m.filled, m.key, m.option = true, strings.Clone(key), strings.Clone(option)
		m.value, m.err = build(m.key, m.option)
	}
	return m.value, m.err
}

// value lists the Go types of per-value parameters and results.
type value interface {
	bool | int64 | float64 | types.Decimal | types.Span | string | []byte | types.Datum
}

// view reads an operand as Go values.
type view[T value] struct {
	values []T
	mask   int
}

func (v view[T]) at(row int) T { return v.values[row&v.mask] }

func viewOf[T value](o operand) view[T] {
	var values []T
	switch p := any(&values).(type) {
	case *[]int64:
		*p = o.Ints
	case *[]float64:
		*p = o.Floats
	case *[]types.Decimal:
		*p = o.Decimals
	case *[]types.Span:
		*p = o.Spans
	case *[]bool:
		*p = tabulate(o.Len(), func(i int) bool { return o.Ints[i] != 0 })
	case *[]string:
		*p = tabulate(o.Len(), func(i int) string { return asString(o.Bytes(i)) })
	case *[][]byte:
		*p = tabulate(o.Len(), o.Bytes)
	case *[]types.Datum:
		*p = tabulate(o.Len(), o.Datum)
	}
	return view[T]{values, o.mask}
}

func tabulate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

// asString views bytes that will not change as a string.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bit returns a boolean as vectors hold it.
func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func appenderOf[R value](v *types.Vector) (put func(R)) {
	switch p := any(&put).(type) {
	case *func(int64):
		*p = func(x int64) { v.Ints = append(v.Ints, x) }
	case *func(bool):
		*p = func(x bool) { v.Ints = append(v.Ints, bit(x)) }
	case *func(float64):
		*p = func(x float64) { v.Floats = append(v.Floats, x) }
	case *func(types.Decimal):
		*p = func(x types.Decimal) { v.Decimals = append(v.Decimals, x) }
	case *func(types.Span):
		*p = func(x types.Span) { v.Spans = append(v.Spans, x) }
	case *func(string):
		*p = func(x string) { v.Data = append(v.Data, x...); v.EndBytes() }
	case *func([]byte):
		*p = v.AppendBytes
	case *func(types.Datum):
		*p = v.Append
	}
	return put
}

// eachRow fills c.out with f of every row that is not already NULL.
func eachRow[R value](c *call, f func(row int) (R, error)) {
	out := c.out
	put := appenderOf[R](out)
	for row := 0; row < c.rows && c.aborted == nil; row++ {
		if out.IsNull(row) {
			out.AppendNull()
		} else if result, err := f(row); err != nil {
			c.fail(row, err)
			out.AppendNull()
		} else {
			put(result)
		}
		if row == sampledRows {
			out.Data = slices.Grow(out.Data, min(len(out.Data)/sampledRows*(c.rows-row), maxGuessedBytes))
		}
		if len(out.Data) > maxVectorBytes {
			c.aborted = errTooLarge
		} else if row%rowsBetweenChecks == rowsBetweenChecks-1 && c.aborted == nil {
			c.aborted = c.ctx.interrupted()
		}
	}
}

func fn0[R value](f func(*call) (R, error)) kernel {
	return func(c *call) { eachRow(c, func(int) (R, error) { return f(c) }) }
}

func fn1[A, R value](f func(*call, A) (R, error)) kernel {
	return func(c *call) {
		a := viewOf[A](c.args[0])
		eachRow(c, func(i int) (R, error) { return f(c, a.at(i)) })
	}
}

func fn2[A, B, R value](f func(*call, A, B) (R, error)) kernel {
	return func(c *call) {
		a, b := viewOf[A](c.args[0]), viewOf[B](c.args[1])
		eachRow(c, func(i int) (R, error) { return f(c, a.at(i), b.at(i)) })
	}
}

func fn3[A, B, C, R value](f func(*call, A, B, C) (R, error)) kernel {
	return func(c *call) {
		a, b, third := viewOf[A](c.args[0]), viewOf[B](c.args[1]), viewOf[C](c.args[2])
		eachRow(c, func(i int) (R, error) { return f(c, a.at(i), b.at(i), third.at(i)) })
	}
}

func fn4[A, B, C, D, R value](f func(*call, A, B, C, D) (R, error)) kernel {
	return func(c *call) {
		a, b, third, d := viewOf[A](c.args[0]), viewOf[B](c.args[1]), viewOf[C](c.args[2]), viewOf[D](c.args[3])
		eachRow(c, func(i int) (R, error) { return f(c, a.at(i), b.at(i), third.at(i), d.at(i)) })
	}
}

func pure1[A, R value](f func(A) R) kernel {
	return func(c *call) {
		a := viewOf[A](c.args[0])
		eachRow(c, func(i int) (R, error) { return f(a.at(i)), nil })
	}
}

func pure2[A, B, R value](f func(A, B) R) kernel {
	return func(c *call) {
		a, b := viewOf[A](c.args[0]), viewOf[B](c.args[1])
		eachRow(c, func(i int) (R, error) { return f(a.at(i), b.at(i)), nil })
	}
}

// datums lifts a function of any number of arguments. The slice is reused for the next row.
func datums[R value](f func(*call, []types.Datum) (R, error)) kernel {
	return func(c *call) {
		args := make([]types.Datum, len(c.args))
		eachRow(c, func(row int) (R, error) {
			for i, arg := range c.args {
				args[i] = arg.datum(row)
			}
			return f(c, args)
		})
	}
}
