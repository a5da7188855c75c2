// Package sequence runs nextval and its kin for one session.
//
// The leader counts a sequence. One that the open transaction has created or restarted is unknown to the leader,
// and no other session can see it, so the session counts it, and the count commits with the catalog change.
package sequence

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
)

// Session is what a session remembers about sequences. The zero value is ready to use.
type Session struct {
	// current has the values of currval, and last the sequence of lastval.
	current map[catalog.ID]int64
	last    catalog.ID

	// drafts has the definitions that the open transaction has made.
	drafts []*catalog.Counter
	// counts has the positions of the generations that the open transaction has begun.
	counts map[uint64]catalog.Position
}

func (s *Session) remember(sequence *catalog.Relation, value int64) {
	if s.current == nil {
		s.current = map[catalog.ID]int64{}
	}
	s.current[sequence.ID] = value
}

// Discard forgets the values of currval and lastval.
func (s *Session) Discard() { s.current, s.last = nil, 0 }

// Draft records a definition that has yet to commit. restarted says that it begins a generation.
func (s *Session) Draft(counter *catalog.Counter, restarted bool) {
	s.drafts = append(s.drafts, counter)
	if !restarted {
		return
	}
	if s.counts == nil {
		s.counts = map[uint64]catalog.Position{}
	}
	s.counts[counter.Generation] = counter.Origin
}

// WithCounts returns a change that is about to commit, with its new generations as far as they have counted.
func (s *Session) WithCounts(change catalog.Change) *catalog.Change {
	change.Relations = slices.Clone(change.Relations)
	for i, r := range change.Relations {
		if r.Counter == nil {
			continue
		}
		if at, ours := s.counts[r.Counter.Generation]; ours {
			counted := *r
			counted.Counter = new(*r.Counter)
			counted.Counter.Origin = at
			change.Relations[i] = &counted
		}
	}
	return &change
}

// EndDrafts is called once the drafts have been sent to the leader, or rolled back.
func (s *Session) EndDrafts() { s.drafts, s.counts = nil, nil }

// Leader sends a request to the leader.
type Leader func(protocol.SequenceRequest) (*protocol.SequenceReply, error)

// ask has a request answered by whoever counts the sequence.
func (s *Session) ask(leader Leader, sequence *catalog.Relation, request protocol.SequenceRequest) (*protocol.SequenceReply, error) {
	counter := sequence.Counter
	at, ours := s.counts[counter.Generation]
	if !ours {
		request.Sequence = sequence.ID
		if slices.Contains(s.drafts, counter) {
			request.Steps = &counter.Steps
		}
		return leader(request)
	}
	reply := &protocol.SequenceReply{Position: at}
	if request.Set != nil {
		reply.Position = *request.Set
	}
	if request.Take > 0 {
		reply.Taken = counter.Steps.Next(at, request.Take)
	}
	if reply.Taken.Count > 0 {
		reply.Position = reply.Taken.End()
	}
	s.counts[counter.Generation] = reply.Position
	return reply, nil
}
