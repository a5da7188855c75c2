package meta

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
)

const maxEvents = 500

// An eventLog keeps a term's latest events for the status, oldest first.
type eventLog struct {
	env      env.Env
	latest   []protocol.Event
	recorded int64
}

// record gives an event its id and time, logs it and keeps it.
func (e *eventLog) record(event protocol.Event) {
	e.recorded++
	event.ID = e.recorded
	event.AtMicros = e.env.Now().UnixMicro()
	switch event.Kind {
	case protocol.JobFailed, protocol.StoreFailed:
		e.env.Log().Warn(event.Message)
	case protocol.JobCreated:
		e.env.Log().Debug(event.Message)
	default:
		e.env.Log().Info(event.Message)
	}
	if len(e.latest) == maxEvents {
		e.latest = e.latest[1:]
	}
	e.latest = append(e.latest, event)
}

// recordNode records that a role in another process has joined or left.
func (e *eventLog) recordNode(kind protocol.EventKind, s *term.Session, what string) {
	if !s.Conn.Local() {
		e.record(protocol.Event{Kind: kind, Role: s.Role, Listen: s.Listen, Message: fmt.Sprintf("%s %s %s", s.Role, s.Listen, what)})
	}
}

func (e *eventLog) lastError(job catalog.ID) *protocol.Event {
	for _, event := range slices.Backward(e.latest) {
		if event.Job == job && event.Kind == protocol.JobFailed {
			return &event
		}
	}
	return nil
}

// status returns how nodes and jobs are doing, for the session with this number. It changes nothing.
func (l *leader) status(asker uint64) *protocol.Status {
	self := l.node.identity
	status := &protocol.Status{
		AtMicros: l.env.Now().UnixMicro(),
		Asker:    int(asker),
		Nodes:    []protocol.NodeStatus{{Role: protocol.Leader, Process: self.Process, Usage: self.Usage()}},
		Jobs:     l.scheduler.JobStatuses(),
		Events:   slices.Clone(l.events.latest),
	}
	for _, s := range l.sessions {
		status.Nodes = append(status.Nodes, protocol.NodeStatus{
			ID: int(s.ID.Number), Role: s.Role, Address: s.Address, Process: s.Process,
			Usage: s.Heartbeat.Usage, Activities: s.Heartbeat.Activities,
		})
	}
	for i, job := range status.Jobs {
		status.Jobs[i].LastError = l.events.lastError(job.ID)
	}
	return status
}

// StatusBetweenTasks returns the status that a frontend would be sent, or nil if the node does not lead.
// It sends no message and changes nothing. It reads what the leader's task owns without a lock, so no
// task of the process may run during the call.
func (n *Node) StatusBetweenTasks() *protocol.Status {
	if l := n.leader.Load(); l != nil {
		return l.status(0)
	}
	return nil
}
