package meta

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
)

type followerConn = rpc.Conn[protocol.FromMeta, protocol.ToMeta]

// A session is one connected role instance.
type session struct {
	protocol.Hello
	id     protocol.SessionID
	conn   *followerConn
	joined time.Duration
	beat   *protocol.Heartbeat
	// transfers are those that a compute node has been dealt.
	transfers []catalog.ID
}

type sessions struct {
	// all is in order of joining.
	all    []*session
	opened uint64
}

func (s *sessions) withRole(role protocol.Role) []*session {
	return slices.DeleteFunc(slices.Clone(s.all), func(other *session) bool { return other.Role != role })
}

// serve posts a connection's messages as events, until it or the term ends.
func (l *leader) serve(conn *followerConn) {
	var s *session
	for env.WaitAny(l.env, env.Forever, &l.done, &conn.Inbox, conn.Closed) == 1 {
		messages := conn.Inbox.Drain()
		if s == nil {
			if messages[0].Hello == nil {
				return
			}
			joining := &session{Hello: *messages[0].Hello, conn: conn}
			l.events.Put(func() { l.welcome(joining) })
			s = joining
		}
		l.events.Put(func() {
			for _, message := range messages {
				l.handle(s, message)
			}
		})
	}
	if s != nil {
		l.events.Put(func() { l.farewell(s) })
	}
}

func (l *leader) welcome(s *session) {
	// A process that has reconnected has given up on its earlier session.
	for _, earlier := range l.sessions.withRole(s.Role) {
		if s.Address != "" && earlier.Address == s.Address {
			earlier.conn.Close()
			l.farewell(earlier)
		}
	}
	if !l.space.readOnly {
		l.pardon(s)
	}
	l.sessions.opened++
	s.id = protocol.SessionID{Term: l.head.Leader.Term, Number: l.sessions.opened, Salt: l.env.Random()}
	s.joined, s.beat = l.now, &protocol.Heartbeat{}
	l.sessions.all = append(l.sessions.all, s)
	welcome := &protocol.Welcome{Session: s.id, Marker: l.marker}
	if s.Role.ReadsState() {
		welcome.State = l.durable
	}
	s.conn.Send(protocol.FromMeta{Welcome: welcome})
	if !s.conn.Local() {
		l.recordNode(protocol.NodeJoined, s, "joined")
	}
	if s.Role == protocol.Compute {
		l.runs.rebalanceAt = l.now + settleTime
	}
}

func (l *leader) farewell(s *session) {
	i := slices.Index(l.sessions.all, s)
	if i < 0 {
		return
	}
	l.sessions.all = slices.Delete(l.sessions.all, i, i+1)
	if !s.conn.Local() {
		l.recordNode(protocol.NodeLost, s, fmt.Sprint("left: ", s.conn.Closed.Err()))
	}
	l.stopRunsOn(s)
	if s.Role == protocol.Compute {
		l.runs.rebalanceAt = l.now + settleTime
	}
	l.abandonTasksOf(s)
	l.forgetWaitingWritesOf(s)
	if !l.space.readOnly {
		l.dropUnfinished(func(job *state.Job) bool { return l.writes.creators[job.ID] == s })
	}
}

func (l *leader) handle(s *session, message protocol.ToMeta) {
	switch {
	case !slices.Contains(l.sessions.all, s):
		// Its objects are no longer protected, so nothing that it says may be committed.
	case l.space.readOnly && l.handleReadOnly(s, message):
	case message.Request != nil:
		l.handleRequest(s, message.Request)
	case message.Hurry != 0:
		l.journal.hurried = true
		l.epochs.awaited = max(l.epochs.awaited, message.Hurry)
	case message.Pulse:
		l.epochs.pulse = true
	case message.Release != 0:
		l.dropTransient(message.Release)
	case message.Heartbeat != nil:
		s.beat = message.Heartbeat
	case message.Interrupt != nil:
		for _, frontend := range l.sessions.withRole(protocol.Frontend) {
			frontend.conn.Send(protocol.FromMeta{Interrupt: message.Interrupt})
		}
	case message.Progress != nil:
		l.handleProgress(message.Progress)
	case message.Source != nil:
		l.noteSource(*message.Source)
	case message.StepDone != nil:
		l.handleStepDone(s, message.StepDone)
	case message.Failed != nil:
		l.handleFailed(message.Failed)
	case message.TaskDone != nil:
		l.handleTaskDone(message.TaskDone)
	}
}

func (l *leader) broadcast(entry *protocol.Entry) {
	for _, s := range l.sessions.all {
		if s.Role.ReadsState() {
			s.conn.Send(protocol.FromMeta{Entry: entry})
		}
	}
}
