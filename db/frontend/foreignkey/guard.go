package foreignkey

import (
	"cmp"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/types"
)

// A transaction that gives a key a child must not commit together with one that takes the key from its parent,
// though they write no row in common. So each value of a foreign key has two made-up row keys:
//
//	lost        in the parent, counts as written when a parent loses the value
//	referenced  in the child, counts as written when a child gains it
//
// Each side marks its own as written, and depends on the other's being unwritten since its snapshot. Both lock
// the first, children in a shared mode, so that one side waits for the other and then looks again. Children
// never wait for each other, nor for an update that leaves the parent's key alone.

// The words that set the made-up keys apart.
const (
	lost       = 0
	referenced = 1
)

// held gathers the keys that a link's answers count on.
type held struct {
	// parents has the rows that have been found. Of their values, mustStay has the lost keys and gained the referenced.
	parents, mustStay, gained rowlock.Keys
	// Of the values that the parent has lost, withdrawn has the lost keys and mustStayUnused the referenced.
	withdrawn, mustStayUnused rowlock.Keys
}

// addMadeUp adds one of the made-up keys of some values to a set.
func (l *Link) addMadeUp(set *rowlock.Keys, word uint64, keys *Keys) error {
	salts := types.Repeat(types.Int64, types.IntDatum(int64(salt(l.Reference, word))), keys.Len())
	return set.Add(l.scope.Space(), types.Hash(nil, append([]*types.Vector{salts}, keys.common.Columns...), keys.Len()))
}

func salt(ref catalog.Reference, word uint64) uint64 { return uint64(ref.ID)<<1 | word }

// AllLost returns the marks of a transaction that takes every key from a foreign key's parent.
func AllLost(ref catalog.Reference) protocol.Keys {
	return protocol.Keys{Table: ref.To.ID, Salt: salt(ref, lost), Unlisted: true}
}

// holdParents keeps the parent's rows from losing some keys that they have been found to have.
func (l *Link) holdParents(keys *Keys) error {
	if keys.Len() == 0 {
		return nil
	}
	return cmp.Or(l.addMadeUp(&l.held.mustStay, lost, keys), l.addMadeUp(&l.held.gained, referenced, keys))
}

// Withdraw keeps others from giving children to some keys that the parent has lost.
func (l *Link) Withdraw(keys *Keys) error {
	if keys.Len() == 0 {
		return nil
	}
	return cmp.Or(l.addMadeUp(&l.held.withdrawn, lost, keys), l.addMadeUp(&l.held.mustStayUnused, referenced, keys))
}

// Guard is what keeps a link's answers true.
type Guard struct {
	// Locks are to be taken at once, and Marks to go with the transaction's commit.
	Locks []protocol.Wanted
	Marks []protocol.Keys
	// Unmarked has the keys that nobody else may have marked since the link's snapshot.
	Unmarked []protocol.Keys
}

// Guard returns the guard of all the link's answers.
func (l *Link) Guard() (g Guard, err error) {
	lostKeys := protocol.LockSpace{Of: l.To.ID, Salt: salt(l.Reference, lost)}
	referencedKeys := protocol.LockSpace{Of: l.From.ID, Salt: salt(l.Reference, referenced)}
	// describe does nothing once it has failed.
	describe := func(space protocol.LockSpace, keys *rowlock.Keys, guarded bool) (described protocol.Keys) {
		if err == nil {
			described, err = l.scope.RowLocks.Describe(space, keys, guarded)
		}
		return described
	}
	dependOn := func(keys protocol.Keys) {
		g.Locks = append(g.Locks, keys.Want(protocol.ForKeyShare))
		g.Unmarked = append(g.Unmarked, keys)
	}
	if h := &l.held; !h.mustStay.Empty() {
		parents := describe(protocol.LockSpace{Of: l.To.ID}, &h.parents, false)
		g.Locks = append(g.Locks, protocol.WantTable(l.To.ID, protocol.RowShare), parents.Want(protocol.ForKeyShare))
		mustStay := describe(lostKeys, &h.mustStay, true)
		dependOn(mustStay)
		gained := protocol.Keys{Table: referencedKeys.Of, Salt: referencedKeys.Salt, Unlisted: true}
		if !mustStay.Unlisted {
			gained = describe(referencedKeys, &h.gained, false)
		}
		g.Marks = append(g.Marks, gained)
	}
	if h := &l.held; !h.withdrawn.Empty() {
		withdrawn := describe(lostKeys, &h.withdrawn, false)
		g.Locks = append(g.Locks, withdrawn.Want(protocol.ForUpdate))
		dependOn(describe(referencedKeys, &h.mustStayUnused, true))
		g.Marks = append(g.Marks, withdrawn)
	}
	return g, err
}
