package meta

import (
	"cmp"
	"errors"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/journal"
	"github.com/freshet-db/freshet/db/rpc"
)

// takeoverDelay is how long a leader may be unreachable before a standby stands for election.
const takeoverDelay = time.Second

// errOtherVersion says that a process runs at the leader's address, but cannot be asked whether it leads.
var errOtherVersion = errors.New("the leader speaks another protocol version")

// campaign waits until the leader that the log names is gone, then tries once to succeed it.
func (n *Node) campaign(stop *env.Cancel) (*leader, error) {
	loaded := journal.Loaded{Log: state.OpenLog(n.env, n.bucket)}
	var err error
	loaded.State, loaded.Entries, err = state.Load(loaded.Log)
	if err != nil {
		return nil, err
	}
	// While this node waited, another may have been elected. Then it waits for that one.
	for outlived := uint64(0); loaded.State.Leader.Term != outlived; {
		watched := loaded.State.Leader
		switch err := n.outlive(stop, watched); {
		case err == nil:
			outlived = watched.Term
		case !errors.Is(err, errOtherVersion):
			return nil, err
		}
		if err := loaded.CatchUp(); err != nil {
			return nil, err
		}
	}
	var marker string
	if n.endpoint.Address() != "" {
		marker, err = n.findMarker()
		if err != nil {
			return nil, err
		}
	}
	l := newLeader(n, loaded, marker)
	return l, l.takeOver(stop)
}

// outlive returns nil once a leader has resigned or stayed out of reach. A leader of another version
// is alive all the same: after a pause, that gives errOtherVersion.
func (n *Node) outlive(stop *env.Cancel, other state.Leader) error {
	if other.Resigned || other.Address == "" || other.Address == n.endpoint.Address() {
		return nil
	}
	hello := protocol.Hello{Role: protocol.Standby, Address: n.endpoint.Address(), Process: n.identity.Process}
	for seen := n.env.Monotonic(); n.env.Monotonic()-seen < takeoverDelay; {
		conn, _, err := replica.Greet(n.env, stop, n.endpoint, other.Address, hello)
		_, otherVersion := errors.AsType[*rpc.VersionError](err)
		switch {
		case err == nil && n.endpoint.Address() == "":
			conn.Close()
			return ErrClusterRuns
		case otherVersion && n.endpoint.Address() == "":
			return ErrClusterRuns
		case otherVersion:
			return cmp.Or(env.Pause(n.env, stop, takeoverDelay), errOtherVersion)
		case err == nil:
			n.standBy(stop, conn, other.Address)
			seen = n.env.Monotonic()
		}
		if err := env.Pause(n.env, stop, takeoverDelay/4); err != nil {
			return err
		}
	}
	return nil
}

// standBy returns once the session with a leader has ended.
func (n *Node) standBy(stop *env.Cancel, conn *replica.Conn, address string) {
	defer conn.Close()
	n.env.Log().Info("standing by", "leader", address)
	n.standingBy.Store(true)
	env.WaitAny(n.env, env.Forever, conn.Closed, stop)
	n.standingBy.Store(false)
}
