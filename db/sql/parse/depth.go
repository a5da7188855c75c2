package parse

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// maxDepth bounds the height of a parse tree. The C library serialises trees recursively with no
// check of its own, and overflows its stack at a few times this height.
const maxDepth = 2000

// nesting computes an upper bound on the height of the parse tree for the tokens within one pair of brackets,
// or between CASE and END. Commas, AND and OR divide those into items. The parser keeps items in a flat list,
// so only the highest counts: 1 + 1 + 1 grows with its length, and 1, 1, 1 does not.
type nesting struct {
	isCase bool
	// chain counts set operators and joins, which stack across items.
	chain int
	// operators and inner are the current item's operators and its highest bracket.
	operators, inner int
	// betweens counts the BETWEENs whose AND is still to come.
	betweens int
	highest  int
}

func (n *nesting) endItem() {
	n.highest = max(n.highest, n.operators+n.inner)
	n.operators, n.inner = 0, 0
}

type nestings []nesting

func (s *nestings) top() *nesting { return &(*s)[len(*s)-1] }

// pop ends the innermost nesting, which must not be the only one.
func (s *nestings) pop() {
	closed := *s.top()
	closed.endItem()
	*s = (*s)[:len(*s)-1]
	if closed.isCase { // the word may only have been a column label, so charge its chain to the enclosing nesting
		s.top().chain += closed.chain
		closed.chain = 0
	}
	s.top().inner = max(s.top().inner, closed.highest+closed.chain+1)
}

func (s *nestings) add(t token) {
	top := s.top()
	switch t.text {
	case "(", "[", "case":
		*s = append(*s, nesting{isCase: t.text == "case"})
	case ")", "]":
		for s.top().isCase {
			s.pop()
		}
		if len(*s) > 1 {
			s.pop()
		}
	case "end":
		if top.isCase {
			s.pop()
		}
	case "union", "intersect", "except", "join":
		top.chain++
		top.endItem()
	case "between":
		top.betweens++
		top.operators++
	case "and":
		if top.betweens > 0 {
			top.betweens--
		} else {
			top.endItem()
		}
	case ",", "or", "when", "then", "else":
		top.endItem()
	case ".":
	default:
		if t.kind != pg.Token_IDENT && t.kind != pg.Token_SCONST && t.kind != pg.Token_PARAM && !t.isNumber() {
			top.operators++
		}
	}
}

// checkDepth refuses a statement whose tree could be too high, and lets long flat lists through.
func checkDepth(tokens []token) error {
	if len(tokens) < maxDepth {
		return nil
	}
	stack := nestings{{}}
	for i, t := range tokens {
		isLabel := i > 0 && t.isName() && (tokens[i-1].text == "." || tokens[i-1].text == "as")
		if !isLabel {
			stack.add(t)
		}
		if len(stack) > maxDepth {
			return tooDeep(t)
		}
	}
	for len(stack) > 1 {
		stack.pop()
	}
	stack[0].endItem()
	if stack[0].highest+stack[0].chain > maxDepth {
		return tooDeep(tokens[0])
	}
	return nil
}

func tooDeep(at token) *sqlerr.Error {
	return sqlerr.New(sqlerr.StatementTooComplex, "statement is nested too deeply").
		WithDetail("Operators, brackets, joins and set operations may stack %d deep.", maxDepth).At(at.start)
}
