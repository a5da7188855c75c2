package compute

import (
	"errors"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

var errInjected = errors.New("a fault point fired")

// A share is what one actor wrote in one checkpoint.
type share struct {
	checkpoint uint64
	actor      int
	step       *protocol.Step
	batches    []tableBatch
	// changes is the relation's net change, from an actor of the last fragment.
	changes []*types.Chunk
	// early has what an overflow has uploaded, which included firstChange chunks of changes.
	early       protocol.StepDone
	firstChange int
	writes      []tableWrite
	rejections  uint64
	errors      int64
	wakeAt      state.Epoch
	behind      bool
	remaining   []state.ScanSpan
	read        []state.LeafProgress

	watermarks types.Watermarks
	sources    []protocol.SourceReport
	expiries   []state.TableFlush
}

// noteRead moves a leaf's count of rows into the share.
func (s *share) noteRead(leaf int, rows *int64) {
	if *rows > 0 {
		s.read, *rows = append(s.read, state.LeafProgress{Node: leaf, Done: *rows}), 0
	}
}

type tableBatch struct {
	table state.TableID
	batch *storage.Batch
}

// uploadCheckpoints reports each checkpoint in turn once all of the node's actors have ended it.
func (r *run) uploadCheckpoints() error {
	gathered := map[uint64][]*share{}
	for {
		next, err := r.shares.Take(r.env, r.stop)
		if err != nil {
			return err
		}
		shares := append(gathered[next.checkpoint], next)
		gathered[next.checkpoint] = shares
		if len(shares) < len(r.actors) {
			continue
		}
		delete(gathered, next.checkpoint)
		if err := r.upload(shares); err != nil {
			return err
		}
	}
}

func (r *run) upload(shares []*share) error {
	object, release := r.session.NewObject()
	defer release()
	upload := r.store.NewUpload(object)
	done := &protocol.StepDone{Run: r.id}
	for _, s := range shares {
		if err := r.stop.Err(); err != nil {
			return err
		}
		if err := s.addTo(upload, done); err != nil {
			return err
		}
	}
	if err := protocol.FinishUpload(r.env, r.stop, "upload a checkpoint", upload); err != nil {
		return err
	}
	if r.env.Fault("compute.fail_after_upload") {
		return errInjected
	}
	r.session.Send(protocol.ToMeta{StepDone: done})
	return nil
}

// history returns the share's changes as entries of the job's HistoryTable.
func (s *share) history() *storage.Batch {
	var encoded []byte
	batch := new(storage.Batch)
	for n, chunk := range s.changes {
		encoded = types.AppendChunk(encoded[:0], chunk)
		batch.Put(state.HistoryKey(s.step.Epoch, s.actor, s.firstChange+n), encoded)
	}
	return batch
}

func (s *share) addTo(upload *storage.Upload, done *protocol.StepDone) error {
	if s.step.Keep && len(s.changes) > 0 {
		s.batches = append(s.batches, tableBatch{state.HistoryTable, s.history()})
	}
	for _, written := range s.batches {
		ssts, err := upload.AddBatch(written.batch, s.step.Epoch)
		if err != nil {
			return err
		}
		done.Tables = append(done.Tables, state.TableFlush{Table: written.table, SSTs: ssts})
	}
	if s.step.Log && len(s.changes) > 0 {
		done.Log = append(done.Log, protocol.LogPart{Actor: s.actor, Rows: upload.AddAppended(types.ChunksEncoder(s.changes))})
	}
	done.Tables = append(done.Tables, s.early.Tables...)
	for _, part := range s.early.Log {
		done.Log = append(done.Log, protocol.LogPart{Actor: protocol.AnyActor, Rows: part.Rows})
	}
	for _, write := range s.writes {
		done.Written.Add(upload, write.table, write.chunks, false)
	}
	s.noteTimes(done)
	done.Errors, done.WakeAt = done.Errors+s.errors, state.Sooner(done.WakeAt, s.wakeAt)
	done.Read = append(done.Read, s.read...)
	done.Behind = done.Behind || s.behind
	done.Remaining = append(done.Remaining, s.remaining...)
	return nil
}
