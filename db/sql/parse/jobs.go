package parse

import (
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// ShowJobs is SHOW JOBS.
type ShowJobs struct {
	written
	Like *string
}

// CancelJobs is CANCEL JOBS.
type CancelJobs struct {
	written
	IDs []int
}

// Wait is WAIT. Object is empty for the form that names no job.
type Wait struct {
	written
	Object Object
	Name   Name
}

// AlterFragments is ALTER FRAGMENT.
type AlterFragments struct {
	written
	IDs []int
	Set SetJobOption
}

// SetJobOption is the action SET PARALLELISM and its kin. Value is "default" for DEFAULT.
type SetJobOption struct{ Option, Value string }

// SetPaused is the action PAUSE or RESUME.
type SetPaused struct{ Paused bool }

func (SetJobOption) alterAction() {}
func (SetPaused) alterAction()    {}

// The options of a job, as ALTER and WITH name them.
const (
	Parallelism         = "parallelism"
	BackfillParallelism = "backfill_parallelism"
	BackfillRateLimit   = "backfill_rate_limit"
	SourceRateLimit     = "source_rate_limit"
	ResourceGroup       = "resource_group"
	BackfillOrder       = "backfill_order"
)

// jobStatement reads a statement about jobs, or returns nil if another comes next.
func (p *parser) jobStatement() Statement {
	switch {
	case p.accept("show", "jobs"):
		s := &ShowJobs{}
		if p.accept("like") {
			s.Like = new(p.stringLiteral())
		}
		return s
	case p.accept("cancel", "job"), p.accept("cancel", "jobs"):
		return &CancelJobs{IDs: p.ids()}
	case p.accept("wait"):
		s := &Wait{}
		if object, ok := p.object(); ok {
			s.Name = p.qualifiedName()
			s.Object = object
		}
		return s
	case p.accept("alter", "fragment"):
		s := &AlterFragments{IDs: p.ids()}
		var ok bool
		s.Set, ok = p.jobAction().(SetJobOption)
		if !ok {
			p.syntaxError()
		}
		return s
	}
	return nil
}

func (p *parser) ids() (ids []int) {
	for more := true; more; more = p.accept(",") {
		id, err := strconv.ParseUint(p.peek().text, 10, 31)
		if err != nil {
			p.syntaxError()
		}
		p.next++
		ids = append(ids, int(id))
	}
	return ids
}

// jobAction reads an action of ALTER that steers a job, or returns nil if another comes next.
func (p *parser) jobAction() AlterAction {
	switch {
	case p.accept("pause"):
		return SetPaused{Paused: true}
	case p.accept("resume"):
		return SetPaused{}
	case p.accept("reset", ResourceGroup):
		return SetJobOption{Option: ResourceGroup, Value: "default"}
	}
	for _, option := range []string{Parallelism, BackfillParallelism, BackfillRateLimit, SourceRateLimit, ResourceGroup} {
		if !p.accept("set", option) {
			continue
		}
		if !p.accept("to") {
			p.expect("=")
		}
		action := SetJobOption{Option: option, Value: p.jobOptionValue()}
		p.accept("deferred") // no statement waits for a job to move
		return action
	}
	return nil
}

// jobOptionValue is optionValue, or the text of a call such as bounded(4).
func (p *parser) jobOptionValue() string {
	if !p.peek().isName() || p.lookAhead(1).text != "(" {
		return p.optionValue()
	}
	return p.callText()
}

// callText consumes a name and its arguments, and returns them as written.
func (p *parser) callText() string {
	start := p.peek().start
	for !p.sees(")") {
		p.advance()
	}
	return p.text[start:p.advance().end]
}

// BackfillEdges reads a value of backfill_order: FIXED(a -> b, ...) or DEFAULT.
func BackfillEdges(text string) (edges [][2]Name, err error) {
	tokens, err := scan(text)
	if err == nil && len(tokens) > 0 {
		edges, err = attempt(&parser{text: text, tokens: tokens}, (*parser).backfillEdges)
	}
	if err != nil || len(tokens) == 0 {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", BackfillOrder, strings.TrimSpace(text)).
			WithHint("Write FIXED(a -> b, b -> c) to read a before b and b before c, or DEFAULT.")
	}
	return edges, nil
}

func (p *parser) backfillEdges() (edges [][2]Name) {
	if !p.accept("default") {
		p.expect("fixed")
		edges = list(p, func() [2]Name {
			first := p.qualifiedName()
			p.expect("->")
			return [2]Name{first, p.qualifiedName()}
		})
	}
	if !p.done() {
		p.syntaxError()
	}
	return edges
}
