package ingest

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// writtenRows finds the last row that was written to a table under a key, however far that write has got.
// A connector's write is in one of three places, from the newest:
//
//	this actor's checkpoints that have yet to commit  ->  the job's logged writes  ->  its stored rows
//
// A checkpoint's rows are logged with its commit, so in any one state the three together have every write.
// A key's messages are all in one split, and so no other actor has an uncommitted write of it.
type writtenRows struct {
	store  *storage.Store
	actor  Actor
	table  *catalog.Relation
	format *rowstore.Format

	uncommitted []checkpointRows
	// recent has the last write of each key among the logged and the uncommitted writes. It is built when it is
	// first needed, and again after each commit, whose number is recentAt.
	recent   map[string]rowAt
	recentAt uint64
}

type checkpointRows struct {
	checkpoint uint64
	rows       *types.Chunk
}

// A rowAt is a row of a chunk. It has no chunk if there is no such row.
type rowAt struct {
	chunk *types.Chunk
	row   int
}

// values returns the row, or nil if it is a delete.
func (r rowAt) values() []types.Datum {
	if r.chunk.Op(r.row).Weight() < 0 {
		return nil
	}
	return r.chunk.Row(r.row)
}

// newWrittenRows returns nil unless the table's format changes rows, and a key's last write alone decides its row.
func newWrittenRows(store *storage.Store, actor Actor, table *catalog.Relation) *writtenRows {
	changes := table.Connector.Format == format.Debezium || table.Connector.Format == format.Upsert
	overwrites := table.Conflict.Action == catalog.Overwrite || table.Conflict.Action == catalog.Refuse
	if !changes || !overwrites || len(table.Conflict.VersionColumns) > 0 {
		return nil
	}
	return &writtenRows{store: store, actor: actor, table: table, format: rowstore.NewFormat(table)}
}

// add notes whole rows that the actor has written.
func (w *writtenRows) add(rows *types.Chunk) {
	w.uncommitted = append(w.uncommitted, checkpointRows{w.actor.Checkpoint(), rows})
	if w.recent != nil {
		w.index(rows)
	}
}

// catchUp forgets the rows that have committed, and returns the job that has them.
func (w *writtenRows) catchUp() *state.Job {
	job := w.actor.Job()
	w.uncommitted = slices.DeleteFunc(w.uncommitted, func(c checkpointRows) bool { return c.checkpoint <= job.Checkpoint })
	if job.Checkpoint != w.recentAt {
		w.recent = nil
	}
	return job
}

func (w *writtenRows) keysOf(rows *types.Chunk) *types.Vector {
	keys := types.NewVector(types.Bytea, rows.Rows)
	w.format.EncodeKeys(keys, rows)
	return keys
}

func (w *writtenRows) index(rows *types.Chunk) {
	keys := w.keysOf(rows)
	for row := range rows.Rows {
		w.recent[string(keys.Bytes(row))] = rowAt{rows, row}
	}
}

// last returns, by their keys as keysOf gives them, the last writes with the keys of some whole rows.
func (w *writtenRows) last(rows *types.Chunk) (map[string]rowAt, error) {
	job := w.catchUp()
	if w.recent == nil {
		if err := w.indexRecent(job); err != nil {
			return nil, err
		}
	}
	found := map[string]rowAt{}
	keys, keyValues := w.keysOf(rows), rows.Project(w.table.Layout.KeyColumns())
	exact := []rowstore.Range{}
	for row := range rows.Rows {
		key := string(keys.Bytes(row))
		if written, ok := w.recent[key]; ok {
			found[key] = written
		} else {
			exact = append(exact, rowstore.Range{Prefix: keyValues.Row(row)})
		}
	}
	var columns []int
	for column := range w.table.Columns {
		columns = append(columns, column)
	}
	scanner := w.format.Scan(rowstore.ScanOptions{
		Store: w.store, Tree: job.Tree(state.RelationTable), Epoch: storage.MaxEpoch,
		Columns: columns, Spans: w.format.Spans(exact), ChunkRows: types.ChunkRows,
	})
	defer scanner.Close()
	for {
		stored, err := scanner.Next()
		if stored == nil || err != nil {
			return found, err
		}
		keys = w.keysOf(stored)
		for row := range stored.Rows {
			found[string(keys.Bytes(row))] = rowAt{stored, row}
		}
	}
}

func (w *writtenRows) indexRecent(job *state.Job) error {
	w.recent = map[string]rowAt{}
	w.recentAt = job.Checkpoint
	var blobs []storage.Blob
	for _, write := range job.Writes {
		blobs = append(blobs, write.Rows)
	}
	err := eachChunkOfAll(w.store, blobs, nil, func(rows *types.Chunk) error {
		w.index(w.format.Widen(rows))
		return nil
	})
	if err != nil {
		return err
	}
	for _, c := range w.uncommitted {
		w.index(c.rows)
	}
	return nil
}
