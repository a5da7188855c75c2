package system

import (
	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/types"
)

// Recorded returns a context in which the relations of schema freshet show a recorded moment, as
// the superuser would have seen it in the default database.
func Recorded(snapshot *snapshot.Snapshot, status *protocol.Status) *Context {
	c := snapshot.Catalog()
	session := recordedSession{snapshot: snapshot, status: status}
	return new(NewContext(snapshot, c.FindDatabase(catalog.DefaultDatabase), nil, access.Of(c, catalog.RootID), session))
}

// recordedSession answers the questions that those relations ask of a session.
type recordedSession struct {
	Session
	snapshot *snapshot.Snapshot
	status   *protocol.Status
}

func (s recordedSession) ClusterStatus() (*protocol.Status, error) { return s.status, nil }

func (s recordedSession) ViewErrors(jobs []catalog.ID) (byJob [][]types.ErrorRow, err error) {
	for _, job := range jobs {
		failures, err := s.snapshot.CommittedViewErrors(job)
		if err != nil {
			return nil, err
		}
		byJob = append(byJob, failures)
	}
	return byJob, nil
}
