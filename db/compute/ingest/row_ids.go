package ingest

import (
	"encoding/binary"

	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// rowIDs numbers the rows that a table's own job writes to it. The ids are negative, so none is a
// client's, and their low byte is the actor's index, so none is another actor's.
//
// The counter is stored beside the offsets, under a key that no split has:
//
//	0 | 0 | actor  ->  ids used, as a varint
type rowIDs struct {
	counters opstate.Table
	actor    byte
	loaded   bool
	used     int64
}

func newRowIDs(counters opstate.Table, actor int) *rowIDs {
	return &rowIDs{counters: counters, actor: byte(actor)}
}

func (r *rowIDs) key() []byte { return []byte{0, 0, r.actor} }

// next returns new ids for so many rows.
func (r *rowIDs) next(rows int) (*types.Vector, error) {
	if !r.loaded {
		stored, _, err := r.counters.Get(r.key())
		if err != nil {
			return nil, err
		}
		r.used, _ = binary.Varint(stored) // 0 if nothing is stored
		r.loaded = true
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
