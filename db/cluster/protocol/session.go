package protocol

import (
	"fmt"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/storage"
)

// Hello opens a session.
type Hello struct {
	Role    Role
	Address string
	Process
}

// Welcome accepts a session. State is set for roles that read it.
type Welcome struct {
	Session SessionID
	State   *state.State
	// OpenTransactions is the field of the State that its encoding leaves out.
	OpenTransactions int `cbor:",omitempty"`
	// Marker names an object that the role must find in its own bucket, unless it is empty.
	Marker string
}

// SessionID is never used twice, and names the session's uploads. Its Salt is random, so that a disk
// cache that has served another store cannot mistake that store's objects for this one's.
type SessionID struct{ Term, Number, Salt uint64 }

// DataPrefix starts the name of every object that a session uploads.
const DataPrefix = storage.DataPrefix

const objectFormat = DataPrefix + "%x-%x-%x-%x"

// ObjectName returns the name of a session's nth upload.
func (id SessionID) ObjectName(n uint64) string {
	return fmt.Sprintf(objectFormat, id.Term, id.Number, id.Salt, n)
}

// ParseObjectName reverses ObjectName.
func ParseObjectName(name string) (id SessionID, n uint64, ok bool) {
	_, err := fmt.Sscanf(name, objectFormat, &id.Term, &id.Number, &id.Salt, &n)
	return id, n, err == nil && id.ObjectName(n) == name
}

// Entry is a log entry that has become durable.
type Entry struct {
	Index uint64
	Ops   []state.Op
	// Result saves a follower in the leader's process from applying the ops again.
	Result *state.State `cbor:"-"`
}

// Heartbeat tells the leader how the session is doing, and what garbage collection and compaction must spare.
type Heartbeat struct {
	// Held has the log indexes of the states that are still being read.
	Held []uint64
	// Index is that of the replica's newest state.
	Index uint64
	// A transaction may yet read at any epoch from OldestEpoch on, and at those of OldSnapshots.
	OldestEpoch  state.Epoch
	OldSnapshots []state.Epoch `cbor:",omitempty"`
	// Uploading lists the session's uploads that may yet be committed, as may any from NextUpload on.
	Uploading  []uint64
	NextUpload uint64
	// Transients are the relations of a frontend's running TAILs, and its sessions' temporary schemas.
	Transients []catalog.ID `cbor:",omitempty"`

	Usage      Usage
	Actors     []ActorLoad `cbor:",omitempty"`
	Activities []Activity  `cbor:",omitempty"`
}
