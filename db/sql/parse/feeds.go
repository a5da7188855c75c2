package parse

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// Subscription is a kind of object.
const Subscription Object = "SUBSCRIPTION"

// CreateSubscription is CREATE SUBSCRIPTION.
type CreateSubscription struct {
	written
	IfNotExists bool
	Name, From  Name
	With        Options
}

// SetRetention is the action SET RETENTION.
type SetRetention struct{ Interval string }

func (SetRetention) alterAction() {}

// CursorStart says where a subscription cursor begins.
type CursorStart uint8

// The starts.
const (
	SinceNow CursorStart = iota
	SinceBegin
	SinceMillis
	Full
	AfterToken
)

// DeclareSubscriptionCursor is DECLARE ... SUBSCRIPTION CURSOR.
type DeclareSubscriptionCursor struct {
	written
	Cursor       string
	Subscription Name
	Start        CursorStart
	Millis       int64
	Token        string
	// Tokens asks for a resume token with each row.
	Tokens bool
}

// Tail is TAIL or SUBSCRIBE. Query is always set, and Name too if the statement has one.
type Tail struct {
	written
	Name               *Name
	Query              *pg.Node
	Snapshot, Progress bool
	AsOf               *pg.Node
}

// DeclareTail is DECLARE ... CURSOR FOR TAIL.
type DeclareTail struct {
	written
	Cursor       string
	Binary, Hold bool
	Tail         *Tail
}

// CopyTail is COPY (TAIL ...). Its PostgreSQL tree has an empty query in place of the TAIL.
type CopyTail struct {
	Postgres
	Tail *Tail
}

// FetchWithin is FETCH with a timeout, which is interval text.
type FetchWithin struct {
	Postgres
	Timeout string
}

// ShowCursors is SHOW CURSORS, or SHOW SUBSCRIPTION CURSORS.
type ShowCursors struct {
	written
	Subscription bool
}

// feedStatement reads a statement about change feeds, or returns nil if another comes next.
func (p *parser) feedStatement() Statement {
	switch {
	case p.accept("create", "subscription"):
		s := &CreateSubscription{IfNotExists: p.ifNotExists(), Name: p.qualifiedName()}
		p.expect("from")
		s.From = p.qualifiedName()
		s.With = p.withOptions()
		return s
	case p.accept("show", "cursors"):
		return &ShowCursors{}
	case p.accept("show", "subscription", "cursors"):
		return &ShowCursors{Subscription: true}
	case p.seesTail():
		return p.tail()
	case p.sees("copy", "("):
		return p.copyTail()
	case p.sees("declare"):
		return p.declareFeed()
	case p.sees("fetch"):
		return p.fetchWithin()
	}
	return nil
}

func (p *parser) seesTail() bool { return p.sees("tail") || p.sees("subscribe") }

func (p *parser) tail() *Tail {
	start := p.advance().start
	s := &Tail{Snapshot: true}
	p.accept("to")
	first := p.next
	if p.accept("(") {
		s.Query = p.query(p.until(func() bool { return false }))
		p.expect(")")
	} else {
		s.Name = new(p.qualifiedName())
		s.Query = p.parseWithPostgres("SELECT * FROM ", p.tokens[first:p.next])
	}
	if p.accept("with") {
		p.booleanOptions(map[string]*bool{"snapshot": &s.Snapshot, "progress": &s.Progress}, "SNAPSHOT and PROGRESS")
	}
	if p.accept("as", "of") {
		s.AsOf = p.expression(p.until(func() bool { return p.sees("up", "to") }))
	}
	for _, clause := range phrases("up to", "envelope", "within timestamp") {
		if p.sees(clause...) {
			p.unsupported("TAIL with " + strings.ToUpper(strings.Join(clause, " ")))
		}
	}
	s.setText(p.text[start:p.lookAhead(-1).end])
	return s
}

// booleanOptions reads (name [[=] boolean], ...).
func (p *parser) booleanOptions(known map[string]*bool, names string) {
	list(p, func() bool {
		location := p.peek().start
		name := p.label()
		value := "true"
		if known[name] == nil {
			p.fail(sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized option %q", name).WithHint("It takes %s.", names).At(location))
		}
		if p.accept("=") || !p.endsElement() {
			value = strings.ToLower(p.optionValue())
		}
		*known[name] = slices.Contains([]string{"true", "on", "1"}, value)
		if !*known[name] && !slices.Contains([]string{"false", "off", "0"}, value) {
			p.fail(sqlerr.New(sqlerr.InvalidParameterValue, "option %q requires a Boolean value", name).At(location))
		}
		return true
	})
}

// copyTail has PostgreSQL read COPY's options, with an empty query in the place of the TAIL.
func (p *parser) copyTail() Statement {
	p.next += 2
	if !p.seesTail() {
		p.next -= 2
		return nil
	}
	tail := p.tail()
	if !p.sees(")") {
		p.syntaxError()
	}
	return &CopyTail{Postgres: Postgres{Node: p.parseWithPostgres("COPY (SELECT", p.rest())}, Tail: tail}
}

func (p *parser) declareFeed() Statement {
	start := p.next
	p.next++
	name := p.label()
	if p.accept("subscription", "cursor") {
		return p.subscriptionCursor(name)
	}
	s := &DeclareTail{Cursor: name, Binary: p.accept("binary")}
	p.accept("no", "scroll")
	if p.accept("cursor") {
		s.Hold = !p.accept("without", "hold") && p.accept("with", "hold")
		if p.accept("for") && p.seesTail() {
			s.Tail = p.tail()
			return s
		}
	}
	p.next = start
	return nil
}

func (p *parser) subscriptionCursor(name string) Statement {
	p.expect("for")
	s := &DeclareSubscriptionCursor{Cursor: name, Subscription: p.qualifiedName()}
	switch {
	case p.accept("full"):
		s.Start = Full
	case p.accept("after"):
		s.Token = p.stringLiteral()
		s.Start = AfterToken
		s.Tokens = true
	case !p.accept("since"), p.accept("now", "(", ")"), p.accept("proctime", "(", ")"):
	case p.accept("begin", "(", ")"):
		s.Start = SinceBegin
	default:
		millis, err := strconv.ParseUint(p.peek().text, 10, 53)
		if err != nil {
			p.fail(sqlerr.New(sqlerr.InvalidParameterValue, "SINCE takes now(), proctime(), begin() or a Unix time in milliseconds"))
		}
		p.next++
		s.Start = SinceMillis
		s.Millis = int64(millis)
	}
	if p.accept("with") {
		p.booleanOptions(map[string]*bool{"resume_token": &s.Tokens}, "RESUME_TOKEN")
	}
	return s
}

// fetchWithin reads a FETCH that ends in WITH (timeout = ...).
func (p *parser) fetchWithin() Statement {
	start := p.next
	for !p.done() && !p.sees("with", "(") {
		p.next++
	}
	if p.done() {
		p.next = start
		return nil
	}
	s := &FetchWithin{Postgres: Postgres{Node: p.parseWithPostgres("", p.tokens[start:p.next])}}
	location := p.peek().start
	options := p.withOptions()
	timeout, given := options["timeout"]
	if !given || len(options) > 1 {
		p.fail(sqlerr.New(sqlerr.InvalidParameterValue, "FETCH takes the option timeout, and no other").At(location))
	}
	s.Timeout = timeout
	return s
}

// retentionAction reads SET RETENTION, or returns nil if another action comes next.
func (p *parser) retentionAction() AlterAction {
	if !p.accept("set", "retention") {
		return nil
	}
	if !p.accept("to") {
		p.expect("=")
	}
	return SetRetention{Interval: p.stringLiteral()}
}
