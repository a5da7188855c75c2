package protocol

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Request is a frontend's call. With only its ID set, it is how a reader catches up: the Reply
// follows every Entry that was acknowledged before the request arrived.
type Request struct {
	ID uint64
	// An Alter comes with a Write: the rows of its transaction, which join the same log entry.
	Write *Write       `cbor:",omitempty"`
	Alter *state.Alter `cbor:",omitempty"`
	// Unwritten makes the Alter stale if one of these tables has been written since.
	Unwritten []catalog.LastWrite `cbor:",omitempty"`
	// Read refuses the Alter if one of these tables has been written since.
	Read     []TableRead      `cbor:",omitempty"`
	Sequence *SequenceRequest `cbor:",omitempty"`
	// RowIDs asks to reserve that many.
	RowIDs int64 `cbor:",omitempty"`
	Status bool  `cbor:",omitempty"`
	// Locks asks who holds and waits for locks.
	Locks bool `cbor:",omitempty"`
	// Cut asks for an epoch to end at the present.
	Cut  bool  `cbor:",omitempty"`
	Lock *Lock `cbor:",omitempty"`
}

// Changes reports whether the request asks for a change of the state.
func (r *Request) Changes() bool { return r.Write != nil || r.Alter != nil || r.RowIDs > 0 || r.Cut }

// Write asks to commit a transaction.
type Write struct {
	Writes []state.TableWrite
	// Keys are the keys that it writes. The guarded ones must not have been written after ReadAt.
	Keys   []Keys
	ReadAt state.Position
	// Guards has the keys that were read at positions of their own.
	Guards []Guard `cbor:",omitempty"`
	// Owner is the SQL session whose transaction this is, or 0 for a writer that ignores locks. Once the write
	// is admitted, the locks that the transaction took up to LastMark are released.
	Owner, LastMark uint64
	// Locked says that the owner holds the locks that the write needs. If not, nobody else may hold them.
	Locked bool `cbor:",omitempty"`
	// PlannedOn is the version of the catalog that a write which is not Locked was planned on.
	PlannedOn uint64 `cbor:",omitempty"`
	// Advance, if set, commits with the writes, of which there may be none.
	Advance *state.Advance `cbor:",omitempty"`
}

// Keys is the sorted hashes of some keys of one table.
type Keys struct {
	Table catalog.ID
	// Salt is 0 for the keys of rows. Any other names a set of made-up keys, which meet only each other.
	Salt   uint64 `cbor:",omitempty"`
	Hashes []uint64
	// Unlisted stands for more keys than are worth sending. They may be any.
	Unlisted bool `cbor:",omitempty"`
	Guarded  bool
}

// Empty reports whether there are no keys.
func (k Keys) Empty() bool { return len(k.Hashes) == 0 && !k.Unlisted }

// MayMeet reports whether two sets may have a key in common.
func (k Keys) MayMeet(other Keys) bool {
	if k.Space() != other.Space() || k.Empty() || other.Empty() {
		return false
	}
	return k.Unlisted || other.Unlisted || Intersect(k.Hashes, other.Hashes)
}

// Reply answers a Request. If that changes the state, all that it did is durable.
type Reply struct {
	ID    uint64
	Error *sqlerr.Error `cbor:",omitempty"`
	// Stale says that an Alter was planned on a catalog that has since changed, or that the guarded
	// keys of a Lock, which is granted, have, or that a Write's truncation is no longer possible.
	Stale      bool           `cbor:",omitempty"`
	Sequence   *SequenceReply `cbor:",omitempty"`
	FirstRowID int64          `cbor:",omitempty"`
	Status     *Status        `cbor:",omitempty"`
	Locks      []LockStatus   `cbor:",omitempty"`
	// Busy says that a Lock was not granted, or that a Write which was not Locked or a SequenceRequest was not carried out.
	Busy *Busy `cbor:",omitempty"`
	// Watermarks has those that a Write met, in its tables that have one.
	Watermarks []TableWatermark `cbor:",omitempty"`
	// Admitted, in the grant of a Lock, has all the transactions past the last Entry. The owner must see them.
	Admitted []Admitted `cbor:",omitempty"`
	// Written, in the grant of a Lock on Unlisted keys that are Guarded, has the keys of their spaces that were
	// written from the lock's ReadAt up to GrantedAt.
	Written   []Keys         `cbor:",omitempty"`
	GrantedAt state.Position `cbor:",omitzero"`
}

// Add uploads changes to a table, and adds them and their keys to the write.
func (w *Write) Add(upload *storage.Upload, table *catalog.Relation, chunks []*types.Chunk, guarded bool) {
	w.AddRows(upload, table, chunks)
	if hashes := KeyHashes(table, chunks); len(hashes) > 0 {
		w.Keys = append(w.Keys, Keys{Table: table.ID, Hashes: hashes, Guarded: guarded})
	}
}

// AddRows is Add without the keys.
func (w *Write) AddRows(upload *storage.Upload, table *catalog.Relation, chunks []*types.Chunk) {
	chunks = slices.DeleteFunc(slices.Clone(chunks), func(c *types.Chunk) bool { return c.Rows == 0 })
	if len(chunks) > 0 {
		rows := upload.AddAppended(types.ChunksEncoder(chunks))
		w.Writes = append(w.Writes, state.TableWrite{Table: table.ID, Version: table.Version, Rows: rows})
	}
}

// KeyHashes returns the sorted hashes of the keys that another writer could also write.
func KeyHashes(table *catalog.Relation, chunks []*types.Chunk) []uint64 {
	key := make([]int, len(table.Layout.Key))
	for i, column := range table.Layout.Key {
		key[i] = column.Column
	}
	var all, hashes []uint64
	for _, chunk := range chunks {
		if !HasFreshKeys(table, chunk) {
			hashes = types.Hash(hashes[:0], chunk.Select(key), chunk.Rows)
			all = append(all, hashes...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// HasFreshKeys reports whether a chunk is plain inserts into a table with no primary key. Those get new row ids,
// which nobody else can write.
func HasFreshKeys(table *catalog.Relation, chunk *types.Chunk) bool {
	return chunk.Ops == nil && table.Conflict.Action == catalog.NoConflict
}

// Intersect reports whether two sorted lists have a hash in common.
func Intersect(a, b []uint64) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return slices.ContainsFunc(a, func(hash uint64) bool {
		_, found := slices.BinarySearch(b, hash)
		return found
	})
}

// ErrWrittenMeanwhile refuses DDL that relies on rows which have changed. It takes nil for a table that has been dropped.
func ErrWrittenMeanwhile(table *catalog.Relation) *sqlerr.Error {
	err := sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").
		WithHint("Run the transaction again.")
	if table == nil {
		return err
	}
	return err.WithDetail("Another transaction wrote to %q, whose rows this one's DDL relies on.", table.Name).
		WithHint("Run the transaction again. To keep other sessions from writing to the table, LOCK it before you read it.")
}
