package fuzz

import (
	"fmt"
	"math/bits"
	"slices"

	"pgregory.net/rapid"
)

// generator holds what the parts of one case share while they are drawn.
type generator struct {
	t *rapid.T
	// palette is the few types that most columns and expressions take, so that they meet.
	palette []sqlType
	// wildPercent is how often a value is one at the edge of its type.
	wildPercent int
	tables      []*table
	// ids is how many values a table's id takes, and so about how many rows it holds.
	ids   int
	names int

	// reads is how many more relations the query may read, which bounds the size of its result.
	reads int
	// named are the WITH queries in scope, and inner all the queries drawn for this one so far.
	named, inner []relation
}

var coin = rapid.Bool()

// below draws evenly from 0 to n-1. Rapid's own ranges favour small numbers, which would starve the
// later rows of a long table of choices.
func (g *generator) below(n int) int {
	const spareBits = 3
	drawn := 0
	for range bits.Len(uint(n)) + spareBits {
		drawn *= 2
		if coin.Draw(g.t, "") {
			drawn++
		}
	}
	return drawn % n
}

func (g *generator) between(least, most int) int { return least + g.below(most-least+1) }

func (g *generator) chance(percent int) bool { return g.below(100) < percent }

func pick[T any](g *generator, choices ...T) T { return choices[g.below(len(choices))] }

func (g *generator) word(choices ...string) *node { return word(pick(g, choices...)) }

func shuffled[T any](g *generator, items []T) []T {
	items = slices.Clone(items)
	for i := len(items) - 1; i > 0; i-- {
		j := g.below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
	return items
}

// sometimes draws a clause that a query can do without.
func (g *generator) sometimes(percent int, draw func() *node) *node {
	if !g.chance(percent) {
		return word("")
	}
	return optional(draw())
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}
