package expr

import (
	"slices"
	"unsafe"

	"github.com/freshet-db/freshet/db/types"
)

// This file turns a Go function of single values into a Kernel over vectors:
//
//	func addDays(c *CallSite, date, days int64) (int64, error)    // Lift2(addDays)
//	func hex(c *CallSite, n int64) ([]byte, error)                // Lift1(hex); it appends to c.Buffer()
//	Pure1(math.Cbrt)                                              // needs no call site and cannot fail
//
// A returned error fails that row alone. Return ErrNull for a NULL result, and c.Abort(err) to end
// the whole evaluation. Prepared serves work that should be done once for a constant argument.

// EachRow sizes a result's memory once, from the first sampledRows results, up to maxGuessedBytes.
const (
	sampledRows     = 16
	maxGuessedBytes = 1 << 20
)

// rowsBetweenChecks is how many per-value calls may pass before a cancellation is noticed, if the values are small.
const rowsBetweenChecks = 16

// Value lists the Go types that a lifted function may take and return. Each must match the layout of its SQL
// type. A []byte or string shares the vector's memory and must not be changed. A Datum serves any SQL type,
// and is the only one that can show a NULL to a SeesNulls function.
type Value interface {
	bool | int64 | float64 | types.Decimal | types.Span | string | []byte | types.Datum
}

// View reads an operand as Go values.
type View[T Value] struct {
	values []T
	mask   int
}

// At returns the value of a row.
func (v View[T]) At(row int) T { return v.values[row&v.mask] }

// ViewOf reads an operand as T. It allocates a slice unless the vector holds values of T already.
func ViewOf[T Value](o Operand) View[T] {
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
	return View[T]{values, o.Mask}
}

// tabulate returns f(0), f(1) and so on up to f(n-1).
func tabulate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

// asString views bytes that will not change as a string.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// appenderOf returns the function that appends one R to v.
func appenderOf[R Value](v *types.Vector) (put func(R)) {
	switch p := any(&put).(type) {
	case *func(int64):
		*p = func(x int64) { v.Ints = append(v.Ints, x) }
	case *func(bool):
		*p = func(x bool) { v.Ints = append(v.Ints, types.Bit(x)) }
	case *func(float64):
		*p = func(x float64) { v.Floats = append(v.Floats, x) }
	case *func(types.Decimal):
		*p = func(x types.Decimal) { v.Decimals = append(v.Decimals, x) }
	case *func(types.Span):
		*p = func(x types.Span) { v.Spans = append(v.Spans, x) }
	case *func(string):
		*p = func(x string) {
			v.Data = append(v.Data, x...)
			v.EndBytes()
		}
	case *func([]byte):
		*p = v.AppendBytes
	case *func(types.Datum):
		*p = v.Append
	}
	return put
}

// EachRow fills c.Out with f of every row that is not already NULL.
func EachRow[R Value](c *CallSite, f func(row int) (R, error)) {
	out := c.Out
	put := appenderOf[R](out)
	for row := 0; row < c.Rows && c.aborted == nil; row++ {
		if out.IsNull(row) {
			out.AppendNull()
		} else if result, err := f(row); err != nil {
			c.Fail(row, err)
			out.AppendNull()
		} else {
			put(result)
		}
		if row == sampledRows {
			out.Data = slices.Grow(out.Data, min(len(out.Data)/sampledRows*(c.Rows-row), maxGuessedBytes))
		}
		if len(out.Data) > c.checkedBytes {
			c.checkGrowth()
		}
		if row&c.pollMask == 0 && row > 0 && c.aborted == nil {
			c.poll()
		}
	}
}

// Lift0 makes a kernel from a function of no arguments.
func Lift0[R Value](f func(*CallSite) (R, error)) Kernel {
	return func(c *CallSite) { EachRow(c, func(int) (R, error) { return f(c) }) }
}

// Lift1 makes a kernel from a function of one argument.
func Lift1[A, R Value](f func(*CallSite, A) (R, error)) Kernel {
	return func(c *CallSite) {
		a := ViewOf[A](c.Args[0])
		EachRow(c, func(i int) (R, error) { return f(c, a.At(i)) })
	}
}

// Lift2 makes a kernel from a function of two arguments.
func Lift2[A, B, R Value](f func(*CallSite, A, B) (R, error)) Kernel {
	return func(c *CallSite) {
		a := ViewOf[A](c.Args[0])
		b := ViewOf[B](c.Args[1])
		EachRow(c, func(i int) (R, error) { return f(c, a.At(i), b.At(i)) })
	}
}

// Lift3 makes a kernel from a function of three arguments.
func Lift3[A, B, C, R Value](f func(*CallSite, A, B, C) (R, error)) Kernel {
	return func(c *CallSite) {
		a := ViewOf[A](c.Args[0])
		b := ViewOf[B](c.Args[1])
		third := ViewOf[C](c.Args[2])
		EachRow(c, func(i int) (R, error) { return f(c, a.At(i), b.At(i), third.At(i)) })
	}
}

// Lift4 makes a kernel from a function of four arguments.
func Lift4[A, B, C, D, R Value](f func(*CallSite, A, B, C, D) (R, error)) Kernel {
	return func(c *CallSite) {
		a := ViewOf[A](c.Args[0])
		b := ViewOf[B](c.Args[1])
		third := ViewOf[C](c.Args[2])
		d := ViewOf[D](c.Args[3])
		EachRow(c, func(i int) (R, error) { return f(c, a.At(i), b.At(i), third.At(i), d.At(i)) })
	}
}

// Pure1 makes a kernel from a function of one argument that needs no call site and cannot fail.
func Pure1[A, R Value](f func(A) R) Kernel {
	return func(c *CallSite) {
		a := ViewOf[A](c.Args[0])
		EachRow(c, func(i int) (R, error) { return f(a.At(i)), nil })
	}
}

// Pure2 is like Pure1, for two arguments.
func Pure2[A, B, R Value](f func(A, B) R) Kernel {
	return func(c *CallSite) {
		a := ViewOf[A](c.Args[0])
		b := ViewOf[B](c.Args[1])
		EachRow(c, func(i int) (R, error) { return f(a.At(i), b.At(i)), nil })
	}
}

// LiftDatums makes a kernel from a function of any number of arguments. The slice is reused for the next row.
func LiftDatums[R Value](f func(*CallSite, []types.Datum) (R, error)) Kernel {
	return func(c *CallSite) {
		args := make([]types.Datum, len(c.Args))
		EachRow(c, func(row int) (R, error) {
			for i, arg := range c.Args {
				args[i] = arg.DatumAt(row)
			}
			return f(c, args)
		})
	}
}

// IntView returns a view of a LayoutInt operand. Unlike ViewOf, it is small enough to be inlined.
func (o Operand) IntView() View[int64] { return View[int64]{o.Ints, o.Mask} }

// FloatView is IntView for a LayoutFloat operand.
func (o Operand) FloatView() View[float64] { return View[float64]{o.Floats, o.Mask} }
