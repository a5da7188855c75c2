package txn

import (
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/types"
)

// Snapshot is a snapshot of the cluster that a statement, its transaction and its portals share.
// It is released when the last of them lets go.
type Snapshot struct {
	*snapshot.Snapshot
	users int
}

// Retain counts one more user, who must call Release.
func (s *Snapshot) Retain() *Snapshot {
	s.users++
	return s
}

// Release counts one user fewer.
func (s *Snapshot) Release() {
	s.users--
	if s.users == 0 {
		s.Snapshot.Release()
	}
}

// Hold returns a reader of the same rows that keeps the snapshot until it is closed.
func (s *Snapshot) Hold(rows types.Reader) types.Reader {
	return &holding{Reader: rows, snapshot: s.Retain()}
}

type holding struct {
	types.Reader
	snapshot *Snapshot
}

func (h *holding) Close() {
	defer h.snapshot.Release()
	h.Reader.Close()
}
