package client

import (
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
)

// Sessions is a frontend's SQL sessions. Its methods do not block.
type Sessions interface {
	Activities() []protocol.Activity
	// Interrupt reports whether the session is among them.
	Interrupt(protocol.Interrupt) bool
}

type noSessions struct{}

func (noSessions) Activities() []protocol.Activity   { return nil }
func (noSessions) Interrupt(protocol.Interrupt) bool { return false }

// ShareSessions shows a frontend's sessions to the other frontends, and lets those interrupt them.
func (c *Cluster) ShareSessions(sessions Sessions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions = sessions
}

func (c *Cluster) ownSessions() Sessions {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions == nil {
		return noSessions{}
	}
	return c.sessions
}

// Activities implements replica.Frontend.
func (l *link) Activities() []protocol.Activity { return l.cluster.ownSessions().Activities() }

// Status asks the leader how nodes and jobs are doing. The sessions of other frontends are as of
// their last heartbeats, and this frontend's are current.
func (c *Cluster) Status(cancel *env.Cancel) (*protocol.Status, error) {
	reply, err := c.ask(cancel, protocol.Request{Status: true})
	if err != nil {
		return nil, err
	}
	for i, node := range reply.Status.Nodes {
		if node.ID == reply.Status.Asker {
			reply.Status.Nodes[i].Activities = c.ownSessions().Activities()
		}
	}
	return reply.Status, nil
}

// Interrupt passes a request to whichever frontend has the session, and reports whether one is known to.
func (c *Cluster) Interrupt(cancel *env.Cancel, request protocol.Interrupt) (bool, error) {
	if c.ownSessions().Interrupt(request) {
		return true, nil
	}
	status, err := c.Status(cancel)
	if err != nil {
		return false, err
	}
	isTarget := func(a protocol.Activity) bool { return a.ProcessID == request.ProcessID }
	hasTarget := func(node protocol.NodeStatus) bool { return slices.ContainsFunc(node.Activities, isTarget) }
	if !slices.ContainsFunc(status.Nodes, hasTarget) {
		return false, nil
	}
	l, err := c.connected(cancel)
	if err == nil {
		l.session.Send(protocol.ToMeta{Interrupt: &request})
	}
	return err == nil, err
}
