package snapshot

import (
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Detached returns a snapshot of each relation's last commit in a state, with no running cluster behind it.
// The caller sees to it that the state's objects stay in the store. The snapshot can be read at once, and must
// not be pinned, awaited or released.
func Detached(e env.Env, store *storage.Store, s *state.State) *Snapshot {
	return &Snapshot{env: e, store: store, chunkRows: types.ChunkRows, base: &replica.Hold{State: s}, epoch: s.Epoch}
}
