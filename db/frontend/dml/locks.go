package dml

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// effect is what one run of a statement would do.
type effect struct {
	// sole is the mutation of a statement that has no stages.
	sole   *mutation
	writes []client.Write
	// targets are the statement's tables, even those in which it changes no row.
	targets []*catalog.Relation
	// skipped has the locks on rows that are left as they are: those that ON CONFLICT has met, or that a foreign key counts on.
	skipped []protocol.Wanted
	// inTheWay has the lock on a row whose key in a unique index the statement has failed to take.
	inTheWay []protocol.Wanted
	// refused has the lock on the rows that the statement has failed to update, because a key was taken.
	refused []protocol.Wanted
	// basis is the snapshot that was read. It may be nil if the writes depend on none.
	basis *txn.Snapshot
}

func readAt(basis *txn.Snapshot) state.Position {
	if basis == nil {
		return state.Position{}
	}
	return basis.ReadAt()
}

// commitShowsLocks reports whether the leader can tell all the locks that are needed from the writes alone.
func (e effect) commitShowsLocks() bool {
	return len(e.writes) == len(e.targets) && len(e.skipped) == 0 && !slices.ContainsFunc(e.writes, isLarge)
}

// isLarge reports whether a write takes its locks before it is sent, and not only if someone is in its way.
func isLarge(w client.Write) bool {
	return w.Spilled != nil || slices.ContainsFunc(w.Claims, func(claim protocol.Keys) bool { return claim.Unlisted })
}

// tableLocks returns the locks on the targets that the transaction does not hold for an earlier write.
func (e effect) tableLocks(sc *scope.Scope) (wanted []protocol.Wanted) {
	for _, target := range e.targets {
		if !sc.Caller.Txn.Writes.Changes(target.ID) {
			table := protocol.WantTable(target.ID, protocol.RowExclusive)
			table.Guarded = e.basis != nil && sc.Caller.Txn.Isolation != txn.RepeatableRead
			wanted = append(wanted, table)
		}
	}
	return wanted
}

// appendRowLocks adds the locks on the rows and the unique keys of the writes.
func (e effect) appendRowLocks(wanted []protocol.Wanted, sc *scope.Scope) ([]protocol.Wanted, error) {
	for i := range e.writes {
		locks, err := sc.RowLocks.OfWrite(sc.Space(), &e.writes[i])
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, locks...)
	}
	return wanted, nil
}

// lock waits for the statement's locks. With byReads, or if some keys are unlisted, it then has the writes
// guarded as of the statement's own reads.
func (e effect) lock(sc *scope.Scope, byReads bool) error {
	wanted, err := e.appendRowLocks(append(e.tableLocks(sc), e.skipped...), sc)
	if err != nil {
		return err
	}
	reads, err := sc.RowLocks.Take(wanted, readAt(e.basis))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(wanted, func(w protocol.Wanted) bool { return w.Unlisted }) {
		sc.Caller.Env.Probe("dml.locked_all_rows")
		byReads = true
	}
	if byReads && len(e.writes) > 0 {
		guardByReads(e.writes, reads)
	}
	return nil
}

// awaitKeyHolders returns the statement's failure. If that is a taken key, it first waits for any open transaction
// that has locked the table or deleted or given another key to a row which is in the way, since the key may then turn out to be free.
func (e effect) awaitKeyHolders(sc *scope.Scope, failure error) error {
	if len(e.writes) == 0 || !sqlerr.Is(failure, sqlerr.UniqueViolation) {
		return failure
	}
	wanted, err := e.appendRowLocks(slices.Clone(e.inTheWay), sc)
	if err != nil {
		return err
	}
	for i := range wanted {
		wanted[i].Mode = protocol.ForKeyShare
		// A transaction that is bound to its snapshot cannot look again.
		wanted[i].Guarded = sc.Caller.Txn.Isolation != txn.RepeatableRead
	}
	_, err = sc.RowLocks.Take(slices.Concat(wanted, e.refused, e.tableLocks(sc)), readAt(e.basis))
	return cmp.Or(err, failure)
}

// awaitHoldersOf waits for any open transaction that has deleted one of some rows, or given it another key.
func (m *mutation) awaitHoldersOf(hashes []uint64) error {
	rows := protocol.Keys{Table: m.Table.ID, Hashes: slices.Sorted(slices.Values(hashes)), Guarded: true}
	_, err := m.scope.RowLocks.Take([]protocol.Wanted{rows.Want(protocol.ForKeyShare)}, m.read.From.ReadAt())
	return err
}

// noteRefused sets the lock on the rows that an update has read. If one has changed since, the key that
// was computed from it counts for nothing.
func (m *mutation) noteRefused() error {
	keys := &rowlock.Keys{}
	err := m.before.Each(func(rows *types.Chunk) error { return keys.AddRows(m.scope.Space(), m.Table, rows) })
	if err == nil {
		m.refused, err = m.guardedLocks(keys, protocol.ForUpdate)
	}
	return err
}

// guardedLocks returns the lock on some keys of the table, if there are any.
func (m *mutation) guardedLocks(keys *rowlock.Keys, mode protocol.LockMode) ([]protocol.Wanted, error) {
	if keys.Empty() {
		return nil, nil
	}
	described, err := m.scope.RowLocks.Describe(protocol.LockSpace{Of: m.Table.ID}, keys, true)
	return []protocol.Wanted{described.Want(mode)}, err
}

// skippedLocks returns the lock on the rows that ON CONFLICT has left as they are, if there are any.
func (m *mutation) skippedLocks() ([]protocol.Wanted, error) {
	if m.upsert == nil {
		return nil, nil
	}
	mode := protocol.ForNoKeyUpdate
	if len(m.upsert.update) == 0 {
		mode = protocol.ForKeyShare
	}
	return m.guardedLocks(&m.upsert.skipped, mode)
}

// storedLocks returns the lock on some whole rows that the table has.
func (m *mutation) storedLocks(rows *types.Chunk, mode protocol.LockMode) []protocol.Wanted {
	// KeyHashes would take inserts for rows with new row ids.
	keys := protocol.KeyHashes(m.Table, []*types.Chunk{withOp(rows, types.Delete)})
	return []protocol.Wanted{{Space: protocol.LockSpace{Of: m.Table.ID}, Mode: mode, Keys: keys, Guarded: true}}
}

// guardByReads has a statement's writes guarded as of its own snapshot, and not as of its transaction's.
func guardByReads(writes []client.Write, reads []client.Read) {
	for i := range writes {
		w := &writes[i]
		w.Guarded = false
		w.Claims = slices.Clone(w.Claims)
		for j := range w.Claims {
			w.Claims[j].Guarded = false
		}
	}
	writes[0].Reads = reads
}
