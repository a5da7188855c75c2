package meta

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// writes is what the leader remembers of frontends' changes.
type writes struct {
	recentKeys
	// waiting holds the transactions that a full backlog keeps back, oldest first.
	waiting []waitingWrite
	// creators maps each unfinished job to the session that waits for it.
	creators map[catalog.ID]*session
}

type waitingWrite struct {
	from    *session
	request *protocol.Request
}

func (l *leader) handleRequest(s *session, request *protocol.Request) {
	switch {
	case request.Alter != nil && len(request.Alter.Jobs) > 0 && !l.hasRoomFor(request.Write.Writes):
		l.reply(s, protocol.Reply{ID: request.ID, Error: protocol.ErrStoreFull})
	case request.Alter != nil:
		reply := protocol.Reply{ID: request.ID, Stale: !l.alter(s, request.Alter)}
		if !reply.Stale && len(request.Write.Writes) > 0 {
			reply.Error = l.write(request.Write)
		}
		l.reply(s, reply)
	case request.Write != nil:
		l.writes.waiting = append(l.writes.waiting, waitingWrite{s, request})
	case request.RowIDs > 0:
		first := l.head.NextRowID
		l.propose(state.Op{TakeRowIDs: request.RowIDs})
		l.reply(s, protocol.Reply{ID: request.ID, FirstRowID: first})
	case request.Cut:
		l.cut(nil)
		l.reply(s, protocol.Reply{ID: request.ID})
	case request.Status:
		s.conn.Send(protocol.FromMeta{Reply: &protocol.Reply{ID: request.ID, Status: l.status(s)}})
	default:
		l.whenLeading(func() { s.conn.Send(protocol.FromMeta{Reply: &protocol.Reply{ID: request.ID}}) })
	}
}

// reply answers once all that is proposed is durable. A refusal waits too, so that a retry sees
// the change that caused it. If the disk is too full for that, it has all come to nothing.
func (l *leader) reply(s *session, reply protocol.Reply) {
	l.whenDurable(func() {
		if l.space.readOnly {
			reply = protocol.Reply{ID: reply.ID, Error: protocol.ErrStoreFull}
		}
		s.conn.Send(protocol.FromMeta{Reply: &reply})
	})
}

func (l *leader) alter(from *session, alter *state.Alter) bool {
	if alter.Change.Base != l.head.Catalog.Version {
		return false
	}
	if seen := alter.Change.Seen; seen != nil && l.head.Job(seen.Table).LastWrite != state.Epoch(seen.Epoch) {
		return false
	}
	if len(alter.Jobs) > 0 || slices.ContainsFunc(alter.Change.Relations, func(r *catalog.Relation) bool { return r.Feed != nil }) {
		l.cut(nil) // a new job or subscriber then starts after every earlier write
	}
	l.propose(state.Op{Alter: alter})
	creators := map[catalog.ID]*session{}
	for _, job := range l.head.Jobs {
		if l.head.Unfinished(job) {
			creators[job.ID] = l.writes.creators[job.ID]
		}
	}
	for _, spec := range alter.Jobs {
		creators[spec.ID] = from
	}
	l.writes.creators = creators
	l.stopOutdatedRuns()
	return true
}

// dropUnfinished drops the chosen jobs among those that are being created in the foreground.
func (l *leader) dropUnfinished(chosen func(*state.Job) bool) {
	change := &catalog.Change{Base: l.head.Catalog.Version}
	for _, job := range l.head.Jobs {
		if l.head.Unfinished(job) && !l.head.Catalog.Relation(job.ID).Job.Background && chosen(job) {
			change.Drop = append(change.Drop, job.ID)
		}
	}
	if len(change.Drop) > 0 {
		l.env.Probe("meta.drop_unfinished")
		l.alter(nil, &state.Alter{Change: change})
	}
}

func (l *leader) admitWaitingWrites() {
	l.writes.waiting = slices.DeleteFunc(l.writes.waiting, func(w waitingWrite) bool {
		if writes := w.request.Write.Writes; len(writes) > 0 && !l.hasRoomFor(writes) {
			l.reply(w.from, protocol.Reply{ID: w.request.ID, Error: protocol.ErrStoreFull})
			return true
		}
		if slices.ContainsFunc(w.request.Write.Writes, l.backlogFull) {
			l.env.Probe("meta.backlog_full")
			l.epochs.awaited = max(l.epochs.awaited, l.head.Open)
			return false
		}
		l.reply(w.from, protocol.Reply{ID: w.request.ID, Error: l.write(w.request.Write)})
		return true
	})
}

func (l *leader) forgetWaitingWritesOf(s *session) {
	l.writes.waiting = slices.DeleteFunc(l.writes.waiting, func(w waitingWrite) bool { return w.from == s })
}

func (l *leader) backlogFull(write state.TableWrite) bool {
	job := l.head.Job(write.Table)
	return job != nil && job.WriteBytes >= l.options.BacklogBytes
}

func (l *leader) write(write *protocol.Write) *sqlerr.Error {
	if err := l.checkAdvance(write.Advance); err != nil {
		return err
	}
	for _, w := range write.Writes {
		if table := l.head.Catalog.Relation(w.Table); table == nil || table.Version != w.Version || l.overlooksUniqueIndex(write, w.Table) {
			return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access: a table was altered or dropped meanwhile")
		}
	}
	for _, keys := range write.Keys {
		if keys.Guarded && l.head.Catalog.Relation(keys.Table) != nil && l.writes.writtenAfter(write.ReadAt, keys) {
			l.env.Probe("meta.write_conflict")
			return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").
				WithDetail("Another transaction wrote the same row of %q first.", l.head.Catalog.Relation(keys.Table).Name).
				WithHint("Run the transaction again.")
		}
	}
	if write.Advance != nil {
		l.advance(write.Advance)
		if len(write.Writes) == 0 {
			return nil
		}
	}
	epoch := l.openEpoch()
	l.writes.remember(epoch, write.Keys)
	l.propose(state.Op{Transaction: &state.Transaction{Epoch: epoch, Writes: write.Writes}})
	return nil
}

// overlooksUniqueIndex reports whether a write was checked before one of its table's unique indexes existed.
func (l *leader) overlooksUniqueIndex(write *protocol.Write, table catalog.ID) bool {
	return slices.ContainsFunc(l.head.Catalog.UniqueIndexes(table), func(index *catalog.Relation) bool {
		return !slices.ContainsFunc(write.Keys, func(keys protocol.Keys) bool { return keys.Table == index.ID })
	})
}
