package cdc

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/transfer"
	"github.com/freshet-db/freshet/db/types"
)

// storedRows reads a mirror's table with all that has been committed to it, and nothing that is pending.
// It keeps one snapshot of the cluster from its first scan until it is released.
type storedRows struct {
	attempt  *transfer.Attempt
	table    *catalog.Relation
	snapshot *snapshot.Snapshot
}

func (s *storedRows) scan(columns []int, ranges []rowstore.Range, visit func(*types.Chunk) error) error {
	if s.snapshot == nil {
		if err := s.takeSnapshot(); err != nil {
			return err
		}
	}
	rows := s.snapshot.Scan(s.table, columns, ranges)
	defer rows.Close()
	for {
		chunk, err := rows.Next()
		if chunk == nil || err != nil {
			return err
		}
		if err := visit(chunk); err != nil {
			return err
		}
	}
}

func (s *storedRows) takeSnapshot() (err error) {
	a := s.attempt
	s.snapshot, err = snapshot.Take(a.Stop, a.Cluster)
	if err != nil {
		return err
	}
	err = s.snapshot.Await(a.Stop, []catalog.ID{s.table.ID}, false)
	// A table that has been dropped must neither read as empty nor count as a failure of its source.
	if sqlerr.Is(err, sqlerr.UndefinedTable) || s.snapshot.Catalog().Relation(s.table.ID) == nil {
		return transfer.ErrOutdated
	}
	return err
}

// release lets go of the snapshot, so that the next scan takes a new one.
func (s *storedRows) release() {
	if s.snapshot != nil {
		s.snapshot.Release()
		s.snapshot = nil
	}
}
