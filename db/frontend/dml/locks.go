package dml

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// lock waits for the locks of a statement's writes, and returns the keys that they depend on.
// basis may be nil if they depend on none.
func lock(sc *scope.Scope, writes []client.Write, basis *txn.Snapshot) ([]client.Read, error) {
	var wanted []protocol.Wanted
	for _, w := range writes {
		if !sc.Caller.Txn.Writes.Changes(w.Table.ID) {
			table := protocol.WantTable(w.Table.ID, protocol.RowExclusive)
			table.Guarded = basis != nil && sc.Caller.Txn.Isolation != txn.RepeatableRead
			wanted = append(wanted, table)
		}
		wanted = append(wanted, rowlock.OfWrite(w)...)
	}
	var readAt state.Epoch
	if basis != nil {
		readAt = basis.ReadAt()
	}
	return sc.RowLocks.Take(wanted, readAt)
}

// awaitKeyHolders returns a statement's failure. If that is a taken key, it first waits for any open
// transaction that has deleted a row which is in the way, since the key may then turn out to be free.
func awaitKeyHolders(sc *scope.Scope, refused []client.Write, basis *txn.Snapshot, failure error) error {
	if len(refused) == 0 || !sqlerr.Is(failure, sqlerr.UniqueViolation) {
		return failure
	}
	var wanted []protocol.Wanted
	for _, w := range refused {
		wanted = append(wanted, rowlock.OfWrite(w)...)
	}
	for i := range wanted {
		wanted[i].Mode = protocol.ForKeyShare
		// A transaction that is bound to its snapshot cannot look again.
		wanted[i].Guarded = sc.Caller.Txn.Isolation != txn.RepeatableRead
	}
	_, err := sc.RowLocks.Take(wanted, basis.ReadAt())
	return cmp.Or(err, failure)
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
