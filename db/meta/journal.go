package meta

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/storage"
)

const (
	// lease is how long the leader answers reads after it last knew itself unfenced.
	// A successor waits leaseWait, which covers the drift of both clocks.
	lease     = 400 * time.Millisecond
	leaseWait = lease + lease/20
	// linger is how long ops that nobody waits for stay back, to share an entry with the next write.
	linger = 2 * time.Millisecond
	// The log is cut short once it is logGrowth times its last snapshot, within these sizes.
	logGrowth                   = 8
	leastLogBytes, mostLogBytes = 2 << 20, 32 << 20
	// entryCostBytes could be read in the time of the request that a new leader makes for an entry.
	entryCostBytes = 32 << 10
)

// The journal groups proposed ops into log entries, one in flight at a time.
type journal struct {
	log *storage.CommitLog
	// busy is set during an append or a lease renewal, and inFlight is the state that the entry makes.
	busy     bool
	inFlight *state.State
	landing  []func()

	pending      []state.Op
	pendingSince time.Duration
	waiting      []func()
	// hurried says that a reader waits for whatever is proposed next.
	hurried bool

	// Until quietUntil the previous leader may be answering reads, so nothing is written.
	quietUntil time.Duration
	readers    []func()

	entriesSinceSnapshot, bytesSinceSnapshot, snapshotBytes int
	snapshotting                                            bool
}

// propose applies an op to the head state and queues it for the log.
func (l *leader) propose(op state.Op) {
	j := &l.journal
	if len(j.pending) == 0 {
		j.pendingSince = l.now
	}
	j.pending = append(j.pending, op)
	l.head = l.head.Apply(op)
}

// whenDurable calls then once all that has been proposed is in the log.
func (l *leader) whenDurable(then func()) {
	switch j := &l.journal; {
	case len(j.pending) > 0:
		j.waiting = append(j.waiting, then)
	case j.inFlight != nil:
		j.landing = append(j.landing, then)
	default:
		then()
	}
}

// whenLeading calls then at a moment when no other leader can have acknowledged anything.
func (l *leader) whenLeading(then func()) {
	if l.leased() {
		then()
	} else {
		l.journal.readers = append(l.journal.readers, then)
	}
}

// journalFree reports whether an entry could start now.
func (l *leader) journalFree() bool { return !l.journal.busy && l.due(l.journal.quietUntil) }

func (l *leader) flushJournal() {
	j := &l.journal
	if j.busy {
		return
	}
	awaited := j.hurried || len(j.waiting) > 0
	if len(j.pending) > 0 && l.journalFree() && (awaited || l.due(j.pendingSince+linger)) {
		l.startEntry()
	} else if len(j.readers) > 0 {
		l.renewLease()
	}
}

func (l *leader) startEntry() {
	j := &l.journal
	entry := &protocol.Entry{Index: l.durable.Index + 1, Ops: j.pending}
	entry.Result = l.head.AsEntry(entry.Index)
	j.inFlight, j.landing = entry.Result, j.waiting
	j.pending, j.waiting, j.hurried = nil, nil, false

	var size int
	l.useLog("meta append", func() error {
		payload := codec.Encode(entry.Ops)
		size = len(payload)
		err := l.appendEntry(&l.done, payload)
		if l.env.Fault("commit.stall_before_acknowledging") {
			l.env.Sleep(lease / 4)
		}
		return err
	}, func() {
		l.durable, j.inFlight = entry.Result, nil
		l.published.Store(l.durable)
		l.broadcast(entry)
		for _, then := range j.landing {
			then()
		}
		j.landing = nil
		j.entriesSinceSnapshot++
		j.bytesSinceSnapshot += size
		l.snapshotIfDue()
	})
}

func (l *leader) renewLease() {
	l.useLog("meta renew lease", func() error {
		return l.untilSettled(&l.done, "renew the lease", l.journal.log.Verify)
	}, func() {})
}

// useLog runs a call whose success shows that the leader was unfenced when the call began.
func (l *leader) useLog(name string, call func() error, then func()) {
	j := &l.journal
	began, readers := l.env.Monotonic(), j.readers
	j.busy, j.readers = true, nil
	l.background(name, func() func() {
		if err := call(); errors.Is(err, storage.ErrFull) {
			return func() {
				j.busy, j.readers = false, append(readers, j.readers...)
				l.turnReadOnly()
			}
		} else if err != nil {
			l.done.Fire(err)
			return func() {}
		}
		return func() {
			j.busy = false
			if !l.space.readOnly {
				l.leasedUntil.Store(int64(began + lease))
			}
			then()
			// These asked before the call began, so they need no lease, however long it took.
			for _, reader := range readers {
				reader()
			}
			later := j.readers
			j.readers = nil
			for _, reader := range later {
				l.whenLeading(reader)
			}
		}
	})
}

func (l *leader) appendEntry(cancel *env.Cancel, payload []byte) error {
	return l.untilSettled(cancel, "append to the commit log", func() error { return l.journal.log.Append(payload) })
}

// untilSettled repeats a call to the log until it succeeds, is fenced, or finds the disk full
// with no earlier attempt in doubt.
func (l *leader) untilSettled(cancel *env.Cancel, what string, call func() error) error {
	var outcome error
	inDoubt := false
	err := env.Retry(l.env, cancel, what, func() error {
		outcome = call()
		if errors.Is(outcome, storage.ErrFenced) {
			l.env.Probe("meta.fenced")
			return nil
		}
		if errors.Is(outcome, storage.ErrFull) && !inDoubt {
			return nil
		}
		inDoubt = true
		return outcome
	})
	if err != nil {
		return err
	}
	return outcome
}

func (l *leader) snapshotIfDue() {
	j := &l.journal
	due := j.entriesSinceSnapshot >= l.options.SnapshotEntries ||
		j.bytesSinceSnapshot+entryCostBytes*j.entriesSinceSnapshot >= min(max(logGrowth*j.snapshotBytes, leastLogBytes), mostLogBytes)
	if j.snapshotting || !due && !l.env.Fault("commit.early_snapshot") {
		return
	}
	j.snapshotting, j.entriesSinceSnapshot, j.bytesSinceSnapshot = true, 0, 0
	durable := l.durable
	l.background("meta snapshot", func() func() {
		payload := codec.Encode(durable)
		err := j.log.WriteSnapshot(durable.Index, payload)
		if err == nil {
			l.env.Probe("meta.snapshot")
			err = j.log.Trim()
		}
		if err != nil {
			l.env.Log().Warn("cannot snapshot the commit log", "error", err)
		}
		return func() { j.snapshotting, j.snapshotBytes = false, len(payload) }
	})
}

// resign spares the next leader the wait for the lease. Nothing else uses the log any more.
func (l *leader) resign() {
	if l.journal.busy || l.space.readOnly || l.env.Monotonic() < l.journal.quietUntil {
		return // the log's position is in doubt, or an earlier lease still runs
	}
	resigned := l.head.Leader
	resigned.Resigned = true
	if err := l.journal.log.Append(codec.Encode(append(l.journal.pending, state.Op{Lead: &resigned}))); err != nil {
		l.env.Log().Warn("cannot resign", "error", err)
	}
}
