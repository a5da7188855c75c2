package regex

// A matcher for the patterns that Go's cannot run: those with lookaround or back references.
// The translator writes each such condition as an empty named group, Go compiles the result, and
// this file runs that program. No state is tried twice, and the work on one search is bounded.

import (
	"encoding/binary"
	"errors"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// One search may take baseSteps, and stepsPerByte more for each byte of its text.
// It remembers at most maxStates states at a time.
const (
	baseSteps           = 1 << 22
	stepsPerByte        = 64
	maxStates           = 1 << 20
	stepsBetweenReports = 256
)

var errTooCostly = sqlerr.New(sqlerr.ProgramLimitExceeded, "regular expression takes too many steps on this text").
	WithHint("Patterns without lookaround and back references have no such limit.")

// condition is a lookaround constraint or, if group is set, a back reference.
type condition struct {
	behind, negated bool
	body            string
	group           int
	program         *program
}

type program struct {
	*syntax.Prog
	// Go's group i stands for conditions[i] or, if that is nil, for the user's group groupOf[i].
	conditions []*condition
	groupOf    []int
	groups     int
	// maxBytes bounds a match, or is -1.
	maxBytes int
}

type backtracker struct {
	program              *program
	shortest, ignoreCase bool
	referenced           []int
}

func newBacktracker(t *translator) (b *backtracker, err error) {
	b = &backtracker{shortest: t.shortest, ignoreCase: t.options.ignoreCase}
	// The limits on compiling are for all the programs together.
	whole := slices.Clone(t.out)
	for _, c := range t.conditions {
		whole = append(append(append(whole, "(?:"...), c.body...), ')')
	}
	if _, err := measure(t.options.goFlags() + string(whole)); errors.Is(err, errTooComplex) {
		return nil, err
	}
	for _, c := range t.conditions {
		if c.group > 0 {
			b.referenced = append(b.referenced, c.group)
		} else {
			c.program, err = t.compileProgram(c.body)
			if err != nil {
				return nil, err
			}
		}
	}
	b.program, err = t.compileProgram(string(t.out))
	return b, err
}

func (t *translator) compileProgram(body string) (*program, error) {
	pattern := t.options.goFlags() + "(?:" + body + ")"
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, syntaxError(err)
	}
	p := &program{groups: -1, maxBytes: -1}
	for _, name := range tree.CapNames() {
		var required *condition
		if i, err := strconv.Atoi(name); err == nil {
			required = t.conditions[i]
		} else {
			p.groups++
		}
		p.conditions = append(p.conditions, required)
		p.groupOf = append(p.groupOf, p.groups)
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

// search is one search of a text. It has failed once steps is negative.
type search struct {
	pattern *backtracker
	text    string
	steps   int
	// watcher was last told of the search when steps was reported.
	watcher  Watcher
	reported int
}

// report tells the watcher of the steps since the last report, and of the memory for so many states and choices.
func (s *search) report(states, choices int) {
	const stateBytes, choiceBytes, stepsPerMove = 96, 48, 16
	if s.watcher != nil {
		s.watcher.Work(stepsPerMove * (s.reported - s.steps))
		s.watcher.Scratch(states*(stateBytes+8*len(s.pattern.referenced)) + choices*choiceBytes)
	}
	s.reported = s.steps
}

func (b *backtracker) find(w Watcher, text string, from int) (best Match, err error) {
	steps := baseSteps + stepsPerByte*len(text)
	s := &search{pattern: b, text: text, steps: steps, watcher: w, reported: steps}
	tried := map[string]bool{}
	for start := from; start <= len(text) && best == nil && s.steps >= 0; start += max(firstRuneSize(text[start:]), 1) {
		if len(tried) > maxStates/16 {
			clear(tried)
		}
		s.explore(b.program, start, tried, func(m Match) bool {
			if best == nil || b.shortest && m[1] < best[1] || !b.shortest && m[1] > best[1] {
				best = slices.Clone(m)
			}
			return !b.shortest && m[1] == len(text)
		})
	}
	if s.steps < 0 {
		return nil, errTooCostly
	}
	return best, nil
}

// choice is an entry of the backtracking stack. If slot is 0, it is a branch to try: instruction pc at
// offset at. Otherwise it undoes a capture, by putting at back into that slot of the match.
type choice struct{ pc, at, slot int }

// explore offers the matches that begin at start, in order of preference, until one is accepted.
func (s *search) explore(p *program, start int, tried map[string]bool, accept func(Match) bool) bool {
	m := Match(slices.Repeat([]int{-1}, 2*p.groups+2))
	m[0] = start
	for choices := []choice{{pc: p.Start, at: start}}; len(choices) > 0; {
		c := choices[len(choices)-1]
		choices = choices[:len(choices)-1]
		if c.slot != 0 {
			m[c.slot] = c.at
			continue
		}
		for pc, at, alive := c.pc, c.at, true; alive; pc = int(p.Inst[pc].Out) {
			s.steps--
			if s.steps < 0 || len(tried) > maxStates {
				s.steps = -1
				return false
			}
			if s.reported-s.steps >= stepsBetweenReports {
				s.report(len(tried), len(choices))
			}
			switch inst := &p.Inst[pc]; inst.Op {
			case syntax.InstMatch:
				m[1] = at
				alive = false
				if accept(m) {
					return true
				}
			case syntax.InstAlt, syntax.InstAltMatch:
				alive = s.firstVisit(tried, pc, at, m)
				if alive {
					choices = append(choices, choice{pc: int(inst.Arg), at: at})
				}
			case syntax.InstCapture:
				if condition := p.conditions[inst.Arg/2]; condition == nil {
					slot := 2*p.groupOf[inst.Arg/2] + int(inst.Arg%2)
					choices = append(choices, choice{at: m[slot], slot: slot})
					m[slot] = at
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

// firstVisit records a state and reports whether it is new. The rest of a match depends only on the
// instruction, the offset and the groups that back references read, so a repeated state can be skipped.
func (s *search) firstVisit(tried map[string]bool, pc, at int, m Match) bool {
	key := make([]byte, 0, 32)
	key = binary.AppendVarint(key, int64(pc))
	key = binary.AppendVarint(key, int64(at))
	for _, group := range s.pattern.referenced {
		if group <= m.Groups() {
			key = binary.AppendVarint(key, int64(m[2*group]))
			key = binary.AppendVarint(key, int64(m[2*group+1]))
		}
	}
	if tried[string(key)] {
		return false
	}
	tried[string(key)] = true
	return true
}

// step runs an instruction that consumes a character or tests a position.
func (s *search) step(inst *syntax.Inst, at int) (next int, ok bool) {
	before := rune(-1)
	after := rune(-1)
	size := 0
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

// meet tests a condition at an offset. A back reference consumes text, and lookaround does not.
func (s *search) meet(c *condition, at int, m Match) (next int, ok bool) {
	if c.group > 0 {
		earlier, took := m.Group(s.text, c.group)
		next = min(at+len(earlier), len(s.text))
		s.steps -= len(earlier) / stepsPerByte
		return next, took && (s.text[at:next] == earlier || s.pattern.ignoreCase && strings.EqualFold(s.text[at:next], earlier))
	}
	earliest := at
	if c.behind {
		earliest = 0
		if c.program.maxBytes >= 0 {
			earliest = max(at-c.program.maxBytes, 0)
		}
	}
	tried := map[string]bool{}
	for start := at; start >= earliest && !ok && s.steps >= 0; start -= max(lastRuneSize(s.text[:start]), 1) {
		ok = s.explore(c.program, start, tried, func(m Match) bool { return !c.behind || m[1] == at })
	}
	return at, ok != c.negated
}
