package txn

import (
	"github.com/freshet-db/freshet/db/catalog"
)

// Reads remembers the tables that a transaction has read, each as it was the first time. A migration that goes on
// to drop or alter one counts on having seen all its rows. The zero value is empty.
//
// A rollback to a savepoint forgets nothing, since the client still knows what it read.
type Reads struct {
	noted  map[catalog.ID]bool
	tables []catalog.LastWrite
}

// Note records a read of a relation in a snapshot. To read a view or an index is to read the tables under it.
func (r *Reads) Note(from *Snapshot, id catalog.ID) {
	relation := from.Catalog().Relation(id)
	if relation == nil || r.noted[id] {
		return
	}
	if r.noted == nil {
		r.noted = map[catalog.ID]bool{}
	}
	r.noted[id] = true
	switch job := from.State().Job(id); {
	case relation.Index != nil:
		r.Note(from, relation.Index.Relation)
	case relation.Kind != catalog.Table:
		for _, input := range relation.DependsOn {
			r.Note(from, input)
		}
	case job != nil:
		r.tables = append(r.tables, catalog.LastWrite{Table: id, Epoch: uint64(job.LastWrite)})
	}
}

// Altered returns the last write that was seen of each table that the catalog own drops, renames or alters.
func (r *Reads) Altered(committed, own *catalog.Catalog) (seen []catalog.LastWrite) {
	for _, read := range r.tables {
		before, after := committed.Relation(read.Table), own.Relation(read.Table)
		if before != nil && (after == nil || after.AlteredSince(before)) {
			seen = append(seen, read)
		}
	}
	return seen
}
