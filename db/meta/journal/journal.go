// Package journal writes the meta leader's commit log: it groups ops into entries, keeps the lease
// under which reads are answered, and snapshots the log.
//
// An op changes the head state as soon as it is proposed. Several entries may be in flight, and the
// ops that are proposed meanwhile make up the next:
//
//	durable state  +  the entries in flight  +  pending ops  =  head state
//
// An entry takes one request, and is durable once it and all before it are written: storage.CommitLog
// says why that is enough. A failed write is retried until its outcome is known. If another node has
// taken the entry's place, the term ends and nobody who waits is called. If the disk is full, the journal
// turns read-only for the rest of the term, and forgets all that is not durable.
package journal

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/storage"
)

// Options say how a journal suits its store.
type Options struct {
	// SnapshotEntries is the most entries that may follow a snapshot before the next.
	SnapshotEntries int
	// OverlapAfter is the least time from the start of an entry to that of another beside it.
	OverlapAfter time.Duration
	// Metered says that each request costs money and takes long, as on an object store.
	Metered bool
}

// Host is the leader, as its journal sees it. The first four methods are those of term.Loop.
type Host interface {
	Now() time.Duration
	Due(moment time.Duration) bool
	Background(name string, work func() (then func()))
	Done() *env.Cancel

	// SteppingSince returns when the oldest step that is under way began, if any is.
	SteppingSince() (began time.Duration, ok bool)
	// Appended is told of each entry once it is durable, before those who wait for it are.
	Appended(entry *protocol.Entry)
	// TurnedReadOnly is told that the disk is full, after those who waited have been called.
	TurnedReadOnly()
}

// Journal is one term's writer of the log. It belongs to the task that runs the leader's loop.
type Journal struct {
	env       env.Env
	host      Host
	log       *storage.CommitLog
	lease     *Lease
	snapshots snapshotter
	pace      pacer

	head, durable *state.State
	readOnly      bool

	// pending has the ops of the next entry, and awaitingPending those who wait for them.
	pending         []state.Op
	awaitingPending []func()
	// flights is oldest first.
	flights []*flight

	// Until quietUntil the previous leader may be answering reads, so nothing is written.
	quietUntil    time.Duration
	awaitingLease []func()
	renewing      bool
	// Until keepLeaseUntil, the lease is renewed before it runs out.
	keepLeaseUntil time.Duration
}

// Loaded is a log that has been read to its end.
type Loaded struct {
	Log *storage.CommitLog
	// State is what the log adds up to, and Entries is how many entries follow its snapshot.
	State   *state.State
	Entries int
}

// CatchUp reads the entries that another leader has appended since.
func (l *Loaded) CatchUp() error {
	more, err := l.Log.Tail()
	if err != nil {
		return err
	}
	l.State, err = l.State.Replay(more, l.Log.Index())
	l.Entries += len(more)
	return err
}

// New returns a journal that continues a log.
func New(e env.Env, host Host, loaded Loaded, lease *Lease, options Options) *Journal {
	return &Journal{
		env: e, host: host, log: loaded.Log, lease: lease,
		head: loaded.State, durable: loaded.State,
		snapshots: snapshotter{env: e, host: host, log: loaded.Log, maxEntries: options.SnapshotEntries, entries: loaded.Entries},
		pace:      pacer{host: host, options: options},
	}
}

// Head returns the state with every proposed op applied.
func (j *Journal) Head() *state.State { return j.head }

// InFlight returns the states that the entries being appended will make durable, oldest first.
func (j *Journal) InFlight() (states []*state.State) {
	for _, f := range j.flights {
		states = append(states, f.entry.Result)
	}
	return states
}

// Durable returns the state that the log holds.
func (j *Journal) Durable() *state.State { return j.durable }

// ReadOnly reports whether the disk has been too full for an entry. Nothing may then be proposed.
func (j *Journal) ReadOnly() bool { return j.readOnly }

// Propose applies an op to the head state and queues it for the log.
func (j *Journal) Propose(op state.Op) {
	invariant.Check(!j.readOnly, "journal: an op was proposed in a read-only term")
	op.Check(j.head)
	j.pace.proposed(op, j.head, len(j.pending) == 0)
	j.pending = append(j.pending, op)
	j.head = j.head.Apply(op)
}

// Hurry keeps the next entry from lingering.
func (j *Journal) Hurry() { j.pace.hurry() }

// WhenDurable calls then once all that has been proposed is in the log, or the journal is ReadOnly.
func (j *Journal) WhenDurable(then func()) {
	j.keepLease()
	switch {
	case len(j.pending) > 0:
		j.awaitingPending = append(j.awaitingPending, then)
	case len(j.flights) > 0:
		newest := j.flights[len(j.flights)-1]
		newest.awaiting = append(newest.awaiting, then)
	default:
		then()
	}
}

// Free reports whether an entry could start now.
func (j *Journal) Free() bool {
	return j.host.Due(j.quietUntil) && j.pace.allows(len(j.flights), len(j.awaitingPending), term.CommitInterval(j.head))
}

// Flush starts the next entry, or a renewal of the lease, if one is due. It ends each turn of the loop.
func (j *Journal) Flush() {
	// An entry renews the lease too, and a reader who waits for that is likely to want its ops.
	awaited := len(j.awaitingPending) > 0 || len(j.awaitingLease) > 0 && j.pace.options.Metered
	if len(j.pending) > 0 && j.Free() && (awaited || j.pace.overdue()) {
		j.startEntry()
	} else if j.renewalDue() {
		j.renewLease()
	}
}

// Begin writes what has been proposed as the term's first entry, which fences the previous leader.
// It blocks, so it comes before the loop runs. On a full disk it returns nil and leaves the journal ReadOnly.
func (j *Journal) Begin(stop *env.Cancel) error {
	previous := j.durable.Leader
	payload := codec.Encode(j.pending)
	err := j.untilSettled(stop, "append to the commit log", func() error { return j.log.Append(payload) })
	if errors.Is(err, storage.ErrFull) {
		j.turnReadOnly()
		return nil
	} else if err != nil {
		return err
	}
	j.head = j.head.AsEntry(j.log.Index())
	j.durable = j.head
	j.pending = nil
	j.snapshots.entries++
	if previous.Term != 0 && !previous.Resigned {
		j.quietUntil = j.env.Monotonic() + leaseWait
	}
	return nil
}

// Resign writes a last entry, which spares the next leader the wait for the lease. It blocks, so it
// comes after the loop has closed and the lease has been revoked.
func (j *Journal) Resign() {
	if len(j.flights) > 0 || j.readOnly || j.env.Monotonic() < j.quietUntil {
		return // the log's position is in doubt, or an earlier lease still runs
	}
	resigned := j.head.Leader
	resigned.Resigned = true
	ops := append(j.pending, state.Op{Lead: &resigned})
	if err := j.log.Append(codec.Encode(ops)); err != nil {
		j.env.Log().Warn("cannot resign", "error", err)
	}
}
