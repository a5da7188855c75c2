// Package regex matches PostgreSQL's advanced regular expressions.
//
// A pattern is translated to Go's syntax and run by Go's matcher, in time linear in the text. One with
// lookaround or back references, which Go lacks, is run by a backtracker whose work is bounded: a search
// that needs more steps fails with SQLSTATE 54000. A Watcher can end a long search by either.
// Offsets count bytes. A Regex never changes.
package regex

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/types/internal/packed"
)

// maxPatternBytes bounds the time and memory that compiling a pattern takes.
const maxPatternBytes = 1 << 18

// Regex is a compiled pattern. It finds the leftmost match, and at that place the longest one, or the shortest
// if the pattern's first quantifier is lazy.
type Regex struct {
	global bool
	search *matcher
	// resume is set if a match depends on the character before it, as with ^ or \y. It is search preceded
	// by any one character, so that a search from the middle of a text can be shown that character.
	resume *matcher
	// dissect is set if the pattern prefers the shortest match but has greedy parts. search then finds the
	// extent of the match with every quantifier lazy, and dissect finds the groups within it.
	dissect *matcher
	// backtracker is set, in place of all three, if the pattern has lookaround or back references.
	backtracker *backtracker
}

func syntaxError(err error) error {
	if reason, ok := errors.AsType[*syntax.Error](err); ok {
		return invalidRegex(reason.Code.String())
	}
	return err
}

// Compile compiles a pattern with PostgreSQL's flags, such as "gi".
func Compile(pattern, flags string) (*Regex, error) {
	if len(pattern) > maxPatternBytes {
		return nil, errTooComplex
	}
	t, err := translate(pattern, flags)
	if err != nil {
		return nil, err
	}
	if len(t.conditions) > 0 {
		b, err := newBacktracker(t)
		return &Regex{global: t.options.global, backtracker: b}, err
	}
	build := func(before string, body []byte, after string) (m *matcher) {
		if err == nil {
			m, err = t.compileMatcher(before + "(?:" + string(body) + ")" + after)
		}
		return m
	}
	re := &Regex{global: t.options.global}
	body := t.out
	if t.shortest && len(t.greedy) > 0 {
		re.dissect = build(`\A`, t.out, `\z`)
		body = t.allLazy()
	}
	re.search = build("", body, "")
	if t.looksBack {
		re.resume = build("(?s:.)", body, "")
	}
	return re, err
}

func (t *translator) compileMatcher(body string) (*matcher, error) {
	pattern := t.options.goFlags() + body
	size, err := measure(pattern)
	if err != nil {
		return nil, err
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, syntaxError(err)
	}
	if !t.shortest {
		compiled.Longest()
	}
	m := &matcher{Regexp: compiled, size: size}
	if !t.looksBack && !strings.HasPrefix(body, `\A`) {
		m.prefix, _ = compiled.LiteralPrefix()
	}
	return m, nil
}

// Match holds the start and end offsets of a match and then of each group, or -1 for a group that took no part.
type Match []int

// Groups returns the number of the pattern's capturing groups.
func (m Match) Groups() int { return len(m)/2 - 1 }

// Group returns the text of group i in s, if the group took part. Group 0 is the whole match.
func (m Match) Group(s string, i int) (string, bool) {
	if i > m.Groups() || m[2*i] < 0 {
		return "", false
	}
	return s[m[2*i]:m[2*i+1]], true
}

func (m Match) shift(by int) Match {
	for i, offset := range m {
		if offset >= 0 {
			m[i] += by
		}
	}
	return m
}

// Matches reports whether the pattern matches anywhere in s.
func (re *Regex) Matches(w Watcher, s string) (bool, error) {
	if re.backtracker == nil {
		return re.search.matches(w, s), nil
	}
	m, err := re.backtracker.find(w, s, 0)
	return m != nil, err
}

// Find returns the first match at or after a byte offset, or nil.
func (re *Regex) Find(w Watcher, s string, from int) (m Match, err error) {
	if re.backtracker != nil {
		return re.backtracker.find(w, s, from)
	}
	if from == 0 || re.resume == nil {
		m = re.search.find(w, s[from:]).shift(from)
	} else {
		from -= lastRuneSize(s[:from])
		m = re.resume.find(w, s[from:]).shift(from)
		if m != nil {
			m[0] += firstRuneSize(s[m[0]:])
		}
	}
	if m != nil && re.dissect != nil {
		if groups := re.dissect.find(w, s[m[0]:m[1]]); groups != nil {
			return groups.shift(m[0]), nil
		}
	}
	return m, nil
}

// ResumeAt returns where the search goes on after m, which may be past the end of s.
func (m Match) ResumeAt(s string) int {
	if m[0] < m[1] {
		return m[1]
	}
	return m[1] + max(firstRuneSize(s[m[1]:]), 1)
}

// Expand appends a replacement, in which \1 to \9 stand for the groups and \& for the match. It stops early
// once dst is longer than types.MaxValueBytes, which the caller must refuse.
func (m Match) Expand(dst []byte, replacement, subject string) []byte {
	for len(dst) <= packed.MaxValueBytes {
		literal, rest, found := strings.Cut(replacement, `\`)
		dst = append(dst, literal...)
		if !found {
			break
		}
		if rest != "" && strings.Contains("&123456789", rest[:1]) {
			group, _ := m.Group(subject, strings.Index("&123456789", rest[:1]))
			dst = append(dst, group...)
			replacement = rest[1:]
		} else {
			dst = append(dst, '\\')
			replacement = strings.TrimPrefix(rest, `\`)
		}
	}
	return dst
}

// MaxExpandedBytes returns a bound on what Expand appends.
func (m Match) MaxExpandedBytes(replacement string) int {
	return len(replacement) + strings.Count(replacement, `\`)*(m[1]-m[0])
}

// Global reports whether the flag g was given, which asks for every match and not only the first.
func (re *Regex) Global() bool { return re.global }

// Backtracks reports whether the pattern has lookaround or back references. Only such a pattern can
// take long on a short text, or fail on one.
func (re *Regex) Backtracks() bool { return re.backtracker != nil }

func firstRuneSize(s string) int {
	_, size := utf8.DecodeRuneInString(s)
	return size
}

func lastRuneSize(s string) int {
	_, size := utf8.DecodeLastRuneInString(s)
	return size
}
