package meta

import (
	"errors"
	"math"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/storage"
)

const never = time.Duration(math.MaxInt64)

// A leader is one term of leadership. One task owns all of it; the others post events.
type leader struct {
	*Node
	events env.Mailbox[func()]
	// done fires when the term is over, and tasks holds what the term started.
	done  env.Cancel
	tasks env.Group
	// now is the monotonic time of this turn of the loop, and wakeAt that of the next at the latest.
	now, wakeAt time.Duration

	// head has every proposed op applied, and durable only those that the log holds.
	head, durable *state.State

	marker      string
	journal     journal
	sessions    sessions
	writes      writes
	epochs      epochs
	runs        runs
	switchovers []*switchover
	compaction  compaction
	collector   collector
	transients  transients
	space       space
	losses      []loss
	history     []protocol.Event
}

func newLeader(n *Node, log *storage.CommitLog, current *state.State, entriesSinceSnapshot int) *leader {
	l := &leader{Node: n, head: current, durable: current}
	l.journal.log, l.journal.entriesSinceSnapshot = log, entriesSinceSnapshot
	l.runs.byJob = map[catalog.ID]*run{}
	l.runs.retries = map[catalog.ID]retry{}
	return l
}

// takeOver writes the term's first entry, which fences the previous leader. On a full disk the
// term is read-only instead.
func (l *leader) takeOver(stop *env.Cancel) error {
	previous := l.head.Leader
	l.now = l.env.Monotonic()
	l.propose(state.Op{Lead: &state.Leader{Term: l.head.Index + 1, Address: l.endpoint.Address()}})
	l.cut(nil)
	l.writes.forgottenThrough = l.head.Epoch
	l.dropUnfinished(func(*state.Job) bool { return true })
	l.blameForLastTerm(previous)

	if err := l.appendEntry(stop, codec.Encode(l.journal.pending)); errors.Is(err, storage.ErrFull) {
		l.turnReadOnly()
		return nil
	} else if err != nil {
		return err
	}
	l.lastTerm = l.head.Leader.Term
	l.head = l.head.AsEntry(l.journal.log.Index())
	l.durable, l.journal.pending = l.head, nil
	l.journal.entriesSinceSnapshot++
	if previous.Term != 0 && !previous.Resigned {
		l.journal.quietUntil = l.env.Monotonic() + leaseWait
	}
	l.collector.nextSweep = l.env.Monotonic() + reconnectGrace
	l.record(protocol.LeaderElected, 0, "meta %s leads from log entry %d", l.identity.Listen, l.head.Leader.Term)
	return nil
}

// run leads until the token fires, which returns nil, or the leader is fenced.
func (l *leader) run(stop *env.Cancel) error {
	for stop.Err() == nil && l.done.Err() == nil {
		l.now, l.wakeAt = l.env.Monotonic(), never
		for _, event := range l.events.Drain() {
			event()
		}
		if l.space.readOnly {
			l.probeForSpace()
		} else {
			l.drive()
		}
		l.flushJournal()
		env.WaitAny(l.env, max(l.wakeAt-l.env.Monotonic(), 0), &l.events, stop, &l.done)
	}
	l.leasedUntil.Store(0)
	err := l.done.Err()
	l.done.Fire(rpc.ErrClosed)
	l.tasks.Wait(l.env)
	if err == nil {
		l.resign()
	}
	return err
}

func (l *leader) drive() {
	l.admitWaitingWrites()
	l.dropAbandonedTransients()
	l.cutIfDue()
	l.driveReplacements()
	l.driveRuns()
	l.dealTransfers()
	l.planCompactions()
	l.sweepIfDue()
}

// due reports whether a moment has come. If not, the loop turns again by then.
func (l *leader) due(moment time.Duration) bool {
	if moment > l.now {
		l.wakeAt = min(l.wakeAt, moment)
	}
	return moment <= l.now
}

// background runs work in a task of its own, then what it returns as an event.
func (l *leader) background(name string, work func() (then func())) {
	l.tasks.Go(l.env, name, func() { l.events.Put(work()) })
}
