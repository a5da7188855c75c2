package meta

import (
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
)

// A meta node of the first release knows nothing of versions. If the leader closed its connection,
// it would take the leader for dead and fight it for the log. So the leader gives it an empty
// welcome, and no session, and it goes on standing by.
//
// These types are as much of that release's messages as this takes. They must never change.
type (
	unversionedHello   struct{ Hello *struct{ Role string } }
	unversionedWelcome struct{ Welcome struct{} }
)

const unversionedMeta rpc.Service[unversionedHello, unversionedWelcome] = "meta"

const unversionedStandby = "standby"

// holdOffUnversioned keeps such a meta node waiting for as long as this one leads.
func (n *Node) holdOffUnversioned(conn *rpc.Conn[unversionedWelcome, unversionedHello]) {
	defer conn.Close()
	first, err := conn.Receive()
	l := n.leader.Load()
	if err != nil || l == nil || first.Hello == nil || first.Hello.Role != unversionedStandby {
		return
	}
	conn.Send(unversionedWelcome{})
	env.WaitAny(n.env, env.Forever, l.loop.Done(), conn.Closed)
}
