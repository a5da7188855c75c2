package protocol

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Add uploads changes to a table, and adds them and their keys to the write.
func (w *Write) Add(upload *storage.Upload, table *catalog.Relation, chunks []*types.Chunk, guarded bool) {
	chunks = slices.DeleteFunc(slices.Clone(chunks), func(c *types.Chunk) bool { return c.Rows == 0 })
	if len(chunks) == 0 {
		return
	}
	rows := upload.AddAppended(types.ChunksEncoder(chunks))
	w.Writes = append(w.Writes, state.TableWrite{Table: table.ID, Version: table.Version, Rows: rows})
	if hashes := keyHashes(table, chunks); len(hashes) > 0 {
		w.Keys = append(w.Keys, Keys{Table: table.ID, Hashes: hashes, Guarded: guarded})
	}
}

// keyHashes returns the sorted hashes of the keys that another writer could also write.
func keyHashes(table *catalog.Relation, chunks []*types.Chunk) []uint64 {
	key := make([]int, len(table.Layout.Key))
	for i, column := range table.Layout.Key {
		key[i] = column.Column
	}
	var all, hashes []uint64
	for _, chunk := range chunks {
		if freshRowIDs := chunk.Ops == nil && table.Conflict.Action == catalog.NoConflict; !freshRowIDs {
			hashes = types.Hash(hashes[:0], chunk.Select(key), chunk.Rows)
			all = append(all, hashes...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
