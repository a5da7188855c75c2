package term

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
)

// Conn is the leader's end of a session's connection.
type Conn interface {
	// Send queues a message, and never blocks.
	Send(protocol.FromMeta)
	// Local reports whether the role runs in the leader's own process.
	Local() bool
	Close()
	// Err returns why the connection has ended, or nil while it lasts.
	Err() error
}

// Session is one connected role. Sessions are compared by pointer.
type Session struct {
	protocol.Hello
	ID   protocol.SessionID
	Conn Conn
	// Joined is the monotonic time at which the leader welcomed it.
	Joined time.Duration
	// Heartbeat is the latest, or an empty one before the first.
	Heartbeat *protocol.Heartbeat
}

// Reply sends the answer to one of the session's requests.
func (s *Session) Reply(reply protocol.Reply) { s.Conn.Send(protocol.FromMeta{Reply: &reply}) }

// Sessions lists sessions in order of joining.
type Sessions []*Session

// WithRole returns a new list of the sessions that have a role.
func (all Sessions) WithRole(role protocol.Role) Sessions {
	return slices.DeleteFunc(slices.Clone(all), func(s *Session) bool { return s.Role != role })
}

// Send sends every session the same message.
func (all Sessions) Send(message protocol.FromMeta) {
	for _, s := range all {
		s.Conn.Send(message)
	}
}
