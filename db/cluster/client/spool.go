package client

import (
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
)

// A Spool uploads the writes of one PendingBatch piece by piece, so that they need not all fit in memory.
// Their keys are not sent, so they conflict with no other writer's. One task uses it, and closes it.
type Spool struct {
	cluster *Cluster
	// link is the session that the objects belong to. No other can commit them.
	link     *link
	writes   []state.TableWrite
	releases []func()
}

// NewSpool returns an empty spool.
func (c *Cluster) NewSpool() *Spool { return &Spool{cluster: c} }

// Add uploads a write, which follows those that were added before.
func (s *Spool) Add(cancel *env.Cancel, write Write) error {
	l, err := s.connected(cancel)
	if err != nil {
		return err
	}
	u := l.newUploader(cancel)
	s.releases = append(s.releases, u.release)
	request, err := u.finish(PendingBatch{Writes: []Write{write}})
	if err != nil {
		return err
	}
	s.writes = append(s.writes, request.Writes...)
	return nil
}

func (s *Spool) connected(cancel *env.Cancel) (_ *link, err error) {
	if s.link == nil {
		s.link, err = s.cluster.connected(cancel)
	} else if s.link.session.Closed.Err() != nil {
		err = protocol.ErrSuperseded
	}
	return s.link, err
}

// handOver puts the writes before those of a request that is about to be sent. The result adds the
// spool's objects to what a function releases, since they must outlive the request even if its sender does not.
func (s *Spool) handOver(request *protocol.Write, release func()) (releaseAll func()) {
	request.Writes = slices.Concat(s.writes, request.Writes)
	sent := Spool{releases: append(s.releases, release)}
	s.writes, s.releases = nil, nil
	return sent.Close
}

// Close lets the objects that have not been sent to the leader be collected.
func (s *Spool) Close() {
	for _, release := range s.releases {
		release()
	}
	s.releases = nil
}
