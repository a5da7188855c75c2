package admission

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Locks only order writers. Whether a write may commit is still decided by check, since
// connectors, webhooks and sinks take no locks and wait for none.

// Lock takes a request for locks. A grant is Stale if a guarded key has been written since it was read,
// or if the statement must be planned again.
func (g *Gate) Lock(from *term.Session, request *protocol.Request) {
	lock := request.Lock
	overtaken := func(w protocol.Wanted) bool {
		if w.Space.Kind == protocol.TableLock {
			return w.Guarded && g.readTooEarly(lock.ReadAt, w.Space.Of) || g.redefined.since(lock.PlannedOn, w.Space.Of)
		}
		return w.Guarded && !w.Unlisted && g.recentKeys.writtenAfter(lock.ReadAt, w.Rows())
	}
	waited := false
	g.locks.Acquire(from, *lock, func(busy *protocol.Busy, err *sqlerr.Error) {
		reply := protocol.Reply{ID: request.ID, Busy: busy, Error: err}
		if busy != nil || err != nil {
			from.Reply(reply)
			return
		}
		replan := waited && !lock.Pinned && lock.PlannedOn != 0 && lock.PlannedOn < g.host.Head().Catalog.Version
		reply.Stale = replan || slices.ContainsFunc(lock.Wanted, overtaken)
		g.listWritten(lock, &reply)
		g.answerGrant(from, lock, reply)
	})
	waited = true // for an answer that is still to come
}

// listWritten puts in a grant what its owner needs in order to tell whether its Unlisted keys have been written.
func (g *Gate) listWritten(lock *protocol.Lock, grant *protocol.Reply) {
	for _, w := range lock.Wanted {
		if w.Unlisted && w.Guarded && !grant.Stale {
			written, known := g.recentKeys.listAfter(lock.ReadAt, w.Space)
			grant.Written = append(grant.Written, written...)
			grant.GrantedAt = g.host.Head().Position()
			grant.Stale = !known
		}
	}
}

// readTooEarly reports whether a table has since been written under a lock that kept other writers out.
func (g *Gate) readTooEarly(at state.Position, table catalog.ID) bool {
	return at.Before(state.Through(g.writtenAlone[table]))
}

// Unlock releases locks.
func (g *Gate) Unlock(from *term.Session, unlock protocol.Unlock) { g.locks.Release(from, unlock) }

// Locks lists who holds and waits for locks.
func (g *Gate) Locks() []protocol.LockStatus { return g.locks.Status() }

// SequenceLocked reports whether a request must wait for a transaction that is restarting its sequence.
func (g *Gate) SequenceLocked(from *term.Session, request *protocol.SequenceRequest) bool {
	return request.Owner != 0 && g.locks.Blocks(from, request.Owner, protocol.WantTable(request.Sequence, protocol.RowExclusive))
}

// GrantLocks serves those who wait for locks. It is called in each turn of the loop, after Drive.
func (g *Gate) GrantLocks() { g.locks.Drive() }

// lockedOut reports whether a write that was sent without its locks would have had to wait for one.
func (g *Gate) lockedOut(from *term.Session, write *protocol.Write) bool {
	if write.Owner == 0 || write.Locked {
		return false
	}
	for _, w := range write.Writes {
		readTooEarly := write.ReadAt.Epoch != 0 && g.readTooEarly(write.ReadAt, w.Table)
		plannedTooEarly := g.redefined.since(write.PlannedOn, w.Table)
		if readTooEarly || plannedTooEarly || g.locks.Blocks(from, write.Owner, protocol.WantTable(w.Table, protocol.RowExclusive)) {
			return true
		}
	}
	return slices.ContainsFunc(write.Keys, func(keys protocol.Keys) bool {
		return !keys.Empty() && g.locks.Blocks(from, write.Owner, keys.Want(protocol.ForUpdate))
	})
}
