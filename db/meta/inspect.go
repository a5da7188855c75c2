package meta

import (
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// Inspect returns what a frontend would now be told, or nils if the node does not lead. It changes
// nothing. It reads what the leader's task owns, so only a simulator may call it, between tasks.
func (n *Node) Inspect() (*state.State, *protocol.Status) {
	l := n.leader.Load()
	if l == nil {
		return nil, nil
	}
	return l.journal.Durable(), l.status(0)
}
