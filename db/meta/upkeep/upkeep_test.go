package upkeep

import (
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/meta/term/termtest"
	"github.com/freshet-db/freshet/storage"
)

// fixedRuns has every job running, and one step reported in part.
type fixedRuns struct{ reported string }

func (fixedRuns) Running(catalog.ID) bool                  { return true }
func (r fixedRuns) ReportedBlobs(visit func(storage.Blob)) { visit(statetest.Blob(r.reported)) }

func hostWithTable(t *testing.T) *termtest.Host {
	h := termtest.New(t)
	h.Given(state.Op{Alter: statetest.CreateTable(h.Head(), "t")})
	return h
}

// commit writes an object to a table of t, in a new epoch.
func commit(h *termtest.Host, table state.TableID, object string) {
	epoch := term.OpenEpoch(h.Head(), h.Env().Now())
	flushes := []state.TableFlush{statetest.Flush(table, object, epoch)}
	h.Given(
		state.Op{Cut: &state.Cut{Epoch: epoch}},
		state.Op{Commit: &state.Commit{Job: statetest.ID(h.Head(), "t"), Epoch: epoch, Tables: flushes}},
	)
}

func planRound(h *termtest.Host, c *Compaction) {
	h.Clock += idlePlanInterval
	c.Drive(fixedRuns{})
}

func TestATreeHasOneTaskAtATimeUntilItEndsOrIsLost(t *testing.T) {
	h := hostWithTable(t)
	c := NewCompaction(h.Env(), h)
	for range 8 {
		commit(h, state.RelationTable, "")
	}
	first := h.Join("first", protocol.Compactor)
	h.Join("second", protocol.Compactor)
	planRound(h, c)
	planRound(h, c)
	h.Expect("first <- task 1: merge 8 runs")

	h.Leave(first)
	c.SessionLeft(first)
	planRound(h, c)
	c.HandleTaskDone(&protocol.TaskDone{ID: 2, Error: "no luck"})
	h.Expect("second <- task 2: merge 8 runs", "event STORE_FAILED")

	// A merge of tables that the job no longer has is ignored, and blocks no other.
	planRound(h, c)
	c.DiscardMerges(statetest.ID(h.Head(), "t"))
	planRound(h, c)
	c.HandleTaskDone(&protocol.TaskDone{ID: 3, Compacted: &storage.Compacted{}})
	h.Expect("second <- task 3: merge 8 runs", "second <- task 4: merge 8 runs")

	h.Given(state.Op{Alter: statetest.Drop(h.Head(), "t")})
	c.HandleTaskDone(&protocol.TaskDone{ID: 4, Compacted: &storage.Compacted{}})
	h.Expect()
}

func TestVersionsAreKeptForTransactionsAndBackfills(t *testing.T) {
	h := hostWithTable(t)
	expect := func(want state.Epoch) {
		t.Helper()
		if got := findReadEpochs(h.Head(), h.Head().InputsFirst(), h.Sessions(), fixedRuns{})[statetest.ID(h.Head(), "t")].horizon; got != want {
			t.Errorf("the horizon is %d, and not %d", got, want)
		}
	}
	commit(h, state.RelationTable, "")
	commit(h, state.RelationTable, "")
	h.Given(state.Op{Alter: statetest.CreateView(h.Head(), "v", "t")})
	commit(h, state.RelationTable, "")
	expect(2)
	frontend := h.Join("fe", protocol.Frontend)
	frontend.Heartbeat.OldestEpoch = 1
	expect(1)
	h.Leave(frontend)
	h.Given(state.Op{Alter: statetest.Drop(h.Head(), "v")})
	expect(3)
}

func TestAHistorysFloorRisesBeforeItsChangesAreDropped(t *testing.T) {
	h := hostWithTable(t)
	c := NewCompaction(h.Env(), h)
	h.Join("compactor", protocol.Compactor)
	feed := catalog.Feed{Of: statetest.ID(h.Head(), "t"), RetentionMicros: 400}
	h.Given(state.Op{Alter: statetest.Subscribe(h.Head(), "s", feed)})
	h.Wall = 1000
	commit(h, state.HistoryTable, "")
	h.Wall = 1499
	planRound(h, c)
	h.Expect()
	h.Wall = 1500
	planRound(h, c)
	h.Expect("forget t through 1000", "compactor <- task 1: merge 1 runs")
}

// A store is a collector and its bucket.
type store struct {
	*termtest.Host
	t         *testing.T
	bucket    storage.Bucket
	collector *Collector
	runs      fixedRuns
}

func newStore(t *testing.T) *store {
	s := &store{Host: hostWithTable(t), t: t, bucket: storage.NewMemoryBucket()}
	s.collector = NewCollector(s.Env(), s.Host, s.bucket, false)
	return s
}

func (s *store) create(name string) string {
	if err := s.bucket.Create(name, nil); err != nil {
		s.t.Fatal(err)
	}
	return name
}

// sweepLeaves runs a sweep, and fails the test unless just these data objects are left.
func (s *store) sweepLeaves(want ...string) {
	s.t.Helper()
	s.Clock += sweepInterval
	s.collector.Drive(s.runs)
	for s.RunBackground() {
	}
	slices.Sort(want)
	if got, err := s.bucket.List(protocol.DataPrefix, ""); err != nil || !slices.Equal(got, want) {
		s.t.Fatalf("the sweep left %v, and not %v: %v", got, want, err)
	}
}

func TestAnUploadIsSparedWhileItMayBeCommitted(t *testing.T) {
	s := newStore(t)
	uploader := s.Join("compactor", protocol.Compactor)
	s.create(uploader.ID.ObjectName(0))
	claimed := s.create(uploader.ID.ObjectName(1))
	s.runs.reported = s.create(uploader.ID.ObjectName(2))
	newer := s.create(uploader.ID.ObjectName(3))
	uploader.Heartbeat = &protocol.Heartbeat{Uploading: []uint64{1}, NextUpload: 3}
	s.create(protocol.SessionID{Term: 0}.ObjectName(0))
	laterTerm := s.create(protocol.SessionID{Term: 9}.ObjectName(0))
	foreign := s.create(protocol.DataPrefix + "notes")
	s.sweepLeaves(claimed, s.runs.reported, newer, laterTerm, foreign)

	s.Leave(uploader)
	s.sweepLeaves(s.runs.reported, laterTerm, foreign)
}

// droppedObject commits an object and drops its table. It returns the last entry that had it.
func (s *store) droppedObject() (name string, index uint64) {
	name = s.create(protocol.SessionID{Term: 1}.ObjectName(0))
	commit(s.Host, state.RelationTable, name)
	s.sweepLeaves(name)
	index = s.Durable().Index
	s.Given(state.Op{Alter: statetest.Drop(s.Head(), "t")})
	return name, index
}

func TestAnObjectIsSparedWhileAReaderMayHaveAStateWithIt(t *testing.T) {
	s := newStore(t)
	name, index := s.droppedObject()
	reader := s.Join("fe", protocol.Frontend)
	reader.Heartbeat = &protocol.Heartbeat{Index: index}
	s.sweepLeaves(name)
	reader.Heartbeat = &protocol.Heartbeat{Index: index + 1, Held: []uint64{index}}
	s.sweepLeaves(name)
	reader.Heartbeat = &protocol.Heartbeat{Index: index + 1, Held: []uint64{index + 1}}
	s.sweepLeaves()
}

func TestAPinSparesAStateUntilItExpires(t *testing.T) {
	s := newStore(t)
	name, index := s.droppedObject()
	s.create(protocol.PinName(index, 0))
	s.sweepLeaves(name)
	s.Clock += protocol.PinLifetime
	s.sweepLeaves(name) // this one deletes the pin
	s.sweepLeaves()
}

func TestANewTermWaitsForReadersToReconnect(t *testing.T) {
	s := newStore(t)
	garbage := s.create(protocol.SessionID{}.ObjectName(0))
	s.collector.BeginTerm()
	s.sweepLeaves(garbage)
	s.sweepLeaves()
}

func TestAHeartbeatBoundsTheBirthOfLaterUploadsOnly(t *testing.T) {
	s := newStore(t)
	uploader := s.Join("compute", protocol.Compute)
	uploader.Heartbeat.NextUpload = 2
	s.collector.NoteHeartbeat(uploader)
	heardAt := s.Durable().Index
	s.Land()
	uploader.Heartbeat.NextUpload = 5
	s.collector.NoteHeartbeat(uploader)
	for upload, want := range []uint64{0, 0, heardAt, heardAt, heardAt, heardAt + 1} {
		if got := s.collector.bornAfter(uploader.ID.ObjectName(uint64(upload))); got != want {
			t.Errorf("upload %d is born after entry %d, and not %d", upload, got, want)
		}
	}
}
