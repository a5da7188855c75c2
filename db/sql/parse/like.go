package parse

import "slices"

// Like is a LIKE clause among the elements of CREATE TABLE.
type Like struct {
	Table Name
	// Including has the parts to copy, such as "defaults".
	Including map[string]bool
	// Start and End are its offsets in the text of the statement.
	Start, End int32
}

var likeParts = []string{"comments", "compression", "constraints", "defaults", "generated", "identity", "indexes", "statistics", "storage"}

func (p *parser) like() Like {
	origin := p.tokens[0].start
	like := Like{Start: p.advance().start - origin, Including: map[string]bool{}}
	like.Table = p.qualifiedName()
	for p.sees("including") || p.sees("excluding") {
		include := p.advance().text == "including"
		parts := likeParts
		if !p.accept("all") {
			if !slices.Contains(likeParts, p.peek().text) {
				p.syntaxError()
			}
			parts = []string{p.advance().text}
		}
		for _, part := range parts {
			like.Including[part] = include
		}
	}
	like.End = p.lookAhead(-1).end - origin
	return like
}
