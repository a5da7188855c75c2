package client

import (
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/follow"
	"github.com/freshet-db/freshet/db/meta/state"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Recorded returns a snapshot of each relation's last commit in a state whose objects the caller
// keeps. It belongs to no cluster: it can be read at once, and is neither awaited nor released.
func Recorded(e env.Env, store *storage.Store, s *state.State) *Snapshot {
	return &Snapshot{cluster: &Cluster{env: e, store: store, chunkRows: types.ChunkRows}, base: &follow.Hold{State: s}, epoch: s.Epoch}
}
