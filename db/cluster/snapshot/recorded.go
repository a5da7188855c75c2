package snapshot

import (
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Recorded returns a snapshot of each relation's last commit in a state whose objects the caller
// keeps. It belongs to no cluster: it can be read at once, and is neither awaited nor released.
func Recorded(e env.Env, store *storage.Store, s *state.State) *Snapshot {
	return &Snapshot{env: e, store: store, chunkRows: types.ChunkRows, base: &replica.Hold{State: s}, epoch: s.Epoch}
}
