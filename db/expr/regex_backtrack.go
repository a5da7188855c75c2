package expr

// A matcher for the patterns that Go's cannot run: those with lookaround or back references.
// The translator writes each such condition as an empty named group, Go compiles the result, and
// this file runs that program. No state is tried twice, and the work on one search is bounded.

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// One search may take baseRegexSteps, and stepsPerByte more for each byte of its text.
// It remembers at most maxRegexStates states at a time.
const (
	baseRegexSteps = 1 << 22
	stepsPerByte   = 64
	maxRegexStates = 1 << 20
)

var errRegexTooCostly = sqlerr.New(sqlerr.ProgramLimitExceeded, "regular expression takes too many steps on this text").
	WithHint("Patterns without lookaround and back references have no such limit.")

// regexCondition is a lookaround constraint or, if group is set, a back reference.
type regexCondition struct {
	behind, negated bool
	body            string
	group           int
	program         *regexProgram
}

type regexProgram struct {
	*syntax.Prog
	// Each of Go's groups is either a condition or, by its number in groupOf, one of the user's.
	conditions []*regexCondition
	groupOf    []int
	groups     int
	// maxBytes bounds a match, or is -1.
	maxBytes int
}

type backtracker struct {
	*regexProgram
	shortest, ignoreCase bool
	referenced           []int
}

func newBacktracker(t *regexTranslator) (b *backtracker, err error) {
	b = &backtracker{shortest: t.shortest, ignoreCase: t.ignoreCase}
	for _, c := range t.conditions {
		if c.group > 0 {
			b.referenced = append(b.referenced, c.group)
		} else {
			c.program, err = t.program(c.body)
			if err != nil {
				return nil, err
			}
		}
	}
	b.regexProgram, err = t.program(string(t.out))
	return b, err
}

func (t *regexTranslator) program(body string) (*regexProgram, error) {
	tree, err := syntax.Parse(t.goFlags()+"(?:"+body+")", syntax.Perl)
	if err != nil {
		return nil, regexSyntaxError(err)
	}
	p := &regexProgram{groups: -1, maxBytes: -1}
	for _, name := range tree.CapNames() {
		var condition *regexCondition
		if i, err := strconv.Atoi(name); err == nil {
			condition = t.conditions[i]
		} else {
			p.groups++
		}
		p.conditions, p.groupOf = append(p.conditions, condition), append(p.groupOf, p.groups)
	}
	tree = tree.Simplify()
	p.Prog, err = syntax.Compile(tree)
	if err == nil && !loops(tree) {
		p.maxBytes = len(p.Inst) * utf8.UTFMax
	}
	return p, err
}

func loops(tree *syntax.Regexp) bool {
	return tree.Op == syntax.OpStar || tree.Op == syntax.OpPlus || slices.ContainsFunc(tree.Sub, loops)
}

// regexSearch is one search of a text. It has failed once steps is negative.
type regexSearch struct {
	*backtracker
	text  string
	steps int
}

func (b *backtracker) find(text string, from int) (best match, err error) {
	s := &regexSearch{b, text, baseRegexSteps + stepsPerByte*len(text)}
	tried := map[string]bool{}
	for start := from; start <= len(text) && best == nil && s.steps >= 0; start += max(characters.firstSize(text[start:]), 1) {
		if len(tried) > maxRegexStates/16 {
			clear(tried)
		}
		s.explore(b.regexProgram, start, tried, func(m match) bool {
			if best == nil || m[1] != best[1] && m[1] < best[1] == b.shortest {
				best = slices.Clone(m)
			}
			return !b.shortest && m[1] == len(text)
		})
	}
	if s.steps < 0 {
		return nil, errRegexTooCostly
	}
	return best, nil
}

// regexChoice is a branch yet to be taken or, if slot is not 0, an offset of a group to put back.
type regexChoice struct{ pc, at, slot int }

// explore offers the matches that begin at start, in order of preference, until one is accepted.
func (s *regexSearch) explore(p *regexProgram, start int, tried map[string]bool, accept func(match) bool) bool {
	m := match(slices.Repeat([]int{-1}, 2*p.groups+2))
	m[0] = start
	for choices := []regexChoice{{pc: p.Start, at: start}}; len(choices) > 0; {
		c := choices[len(choices)-1]
		choices = choices[:len(choices)-1]
		if c.slot != 0 {
			m[c.slot] = c.at
			continue
		}
		for pc, at, alive := c.pc, c.at, true; alive; pc = int(p.Inst[pc].Out) {
			s.steps--
			if s.steps < 0 || len(tried) > maxRegexStates {
				s.steps = -1
				return false
			}
			switch inst := &p.Inst[pc]; inst.Op {
			case syntax.InstMatch:
				m[1], alive = at, false
				if accept(m) {
					return true
				}
			case syntax.InstAlt, syntax.InstAltMatch:
				alive = s.firstVisit(tried, pc, at, m)
				if alive {
					choices = append(choices, regexChoice{pc: int(inst.Arg), at: at})
				}
			case syntax.InstCapture:
				if condition := p.conditions[inst.Arg/2]; condition == nil {
					slot := 2*p.groupOf[inst.Arg/2] + int(inst.Arg%2)
					choices, m[slot] = append(choices, regexChoice{at: m[slot], slot: slot}), at
				} else if inst.Arg%2 == 0 {
					at, alive = s.meet(condition, at, m)
				}
			default:
				at, alive = s.step(inst, at)
			}
		}
	}
	return false
}

// firstVisit records a state, which is all that the rest of a match depends on.
func (s *regexSearch) firstVisit(tried map[string]bool, pc, at int, m match) bool {
	key := binary.AppendVarint(binary.AppendVarint(make([]byte, 0, 32), int64(pc)), int64(at))
	for _, group := range s.referenced {
		if group <= m.groups() {
			key = binary.AppendVarint(binary.AppendVarint(key, int64(m[2*group])), int64(m[2*group+1]))
		}
	}
	if tried[string(key)] {
		return false
	}
	tried[string(key)] = true
	return true
}

func (s *regexSearch) step(inst *syntax.Inst, at int) (next int, ok bool) {
	before, after, size := rune(-1), rune(-1), 0
	if at < len(s.text) {
		after, size = utf8.DecodeRuneInString(s.text[at:])
	}
	switch inst.Op {
	case syntax.InstEmptyWidth:
		if at > 0 {
			before, _ = utf8.DecodeLastRuneInString(s.text[:at])
		}
		return at, inst.MatchEmptyWidth(before, after)
	case syntax.InstNop, syntax.InstFail:
		return at, inst.Op == syntax.InstNop
	default:
		return at + size, size > 0 && inst.MatchRune(after)
	}
}

func (s *regexSearch) meet(c *regexCondition, at int, m match) (next int, ok bool) {
	if c.group > 0 {
		earlier, took := m.group(s.text, c.group)
		next = min(at+len(earlier), len(s.text))
		s.steps -= len(earlier) / stepsPerByte
		return next, took && (s.text[at:next] == earlier || s.ignoreCase && strings.EqualFold(s.text[at:next], earlier))
	}
	earliest := at
	if c.behind {
		earliest = 0
		if c.program.maxBytes >= 0 {
			earliest = max(at-c.program.maxBytes, 0)
		}
	}
	tried := map[string]bool{}
	for start := at; start >= earliest && !ok && s.steps >= 0; start -= max(characters.lastSize(s.text[:start]), 1) {
		ok = s.explore(c.program, start, tried, func(m match) bool { return !c.behind || m[1] == at })
	}
	return at, ok != c.negated
}
