package record

import (
	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/frontend/system"
	"github.com/freshet-db/freshet/db/types"
)

// recordedSession answers the two questions that the relations of schema freshet ask of a session. The
// embedded interface is nil: they call none of its other methods.
type recordedSession struct {
	system.Session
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

// systemContext returns a context in which the system relations show the frame, as the superuser would
// have seen it in the default database.
func (f *Frame) systemContext() system.Context {
	from := f.snapshot()
	c := from.Catalog()
	session := recordedSession{snapshot: from, status: f.status}
	return system.NewContext(from, c, c.FindDatabase(catalog.DefaultDatabase), nil, access.Of(c, catalog.RootID), session)
}
