package regex

// PostgreSQL's advanced regular expressions, translated to Go's syntax. Back references and
// lookaround, which Go's matcher lacks, become conditions for the backtracker.

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// maxRepetitions is PostgreSQL's limit on a bound.
const maxRepetitions = 255

// maxDepth bounds the nesting of groups.
const maxDepth = 1000

type options struct {
	ignoreCase, global, literal, expanded bool
	// stopsAtNewline keeps dots and negated brackets from matching one; anchorsAtNewline lets ^ and $ match beside one.
	stopsAtNewline, anchorsAtNewline bool
}

func (o *options) set(flags string) error {
	for _, flag := range flags {
		switch flag {
		case 'g':
			o.global = true
		case 'i', 'c':
			o.ignoreCase = flag == 'i'
		case 'x', 't':
			o.expanded = flag == 'x'
		case 'q':
			o.literal = true
		case 'n', 'm', 'p', 'w', 's':
			o.stopsAtNewline = flag != 's' && flag != 'w'
			o.anchorsAtNewline = flag != 's' && flag != 'p'
		case 'b', 'e':
			return sqlerr.Unsupported("the regular expression option %q", string(flag))
		default:
			return sqlerr.New(sqlerr.InvalidParameterValue, "invalid regular expression option: %q", string(flag))
		}
	}
	return nil
}

func (o *options) goFlags() string {
	flags := ""
	if o.ignoreCase {
		flags += "(?i)"
	}
	if !o.stopsAtNewline {
		flags += "(?s)"
	}
	if o.anchorsAtNewline {
		flags += "(?m)"
	}
	return flags
}

func invalidRegex(reason string) error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", reason)
}

// translator consumes a pattern and writes Go's form of it.
type translator struct {
	options options
	rest    string
	out     []byte
	// greedy holds the offset in out just after each greedy quantifier.
	greedy []int
	// open is the stack of groups whose closing parenthesis has not been read.
	open []openGroup
	// closed[n-1] says whether capturing group n has been closed.
	closed     []bool
	conditions []*condition
	// shortest is set if the whole pattern prefers its shortest match. Its first quantifier decides
	// that, and decided is set from then on.
	shortest, decided bool
	// looksBack is set if a match depends on the character before it.
	looksBack bool
}

// openGroup is a capturing group if number is set, and a lookaround constraint if condition is.
type openGroup struct {
	number    int
	condition *condition
	// A constraint's own text starts at offset, and leaves the pattern's preference as it was.
	offset            int
	shortest, decided bool
}

var (
	embeddedOptions = regexp.MustCompile(`^\(\?([a-z]+)\)`)
	repetitionBound = regexp.MustCompile(`^\{(\d+)(?:,(\d*))?\}`)
	// wordAhead and wordBehind match pattern text that surely begins, or ends, with a word character.
	wordAhead  = regexp.MustCompile(`^\(*(?:[\pL\pN_]|\\[wd])(?:[^*?{]|$)`)
	wordBehind = regexp.MustCompile(`(?:[\pL\pN_]|\[\\pL\\pN_\]|\[0-9\])\+?\)*$`)
)

func translate(pattern, flags string) (*translator, error) {
	t := &translator{rest: pattern}
	if err := t.options.set(flags); err != nil {
		return nil, err
	}
	if !t.options.literal && !t.skip("***:") {
		t.options.literal = t.skip("***=")
	}
	if options := embeddedOptions.FindStringSubmatch(t.rest); options != nil && !t.options.literal {
		t.skip(options[0])
		if strings.Contains(options[1], "g") || t.options.set(options[1]) != nil {
			return nil, invalidRegex("invalid embedded option")
		}
	}
	if t.options.literal {
		t.out = []byte(regexp.QuoteMeta(t.rest))
		t.rest = ""
	}
	for t.rest != "" {
		if err := t.token(); err != nil {
			return nil, err
		}
	}
	if len(t.open) > 0 {
		return nil, invalidRegex("parentheses () not balanced")
	}
	return t, nil
}

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) write(text string) { t.out = append(t.out, text...) }

func (t *translator) token() error {
	if bound := repetitionBound.FindStringSubmatch(t.rest); bound != nil {
		return t.bound(bound)
	}
	switch r := t.next(); {
	case t.options.expanded && unicode.IsSpace(r):
	case t.options.expanded && r == '#':
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	case r == '\\':
		return t.escape()
	case r == '[':
		return t.brackets()
	case r == '(':
		return t.group()
	case r == '*' || r == '+' || r == '?':
		t.quantifier(string(r))
	case r == '{' && t.rest != "" && unicode.IsDigit(rune(t.rest[0])):
		return invalidRegex("invalid repetition count(s)")
	case r == ')':
		return t.closeGroup()
	default:
		if r == '|' && len(t.open) == 0 {
			t.shortest = false
			t.decided = true
		}
		t.looksBack = t.looksBack || r == '^'
		t.out = utf8.AppendRune(t.out, r)
	}
	return nil
}

func (t *translator) bound(match []string) error {
	t.skip(match[0])
	for _, digits := range match[1:] {
		if n, _ := strconv.Atoi(digits); n > maxRepetitions {
			return invalidRegex("invalid repetition count(s)")
		}
	}
	switch {
	case !strings.Contains(match[0], ","):
		t.skip("?")
		t.write(match[0])
	case match[0] != "{1,1}":
		t.quantifier(match[0])
	case t.skip("?"): // {1,1}? and {1,1} only set the preference of what precedes them
		if !t.inLookaround() {
			t.out = t.allLazy()
			t.greedy = nil
			t.shortest = true
			t.decided = true
		}
	default:
		t.shortest = false
		t.decided = true
	}
	return nil
}

func (t *translator) quantifier(text string) {
	t.write(text)
	lazy := t.skip("?")
	if lazy {
		t.write("?")
	} else {
		t.greedy = append(t.greedy, len(t.out))
	}
	if !t.decided {
		t.shortest = lazy
		t.decided = true
	}
}

// allLazy returns the translation so far with every quantifier made lazy.
func (t *translator) allLazy() (lazy []byte) {
	done := 0
	for _, offset := range t.greedy {
		lazy = append(lazy, t.out[done:offset]...)
		lazy = append(lazy, '?')
		done = offset
	}
	return append(lazy, t.out[done:]...)
}

func (t *translator) group() error {
	g := openGroup{offset: len(t.out), shortest: t.shortest, decided: t.decided}
	switch lookaround := slices.IndexFunc([]string{"?=", "?!", "?<=", "?<!"}, t.skip); {
	case lookaround >= 0:
		g.condition = &condition{behind: lookaround >= 2, negated: lookaround%2 == 1}
	case t.skip("?#"):
		_, t.rest, _ = strings.Cut(t.rest, ")")
		return nil
	case t.skip("?:") || t.inLookaround():
		t.write("(?:")
	case t.skip("?"):
		return invalidRegex("quantifier operand invalid")
	default:
		t.closed = append(t.closed, false)
		g.number = len(t.closed)
		t.write("(")
	}
	t.open = append(t.open, g)
	if len(t.open) > maxDepth {
		return errTooComplex
	}
	return nil
}

func (t *translator) inLookaround() bool {
	return slices.ContainsFunc(t.open, func(g openGroup) bool { return g.condition != nil })
}

func (t *translator) closeGroup() error {
	if len(t.open) == 0 {
		return invalidRegex("parentheses () not balanced")
	}
	g := t.open[len(t.open)-1]
	t.open = t.open[:len(t.open)-1]
	if g.number > 0 {
		t.closed[g.number-1] = true
	}
	if g.condition == nil {
		t.write(")")
		return nil
	}
	g.condition.body = string(t.out[g.offset:])
	t.out = t.out[:g.offset]
	t.shortest = g.shortest
	t.decided = g.decided
	t.greedy = slices.DeleteFunc(t.greedy, func(offset int) bool { return offset > g.offset })
	t.require(g.condition)
	return nil
}

// require writes a condition as an empty group, whose name is the condition's index in t.conditions.
func (t *translator) require(c *condition) {
	t.write(fmt.Sprintf("(?P<%d>)", len(t.conditions)))
	t.conditions = append(t.conditions, c)
}
