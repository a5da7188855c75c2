package meta

import (
	"fmt"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/admission"
	"github.com/freshet-db/freshet/db/meta/journal"
	"github.com/freshet-db/freshet/db/meta/schedule"
	"github.com/freshet-db/freshet/db/meta/sequences"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/meta/upkeep"
	"github.com/freshet-db/freshet/storage"
)

// A leader is one term of leadership. It wires the parts together, and its loop's task owns them all.
type leader struct {
	env  env.Env
	node *Node
	loop *term.Loop

	journal    *journal.Journal
	gate       *admission.Gate
	counters   *sequences.Counters
	scheduler  *schedule.Scheduler
	compaction *upkeep.Compaction
	collector  *upkeep.Collector

	sessions term.Sessions
	// sessionsOpened numbers the sessions.
	sessionsOpened uint64
	// marker is the object by which a joining role checks that it has this store.
	marker     string
	events     eventLog
	spaceProbe spaceProbe
	// space is nil until this turn of the loop has asked the bucket.
	space *storage.Space
}

func newLeader(n *Node, loaded journal.Loaded, marker string) *leader {
	e := n.env
	l := &leader{env: e, node: n, loop: term.NewLoop(e), marker: marker, events: eventLog{env: e}}
	h := host{l}
	l.journal = journal.New(e, h, loaded, &n.lease, journal.Options{
		SnapshotEntries: n.options.SnapshotEntries,
		OverlapAfter:    n.options.OverlapAfter,
		Metered:         n.options.Metered,
	})
	l.gate = admission.New(e, h, admission.Limits{
		BacklogBytes: n.options.BacklogBytes,
		RoomBytes:    l.roomBytes,
	})
	l.counters = sequences.New(h)
	l.compaction = upkeep.NewCompaction(e, h)
	l.collector = upkeep.NewCollector(e, h, n.bucket, n.options.Metered)
	l.scheduler = schedule.New(e, h, l.gate, l.compaction)
	l.spaceProbe = spaceProbe{loop: l.loop, journal: l.journal, bucket: n.bucket}
	return l
}

// roomBytes returns how much more the store may take.
func (l *leader) roomBytes() int64 {
	if l.space == nil {
		l.space = new(storage.SpaceOf(l.node.bucket))
	}
	return l.space.RoomBytes()
}

// takeOver writes the term's first entry, which fences the previous leader. On a full disk the
// term is read-only instead.
func (l *leader) takeOver(stop *env.Cancel) error {
	loaded := l.journal.Head()
	self := &state.Leader{Term: loaded.Index + 1, Address: l.node.endpoint.Address()}
	l.journal.Propose(state.Op{Lead: self})
	l.gate.BeginTerm()
	if l.diedWithItsJobs(loaded.Leader) {
		l.scheduler.ProcessDied()
	}
	if err := l.journal.Begin(stop); err != nil || l.journal.ReadOnly() {
		return err
	}
	l.node.lastTerm = self.Term
	l.collector.BeginTerm()
	l.events.record(protocol.Event{
		Kind:    protocol.LeaderElected,
		Message: fmt.Sprintf("meta %s leads from log entry %d", l.node.identity.Listen, self.Term),
	})
	return nil
}

// diedWithItsJobs reports whether an earlier leader was another process that ran the whole cluster,
// as one with no address does, and ended without resigning.
func (l *leader) diedWithItsJobs(previous state.Leader) bool {
	return previous.Term != 0 && previous.Term != l.node.lastTerm && !previous.Resigned && previous.Address == ""
}

// run leads until the token fires, which returns nil, or the term ends for another reason.
func (l *leader) run(stop *env.Cancel) error {
	err := l.loop.Run(stop, l.turn)
	l.node.lease.Revoke()
	l.loop.Close()
	if err == nil {
		l.counters.EndTerm()
		l.journal.Resign()
	}
	return err
}

// turn lets each part do what is due, and then has what they proposed written.
func (l *leader) turn() {
	defer func() { l.space = nil }()
	if l.journal.ReadOnly() {
		l.spaceProbe.drive()
	} else {
		l.gate.Drive()
		if l.journal.Free() {
			l.gate.CutIfDue(l.scheduler)
		}
		l.scheduler.Drive()
		l.compaction.Drive(l.scheduler)
		l.collector.Drive(l.scheduler)
	}
	l.gate.GrantLocks()
	l.journal.Flush()
}
