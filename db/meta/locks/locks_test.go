package locks

import (
	"testing"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// bench is a table whose owners are each on a frontend of their own.
type bench struct {
	t *testing.T
	Table
	sessions [4]term.Session
	answers  [4]string
	marks    uint64
}

func (b *bench) ask(owner int, mode protocol.LockMode, keys ...uint64) {
	b.askFor(owner, protocol.Wanted{Mode: mode, Keys: keys})
}

func (b *bench) askFor(owner int, wanted protocol.Wanted) {
	b.marks++
	b.answers[owner] = "waits"
	lock := protocol.Lock{Owner: 1, Mark: b.marks, Wanted: []protocol.Wanted{wanted}}
	b.Acquire(&b.sessions[owner], lock, func(_ *protocol.Busy, err *sqlerr.Error) {
		b.answers[owner] = "holds"
		if err != nil {
			b.answers[owner] = string(err.Code)
		}
	})
}

func (b *bench) end(owner int) {
	b.SessionLeft(&b.sessions[owner])
	b.answers[owner] = ""
}

func (b *bench) expect(want [4]string) {
	b.t.Helper()
	b.Drive()
	if b.answers != want {
		b.t.Fatalf("got %q, want %q", b.answers, want)
	}
}

func TestWaitersGoInOrderButHoldersDoNotQueue(t *testing.T) {
	b := &bench{t: t}
	b.ask(0, protocol.ForShare, 1)
	b.ask(1, protocol.ForUpdate, 1, 2)
	b.ask(2, protocol.ForShare, 1)
	b.ask(0, protocol.ForUpdate, 2)
	b.expect([4]string{"holds", "waits", "waits"})
	b.end(0)
	b.expect([4]string{"", "holds", "waits"})
	b.end(1)
	b.expect([4]string{"", "", "holds"})
	b.end(2)
	if n := len(b.owners) + len(b.active) + len(b.holdings) + len(b.queue); n > 0 {
		t.Errorf("%d entries are left", n)
	}
}

func TestTheRequestThatClosesACycleIsRefused(t *testing.T) {
	b := &bench{t: t}
	for owner := range 3 {
		b.ask(owner, protocol.ForUpdate, uint64(owner))
	}
	for owner := range 3 {
		b.ask(owner, protocol.ForUpdate, uint64(owner+1)%3)
	}
	b.expect([4]string{"waits", "waits", "40P01"})
}

func TestTooManyRowsBecomeAllRows(t *testing.T) {
	keys := make([]uint64, maxHoldingBytes/listedKeyBytes+1)
	for i := range keys {
		keys[i] = uint64(i + 1)
	}
	b := &bench{t: t}
	b.ask(0, protocol.ForUpdate, keys[:1000]...)
	b.ask(1, protocol.ForUpdate, 0)
	b.ask(2, protocol.ForUpdate, 500)
	b.expect([4]string{"holds", "holds", "waits"})
	b.ask(0, protocol.ForUpdate, keys...)
	b.expect([4]string{"waits", "holds", "waits"})
	b.end(1)
	b.ask(3, protocol.ForUpdate, 0)
	b.expect([4]string{"holds", "", "waits", "waits"})
	if bytes := b.holdings[protocol.LockSpace{}][0].bytes; bytes != 1000*listedKeyBytes {
		t.Errorf("the holding takes %d bytes", bytes)
	}
}

func (b *bench) askAll(owner int) {
	b.askFor(owner, protocol.Wanted{Mode: protocol.ForUpdate, All: true})
}

func (b *bench) askElsewhere(owner int, key uint64) {
	b.askFor(owner, protocol.Wanted{Space: protocol.LockSpace{Of: 1}, Mode: protocol.ForUpdate, Keys: []uint64{key}})
}

func TestHoldersOfOtherLocksDoNotStarveARequestForAllRows(t *testing.T) {
	b := &bench{t: t}
	b.ask(0, protocol.ForUpdate, 1)
	b.askAll(1)
	b.askElsewhere(2, 7)
	b.ask(2, protocol.ForUpdate, 2)
	b.ask(0, protocol.ForUpdate, 3)
	b.expect([4]string{"holds", "waits", "waits"})
	b.end(0)
	b.expect([4]string{"", "holds", "waits"})
}

func TestGivingWayToARequestForAllRowsIsNoDeadlock(t *testing.T) {
	b := &bench{t: t}
	b.ask(0, protocol.ForUpdate, 1)
	b.askAll(1)
	b.askElsewhere(2, 7)
	b.ask(2, protocol.ForUpdate, 2)
	b.expect([4]string{"holds", "waits", "waits"})
	b.askElsewhere(0, 7)
	b.expect([4]string{"waits", "waits", "holds"})
}
