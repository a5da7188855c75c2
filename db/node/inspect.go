package node

import (
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// Inspect is that of the process's meta role, and returns nils if it has none.
func (n *Node) Inspect() (*state.State, *protocol.Status) {
	if n.meta == nil {
		return nil, nil
	}
	return n.meta.Inspect()
}
