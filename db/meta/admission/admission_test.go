package admission

import (
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/meta/term/termtest"
)

// A fixture is a gate over the table t, which was made in epoch 1.
type fixture struct {
	*termtest.Host
	gate      *Gate
	frontend  *term.Session
	roomBytes int64
	requests  uint64
	runs      fixedRuns
}

type fixedRuns struct {
	ticks  []catalog.ID
	wakeAt state.Epoch
}

func (fixedRuns) Running(catalog.ID) bool             { return true }
func (fixedRuns) Busy(head *state.State) []*state.Job { return head.Jobs() }
func (r fixedRuns) WantTicks() []catalog.ID           { return r.ticks }
func (r fixedRuns) NextWake() state.Epoch             { return r.wakeAt }

func newFixture(t *testing.T) *fixture {
	f := &fixture{Host: termtest.New(t), roomBytes: 1 << 20}
	f.gate = New(f.Env(), f.Host, Limits{BacklogBytes: 3, RoomBytes: func() int64 { return f.roomBytes }})
	f.frontend = f.Join("fe", protocol.Frontend)
	f.gate.BeginTerm()
	f.Given(state.Op{Alter: statetest.CreateTable(f.Head(), "t")})
	f.Expect("cut 1")
	return f
}

func (f *fixture) ask(request protocol.Request) {
	f.requests++
	request.ID = f.requests
	f.gate.Handle(f.frontend, &request)
	f.gate.Drive()
}

func (f *fixture) alter(alter *state.Alter) {
	f.ask(protocol.Request{Alter: alter, Write: &protocol.Write{}})
}

// writeOf returns a write of one key of t that depends on a read at an epoch.
func (f *fixture) writeOf(key uint64, readAt state.Epoch) *protocol.Write {
	keys := protocol.Keys{Table: statetest.ID(f.Head(), "t"), Hashes: []uint64{key}, Guarded: true}
	return &protocol.Write{Writes: statetest.Rows(f.Head(), "t", ""), Keys: []protocol.Keys{keys}, ReadAt: state.Through(readAt)}
}

func (f *fixture) write(key uint64, readAt state.Epoch) {
	f.ask(protocol.Request{Write: f.writeOf(key, readAt)})
}

func TestTheFirstWriterOfAKeyWins(t *testing.T) {
	f := newFixture(t)
	f.write(7, 1)
	f.write(7, 1)
	f.write(8, 1)
	f.Expect("write t at 2", "write t at 2")
	f.Land()
	f.Expect("fe <- reply 1", "fe <- reply 2: 40001", "fe <- reply 3")

	f.gate.Cut()
	f.write(7, 2)
	f.Expect("cut 2", "write t at 3")
}

func TestAReadFromBeforeTheTermConflictsWithAnyKey(t *testing.T) {
	f := newFixture(t)
	f.write(7, 0)
	f.Land()
	f.Expect("fe <- reply 1: 40001")
}

func TestAJobsWriteConflictsLikeAnyOther(t *testing.T) {
	f := newFixture(t)
	f.gate.WriteForJob([]protocol.Write{*f.writeOf(7, 0)})
	f.write(7, 1)
	f.Land()
	f.Expect("write t at 2", "fe <- reply 1: 40001")
}

func TestForgottenKeysCountAsWritten(t *testing.T) {
	var recent recentKeys
	recent.remember(protocol.Admitted{At: state.Through(5)}, []protocol.Keys{{Table: 1, Hashes: make([]uint64, maxRecentKeys)}})
	other := protocol.Keys{Table: 1, Hashes: []uint64{9}}
	if !recent.writtenAfter(state.Through(4), other) || recent.writtenAfter(state.Through(5), other) || recent.writtenAfter(state.Through(4), protocol.Keys{Table: 2}) {
		t.Error("a conflict is due for just the forgotten table and epochs")
	}
}

func TestChangesPlannedOnAnOlderCatalogAreRefused(t *testing.T) {
	f := newFixture(t)
	write, view := f.writeOf(7, 1), statetest.CreateView(f.Head(), "v", "t")
	f.alter(statetest.Drop(f.Head(), "t"))
	f.ask(protocol.Request{Write: write})
	f.alter(view)
	f.Land()
	f.Expect("drop t", "catalog changed", "fe <- reply 1", "fe <- reply 2: 40001", "fe <- reply 3: stale")
}

func TestATruncationIsRefusedIfItsOwnDDLAddsAReader(t *testing.T) {
	f := newFixture(t)
	table := f.Head().Catalog.Relation(statetest.ID(f.Head(), "t"))
	truncation := &protocol.Write{Writes: []state.TableWrite{{Table: table.ID, Version: table.Version, Truncates: true}}}
	subscription := statetest.Subscribe(f.Head(), "s", catalog.Feed{Of: table.ID})
	f.ask(protocol.Request{Alter: subscription, Write: truncation})
	f.Land()
	f.Expect("fe <- reply 1: stale")
}

func TestAWriteWaitsForItsTablesBacklog(t *testing.T) {
	f := newFixture(t)
	for key := range uint64(4) {
		f.write(key, 1)
	}
	f.gate.CutIfDue(f.runs)
	f.Expect("write t at 2", "write t at 2", "write t at 2", "cut 2")
	f.Given(state.Op{Commit: &state.Commit{Job: statetest.ID(f.Head(), "t"), Epoch: 2}})
	f.gate.Drive()
	f.Expect("fe <- reply 1", "fe <- reply 2", "fe <- reply 3", "write t at 3")
}

func TestANearlyFullDiskTakesOnlyDrops(t *testing.T) {
	f := newFixture(t)
	f.roomBytes = -1
	f.write(7, 1)
	f.alter(statetest.CreateTable(f.Head(), "u"))
	f.alter(statetest.Drop(f.Head(), "t"))
	f.Land()
	f.Expect("event STORE_FAILED", "drop t", "catalog changed", "fe <- reply 1: 53100", "fe <- reply 2: 53100", "fe <- reply 3")
}

func TestAWriteWhoseEntryDidNotFitIsRefused(t *testing.T) {
	f := newFixture(t)
	f.write(7, 1)
	f.Full = true
	f.Land()
	f.Expect("write t at 2", "fe <- reply 1: 53100")
}

func TestAForegroundCreationEndsWithItsSession(t *testing.T) {
	f := newFixture(t)
	f.alter(statetest.CreateView(f.Head(), "foreground", "t"))
	f.Expect("cut 2", "define foreground", "catalog changed")
	background := statetest.CreateView(f.Head(), "background", "t")
	background.Change.Relations[0].Job.Background = true
	f.alter(background)
	f.Skip()
	f.gate.SessionLeft(f.Join("other", protocol.Frontend))
	f.Expect()
	f.gate.SessionLeft(f.frontend)
	f.Expect("drop foreground", "catalog changed")
}

func TestATransientRelationOutlivesItsLastClaimByTheLease(t *testing.T) {
	f := newFixture(t)
	feed := catalog.Feed{Of: statetest.ID(f.Head(), "t"), Transient: true}
	f.Given(state.Op{Alter: statetest.Subscribe(f.Head(), "tail", feed)})
	f.frontend.Heartbeat.Transients = []catalog.ID{statetest.ID(f.Head(), "tail")}
	for range 3 {
		f.Clock += 2 * transientLease
		f.gate.Drive()
	}
	f.frontend.Heartbeat.Transients = nil
	f.Clock += transientLease
	f.gate.Drive()
	f.Expect()
	f.Clock += leaseCheckInterval
	f.gate.Drive()
	f.Expect("drop tail", "catalog changed")
}

func TestEpochsFollowTheClockButNeverGoBack(t *testing.T) {
	f := newFixture(t)
	for _, wall := range []state.Epoch{500, 100, 900} {
		f.Wall = wall
		f.gate.Cut()
	}
	f.Expect("cut 500", "cut 501", "cut 900")
}

func TestAnEpochLastsLongerWhileATableIsBehindUnlessItIsAwaited(t *testing.T) {
	f := newFixture(t)
	f.write(1, 1)
	f.Clock += unwatchedLength
	f.gate.CutIfDue(f.runs)
	f.Expect("write t at 2", "cut 2")

	f.Wall = 200_002 // the table is now 200 ms behind
	f.gate.Cut()
	f.write(2, 1)
	f.Skip()
	f.Clock += 99 * time.Millisecond
	f.gate.CutIfDue(f.runs)
	f.Expect()
	f.gate.Await(f.Head().Open)
	f.gate.CutIfDue(f.runs)
	f.Expect("cut 200003")
}

func TestAnEmptyEpochIsCutOnlyOnDemand(t *testing.T) {
	f := newFixture(t)
	f.gate.CutIfDue(f.runs)
	f.Expect()
	f.gate.Pulse()
	f.gate.CutIfDue(f.runs)
	f.gate.CutIfDue(fixedRuns{ticks: []catalog.ID{statetest.ID(f.Head(), "t")}})
	f.Expect("cut 2", "cut 3 ticks=t")

	f.Wall = 50
	f.gate.CutIfDue(fixedRuns{wakeAt: 50})
	f.Expect()
	f.Clock += term.BarrierInterval(f.Head())
	f.gate.CutIfDue(fixedRuns{wakeAt: 50})
	f.Expect("cut 50")
}
