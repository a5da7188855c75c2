package upkeep

import (
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/meta/term"
)

// A reader that holds an old state keeps every object that may have been in it. Listings alone would not tell those
// from the ones uploaded soon after, since they can be far apart. Heartbeats do, to within their interval.

// An uploadMark says that no state up to an index refers to a session's uploads from some number on.
type uploadMark struct {
	session     protocol.SessionID
	from, index uint64
}

// NoteHeartbeat takes in a session's new heartbeat. The uploads that it had yet to name can reach the leader only
// in its later messages, so they are in no state that is durable now.
func (c *Collector) NoteHeartbeat(s *term.Session) {
	mark := uploadMark{session: s.ID, from: s.Heartbeat.NextUpload, index: c.host.Durable().Index}
	for i, earlier := range slices.Backward(c.marks) {
		if earlier.session != s.ID {
			continue
		}
		if earlier.from == mark.from {
			c.marks[i] = mark
			return
		}
		break
	}
	c.marks = append(c.marks, mark)
}

// bornAfter returns an index up to which no state refers to an object that the previous listing did not have.
func (c *Collector) bornAfter(name string) uint64 {
	id, n, _ := protocol.ParseObjectName(name)
	for _, mark := range slices.Backward(c.marks) {
		if mark.session == id && mark.from <= n {
			return max(mark.index, c.listedAt)
		}
	}
	return c.listedAt
}

// forgetMarks drops the marks that say no more than the last listing does.
func (c *Collector) forgetMarks() {
	c.marks = slices.DeleteFunc(c.marks, func(mark uploadMark) bool { return mark.index <= c.listedAt })
}
