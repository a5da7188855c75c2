// Package snapshot reads the cluster's relations from the bucket: their rows at one epoch (Snapshot),
// and their changes in order (Feed).
//
// A snapshot holds the states that it reads, which keeps their objects from being collected until
// it is released. A feed holds nothing between calls. Neither is safe for concurrent use.
package snapshot

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/storage"
)

// ErrIndexDropped says to plan a statement again without the index.
var ErrIndexDropped = sqlerr.New(sqlerr.SerializationFailure, "could not serialize access: an index was dropped while this statement was using it")

// ErrReplaced says to plan a read again, on a new snapshot.
var ErrReplaced = sqlerr.New(sqlerr.SerializationFailure, "a materialized view was replaced, or a table rewritten, after this transaction's snapshot was taken").
	WithHint("Run the transaction again.")

// Snapshot reads relations at one epoch, which the first Pin or Await fixes, or else at the position
// that TryRecent does. One task uses it.
type Snapshot struct {
	env       env.Env
	store     *storage.Store
	chunkRows int
	// cluster is nil for a Detached snapshot.
	cluster *client.Cluster
	// base has everything acknowledged before the snapshot was taken.
	base *replica.Hold
	// later holds the newer states that Await had to wait for. Open scans may use any of them.
	later []*replica.Hold
	// epoch is 0 until it is fixed.
	epoch  state.Epoch
	recent recentReads
}

// Take returns a snapshot that sees everything acknowledged before the call. Release it.
func Take(cancel *env.Cancel, cluster *client.Cluster) (*Snapshot, error) {
	base, err := cluster.HoldLatest(cancel)
	if err != nil {
		return nil, err
	}
	return &Snapshot{env: cluster.Env(), store: cluster.Store(), chunkRows: cluster.ChunkRows(), cluster: cluster, base: base}, nil
}

// Release lets go of the snapshot's data. Its scans must be closed.
func (s *Snapshot) Release() {
	s.base.Release()
	for _, hold := range s.later {
		hold.Release()
	}
}

// Catalog returns the catalog as it was when the snapshot was taken.
func (s *Snapshot) Catalog() *catalog.Catalog { return s.base.Catalog }

// State returns the cluster's state as it was when the snapshot was taken, for system relations to show.
func (s *Snapshot) State() *state.State { return s.base.State }

// Creating reports whether a relation is still backfilling. If so it can only be dropped.
func (s *Snapshot) Creating(id catalog.ID) bool {
	job := s.base.Job(id)
	return job != nil && job.Backfill != nil || s.base.Mirroring(id)
}

// EstimateRows guesses how many rows a stored relation has.
func (s *Snapshot) EstimateRows(id catalog.ID) float64 {
	return float64(s.base.Tree(id, state.RelationTable).Entries())
}

// Pin fixes the epoch at the present, so that a transaction can go on to read any relation.
func (s *Snapshot) Pin(cancel *env.Cancel) error {
	if s.IsRecent() || len(s.recent.admitted) > 0 {
		return ErrNeedsEpoch
	}
	if s.epoch != 0 {
		return nil
	}
	s.epoch = s.takenAt()
	return s.advance(cancel, func(current *state.State) (state.Epoch, error) {
		if current.Epoch < s.epoch {
			return s.epoch, nil
		}
		return 0, nil
	})
}

// Await waits until the stored relations among these can be read at the snapshot's epoch.
//
// If the epoch is not yet fixed, it picks one that has every acknowledged write upstream of them.
// With lastCheckpoint it picks instead the newest that they have all committed.
func (s *Snapshot) Await(cancel *env.Cancel, relations []catalog.ID, lastCheckpoint bool) error {
	needed := s.epoch
	var stored []catalog.ID
	for _, id := range relations {
		if s.isStored(id) {
			stored = append(stored, id)
		}
	}
	switch {
	case len(stored) == 0:
		return nil
	case s.IsRecent():
		return s.coverRecent(stored)
	case len(s.recent.admitted) > 0:
		return ErrNeedsEpoch
	}
	if needed == 0 && !lastCheckpoint {
		settled, err := s.cluster.AwaitSinks(cancel, s.base.State, stored)
		if err != nil {
			return err
		}
		for _, job := range settled.Upstream(stored) {
			needed = max(needed, job.LastWrite)
		}
	}
	return s.advance(cancel, func(current *state.State) (state.Epoch, error) {
		if slices.ContainsFunc(stored, func(id catalog.ID) bool { return s.lostIndex(current, id) }) {
			return 0, ErrIndexDropped
		}
		oldest, newest, err := readable(current, stored, s.epoch, lastCheckpoint && s.epoch == 0)
		if taken := s.takenAt(); s.epoch == 0 && needed <= taken && taken < newest && newest < current.Epoch {
			// A job lags, and other relations may already have lost the epoch that it has reached.
			if since, _, err := readable(current, stored, taken, false); err == nil && since <= taken {
				oldest, newest = since, taken
			}
		}
		switch wanted := max(needed, oldest); {
		case err != nil:
			return 0, err
		case current != s.base.State && slices.ContainsFunc(current.Upstream(stored), s.replaced):
			return 0, ErrReplaced
		case s.epoch != 0 && s.epoch < oldest:
			return 0, rowstore.ErrHistoryGone
		case newest < wanted:
			return wanted, client.FailureUpstream(current, stored)
		case s.epoch == 0 && current.Catalog.Version != s.base.Catalog.Version:
			// Later rows may have committed together with DDL that the snapshot's catalog lacks.
			s.choose(max(wanted, min(newest, s.takenAt())))
		case s.epoch == 0:
			s.choose(newest)
		}
		return 0, nil
	})
}

// takenAt returns the last epoch that had writes when the snapshot was taken. Every relation stays readable
// at it until another is chosen.
func (s *Snapshot) takenAt() state.Epoch { return max(s.base.Epoch, s.base.Open) }

// choose fixes the epoch.
func (s *Snapshot) choose(epoch state.Epoch) {
	s.epoch = epoch
	s.base.ReadAt(epoch)
}

// lostIndex reports whether a relation is an index that has been dropped, while what it covered has not.
func (s *Snapshot) lostIndex(current *state.State, id catalog.ID) bool {
	if current.Job(id) != nil {
		return false
	}
	r := s.base.Catalog.Relation(id)
	return r != nil && r.Index != nil && current.Job(r.Index.Relation) != nil
}

// isStored reports whether a relation has a job. It may have been made after the snapshot was taken.
func (s *Snapshot) isStored(id catalog.ID) bool {
	if s.base.Catalog.Relation(id) != nil {
		return s.base.Job(id) != nil
	}
	return s.cluster.Current().Job(id) != nil
}

// replaced reports whether a job of a later state has another query, or rewritten rows, than it had in the snapshot's.
func (s *Snapshot) replaced(job *state.Job) bool {
	known := s.base.Job(job.ID)
	return known != nil && known.FirstFragment != job.FirstFragment
}

// readable returns the range of epochs at which all the relations can be read in a state. A tree may have
// several such ranges. This is the one around the chosen epoch or, if that is 0, the newest.
//
// A view further upstream is read only for its errors. If it has been replaced, its earlier errors are
// gone, which a read of the last checkpoint can do without if there were none.
func readable(current *state.State, relations []catalog.ID, chosen state.Epoch, lastCheckpoint bool) (oldest, newest state.Epoch, err error) {
	frontiers := current.Frontiers()
	newest = current.Epoch
	for _, id := range relations {
		job := current.Job(id)
		if job == nil {
			return 0, 0, sqlerr.New(sqlerr.UndefinedTable, "a relation was dropped while this statement was using it")
		}
		newest = min(newest, frontiers.Of(job))
	}
	around := cmp.Or(chosen, newest)
	for _, id := range relations {
		oldest = max(oldest, current.Job(id).RowsAt(around).ReadableSince(around))
	}
	for _, job := range current.Upstream(relations) {
		if lastCheckpoint && newest < job.Start && !job.FailedAt(newest) && !slices.Contains(relations, job.ID) {
			continue
		}
		oldest = max(oldest, job.Tree(state.ErrorTable).ReadableSince(around))
		// A table is empty before its start, but a view would not equal its query. A mirror may have been replaced.
		if r := current.Catalog.Relation(job.ID); r.Kind != catalog.Table || r.Mirror != nil {
			oldest = max(oldest, job.Start)
		}
	}
	return oldest, newest, nil
}

// advance moves the snapshot on to the first state for which pending returns 0, as in client.AwaitState.
func (s *Snapshot) advance(cancel *env.Cancel, pending func(*state.State) (state.Epoch, error)) error {
	if epoch, err := pending(s.Newest()); epoch == 0 && err == nil {
		return nil
	}
	hold, err := s.cluster.AwaitState(cancel, pending)
	if err == nil {
		s.later = append(s.later, hold)
	}
	return err
}

// Newest returns the last state that the snapshot has had to wait for, or else the one that it was taken in.
func (s *Snapshot) Newest() *state.State {
	if n := len(s.later); n > 0 {
		return s.later[n-1].State
	}
	return s.base.State
}

// Tree returns a job's table from the newest held state that has the job.
func (s *Snapshot) Tree(id catalog.ID, table state.TableID) *storage.Tree {
	for i := len(s.later) - 1; i >= 0; i-- {
		if job := s.later[i].Job(id); job != nil && !s.replaced(job) {
			return s.treeOf(job, table)
		}
	}
	if job := s.base.Job(id); job != nil {
		return s.treeOf(job, table)
	}
	return nil
}

// treeOf returns a job's table as it is read at the snapshot's epoch, which may be before a truncation.
func (s *Snapshot) treeOf(job *state.Job, table state.TableID) *storage.Tree {
	if table == state.RelationTable && s.epoch != 0 {
		return job.RowsAt(s.epoch)
	}
	return job.Tree(table)
}
