package client

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/storage"
)

// Rewrite is all the rows of a table in a new shape. They take the place of its stored rows.
type Rewrite struct {
	Table catalog.ID
	// EachBatch visits the entries of its tree. No two batches share a key.
	EachBatch func(visit func(*storage.Batch) error) error
	// ReadAt is the epoch at which the old rows were read.
	ReadAt state.Epoch
}

// addRewrite uploads the rows, and gives them to the table's job among some jobs.
func (u *uploader) addRewrite(r Rewrite, jobs []state.JobSpec) error {
	i := slices.IndexFunc(jobs, func(job state.JobSpec) bool { return job.ID == r.Table })
	invariant.Check(i >= 0, "client: a rewritten table has no new plan")
	rewrite := &state.Rewrite{Epoch: r.ReadAt}
	jobs[i].Rewrite = rewrite
	return r.EachBatch(func(batch *storage.Batch) error {
		if err := u.makeRoom(); err != nil {
			return err
		}
		ssts, err := u.open.AddBatch(batch, r.ReadAt)
		rewrite.SSTs = append(rewrite.SSTs, ssts...)
		return err
	})
}
