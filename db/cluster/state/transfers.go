package state

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/storage"
)

// Transfer is how far a courier has got with a sink, a CDC source or a table that mirrors one.
type Transfer struct {
	ID      catalog.ID `cbor:"ID"`
	Version uint64     `cbor:"Version"`
	// Position is the last key of a sink's log that has been delivered, or the upstream position
	// through which a CDC source or table is complete. It is 0 until the source has its slot, or
	// the table its snapshot.
	Position uint64 `cbor:"Position,omitempty"`
	// Written is the last position that a sink stored in its target.
	Written uint64 `cbor:"Written,omitempty"`
	// Ready says that what there was at the relation's creation has been carried over.
	Ready bool  `cbor:"Ready,omitempty"`
	Rows  int64 `cbor:"Rows,omitempty"`
	// AsOfMicros is the upstream time through which a CDC source is complete, and LagMicros how
	// long it took to become so.
	AsOfMicros int64 `cbor:"AsOfMicros,omitempty"`
	LagMicros  int64 `cbor:"LagMicros,omitempty"`
	// Failure is why the transfer is not moving.
	Failure *sqlerr.Error `cbor:"Failure,omitempty"`
	// Remains is set once a CDC source has been dropped, until its slot is gone too.
	Remains *Remains `cbor:"Remains,omitempty"`
	// Finished, in an op, ends the transfer.
	Finished bool `cbor:"Finished,omitempty"`
}

// Advance is the op of a courier. Each transfer takes the place of the one with its ID and Version,
// and raises the version, which fences any other courier.
type Advance struct {
	Transfers []Transfer `cbor:"Transfers"`
	// Rejected is added to RejectedTable.
	Rejected []storage.SST `cbor:"Rejected,omitempty"`
}

// Remains is what it takes to clean up after a dropped relation.
type Remains struct {
	// Catalog holds only that relation and its secrets.
	Catalog *catalog.Catalog `cbor:"Catalog"`
	Since   Epoch            `cbor:"Since"`
}

// Transfer returns a relation's transfer, or nil.
func (s *State) Transfer(id catalog.ID) *Transfer {
	if i, ok := s.searchTransfers(id); ok {
		return s.Transfers[i]
	}
	return nil
}

func (s *State) searchTransfers(id catalog.ID) (int, bool) {
	return slices.BinarySearchFunc(s.Transfers, id, func(t *Transfer, id catalog.ID) int { return cmp.Compare(t.ID, id) })
}

// Mirrors returns the transfers of the tables that follow a CDC source.
func (s *State) Mirrors(source catalog.ID) (mirrors []*Transfer) {
	for _, t := range s.Transfers {
		if r := s.Catalog.Relation(t.ID); r != nil && r.Mirror != nil && r.Mirror.Source == source {
			mirrors = append(mirrors, t)
		}
	}
	return mirrors
}

// Mirroring reports whether a table has yet to catch up with the upstream one that it mirrors.
func (s *State) Mirroring(id catalog.ID) bool {
	t := s.Transfer(id)
	return t != nil && !t.Ready && t.Remains == nil && s.Catalog.Relation(id).Mirror != nil
}

// Delivers reports whether a courier takes the changes of a job's next commit.
func (s *State) Delivers(job *Job) bool {
	delivery := s.Catalog.Relation(job.ID).Delivery
	return delivery != nil && (job.Backfill == nil || !delivery.SkipSnapshot)
}

// logKey returns the key in a job's log of the commit that it is making. That is the epoch, but a
// sink also logs the commits of its backfill, which share one. Those go by their checkpoints' numbers.
func (j *Job) logKey(commit *Commit) Epoch {
	if j.Backfill != nil {
		return Epoch(j.Checkpoint + 1)
	}
	return commit.Epoch
}

// EpochOfKey returns the epoch of an entry of the job's log.
func (j *Job) EpochOfKey(key Epoch) Epoch { return max(key, j.Start) }

// alterTransfers starts and ends transfers to suit a change that has been applied to the catalog.
func (s *State) alterTransfers(before *catalog.Catalog, change *catalog.Change) {
	s.Transfers = slices.Clone(s.Transfers)
	for _, r := range change.Relations {
		if i, exists := s.searchTransfers(r.ID); !exists && r.HasTransfer() {
			s.Transfers = slices.Insert(s.Transfers, i, &Transfer{ID: r.ID})
		}
	}
	for _, id := range change.Drop {
		switch i, exists := s.searchTransfers(id); {
		case !exists:
		case before.Relation(id).IsCDCSource() && !before.Relation(id).Job.Paused: // a restored one has yet to claim its slot
			remains := &Remains{Catalog: before.Excerpt(before.Relation(id)), Since: s.Epoch}
			s.Transfers[i] = &Transfer{ID: id, Version: s.Transfers[i].Version + 1, Remains: remains}
		default:
			s.Transfers = slices.Delete(s.Transfers, i, i+1)
		}
	}
}

func (s *State) advance(op *Advance) {
	s.Transfers, s.Rejected = slices.Clone(s.Transfers), s.Rejected.Add(op.Rejected)
	for _, t := range op.Transfers {
		i, _ := s.searchTransfers(t.ID)
		t.Version++
		if t.Finished {
			s.Transfers = slices.Delete(s.Transfers, i, i+1)
			continue
		}
		s.Transfers[i] = &t
		s.trimLogs([]catalog.ID{t.ID})
	}
}

// delivered returns the key through which no courier needs a job's log.
func (s *State) delivered(job *Job) Epoch {
	if t := s.Transfer(job.ID); t != nil && s.Catalog.Relation(job.ID).Delivery != nil {
		return Epoch(t.Position)
	}
	return job.Epoch
}
