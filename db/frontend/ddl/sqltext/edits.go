package sqltext

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/sql/parse"
)

// edits collects changes to parts of a text. Two parts are the same or do not overlap.
type edits []edit

type edit struct {
	parse.Span
	text string
}

// replace notes a change, unless the part has one already.
func (all *edits) replace(part parse.Span, text string) {
	if !slices.ContainsFunc(*all, func(e edit) bool { return e.Span == part }) {
		*all = append(*all, edit{part, text})
	}
}

func (all *edits) applyTo(text string) string {
	// The last comes first, so that the positions of the others still hold.
	slices.SortFunc(*all, func(a, b edit) int { return cmp.Compare(b.Start, a.Start) })
	for _, e := range *all {
		text = text[:e.Start] + e.text + text[e.End:]
	}
	return text
}
