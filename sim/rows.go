package sim

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/sim/world"
)

// A value is a nullable bigint. NULL sorts last, as it does in SQL.
type value int64

const null value = math.MaxInt64

func (v value) String() string {
	if v == null {
		return "NULL"
	}
	return strconv.FormatInt(int64(v), 10)
}

func parseValue(text string) value {
	if text == "" {
		return null
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		panic(fmt.Sprintf("sim: the server sent %q for a bigint", text))
	}
	return value(n)
}

func plus(a, b value) value {
	if a == null || b == null {
		return null
	}
	return a + b
}

// A row has the columns that all the relations share, so that any view can read any other.
type row struct{ id, k, v value }

const rowColumns = "id bigint, k bigint, v bigint"

func (r row) String() string { return fmt.Sprintf("(%v, %v, %v)", r.id, r.k, r.v) }

// drawRow draws from few enough values that joins match and groups fill and empty.
func drawRow(w *world.World, id value) row {
	return row{id, pick(w, 0, 1, 2, 3, 4, 5, 6, null), pick(w, -3, 0, 1, 2, 5, 8, 9, null)}
}

// A bag is rows in any order, with duplicates. Its methods leave it unchanged.
type bag []row

func compareRows(a, b row) int {
	return cmp.Or(cmp.Compare(a.v, b.v), cmp.Compare(a.k, b.k), cmp.Compare(a.id, b.id))
}

// sorted orders by v, k and id.
func (b bag) sorted() bag { return slices.SortedFunc(slices.Values(b), compareRows) }

func (b bag) equal(other bag) bool {
	return len(b) == len(other) && slices.Equal(b.sorted(), other.sorted())
}

func (b bag) where(keep func(row) bool) bag {
	return slices.DeleteFunc(slices.Clone(b), func(r row) bool { return !keep(r) })
}

// minus takes away one copy for each in other.
func (b bag) minus(other bag) bag {
	b = slices.Clone(b)
	for _, r := range other {
		if i := slices.Index(b, r); i >= 0 {
			b = slices.Delete(b, i, i+1)
		}
	}
	return b
}

func (b bag) differenceFrom(want bag) string {
	return fmt.Sprintf("it lacks %v and should not have %v", want.minus(b), b.minus(want))
}

// A relation is something that a view can read.
type relation struct {
	name string
	// final returns what it must hold in the end.
	final func() bag
	// source says that each reader has its own prefix of it, which no query can show.
	source bool
	// large says that it holds the result of a join, and is too large to be joined again.
	large bool
}

// readTogether reads relations or subqueries at one epoch, in one statement or one transaction.
func (c *client) readTogether(froms ...string) ([]bag, error) {
	var selects []string
	for i, from := range froms {
		selects = append(selects, fmt.Sprintf("SELECT %d, id, k, v FROM %s", i, from))
	}
	if c.lingers == 0 && c.Chance(0.7) {
		selects = []string{strings.Join(selects, " UNION ALL ")}
	}
	answers, err := c.atomically(selects...)
	if err != nil {
		return nil, err
	}
	bags := make([]bag, len(froms))
	for _, a := range answers {
		for _, text := range a.rows {
			i := parseValue(text[0])
			bags[i] = append(bags[i], row{parseValue(text[1]), parseValue(text[2]), parseValue(text[3])})
		}
	}
	return bags, nil
}
