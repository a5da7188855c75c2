package sequences

import (
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const sequenceID = catalog.FirstUserID + 2

// leader is a Host whose log is written only by flush.
type leader struct {
	head, durable *state.State
	waiting       []func()
	marks         int
	counters      *Counters
	given         []int64
}

func (l *leader) Head() *state.State      { return l.head }
func (l *leader) Propose(op state.Op)     { l.head, l.marks = l.head.Apply(op), l.marks+1 }
func (l *leader) WhenDurable(then func()) { l.waiting = append(l.waiting, then) }
func (l *leader) WhenLeading(then func()) { then() }
func (l *leader) ReadOnly() bool          { return false }

func newLeader() *leader {
	l := &leader{durable: &state.State{Catalog: catalog.New()}}
	l.takeOver()
	l.define(1)
	return l
}

// takeOver begins a new term, which loses all that is not durable.
func (l *leader) takeOver() { l.head, l.waiting, l.counters = l.durable, nil, New(l) }

func (l *leader) flush() {
	l.durable = l.head
	for _, then := range l.waiting {
		then()
	}
	l.waiting = nil
}

func (l *leader) define(increment int64) {
	counter := &catalog.Counter{Steps: catalog.Steps{Increment: increment, Min: -1 << 40, Max: 1 << 40}, Origin: catalog.Position{Last: 1}}
	change := &catalog.Change{Relations: []*catalog.Relation{{ID: sequenceID, Kind: catalog.Sequence, Counter: counter}}}
	l.head = l.head.Apply(state.Op{Alter: &state.Alter{Change: change}})
	l.counters.CatalogChanged()
	l.flush()
}

func (l *leader) ask() {
	l.counters.Handle(&protocol.SequenceRequest{Sequence: sequenceID, Take: 1}, func(reply *protocol.SequenceReply, _ *sqlerr.Error) {
		l.given = append(l.given, reply.Taken.First)
	})
}

func (l *leader) next() int64 {
	l.ask()
	l.flush()
	return l.given[len(l.given)-1]
}

func TestValuesAreConsecutiveAndSeldomLogged(t *testing.T) {
	l := newLeader()
	for want := int64(1); want <= 10_000; want++ {
		if got := l.next(); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	}
	if l.marks > 50 {
		t.Errorf("10,000 values took %d marks", l.marks)
	}
}

func TestNoValueLeavesBeforeItsMarkIsDurable(t *testing.T) {
	l := newLeader()
	l.ask()
	l.ask()
	if len(l.given) > 0 {
		t.Errorf("%v have been given", l.given)
	}
}

func TestNextTerm(t *testing.T) {
	for _, c := range []struct {
		name string
		end  func(*leader)
		want int64
	}{
		{"after a crash", func(*leader) {}, 2 + leastAhead},
		{"after a resignation", func(l *leader) { l.counters.EndTerm() }, 2},
		{"after a change of direction", func(l *leader) { l.define(-1) }, 0},
	} {
		l := newLeader()
		l.next()
		c.end(l)
		l.flush()
		l.takeOver()
		if got := l.next(); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
