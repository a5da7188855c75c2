// Package model is a tiny relational algebra in plain Go, which shares no code with the database. Workloads
// keep what a relation should hold as a Multiset, and work out what a view should hold with a Shape.
package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/freshet-db/freshet/sim/world"
)

// A Value is a nullable bigint.
type Value int64

// Null sorts last, as it does in SQL.
const Null Value = math.MaxInt64

func (v Value) String() string {
	if v == Null {
		return "NULL"
	}
	return strconv.FormatInt(int64(v), 10)
}

// ParseValue reads a value as the server sends it, with the empty string for NULL.
func ParseValue(text string) Value {
	if text == "" {
		return Null
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		panic(fmt.Sprintf("sim: the server sent %q for a bigint", text))
	}
	return Value(n)
}

// Plus adds as SQL does: the sum is NULL if either value is.
func Plus(a, b Value) Value {
	if a == Null || b == Null {
		return Null
	}
	return a + b
}

// A Row has the columns that all the relations share, so that any view can read any other.
type Row struct{ ID, K, V Value }

// Columns declares a Row's columns in SQL.
const Columns = "id bigint, k bigint, v bigint"

// String writes the row as a VALUES list takes it.
func (r Row) String() string { return fmt.Sprintf("(%v, %v, %v)", r.ID, r.K, r.V) }

// DrawRow draws from few enough values that joins match and groups fill and empty.
func DrawRow(w *world.World, id Value) Row {
	return Row{id, world.Pick(w, 0, 1, 2, 3, 4, 5, 6, Null), world.Pick(w, -3, 0, 1, 2, 5, 8, 9, Null)}
}

// A Multiset is rows in any order, with duplicates. Its methods leave it unchanged.
type Multiset []Row

func compareRows(a, b Row) int {
	return cmp.Or(cmp.Compare(a.V, b.V), cmp.Compare(a.K, b.K), cmp.Compare(a.ID, b.ID))
}

// Sorted orders by v, k and id.
func (b Multiset) Sorted() Multiset { return slices.SortedFunc(slices.Values(b), compareRows) }

// Equal reports whether two multisets have the same rows, each as many times.
func (b Multiset) Equal(other Multiset) bool {
	return len(b) == len(other) && slices.Equal(b.Sorted(), other.Sorted())
}

// Where returns the rows that pass a test.
func (b Multiset) Where(keep func(Row) bool) Multiset {
	return slices.DeleteFunc(slices.Clone(b), func(r Row) bool { return !keep(r) })
}

// Minus takes away one copy for each in other.
func (b Multiset) Minus(other Multiset) Multiset {
	b = slices.Clone(b)
	for _, r := range other {
		if i := slices.Index(b, r); i >= 0 {
			b = slices.Delete(b, i, i+1)
		}
	}
	return b
}

// DifferenceFrom describes how a multiset differs from what it should be, for a failure's message.
func (b Multiset) DifferenceFrom(want Multiset) string {
	return fmt.Sprintf("it lacks %v and should not have %v", want.Minus(b), b.Minus(want))
}
