package fuzz

import (
	"fmt"
	"math/bits"
	"slices"

	"pgregory.net/rapid"
)

// dice is the only source of chance, so that a seed decides a whole case.
type dice struct{ t *rapid.T }

var coin = rapid.Bool()

// below draws evenly from 0 to n-1. Rapid's own ranges favour small numbers, which would starve the
// later rows of a long table of choices.
func (d *dice) below(n int) int {
	const spareBits = 3
	drawn := 0
	for range bits.Len(uint(n)) + spareBits {
		drawn *= 2
		if coin.Draw(d.t, "") {
			drawn++
		}
	}
	return drawn % n
}

func (d *dice) between(least, most int) int { return least + d.below(most-least+1) }

func (d *dice) chance(percent int) bool { return d.below(100) < percent }

func pick[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }

func (d *dice) word(choices ...string) *node { return word(pick(d, choices...)) }

func shuffled[T any](d *dice, items []T) []T {
	items = slices.Clone(items)
	for i := len(items) - 1; i > 0; i-- {
		j := d.below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
	return items
}

// sometimes draws a clause that a query can do without.
func (d *dice) sometimes(percent int, draw func() *node) *node {
	if !d.chance(percent) {
		return word("")
	}
	return optional(draw())
}

// namer gives out names that are unique within a case.
type namer struct{ count int }

func (n *namer) next(prefix string) string {
	n.count++
	return fmt.Sprint(prefix, n.count)
}

// readBudget is how many more relations the current query may read. It bounds the size of the result.
type readBudget struct{ reads int }

// suspend forbids any reading, and so any subquery, until restore is called.
func (b *readBudget) suspend() (restore func()) {
	saved := b.reads
	b.reads = 0
	return func() { b.reads = saved }
}
