package expr

// PostgreSQL's advanced regular expressions, translated to Go's syntax. Back references and
// lookaround, which Go's matcher lacks, become conditions for regex_backtrack.go.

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

// maxRegexDepth bounds the nesting of groups.
const maxRegexDepth = 1000

type regexOptions struct {
	ignoreCase, global, literal, expanded bool
	// stopsAtNewline keeps dots and negated brackets from matching one; anchorsAtNewline lets ^ and $ match beside one.
	stopsAtNewline, anchorsAtNewline bool
}

func (o *regexOptions) set(flags string) error {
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
			o.stopsAtNewline, o.anchorsAtNewline = flag != 's' && flag != 'w', flag != 's' && flag != 'p'
		case 'b', 'e':
			return sqlerr.Unsupported("the regular expression option %q", string(flag))
		default:
			return sqlerr.New(sqlerr.InvalidParameterValue, "invalid regular expression option: %q", string(flag))
		}
	}
	return nil
}

func (o *regexOptions) goFlags() string {
	flags := ""
	for i, on := range []bool{o.ignoreCase, !o.stopsAtNewline, o.anchorsAtNewline} {
		if on {
			flags += "(?" + "ism"[i:i+1] + ")"
		}
	}
	return flags
}

func invalidRegex(reason string) error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", reason)
}

// regexTranslator consumes a pattern and writes Go's form of it.
type regexTranslator struct {
	regexOptions
	rest string
	out  []byte
	// greedy holds the offset in out just after each greedy quantifier.
	greedy []int
	// open holds the groups that have yet to close, and closed, by number, whether each capturing one has.
	open       []openGroup
	closed     []bool
	conditions []*regexCondition
	// shortest is set if the whole pattern prefers its shortest match, which its first quantifier decides.
	shortest, decided bool
	// looksBack is set if a match depends on the character before it.
	looksBack bool
}

// openGroup is a capturing group if number is set, and a lookaround constraint if condition is.
type openGroup struct {
	number    int
	condition *regexCondition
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

func translateRegex(pattern, flags string) (*regexTranslator, error) {
	t := &regexTranslator{rest: pattern}
	if err := t.set(flags); err != nil {
		return nil, err
	}
	if !t.literal && !t.skip("***:") {
		t.literal = t.skip("***=")
	}
	if options := embeddedOptions.FindStringSubmatch(t.rest); options != nil && !t.literal {
		t.skip(options[0])
		if strings.Contains(options[1], "g") || t.set(options[1]) != nil {
			return nil, invalidRegex("invalid embedded option")
		}
	}
	if t.literal {
		t.out, t.rest = []byte(regexp.QuoteMeta(t.rest)), ""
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

func (t *regexTranslator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *regexTranslator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *regexTranslator) write(text string) { t.out = append(t.out, text...) }

func (t *regexTranslator) token() error {
	if bound := repetitionBound.FindStringSubmatch(t.rest); bound != nil {
		return t.bound(bound)
	}
	switch r := t.next(); {
	case t.expanded && unicode.IsSpace(r):
	case t.expanded && r == '#':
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
			t.shortest, t.decided = false, true
		}
		t.looksBack = t.looksBack || r == '^'
		t.out = utf8.AppendRune(t.out, r)
	}
	return nil
}

func (t *regexTranslator) bound(match []string) error {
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
			t.out, t.greedy, t.shortest, t.decided = t.allLazy(), nil, true, true
		}
	default:
		t.shortest, t.decided = false, true
	}
	return nil
}

func (t *regexTranslator) quantifier(text string) {
	t.write(text)
	lazy := t.skip("?")
	if lazy {
		t.write("?")
	} else {
		t.greedy = append(t.greedy, len(t.out))
	}
	if !t.decided {
		t.shortest, t.decided = lazy, true
	}
}

// allLazy returns the translation so far with every quantifier made lazy.
func (t *regexTranslator) allLazy() (lazy []byte) {
	done := 0
	for _, offset := range t.greedy {
		lazy, done = append(append(lazy, t.out[done:offset]...), '?'), offset
	}
	return append(lazy, t.out[done:]...)
}

func (t *regexTranslator) group() error {
	g := openGroup{offset: len(t.out), shortest: t.shortest, decided: t.decided}
	switch lookaround := slices.IndexFunc([]string{"?=", "?!", "?<=", "?<!"}, t.skip); {
	case lookaround >= 0:
		g.condition = &regexCondition{behind: lookaround >= 2, negated: lookaround%2 == 1}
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
	if len(t.open) > maxRegexDepth {
		return invalidRegex("regular expression is too complex")
	}
	return nil
}

func (t *regexTranslator) inLookaround() bool {
	return slices.ContainsFunc(t.open, func(g openGroup) bool { return g.condition != nil })
}

func (t *regexTranslator) closeGroup() error {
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
	g.condition.body, t.out, t.shortest, t.decided = string(t.out[g.offset:]), t.out[:g.offset], g.shortest, g.decided
	t.greedy = slices.DeleteFunc(t.greedy, func(offset int) bool { return offset > g.offset })
	t.require(g.condition)
	return nil
}

// require writes a condition as an empty group, which its position in t.conditions names.
func (t *regexTranslator) require(c *regexCondition) {
	t.write(fmt.Sprintf("(?P<%d>)", len(t.conditions)))
	t.conditions = append(t.conditions, c)
}

func (t *regexTranslator) backReference(group int) error {
	if next := 10*group + strings.IndexByte("0123456789", (t.rest + " ")[0]); next >= 10*group && next <= len(t.closed) {
		t.next()
		group = next
	}
	if group > len(t.closed) || !t.closed[group-1] || t.inLookaround() {
		return invalidRegex("invalid backreference number")
	}
	t.require(&regexCondition{group: group})
	return nil
}

// classEscapes gives what stands in brackets for \d, \s and \w. Their capitals are the complements.
var classEscapes = map[rune]string{'d': `0-9`, 's': `\t-\r `, 'w': `\pL\pN_`}

func (t *regexTranslator) escape() error {
	if t.rest == "" {
		return invalidRegex(`invalid escape \ sequence`)
	}
	switch r := t.next(); r {
	case 'd', 's', 'w':
		t.write("[" + classEscapes[r] + "]")
	case 'D', 'S', 'W':
		t.write("[^" + classEscapes[unicode.ToLower(r)] + "]")
	case 'Z':
		t.write(`\z`)
	case 'A', 'y', 'Y':
		t.looksBack = true
		t.write(map[rune]string{'A': `\A`, 'y': `\b`, 'Y': `\B`}[r])
	case 'm', 'M':
		t.wordEdge(r == 'm')
	case '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return t.backReference(int(r - '0'))
	default:
		literal, err := t.escapedCharacter(r)
		t.write(literal)
		return err
	}
	return nil
}

// wordEdge writes the start or end of a word as a boundary, which is the same beside a word character.
func (t *regexTranslator) wordEdge(start bool) {
	if start && !wordAhead.MatchString(t.rest) || !start && !wordBehind.Match(t.out[max(len(t.out)-64, 0):]) {
		word := "[" + classEscapes['w'] + "]"
		t.require(&regexCondition{behind: true, negated: start, body: word})
		t.require(&regexCondition{negated: !start, body: word})
		return
	}
	t.looksBack = true
	t.write(`\b`)
}

// escapedCharacter translates an escape that stands for one character.
func (t *regexTranslator) escapedCharacter(r rune) (string, error) {
	ok := true
	switch i := strings.IndexRune("abBefnrtv", r); {
	case i >= 0:
		r = rune("\a\b\\\x1b\f\n\r\t\v"[i])
	case r == 'c' && t.rest != "":
		r = t.next() & 0x1f
	case r == 'u':
		r, ok = t.codePoint(16, 4, 4)
	case r == 'U':
		r, ok = t.codePoint(16, 8, 8)
	case r == 'x':
		r, ok = t.codePoint(16, 1, 8)
	case r == '0':
		r, ok = t.codePoint(8, 0, 2)
	default:
		ok = r >= utf8.RuneSelf || !isAlphanumeric(r)
	}
	if !ok {
		return "", invalidRegex(`invalid escape \ sequence`)
	}
	return fmt.Sprintf(`\x{%x}`, r), nil
}

func (t *regexTranslator) codePoint(base, fewest, most int) (rune, bool) {
	code, digits := uint64(0), 0
	for ; digits < most && t.rest != ""; digits++ {
		digit, err := strconv.ParseUint(t.rest[:1], base, 8)
		if err != nil {
			break
		}
		code, t.rest = code*uint64(base)+digit, t.rest[1:]
	}
	return rune(code), digits >= fewest && code <= unicode.MaxRune
}

// unicodeClasses are the named classes that reach beyond ASCII.
var unicodeClasses = map[string]string{"alpha": `\pL`, "alnum": `\pL\pN`, "upper": `\p{Lu}`, "lower": `\p{Ll}`, "word": classEscapes['w']}

func (t *regexTranslator) brackets() error {
	if start := t.skip("[:<:]]"); start || t.skip("[:>:]]") {
		t.wordEdge(start)
		return nil
	}
	t.write("[")
	if t.skip("^") {
		t.write("^")
		if t.stopsAtNewline {
			t.write(`\n-\n`)
		}
	}
	for first := true; first || !t.skip("]"); first = false {
		if t.rest == "" {
			return invalidRegex("brackets [] not balanced")
		}
		item, err := t.bracketItem()
		if err != nil {
			return err
		}
		t.write(item)
	}
	t.write("]")
	return nil
}

func (t *regexTranslator) bracketItem() (string, error) {
	switch r := t.next(); {
	case r == '[' && t.skip(":"):
		var name string
		name, t.rest, _ = strings.Cut(t.rest, ":]")
		if unicodeClasses[name] != "" {
			return unicodeClasses[name], nil
		}
		return "[:" + name + ":]", nil
	case r == '[' && (t.skip(".") || t.skip("=")):
		return "", sqlerr.Unsupported("a collating element in a regular expression")
	case r == '[' || r == ']':
		return `\` + string(r), nil
	case r != '\\' || t.rest == "":
		return string(r), nil
	}
	r := t.next()
	if class, ok := classEscapes[r]; ok {
		return class, nil
	}
	if strings.ContainsRune("DSW", r) {
		return `\` + string(r), nil
	}
	return t.escapedCharacter(r)
}
