package compactor

import (
	"cmp"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// partBytes is the size at which a part ends, which bounds the memory of its writer and of its readers.
const partBytes = 8 << 20

// A changeWriter writes a relation's stored rows out as one epoch of its change log.
type changeWriter struct {
	store     *storage.Store
	newObject func() string
	format    *rowstore.Format
	columns   []types.Type

	// Changes gather in chunk, chunks in the encoded part, and the uploaded parts in parts.
	chunk *types.Chunk
	part  []byte
	parts []storage.Blob
	// chunks counts the finished chunks, and chunkBytes is the size of the rows in the next.
	chunks, chunkBytes int
	// keepAt, unless 0, is the epoch under which the changes also go to the relation's history.
	// Then kept has the part's chunks, and history what was uploaded before.
	keepAt  state.Epoch
	kept    storage.Batch
	history []storage.SST
}

func newChangeWriter(store *storage.Store, relation *catalog.Relation, newObject func() string) *changeWriter {
	columns := relation.Types()
	return &changeWriter{
		store: store, newObject: newObject,
		format: rowstore.NewFormat(relation), columns: columns, chunk: types.NewChunk(columns, 0),
	}
}

// A signedRow is an encoded row, and a number of copies of it.
type signedRow struct {
	row    []byte
	copies int64
}

// update turns one row into another with the same key.
func (c *changeWriter) update(before, after []byte) error {
	return cmp.Or(c.add(types.UpdateDelete, before), c.add(types.UpdateInsert, after))
}

// finish uploads what is left.
func (c *changeWriter) finish() error { return c.endChunk(0) }

// repeat inserts or deletes each copy of a row.
func (c *changeWriter) repeat(row []byte, copies int64) error {
	op := types.Insert
	if copies < 0 {
		op, copies = types.Delete, -copies
	}
	for range copies {
		if err := c.add(op, row); err != nil {
			return err
		}
	}
	return nil
}

func (c *changeWriter) add(op types.Op, row []byte) error {
	if err := c.format.Decode(row, c.chunk.Columns); err != nil {
		return err
	}
	c.chunk.EndRow(op)
	c.chunkBytes += len(row)
	full := c.chunk.Rows >= types.ChunkRows || c.chunkBytes >= partBytes
	if !full || op == types.UpdateDelete {
		return nil // the two halves of an update stay in one chunk
	}
	return c.endChunk(partBytes)
}

// endChunk moves the chunk to the part, and uploads the part if it is then larger than uploadOver bytes.
func (c *changeWriter) endChunk(uploadOver int) error {
	if c.chunk.Rows > 0 {
		start := len(c.part)
		c.part = types.AppendChunk(c.part, c.chunk)
		c.chunk = types.NewChunk(c.columns, 0)
		c.chunkBytes = 0
		c.chunks++
		if c.keepAt != 0 {
			c.kept.Put(state.HistoryKey(c.keepAt, 0, c.chunks), c.part[start:])
		}
	}
	if len(c.part) <= uploadOver {
		return nil
	}
	upload := c.store.NewUpload(c.newObject())
	c.parts = append(c.parts, upload.AddBytes(c.part))
	c.part = c.part[:0]
	ssts, err := upload.AddBatch(&c.kept, c.keepAt)
	if err != nil {
		return err
	}
	c.history = append(c.history, ssts...)
	c.kept = storage.Batch{}
	return upload.Finish()
}
