package journal

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term/termtest"
	"github.com/freshet-db/freshet/storage"
)

// disk is a bucket that can be full.
type disk struct {
	storage.Bucket
	full bool
}

func (d *disk) Create(name string, data []byte) error {
	if d.full {
		return storage.ErrFull
	}
	return d.Bucket.Create(name, data)
}

func newDisk() *disk { return &disk{Bucket: storage.NewMemoryBucket()} }

func load(t *testing.T, e env.Env, bucket storage.Bucket) Loaded {
	loaded := Loaded{Log: storage.OpenCommitLog(bucket, e.Random)}
	var err error
	loaded.State, loaded.Entries, err = state.Load(loaded.Log)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

const overlapAfter = 10 * time.Millisecond

// elect begins a term on a bucket. Its journal takes a snapshot every 4 entries.
func elect(t *testing.T, bucket storage.Bucket) (*Journal, *termtest.Host) {
	return electWith(t, bucket, Options{SnapshotEntries: 4, OverlapAfter: overlapAfter})
}

func electWith(t *testing.T, bucket storage.Bucket, options Options) (*Journal, *termtest.Host) {
	h := termtest.New(t)
	j := New(h.Env(), h, load(t, h.Env(), bucket), new(Lease), options)
	j.Propose(state.Op{Lead: &state.Leader{Term: j.Head().Index + 1}})
	if err := j.Begin(h.Done()); err != nil {
		t.Fatal(err)
	}
	return j, h
}

// change proposes an op that someone waits for, and ends the turn.
func change(j *Journal, h *termtest.Host, n int64) {
	j.Propose(state.Op{TakeRowIDs: n})
	j.WhenDurable(func() { h.Notef("answer %d", n) })
	j.Flush()
}

// read asks whether the journal still leads, and ends the turn.
func read(j *Journal, h *termtest.Host) {
	j.WhenLeading(func() { h.Notef("read") })
	j.Flush()
}

func TestOpsProposedDuringAnAppendShareTheNextEntry(t *testing.T) {
	j, h := elect(t, newDisk())
	change(j, h, 1)
	change(j, h, 2)
	change(j, h, 3)
	h.Expect()
	if got := []int64{j.Durable().NextRowID, j.InFlight()[0].NextRowID, j.Head().NextRowID}; !slices.Equal(got, []int64{1, 2, 7}) {
		t.Fatalf("the durable, in-flight and head states are at the row ids %v", got)
	}
	h.RunBackground()
	h.Expect("entry 2: take 1 row ids", "answer 1")
	j.Flush()
	h.RunBackground()
	h.Expect("entry 3: take 2 row ids; take 3 row ids", "answer 2", "answer 3")
}

func TestAnOpThatNobodyWaitsForLingersUnlessHurried(t *testing.T) {
	j, h := elect(t, newDisk())
	for i, release := range []func(){func() { h.Clock += linger }, j.Hurry} {
		j.Propose(state.Op{TakeRowIDs: 1})
		j.Flush()
		h.RunBackground()
		h.Expect()
		release()
		j.Flush()
		h.RunBackground()
		h.Expect(fmt.Sprintf("entry %d: take 1 row ids", i+2))
	}
}

func TestTheLeaseRunsFromTheStartOfTheCheck(t *testing.T) {
	j, h := elect(t, newDisk())
	read(j, h)
	h.Clock += leaseLength - 1
	h.Expect()
	h.RunBackground()
	read(j, h)
	h.Expect("read", "read")

	h.Clock++
	read(j, h)
	h.Expect()
	h.RunBackground()
	h.Expect("read")
}

func TestAFencedJournalAnswersNobody(t *testing.T) {
	for _, ask := range []func(*Journal, *termtest.Host){read, func(j *Journal, h *termtest.Host) { change(j, h, 1) }} {
		bucket := newDisk()
		j, h := elect(t, bucket)
		elect(t, bucket)
		ask(j, h)
		h.RunBackground()
		h.Expect()
		if err := h.Done().Err(); !errors.Is(err, storage.ErrFenced) {
			t.Errorf("the term ended with %v", err)
		}
	}
}

func TestASuccessorWaitsOutTheLeaseUnlessItsLeaderResigned(t *testing.T) {
	bucket := newDisk()
	elect(t, bucket)
	j, h := elect(t, bucket)
	h.Clock = leaseLength
	change(j, h, 1)
	h.RunBackground()
	h.Expect()
	h.Clock = leaseWait
	j.Flush()
	h.RunBackground()
	h.Expect("entry 3: take 1 row ids", "answer 1")

	j.Resign()
	if next, _ := elect(t, bucket); !next.Free() {
		t.Error("the successor of a leader that resigned has to wait")
	}
}

func TestAFullDiskForgetsWhatIsNotDurableAndChecksEachRead(t *testing.T) {
	bucket := newDisk()
	j, h := elect(t, bucket)
	bucket.full = true
	change(j, h, 1)
	change(j, h, 2)
	h.RunBackground()
	h.Expect("answer 1", "answer 2", "turned read-only")
	if !j.ReadOnly() || j.Head() != j.Durable() {
		t.Fatal("the journal kept its proposals")
	}
	for range 2 {
		read(j, h)
		h.Expect()
		h.RunBackground()
		h.Expect("read")
	}
}

func TestASnapshotShortensTheLog(t *testing.T) {
	bucket := newDisk()
	j, h := elect(t, bucket)
	for range 4 {
		change(j, h, 1)
		for h.RunBackground() {
		}
	}
	loaded := load(t, h.Env(), bucket)
	if loaded.Entries != 1 || loaded.State.Index != 5 || loaded.State.NextRowID != 5 {
		t.Errorf("%d entries follow the snapshot, and add up to %+v", loaded.Entries, loaded.State)
	}
}

func TestAnEntryWaitsBrieflyForTheWritersThatTheLastOneAnswered(t *testing.T) {
	j, h := elect(t, newDisk())
	land := func() {
		h.Clock += 5 * gathering
		h.RunBackground()
		j.Flush()
	}
	change(j, h, 1)
	change(j, h, 2)
	land()
	if j.InFlight() != nil {
		t.Fatal("the second writer's entry did not wait for the first writer")
	}
	change(j, h, 3)
	if j.InFlight() == nil {
		t.Fatal("the entry still waits, though both writers are there")
	}
	land()
	change(j, h, 4)
	h.Clock += gathering
	j.Flush()
	if j.InFlight() == nil {
		t.Fatal("the entry still waits for a writer that has not come back")
	}
}

// overlapping starts an entry for each of the changes 1, 2 and 3.
func overlapping(t *testing.T, bucket storage.Bucket) (*Journal, *termtest.Host) {
	j, h := electWith(t, bucket, Options{SnapshotEntries: 100, OverlapAfter: overlapAfter})
	for n := range int64(3) {
		change(j, h, n+1)
		h.Clock += overlapAfter
	}
	if len(j.InFlight()) != 3 {
		t.Fatalf("%d entries are in flight", len(j.InFlight()))
	}
	return j, h
}

func TestOverlappingEntriesAreAnsweredInOrder(t *testing.T) {
	j, h := overlapping(t, newDisk())
	j.WhenDurable(func() { h.Notef("all are durable") })
	h.RunBackgroundAt(1)
	h.Expect()
	h.RunBackground()
	h.Expect("entry 2: take 1 row ids", "answer 1", "entry 3: take 2 row ids", "answer 2")
	h.RunBackground()
	h.Expect("entry 4: take 3 row ids", "answer 3", "all are durable")
}

func TestASuccessorTakesTheGapAndNothingPastIt(t *testing.T) {
	bucket := newDisk()
	_, h := overlapping(t, bucket)
	h.RunBackgroundAt(2)
	h.RunBackground()
	h.Expect("entry 2: take 1 row ids", "answer 1")
	elect(t, bucket)
	h.RunBackground()
	h.Expect()
	if loaded := load(t, h.Env(), bucket); loaded.State.NextRowID != 2 || !errors.Is(h.Done().Err(), storage.ErrFenced) {
		t.Errorf("the next row id is %d, and the term ended with %v", loaded.State.NextRowID, h.Done().Err())
	}
}

func TestAFullDiskLosesTheEntriesPastTheOneThatItRefused(t *testing.T) {
	bucket := newDisk()
	_, h := overlapping(t, bucket)
	h.RunBackgroundAt(2)
	bucket.full = true
	h.RunBackgroundAt(1)
	h.Expect()
	bucket.full = false
	h.RunBackground()
	h.Expect("entry 2: take 1 row ids", "answer 1", "answer 2", "answer 3", "turned read-only")
	elect(t, bucket)
	if loaded := load(t, h.Env(), bucket); loaded.State.NextRowID != 2 {
		t.Errorf("the next row id is %d", loaded.State.NextRowID)
	}
}

func TestAMeteredStoreDefersWhatOnlyFollowsFromAWrite(t *testing.T) {
	for name, release := range map[string]func(*Journal, *termtest.Host){
		"time":         func(_ *Journal, h *termtest.Host) { h.Clock += deferral },
		"a reader":     func(j *Journal, _ *termtest.Host) { j.Hurry() },
		"a write":      func(j *Journal, h *termtest.Host) { change(j, h, 1) },
		"a stuck step": func(_ *Journal, h *termtest.Host) { h.Stepping = h.Clock - longStep },
	} {
		j, h := electWith(t, newDisk(), Options{SnapshotEntries: 100, Metered: true})
		j.Propose(state.Op{Alter: statetest.CreateTable(j.Head(), "t")})
		j.Propose(state.Op{Transaction: &state.Transaction{Epoch: 1, Writes: statetest.Rows(j.Head(), "t", "")}})
		change(j, h, 1)
		h.RunBackground()

		j.Propose(state.Op{Cut: &state.Cut{Epoch: 1}})
		j.Propose(state.Op{Commit: &state.Commit{Job: statetest.ID(j.Head(), "t"), Epoch: 1}})
		h.Clock += deferral / 2
		j.Flush()
		if j.InFlight() != nil {
			t.Fatal("the commit was not deferred")
		}
		release(j, h)
		j.Flush()
		if j.InFlight() == nil {
			t.Errorf("the commit is still deferred, in spite of %s", name)
		}
	}
}
