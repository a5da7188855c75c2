package node

import (
	"github.com/freshet-db/freshet/db/meta/protocol"
	"github.com/freshet-db/freshet/db/meta/state"
)

// Inspect is that of the process's meta role, and returns nils if it has none.
func (n *Node) Inspect() (*state.State, *protocol.Status) {
	if n.meta == nil {
		return nil, nil
	}
	return n.meta.Inspect()
}
