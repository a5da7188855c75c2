package expr

import (
	"errors"
	"iter"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// maxRegexBytes bounds the time and memory that compiling a pattern takes.
const maxRegexBytes = 1 << 18

// regex matches as PostgreSQL does: the leftmost match, and there the longest, or the shortest if
// the pattern's first quantifier is lazy.
type regex struct {
	global bool
	search *regexp.Regexp
	// resume, if not nil, is search after one character of context.
	resume *regexp.Regexp
	// dissect, if not nil, finds the groups within the text that search matched.
	dissect *regexp.Regexp
	// backtracker, if not nil, does the work of all three.
	backtracker *backtracker
}

func regexSyntaxError(err error) error {
	if reason, ok := errors.AsType[*syntax.Error](err); ok {
		return invalidRegex(reason.Code.String())
	}
	return err
}

func compileRegex(pattern, flags string) (*regex, error) {
	if len(pattern) > maxRegexBytes {
		return nil, invalidRegex("regular expression is too complex")
	}
	t, err := translateRegex(pattern, flags)
	if err != nil {
		return nil, err
	}
	if len(t.conditions) > 0 {
		b, err := newBacktracker(t)
		return &regex{global: t.global, backtracker: b}, err
	}
	build := func(before string, body []byte, after string) *regexp.Regexp {
		compiled, failure := regexp.Compile(t.goFlags() + before + "(?:" + string(body) + ")" + after)
		if failure != nil {
			err = regexSyntaxError(failure)
		} else if !t.shortest {
			compiled.Longest()
		}
		return compiled
	}
	re, body := &regex{global: t.global}, t.out
	if t.shortest && len(t.greedy) > 0 {
		re.dissect, body = build(`\A`, t.out, `\z`), t.allLazy()
	}
	re.search = build("", body, "")
	if t.looksBack {
		re.resume = build("(?s:.)", body, "")
	}
	return re, err
}

// regexOf returns the call's prepared pattern. Only some functions take the flag g.
func regexOf(c *call, pattern, flags string, allowsGlobal bool) (*regex, error) {
	if !allowsGlobal && strings.Contains(flags, "g") {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `%s() does not support the "global" option`, c.expr.Name)
	}
	return preparedWith(c, pattern, flags, compileRegex)
}

// match holds the start and end offsets of a match and then of each group, or -1 for a group that took no part.
type match []int

func (m match) groups() int { return len(m)/2 - 1 }

// group returns a group's text; group 0 is the whole match.
func (m match) group(s string, i int) (string, bool) {
	if i > m.groups() || m[2*i] < 0 {
		return "", false
	}
	return s[m[2*i]:m[2*i+1]], true
}

func (m match) shift(by int) match {
	for i, offset := range m {
		if offset >= 0 {
			m[i] += by
		}
	}
	return m
}

func (re *regex) matches(s string) (bool, error) {
	if re.backtracker == nil {
		return re.search.MatchString(s), nil
	}
	m, err := re.backtracker.find(s, 0)
	return m != nil, err
}

// find returns the first match at or after a byte offset, or nil.
func (re *regex) find(s string, from int) (m match, err error) {
	if re.backtracker != nil {
		return re.backtracker.find(s, from)
	}
	if from == 0 || re.resume == nil {
		m = match(re.search.FindStringSubmatchIndex(s[from:])).shift(from)
	} else {
		from -= characters.lastSize(s[:from])
		m = match(re.resume.FindStringSubmatchIndex(s[from:])).shift(from)
		if m != nil {
			m[0] += characters.firstSize(s[m[0]:])
		}
	}
	if m != nil && re.dissect != nil {
		if groups := match(re.dissect.FindStringSubmatchIndex(s[m[0]:m[1]])); groups != nil {
			return groups.shift(m[0]), nil
		}
	}
	return m, nil
}

// resumeAt returns where the search goes on after m, which may be past the end of s.
func (m match) resumeAt(s string) int {
	if m[0] < m[1] {
		return m[1]
	}
	return m[1] + max(characters.firstSize(s[m[1]:]), 1)
}

// all yields the matches from a byte offset on, numbered from 1, until there is a fault.
func (r *regexCall) all(from int) iter.Seq2[int64, match] {
	return func(yield func(int64, match) bool) {
		for n := int64(1); r.err == nil && from <= len(r.subject); n++ {
			var m match
			m, r.err = r.pattern.find(r.subject, from)
			if m == nil || !yield(n, m) {
				return
			}
			from = m.resumeAt(r.subject)
			if n%rowsBetweenChecks == 0 || r.pattern.backtracker != nil {
				r.err = r.abort(r.ctx.interrupted())
			}
		}
	}
}
