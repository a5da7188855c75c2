package replica

import (
	"slices"
	"sync"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
)

// Conn is a follower's end of its connection to the leader.
type Conn = rpc.Conn[protocol.ToMeta, protocol.FromMeta]

// Session is one connection to one leader. It is safe for concurrent use.
type Session struct {
	ID     protocol.SessionID
	Closed *env.Cancel
	conn   *Conn

	mu         sync.Mutex
	nextUpload uint64
	uploading  []uint64
}

// Send queues a message for the leader.
func (s *Session) Send(message protocol.ToMeta) { s.conn.Send(message) }

// NewObject names an object to upload, and keeps garbage collection away from it. Call release
// once any of these is true:
//
//   - The leader has been sent the object in a message that it acts on at once, such as a StepDone.
//   - The leader has answered the Request that had it.
//   - The leader will never hear of it.
func (s *Session) NewObject() (name string, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.nextUpload
	s.nextUpload++
	s.uploading = append(s.uploading, n)
	return s.ID.ObjectName(n), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.uploading = slices.DeleteFunc(s.uploading, func(other uint64) bool { return other == n })
	}
}

// sendHeartbeat sends under the lock, so that the heartbeat precedes any message about an upload from its NextUpload on.
func (s *Session) sendHeartbeat(beat *protocol.Heartbeat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	beat.Uploading = slices.Clone(s.uploading)
	beat.NextUpload = s.nextUpload
	s.Send(protocol.ToMeta{Heartbeat: beat})
}
