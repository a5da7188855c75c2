package fuzz

import "strings"

// node is a piece of SQL that knows how it could be simpler. One node may stand in several places,
// as a grouping key does, and then changes in all of them.
type node struct {
	text string
	// parts follow the text. Those that are not empty have the separator between them.
	parts     []*node
	separator string
	// simpler lists what shrinking may put in its place. With each, the query still has one right answer.
	simpler []*node
	// needs, if set, makes the node empty once that column is dropped.
	needs *storedColumn
}

func word(text string) *node { return &node{text: text} }

// sql makes a node from a format, with an argument in place of each %s. It knows no other verb.
func sql(format string, args ...*node) *node {
	n := &node{}
	for i, text := range strings.Split(format, "%s") {
		if i > 0 {
			n.parts = append(n.parts, args[i-1])
		}
		n.parts = append(n.parts, word(text))
	}
	return n
}

func list(separator string, parts ...*node) *node { return &node{parts: parts, separator: separator} }

// or returns n with more ways to be simpler, to be tried in this order.
func (n *node) or(simpler ...*node) *node { return &node{parts: []*node{n}, simpler: simpler} }

func optional(n *node) *node { return n.or(word("")) }

func (n *node) needing(c *storedColumn) *node { return &node{parts: []*node{n}, needs: c} }

func (n *node) absent() bool { return n.needs != nil && n.needs.dropped }

func (n *node) String() string { return string(n.appendTo(nil)) }

func (n *node) appendTo(text []byte) []byte {
	if n.absent() {
		return text
	}
	text = append(text, n.text...)
	start := len(text)
	for _, part := range n.parts {
		before := len(text)
		if before > start {
			text = append(text, n.separator...)
		}
		separated := len(text)
		text = part.appendTo(text)
		if len(text) == separated {
			text = text[:before]
		}
	}
	return text
}
