package journal

import (
	"errors"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/storage"
)

// A flight is an entry that has been started and is not yet durable.
type flight struct {
	entry *protocol.Entry
	slot  *storage.Slot
	began time.Duration
	// awaiting has those who wait for its ops, and readers those who asked for the lease before it began.
	awaiting, readers []func()

	// written says that it is in the bucket, with this size, and refused that the disk was too full for it.
	written, refused bool
	size             int
}

// startEntry appends the pending ops in the background.
func (j *Journal) startEntry() {
	slot := j.log.Reserve()
	f := &flight{
		entry:    &protocol.Entry{Index: slot.Number(), Ops: j.pending, Result: j.head.AsEntry(slot.Number())},
		slot:     slot,
		began:    j.env.Monotonic(),
		awaiting: j.awaitingPending,
		readers:  j.awaitingLease,
	}
	if len(j.flights) > 0 {
		j.env.Probe("meta.entries_overlap")
	}
	j.flights = append(j.flights, f)
	j.pending = nil
	j.awaitingPending = nil
	j.awaitingLease = nil
	j.pace.started(len(f.awaiting))

	j.host.Background("meta append", func() func() {
		payload := codec.Encode(f.entry.Ops)
		err := j.untilSettled(j.host.Done(), "append to the commit log", func() error { return slot.Write(payload) })
		if j.env.Fault("commit.stall_before_acknowledging") {
			j.env.Sleep(leaseLength / 4)
		}
		if err != nil && !errors.Is(err, storage.ErrFull) {
			j.host.Done().Fire(err)
			return func() {}
		}
		return func() {
			f.written = err == nil
			f.refused = err != nil
			f.size = len(payload)
			j.landed(f)
		}
	})
}

// landed follows the end of one entry's write. Entries become durable strictly in order: one that has
// overtaken another is not committed until that is written, and may never be.
func (j *Journal) landed(f *flight) {
	j.pace.measured(j.env.Monotonic() - f.began)
	if len(j.flights) > 0 && j.flights[0] != f {
		j.env.Probe("meta.entry_overtook")
		return
	}
	answered := 0
	for len(j.flights) > 0 && j.flights[0].written {
		oldest := j.flights[0]
		j.flights = slices.Delete(j.flights, 0, 1)
		answered += len(oldest.awaiting)
		j.finishEntry(oldest)
	}
	j.pace.finished(answered, len(j.awaitingPending))
	if len(j.flights) > 0 && j.flights[0].refused {
		j.turnReadOnly()
	}
}

func (j *Journal) finishEntry(f *flight) {
	invariant.Check(f.entry.Index == j.durable.Index+1, "journal: an entry does not follow the last")
	j.log.Confirm(f.slot)
	j.durable = f.entry.Result
	j.host.Appended(f.entry)
	j.extendLease(f.began)
	callAll(f.awaiting)
	j.answerReaders(f.readers)
	j.snapshots.noteEntry(j.durable, f.size)
}

// untilSettled repeats a call to the log until it succeeds, is fenced, or finds the disk full
// with no earlier attempt in doubt.
func (j *Journal) untilSettled(cancel *env.Cancel, what string, call func() error) error {
	var outcome error
	inDoubt := false
	err := env.Retry(j.env, cancel, what, func() error {
		outcome = call()
		if errors.Is(outcome, storage.ErrFenced) {
			j.env.Probe("meta.fenced")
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

// turnReadOnly follows an entry that is known not to have been written. It never will be, so the entries
// after it are lost too, even if they are in the bucket. A read-only journal takes no lease and checks the
// log for each read, which is safe even if its first entry was the one that failed.
func (j *Journal) turnReadOnly() {
	j.env.Probe("meta.read_only")
	j.readOnly = true
	j.lease.Revoke()
	j.head = j.durable
	j.pending = nil

	var unanswered []func()
	for _, f := range j.flights {
		unanswered = append(unanswered, f.awaiting...)
		j.awaitingLease = append(j.awaitingLease, f.readers...)
	}
	unanswered = append(unanswered, j.awaitingPending...)
	j.flights = nil
	j.awaitingPending = nil
	callAll(unanswered)
	j.host.TurnedReadOnly()
}

func callAll(waiting []func()) {
	for _, then := range waiting {
		then()
	}
}
