package builtin

import (
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
)

var errEscapeTooLong = sqlerr.New(sqlerr.InvalidEscapeSequence, "invalid escape string").
	WithHint("Escape string must be empty or one character.")

// matchedNames are the types that patterns have overloads for. A char(n) has its own, because a cast to
// text would drop its padding, which a pattern must see.
var matchedNames = []string{"text", "bpchar"}

func defineLike() {
	defineFor(stringNames, "~~(T, T) bool", likeKernel(false, true))
	defineFor(stringNames, "!~~(T, T) bool", likeKernel(false, false))
	defineFor(matchedNames, "~~*(T, text) bool", likeKernel(true, true))
	defineFor(matchedNames, "!~~*(T, text) bool", likeKernel(true, false))
	expr.Define("~~(bpchar, text) bool", likeKernel(false, true))
	expr.Define("!~~(bpchar, text) bool", likeKernel(false, false))
	for _, name := range []string{"~~", "!~~", "~~*", "!~~*"} {
		expr.DefineSafeWhen(name, hasValidLikePattern)
	}
	expr.DefineAlias("like", "~~")
	defineFor(stringNames, "like_escape(T, T) T", expr.Lift2(likeEscape))
	expr.Define("similar_to_escape(text) text", expr.Lift1(func(_ *expr.CallSite, pattern string) (string, error) {
		return similarToRegex(pattern, `\`)
	}))
	expr.Define("similar_to_escape(text, text) text", expr.Lift2(func(_ *expr.CallSite, pattern, escape string) (string, error) {
		return similarToRegex(pattern, escape)
	}))
}

// likePattern is a LIKE pattern split at its percent signs: 'a_b%c' is {{"a", "b"}, {"c"}}.
type likePattern []likeSegment

// likeSegment is the literals of one part of a pattern. An underscore stands between each and the next.
type likeSegment []string

func parseLike(pattern string) (likePattern, error) {
	var p likePattern
	var segment likeSegment
	var literal []byte
	for i := 0; i < len(pattern); i++ {
		switch b := pattern[i]; b {
		case '%':
			p = append(p, append(segment, string(literal)))
			segment = nil
			literal = nil
		case '_':
			segment = append(segment, string(literal))
			literal = nil
		case '\\':
			i++
			if i == len(pattern) {
				return nil, sqlerr.New(sqlerr.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
			}
			literal = append(literal, pattern[i])
		default:
			literal = append(literal, b)
		}
	}
	return append(p, append(segment, string(literal))), nil
}

func parseLikeFolded(pattern string) (likePattern, error) { return parseLike(strings.ToLower(pattern)) }

func hasValidLikePattern(e *expr.Expr) bool {
	if e.Args[1].Op != expr.OpConst {
		return false
	}
	_, err := parseLike(asString(e.Args[1].Value.Bytes))
	return err == nil
}

func likeKernel(ignoreCase, wanted bool) expr.Kernel {
	parse := parseLike
	if ignoreCase {
		parse = parseLikeFolded
	}
	return func(c *expr.CallSite) {
		u := unitsOf(c)
		var lowered []byte
		expr.EachRow(c, func(row int) (bool, error) {
			p, err := expr.Prepared(c, asString(c.Args[1].BytesAt(row)), parse)
			s := asString(c.Args[0].BytesAt(row))
			if ignoreCase {
				c.Scratch(2 * len(s))
				lowered = appendLower(lowered[:0], s)
				s = asString(lowered)
			}
			return err == nil && p.matches(c, s, u) == wanted, err
		})
	}
}

// matches matches the first segment at the start of s and the last at its end. Each one between takes its
// earliest place, which leaves the most room for the rest, so nothing needs backtracking.
func (p likePattern) matches(c *expr.CallSite, s string, u units) bool {
	s, ok := p[0].cutPrefix(s, u)
	if !ok || len(p) == 1 {
		return ok && s == ""
	}
	s, ok = p[len(p)-1].cutSuffix(s, u)
	for i := 1; ok && i < len(p)-1; i++ {
		s, ok = p[i].cutThrough(c, s, u)
	}
	return ok
}

func (g likeSegment) cutPrefix(s string, u units) (rest string, ok bool) {
	s, ok = strings.CutPrefix(s, g[0])
	for _, literal := range g[1:] {
		if !ok || s == "" {
			return "", false
		}
		s, ok = strings.CutPrefix(s[u.firstSize(s):], literal)
	}
	return s, ok
}

func (g likeSegment) cutSuffix(s string, u units) (rest string, ok bool) {
	s, ok = strings.CutSuffix(s, g[len(g)-1])
	for i := len(g) - 2; i >= 0; i-- {
		if !ok || s == "" {
			return "", false
		}
		s, ok = strings.CutSuffix(s[:len(s)-u.lastSize(s)], g[i])
	}
	return s, ok
}

// cutThrough returns what follows the segment's first match.
func (g likeSegment) cutThrough(c *expr.CallSite, s string, u units) (rest string, ok bool) {
	for {
		start := strings.Index(s, g[0])
		if start < 0 {
			return "", false
		}
		rest, ok = g.cutPrefix(s[start:], u)
		if ok || start == len(s) {
			return rest, ok
		}
		s = u.after(s[start:], 1)
		for _, literal := range g {
			c.Work(4 + len(literal))
		}
	}
}

// likeEscape rewrites a pattern to have the backslash as its escape character.
func likeEscape(c *expr.CallSite, pattern, escape string) ([]byte, error) {
	u := unitsOf(c)
	if u.count(escape) > 1 {
		return nil, errEscapeTooLong
	}
	out := c.Buffer()
	escaped := false
	for pattern != "" {
		unit := u.before(pattern, 1)
		pattern = pattern[len(unit):]
		switch {
		case escaped:
			out = append(out, unit...)
			escaped = false
		case unit == escape:
			out = append(out, '\\')
			escaped = true
		case unit == `\`:
			out = append(out, `\\`...)
		default:
			out = append(out, unit...)
		}
	}
	return out, nil
}

// similarToRegex turns a SIMILAR TO pattern into a regular expression. The part between two
// escaped double quotes becomes its only capturing group.
func similarToRegex(pattern, escape string) (string, error) {
	if characters.count(escape) > 1 {
		return "", errEscapeTooLong
	}
	out := []byte("^(?:")
	separators := []string{"){1,1}?(", "){1,1}(?:"}
	escaped, inBrackets := false, false
	for _, r := range pattern {
		piece := string(r)
		switch {
		case escaped && r == '"' && !inBrackets:
			if len(separators) == 0 {
				return "", sqlerr.New("2200C", "SQL regular expression may not contain more than two escape-double-quote separators")
			}
			piece = separators[0]
			separators = separators[1:]
			escaped = false
		case escaped:
			piece = `\` + piece
			escaped = false
		case piece == escape:
			piece = ""
			escaped = true
		case r == '\\' || !inBrackets && strings.ContainsRune(".^$", r):
			piece = `\` + piece
		case inBrackets || r == '[':
			inBrackets = r != ']'
		case r == '%':
			piece = ".*"
		case r == '_':
			piece = "."
		case r == '(':
			piece = "(?:"
		}
		out = append(out, piece...)
	}
	return string(out) + ")$", nil
}
