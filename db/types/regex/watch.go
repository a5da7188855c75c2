package regex

// How a long search is stopped. Go's matcher cannot be interrupted, but it can read its text from a reader, which
// then reports the work for each character.

import (
	"io"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxUnwatchedSteps is the most that a search may take without reporting as it goes. The reader is slower.
	maxUnwatchedSteps = 1 << 24
	// threadBytes is what Go's matcher keeps for an instruction, apart from the offsets of groups.
	threadBytes = 128
)

// A Watcher is told what a search uses. It may end the search by panicking. Wherever one is taken, it may be nil.
type Watcher interface {
	// Work counts steps of a few nanoseconds each.
	Work(steps int)
	// Scratch tells how much memory the search needs in all.
	Scratch(bytes int)
}

// A matcher is one of Go's patterns.
type matcher struct {
	*regexp.Regexp
	// size bounds the number of its instructions, and so the steps that one character takes.
	size int
	// prefix begins every match, if it is not empty, and a search may then skip to it.
	prefix string
}

func (m *matcher) matches(w Watcher, s string) bool {
	if w == nil || isShort(w, s, m.size) {
		return m.MatchString(s)
	}
	w.Scratch(m.size * threadBytes)
	start := strings.Index(s, m.prefix)
	return start >= 0 && m.MatchReader(&watchedText{w, s[start:], m.size})
}

func (m *matcher) find(w Watcher, s string) Match {
	if w == nil {
		return m.FindStringSubmatchIndex(s)
	}
	// Each thread has, and copies, the offsets of all the groups.
	w.Scratch(m.size * (threadBytes + 32*m.NumSubexp()))
	steps := m.size * (1 + m.NumSubexp()/8)
	if isShort(w, s, steps) {
		return m.FindStringSubmatchIndex(s)
	}
	start := strings.Index(s, m.prefix)
	if start < 0 {
		return nil
	}
	return Match(m.FindReaderSubmatchIndex(&watchedText{w, s[start:], steps})).shift(start)
}

// isShort reports whether a search can run unwatched, and if so counts the most that it can take.
func isShort(w Watcher, s string, stepsPerCharacter int) bool {
	steps := (len(s) + 1) * stepsPerCharacter
	if steps <= maxUnwatchedSteps {
		w.Work(steps)
	}
	return steps <= maxUnwatchedSteps
}

// watchedText is an io.RuneReader that counts steps for each character.
type watchedText struct {
	watcher Watcher
	rest    string
	steps   int
}

func (t *watchedText) ReadRune() (r rune, size int, err error) {
	if t.rest == "" {
		return 0, 0, io.EOF
	}
	t.watcher.Work(t.steps)
	r, size = utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r, size, nil
}

// Compiling cannot be interrupted either, so these keep it to a fraction of a second and some tens of megabytes.
const (
	maxInstructions = 1 << 20
	// maxUnicodeClasses bounds the uses of \w, [:alpha:] and their kin, each of which is a table of hundreds of ranges.
	maxUnicodeClasses = 1 << 14
	// maxFoldedCharacters bounds the ranges in brackets where case is ignored, which Go goes through one by one.
	maxFoldedCharacters = 1 << 23
)

var errTooComplex = invalidRegex("regular expression is too complex")

// measure returns a bound on the instructions of a pattern in Go's syntax, or refuses one that is too costly to compile.
func measure(pattern string) (size int, err error) {
	if strings.Count(pattern, `\p`) > maxUnicodeClasses || strings.HasPrefix(pattern, "(?i)") && foldedCharacters(pattern) > maxFoldedCharacters {
		return 0, errTooComplex
	}
	if !strings.Contains(pattern, "{") { // nothing is repeated
		return len(pattern) + strings.Count(pattern, "*") + 2, nil
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, syntaxError(err)
	}
	size = instructions(tree) + 2
	if size > maxInstructions {
		return 0, errTooComplex
	}
	return size, nil
}

func instructions(tree *syntax.Regexp) int {
	size := 0
	for _, part := range tree.Sub {
		size += instructions(part)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpConcat:
		return size
	case syntax.OpRepeat:
		return (size + 1) * max(tree.Min, tree.Max, 1)
	default:
		return size + len(tree.Sub) + 1
	}
}

// characterRange matches what may be a range in brackets. Each end is written as itself or as \x{...}.
var characterRange = regexp.MustCompile(`(?s)(\\x\{[0-9a-f]+\}|.)-\\?(x\{[0-9a-f]+\}|.)`)

// foldedCharacters bounds the characters in a pattern's ranges that may have another case.
func foldedCharacters(pattern string) (count int) {
	const lastWithCase = 0x1e943
	const perClass = 2048
	count = perClass * strings.Count(pattern, `\p`)
	if most := count + strings.Count(pattern, "-")*lastWithCase; most <= maxFoldedCharacters {
		return most
	}
	for _, ends := range characterRange.FindAllStringSubmatch(pattern, -1) {
		count += max(min(codePointOf(ends[2]), lastWithCase)-codePointOf(ends[1]), 0)
	}
	return count
}

func codePointOf(written string) int {
	if _, digits, escaped := strings.Cut(written, "x{"); escaped {
		code, _ := strconv.ParseInt(strings.TrimSuffix(digits, "}"), 16, 32) // the translator wrote it
		return int(code)
	}
	r, _ := utf8.DecodeRuneInString(written)
	return int(r)
}

// FromGo returns a Regex that Go has compiled from its own syntax.
func FromGo(compiled *regexp.Regexp) *Regex {
	size, err := measure(compiled.String())
	if err != nil {
		size = maxInstructions
	}
	return &Regex{search: &matcher{Regexp: compiled, size: size}}
}

// CompileSteps returns about how much work compiling the pattern was.
func (re *Regex) CompileSteps() int {
	const stepsPerInstruction = 64
	if re.backtracker != nil {
		return stepsPerInstruction * len(re.backtracker.program.Inst)
	}
	return stepsPerInstruction * re.search.size
}
