package state

import (
	"fmt"

	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/planversion"
	"github.com/freshet-db/freshet/storage"
)

// migrated returns a loaded state with what earlier releases left out of it filled in. The store
// gets the result with its next snapshot. A view or a job that needs a newer release is storage.ErrNewerFormat.
func (s *State) migrated() (*State, error) {
	for _, r := range s.Catalog.Relations {
		if r.Query == nil {
			continue
		}
		if err := logical.CheckStored(r.Query); err != nil {
			return nil, err
		}
	}
	jobs := s.Jobs()
	for i, job := range jobs {
		loaded := new(*job)
		jobs[i] = loaded
		if !job.Plan.Stamped {
			loaded.Plan = planversion.Migrated(job.Plan)
		}
		changes := planversion.Compare(loaded.Plan)
		if len(changes.Newer) > 0 {
			return nil, fmt.Errorf("%w: job %d needs a later version of %q", storage.ErrNewerFormat, job.ID, changes.Newer[0])
		}
		loaded.Outdated = changes.Outdated()
	}
	e := editCopyOf(s)
	e.setJobs(jobs)
	return e.finish(), nil
}
