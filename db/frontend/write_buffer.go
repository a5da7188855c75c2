package frontend

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxWriteBytes bounds a transaction's writes, which are held in memory until it commits.
const maxWriteBytes = 1 << 30

var errTooManyWrites = sqlerr.New(sqlerr.ProgramLimitExceeded, "a transaction may write at most %d MiB", maxWriteBytes>>20).
	WithHint("Write the rows in several transactions.")

// writeBuffer holds a transaction's writes, in order.
type writeBuffer struct {
	writes []client.Write
	bytes  int
	// overlays index the first `indexed` writes. They are built only once the transaction reads.
	overlays  map[catalog.ID]*overlay
	indexed   int
	claimants claimants
	// unfit, if set, is why the writes no longer fit their tables.
	unfit error
}

func sizeBytes(writes []client.Write) (size int) {
	for _, w := range writes {
		for _, c := range w.Chunks {
			size += c.SizeBytes()
		}
	}
	return size
}

func (b *writeBuffer) add(writes []client.Write) error {
	size := b.bytes + sizeBytes(writes)
	if size > maxWriteBytes {
		return errTooManyWrites
	}
	b.writes, b.bytes = append(b.writes, writes...), size
	return nil
}

// truncate discards all but the first n writes.
func (b *writeBuffer) truncate(n int) {
	b.bytes -= sizeBytes(b.writes[n:])
	b.writes = slices.Delete(b.writes, n, len(b.writes))
	if b.indexed > n {
		b.overlays, b.indexed = nil, 0
	}
}

// overlay returns the writes to a table by key, or nil if there are none.
func (b *writeBuffer) overlay(table catalog.ID) *overlay {
	for _, w := range b.writes[b.indexed:] {
		if b.overlays == nil {
			b.overlays = map[catalog.ID]*overlay{}
		}
		for _, c := range w.Chunks {
			if b.overlays[w.Table.ID] == nil {
				b.overlays[w.Table.ID] = &overlay{edits: map[string][]edit{}}
			}
			b.overlays[w.Table.ID].add(w.Table, c)
		}
	}
	b.indexed = len(b.writes)
	return b.overlays[table]
}

// follow brings the writes up to a newer catalog: their rows gain the columns added since, and
// those of the tables that the transaction itself dropped go.
func (b *writeBuffer) follow(c *catalog.Catalog, dropped []catalog.ID) {
	for i := range b.writes {
		w := &b.writes[i]
		table := c.Relation(w.Table.ID)
		if slices.Contains(dropped, w.Table.ID) {
			w.Chunks = nil
		} else if table != nil && table.Version > w.Table.Version {
			for _, added := range table.Columns[len(w.Table.Columns):] {
				if added.NotNull && added.Missing == nil && len(w.Chunks) > 0 {
					b.unfit = errHasNulls(table, added)
				}
			}
			for j, chunk := range w.Chunks {
				w.Chunks[j] = widen(chunk, table)
			}
			w.Table = table
		}
	}
	b.overlays, b.indexed, b.bytes = nil, 0, sizeBytes(b.writes)
}

func widen(c *types.Chunk, table *catalog.Relation) *types.Chunk {
	wide := &types.Chunk{Rows: c.Rows, Ops: c.Ops, Columns: slices.Clone(c.Columns)}
	for _, column := range table.Columns[len(c.Columns):] {
		value := types.Null
		if column.Missing != nil {
			value = *column.Missing
		}
		wide.Columns = append(wide.Columns, types.Repeat(column.Type, value, c.Rows))
	}
	return wide
}

// merged returns the writes with the small chunks of consecutive statements joined.
func (b *writeBuffer) merged() (merged []client.Write) {
	var open *types.Chunk
	for _, w := range b.writes {
		for i, c := range w.Chunks {
			if n := len(merged); n == 0 || merged[n-1].Table != w.Table || merged[n-1].Guarded != w.Guarded {
				merged, open = append(merged, client.Write{Table: w.Table, Guarded: w.Guarded}), nil
			}
			last := &merged[len(merged)-1]
			if i == 0 {
				last.Claims = append(last.Claims, w.Claims...)
			}
			if c.Rows >= types.ChunkRows/2 {
				last.Chunks, open = append(last.Chunks, c), nil
				continue
			}
			if open == nil || open.Rows+c.Rows > types.ChunkRows {
				open = types.NewChunk(w.Table.Types(), c.Rows)
				last.Chunks = append(last.Chunks, open)
			}
			for row := range c.Rows {
				open.AppendFrom(c.Op(row), c, row)
			}
		}
	}
	return merged
}
