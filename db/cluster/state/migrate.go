package state

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/sql/planversion"
	"github.com/freshet-db/freshet/storage"
)

// migrated returns a loaded state with what earlier releases left out of it filled in. The store
// gets the result with its next snapshot. A job that only a newer release can run is storage.ErrNewerFormat.
func (s *State) migrated() (*State, error) {
	next := *s
	next.Jobs = slices.Clone(s.Jobs)
	for _, job := range s.Jobs {
		if !job.Plan.Stamped {
			next.edit(job.ID).Plan = planversion.Migrated(job.Plan)
		} else if newer := planversion.Compare(job.Plan).Newer; len(newer) > 0 {
			return nil, fmt.Errorf("%w: job %d needs a later version of %q", storage.ErrNewerFormat, job.ID, newer[0])
		}
	}
	return &next, nil
}
