package protocol

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// LockKind is the sort of thing that a lock is on.
type LockKind uint8

// The kinds.
const (
	// RowLock is on keys of a table or of a unique index.
	RowLock LockKind = 0
	// TableLock is on a relation, and has the one key 0.
	TableLock LockKind = 1
	// AdvisoryLock and AdvisoryPairLock are on numbers that an application picks, within a database.
	AdvisoryLock     LockKind = 2
	AdvisoryPairLock LockKind = 3
	// DefinitionLock is on the definitions of catalog objects, by their ids.
	DefinitionLock LockKind = 10
	// NameLock is on the hashes of names within a schema, a database or the cluster.
	NameLock LockKind = 11
)

// LockMode is one of PostgreSQL's modes of a table lock, under its number there.
type LockMode uint8

// The modes.
const (
	AccessShare          LockMode = 1
	RowShare             LockMode = 2
	RowExclusive         LockMode = 3
	ShareUpdateExclusive LockMode = 4
	Share                LockMode = 5
	ShareRowExclusive    LockMode = 6
	Exclusive            LockMode = 7
	AccessExclusive      LockMode = 8
)

var lockModeNames = [...]string{
	AccessShare: "AccessShareLock", RowShare: "RowShareLock", RowExclusive: "RowExclusiveLock",
	ShareUpdateExclusive: "ShareUpdateExclusiveLock", Share: "ShareLock", ShareRowExclusive: "ShareRowExclusiveLock",
	Exclusive: "ExclusiveLock", AccessExclusive: "AccessExclusiveLock",
}

// String returns PostgreSQL's name for the mode.
func (m LockMode) String() string { return lockModeNames[m] }

// The modes of a row lock are the four of those that conflict in the same pattern.
const (
	ForKeyShare    = AccessShare
	ForShare       = RowShare
	ForNoKeyUpdate = Exclusive
	ForUpdate      = AccessExclusive
)

// LockSpace is a set of keys that can be locked.
type LockSpace struct {
	Kind LockKind
	// Of is the relation, the database of an advisory lock, or what contains a name.
	Of catalog.ID
	// Salt is as in Keys.
	Salt uint64 `cbor:",omitempty"`
}

// Wanted is a lock on some keys of one space.
type Wanted struct {
	Space LockSpace
	Mode  LockMode
	// Keys is sorted. A row's key is its hash.
	Keys []uint64
	// All locks every key of the space, and not only those.
	All bool `cbor:",omitempty"`
	// Unlisted goes with All, and says that the keys are too many to send. If they are Guarded, the grant has
	// those that others have written, for the owner to compare.
	Unlisted bool `cbor:",omitempty"`
	// Guarded asks whether the keys have been written after the request's ReadAt. Of a table, it asks
	// whether a transaction that had locked out other writers has written to it since.
	Guarded bool `cbor:",omitempty"`
	// NoWait has the request answered at once if another owner is in the way.
	NoWait bool `cbor:",omitempty"`
}

// WantTable returns a lock on a relation.
func WantTable(id catalog.ID, mode LockMode) Wanted {
	return Wanted{Space: LockSpace{Kind: TableLock, Of: id}, Mode: mode, Keys: []uint64{0}}
}

// Space returns where the keys are locked.
func (k Keys) Space() LockSpace { return LockSpace{Of: k.Table, Salt: k.Salt} }

// Want returns a row lock on the keys.
func (k Keys) Want(mode LockMode) Wanted {
	return Wanted{Space: k.Space(), Mode: mode, Keys: k.Hashes, All: k.Unlisted, Unlisted: k.Unlisted, Guarded: k.Guarded}
}

// Rows returns the keys of a row lock.
func (w Wanted) Rows() Keys {
	return Keys{Table: w.Space.Of, Salt: w.Space.Salt, Hashes: w.Keys, Unlisted: w.Unlisted, Guarded: w.Guarded}
}

// Lock asks for some locks, which are granted together or not at all.
type Lock struct {
	// Owner is a SQL session, by a number that its frontend gave it. It makes one request at a time.
	Owner uint64
	// ProcessID is the number by which users know that session, and AskedMicros when it asked. They are only shown.
	ProcessID   uint32
	AskedMicros int64
	// Mark numbers an owner's requests.
	Mark uint64
	// Replaces, unless 0, is the mark of an earlier request whose locks are released first.
	Replaces uint64 `cbor:",omitempty"`
	Wanted   []Wanted
	ReadAt   state.Position
	// PlannedOn, unless 0, is the version of the catalog that the statement was planned on. The grant is Stale if
	// the catalog has changed during a wait, or if one of the tables has been redefined under a lock.
	PlannedOn uint64 `cbor:",omitempty"`
	// Pinned says that the statement cannot be planned again, so that only a change of its own tables counts.
	Pinned bool `cbor:",omitempty"`
	// Lasting locks outlive the owner's transaction.
	Lasting bool `cbor:",omitempty"`
	// Settle delays the answer until all the writes that were admitted before the grant are durable.
	Settle bool `cbor:",omitempty"`
}

// Unlock releases an owner's locks, and withdraws its request if that is still waiting. It is not answered.
type Unlock struct {
	Owner uint64
	// Mark is the first of the requests to undo. Lasting locks are left alone.
	Mark uint64
	// Only undoes that one request instead, lasting or not.
	Only bool `cbor:",omitempty"`
}

// Busy says why a request that would not wait was not granted.
type Busy struct {
	// Wanted is the position of the lock that could not be had.
	Wanted int
	// Keys, for a row lock, are those of its table that others hold in a conflicting mode, unless they hold All.
	Keys []uint64
	All  bool `cbor:",omitempty"`
}

// Guard is some keys of a table, none of which may have been written after the position at which it was read.
type Guard struct {
	Keys
	// ReadAt has a position for each of the hashes, or one for all the keys if they are Unlisted.
	ReadAt []state.Position
}

// Admitted is a transaction that has its place in the log, and may not be durable yet.
type Admitted struct {
	// At is the position right after it.
	At     state.Position
	Writes []state.TableWrite
}

// TableRead says that all of a table's writes up to a position were seen.
type TableRead struct {
	Table catalog.ID
	At    state.Position
}

// LockStatus is a lock that a session holds or waits for.
type LockStatus struct {
	ProcessID uint32
	Space     LockSpace
	Mode      LockMode
	// Key is 0 for a row lock.
	Key uint64
	// BlockedBy has the sessions that are in the way, and AskedMicros is when the wait began. A held lock has neither.
	BlockedBy   []uint32 `cbor:",omitempty"`
	AskedMicros int64    `cbor:",omitempty"`
}
