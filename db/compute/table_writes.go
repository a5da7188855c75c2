package compute

import (
	"encoding/binary"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/stream"
	"github.com/freshet-db/freshet/db/types"
)

// tableWrite is what an actor writes to one table in one checkpoint.
type tableWrite struct {
	table  *catalog.Relation
	chunks []*types.Chunk
}

// write adds whole rows to the transaction that commits with the checkpoint. They are applied as a
// client's are: an Insert obeys the conflict action, an UpdateInsert overwrites, and deletes go by key.
func (s *share) write(table *catalog.Relation, rows *types.Chunk) {
	for i := range s.writes {
		if s.writes[i].table.ID == table.ID {
			s.writes[i].chunks = append(s.writes[i].chunks, rows)
			return
		}
	}
	s.writes = append(s.writes, tableWrite{table, []*types.Chunk{rows}})
}

// rowIDs numbers the rows that a table's own job writes to it. They are negative, and so none is
// a client's, and end in the actor's index.
type rowIDs struct {
	counters stream.Table
	actor    byte
	// used is negative until it has been loaded.
	used int64
}

func (r *rowIDs) key() []byte { return []byte{0, 0, r.actor} }

func (r *rowIDs) next(rows int) (*types.Vector, error) {
	if r.used < 0 {
		stored, _, err := r.counters.Get(r.key())
		if err != nil {
			return nil, err
		}
		r.used, _ = binary.Varint(stored)
	}
	ids := types.NewVector(types.Int64, rows)
	for range rows {
		r.used++
		ids.Ints = append(ids.Ints, -(r.used<<8 | int64(r.actor)))
	}
	return ids, nil
}

func (r *rowIDs) checkpoint() {
	if r.used > 0 {
		r.counters.Put(r.key(), binary.AppendVarint(nil, r.used))
	}
}
