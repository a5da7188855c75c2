package compute

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/compute/ingest"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// An actorCheckpoint is all that one actor wrote between two barriers. The actor builds it, and
// then hands it to the uploader.
type actorCheckpoint struct {
	number uint64
	actor  int
	// step is the one that ends the checkpoint. It is nil until that arrives.
	step *protocol.Step

	// batches and expiries are what was done to the state tables.
	batches  []tableBatch
	expiries []state.TableFlush
	// changes is the relation's net change, from an actor of the last fragment.
	changes     []*types.Chunk
	changeBytes int64
	// earlyRuns and earlyLog are what an overflow has already uploaded, with earlyChunks chunks of the changes.
	earlyRuns   []state.TableFlush
	earlyLog    []storage.Blob
	earlyChunks int
	// loadedRows is what a table's connector has read, to be logged as a write to loadedTable.
	loadedTable *catalog.Relation
	loadedRows  []*types.Chunk

	progress   ingest.Progress
	watermarks types.Watermarks
	// wakeAt, unless 0, is when the clock next changes the actor's output.
	wakeAt state.Epoch
	// rejections counts the rows rejected, and errors is the change in the job's count of view errors.
	rejections uint64
	errors     int64
	// readCost estimates the blocks that the actor has read of its tables: one for a key, and one in each run for a range.
	readCost int64
}

type tableBatch struct {
	table state.TableID
	batch *storage.Batch
}

// addTo puts the checkpoint's data in an upload, and its description in the node's report.
func (c *actorCheckpoint) addTo(upload *storage.Upload, done *protocol.StepDone) error {
	if history := c.history(); history != nil {
		c.batches = append(c.batches, tableBatch{state.HistoryTable, history})
	}
	for _, written := range c.batches {
		ssts, err := upload.AddBatch(written.batch, c.step.Epoch)
		if err != nil {
			return err
		}
		done.Tables = append(done.Tables, state.TableFlush{Table: written.table, SSTs: ssts})
	}
	done.Early = append(done.Early, c.earlyRuns...)
	done.Tables = append(done.Tables, c.expiries...)

	// A sink uploads parts before its step has come, which may then say that the snapshot is left out.
	if c.step.Log {
		done.Log = append(done.Log, c.logParts(upload)...)
	}
	if c.loadedTable != nil {
		done.Written.Add(upload, c.loadedTable, c.loadedRows, false)
	}

	done.Watermarks = done.Watermarks.Greatest(c.watermarks)
	done.WakeAt = state.Sooner(done.WakeAt, c.wakeAt)
	done.Errors += c.errors
	done.Behind = done.Behind || c.progress.Behind
	done.Remaining = append(done.Remaining, c.progress.Remaining...)
	done.Read = append(done.Read, c.progress.Read...)
	done.Messages = done.Messages.Plus(c.progress.Messages)
	done.Sources = append(done.Sources, c.progress.Sources...)
	return nil
}

// logParts returns the changes in order, and puts the last of them in an upload.
func (c *actorCheckpoint) logParts(upload *storage.Upload) (parts []protocol.LogPart) {
	actor := c.actor
	for _, rows := range c.earlyLog {
		parts = append(parts, protocol.LogPart{Actor: actor, Rows: rows})
		actor = protocol.AnyActor
	}
	if len(c.changes) > 0 {
		parts = append(parts, protocol.LogPart{Actor: actor, Rows: upload.AddAppended(types.ChunksEncoder(c.changes))})
	}
	return parts
}

// history returns the changes as entries of the job's HistoryTable, or nil if there are none to keep.
func (c *actorCheckpoint) history() *storage.Batch {
	if !c.step.Keep || len(c.changes) == 0 {
		return nil
	}
	var encoded []byte
	batch := new(storage.Batch)
	for n, chunk := range c.changes {
		encoded = types.AppendChunk(encoded[:0], chunk)
		batch.Put(state.HistoryKey(c.step.Epoch, c.actor, c.earlyChunks+n), encoded)
	}
	return batch
}
