package meta

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sqlerr"
)

type followerConn = rpc.Conn[protocol.FromMeta, protocol.ToMeta]

// serve posts a connection's messages as events, until it or the term ends. It runs in the
// connection's own task.
func (l *leader) serve(conn *followerConn) {
	const hasMessages = 1 // the position of the inbox below
	var s *term.Session
	for env.WaitAny(l.env, env.Forever, l.loop.Done(), &conn.Inbox, conn.Closed) == hasMessages {
		messages := conn.Inbox.Drain()
		if s == nil {
			if messages[0].Hello == nil {
				return
			}
			s = &term.Session{Hello: *messages[0].Hello, Conn: conn}
			messages = messages[1:]
			l.loop.Post(func() { l.join(s) })
		}
		l.loop.Post(func() {
			for _, message := range messages {
				l.handle(s, message)
			}
		})
	}
	if s != nil {
		l.loop.Post(func() { l.leave(s) })
	}
}

// join opens a session.
func (l *leader) join(s *term.Session) {
	// A process that has reconnected has given up on its earlier session.
	for _, earlier := range l.sessions.WithRole(s.Role) {
		if s.Address != "" && earlier.Address == s.Address {
			earlier.Conn.Close()
			l.leave(earlier)
		}
	}
	l.sessionsOpened++
	s.ID = protocol.SessionID{Term: l.journal.Head().Leader.Term, Number: l.sessionsOpened, Salt: l.env.Random()}
	s.Joined = l.loop.Now()
	s.Heartbeat = &protocol.Heartbeat{}
	l.sessions = append(l.sessions, s)

	welcome := &protocol.Welcome{Session: s.ID, Marker: l.marker}
	if s.Role.ReadsState() {
		welcome.State = l.journal.Durable()
		welcome.OpenTransactions = welcome.State.OpenTransactions
	}
	s.Conn.Send(protocol.FromMeta{Welcome: welcome})
	l.events.recordNode(protocol.NodeJoined, s, "joined")
	l.scheduler.SessionJoined(s)
}

// leave ends a session, unless it has ended already.
func (l *leader) leave(s *term.Session) {
	i := slices.Index(l.sessions, s)
	if i < 0 {
		return
	}
	l.sessions = slices.Delete(l.sessions, i, i+1)
	l.events.recordNode(protocol.NodeLost, s, fmt.Sprint("left: ", s.Conn.Err()))
	l.scheduler.SessionLeft(s)
	l.compaction.SessionLeft(s)
	l.gate.SessionLeft(s)
}

// handle passes a message to the part that it is for.
func (l *leader) handle(s *term.Session, message protocol.ToMeta) {
	readOnly := l.journal.ReadOnly()
	switch {
	case !slices.Contains(l.sessions, s):
		// Its objects are no longer protected, so nothing that it says may be committed.
	case readOnly && message.Hurry != 0:
		s.Conn.Send(protocol.FromMeta{ReadOnly: true})
	case readOnly && (message.Release != 0 || message.TaskDone != nil):
		// These would change the state. The next term drops the relation, or plans the task again.

	case message.Request != nil:
		l.handleRequest(s, message.Request)
	case message.Unlock != nil:
		l.gate.Unlock(s, *message.Unlock)
	case message.Heartbeat != nil:
		s.Heartbeat = message.Heartbeat
		l.collector.NoteHeartbeat(s)
	case message.Interrupt != nil:
		l.sessions.WithRole(protocol.Frontend).Send(protocol.FromMeta{Interrupt: message.Interrupt})

	case message.Hurry != 0:
		l.journal.Hurry()
		l.gate.Await(message.Hurry)
	case message.Pulse:
		l.journal.Hurry()
		l.gate.Pulse()
	case message.Release != 0:
		l.gate.DropTransient(message.Release)

	case message.Progress != nil:
		l.scheduler.HandleProgress(message.Progress)
	case message.Source != nil:
		l.scheduler.HandleSourceStatus(*message.Source)
	case message.Listed != nil:
		l.scheduler.HandleListed(message.Listed)
	case message.StepDone != nil:
		l.scheduler.HandleStepDone(s, message.StepDone)
	case message.Failed != nil:
		l.scheduler.HandleFailed(message.Failed)
	case message.TaskDone != nil:
		l.compaction.HandleTaskDone(message.TaskDone)

	default:
		l.env.Log().Error("a session sent a message that the leader does not handle", "role", s.Role, "address", s.Address)
		s.Conn.Close()
	}
}

func (l *leader) handleRequest(s *term.Session, request *protocol.Request) {
	switch {
	case request.Changes():
		l.gate.Handle(s, request)
	case request.Sequence != nil && l.gate.SequenceLocked(s, request.Sequence):
		s.Reply(protocol.Reply{ID: request.ID, Busy: &protocol.Busy{}})
	case request.Sequence != nil:
		l.counters.Handle(request.Sequence, func(answer *protocol.SequenceReply, err *sqlerr.Error) {
			s.Reply(protocol.Reply{ID: request.ID, Sequence: answer, Error: err})
		})
	case request.Lock != nil:
		l.gate.Lock(s, request)
	case request.Locks:
		s.Reply(protocol.Reply{ID: request.ID, Locks: l.gate.Locks()})
	case request.Status:
		s.Reply(protocol.Reply{ID: request.ID, Status: l.status(s.ID.Number)})
	default:
		// The asker is about to read, and needs to know that its replica is current.
		l.journal.WhenLeading(func() { s.Reply(protocol.Reply{ID: request.ID}) })
	}
}
