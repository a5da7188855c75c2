// Package deliver is the sink writer. It sends the changes that a sink's job has logged to the sink's
// target, exactly once.
//
// The writer takes the entries of the change log that follow its position, nets them by key, and
// commits them to the target in one transaction with the new position. Then it commits that position
// to the sink's progress in the cluster, which lets the log be trimmed. A stuck target holds back only
// its own log.
//
// A failure between the two commits leaves the target ahead:
//
//	                           target   cluster
//	entry 20 is delivered        20       10
//	the writer dies              20       10
//	the next writer resumes      20       20     and goes on with entry 30
//
// So each writer starts by fencing earlier ones in the target, and takes up the position that it finds
// there. A sink INTO a table needs none of that: its rows and its position are one log entry.
package deliver

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/transfer"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// A writer is one attempt at sending a sink's log to its target.
type writer struct {
	attempt *transfer.Attempt
	target  connector.Target
	// table is the same target, if it is a table of the cluster.
	table *tableTarget
	// checkAt is when the target is next due to be checked, by the monotonic clock.
	checkAt time.Duration
}

const checkInterval = 3 * time.Second

// Run is the transfer.Work of a sink. It returns only with an error.
func Run(a *transfer.Attempt) error {
	w := &writer{attempt: a}
	if a.Relation().Delivery.Table != 0 {
		w.table = &tableTarget{attempt: a}
		w.target = w.table
		return w.run()
	}
	target, err := a.OpenTarget()
	if err != nil {
		return err
	}
	defer target.Close()
	w.target = target
	if err := w.resume(); err != nil {
		return err
	}
	return w.run()
}

// resume fences earlier writers, and takes up the target's position if that is ahead.
func (w *writer) resume() error {
	next := w.attempt.Progress()
	position, err := w.target.Resume(next.Written)
	if err != nil {
		return err
	}
	switch {
	case position > next.Position:
		w.attempt.Env.Probe("deliver.target_was_ahead")
		next.Position = position
		next.Written = position
	case position < next.Written:
		return sqlerr.New(sqlerr.DataCorrupted, "the target has lost changes that it had committed").
			WithDetail("It may have been restored from a backup, or have failed over to a replica that was behind.").
			WithHint("Create the sink again: an upsert sink with existing_rows = 'delete', and any other on an empty target.")
	}
	// Commit even if nothing has changed, to fence earlier writers in the cluster too. One of them
	// could otherwise move the position past a batch that cancels out, without touching the target.
	return w.attempt.Commit(client.PendingBatch{}, next)
}

func (w *writer) run() error {
	a := w.attempt
	for {
		hold := a.Replica.Hold() // keeps the log's objects from being collected while they are read
		idle, err := w.step(hold.State)
		hold.Release()
		if err == nil && idle {
			err = w.wait(hold.Changed)
		}
		if err != nil {
			return err
		}
	}
}

// wait returns when the state changes, or after a while. An idle sink must not go on showing as running while its
// target has lost rows, so now and then it checks the target.
func (w *writer) wait(changed *env.Latch) error {
	a := w.attempt
	if a.Env.Monotonic() >= w.checkAt {
		w.checkAt = a.Env.Monotonic() + checkInterval
		if err := w.target.Check(); err != nil {
			return err
		}
	}
	env.WaitAny(a.Env, w.checkAt-a.Env.Monotonic(), a.Stop, changed)
	return a.Stop.Err()
}

// step delivers one batch, or reports that a state has nothing to deliver.
func (w *writer) step(s *state.State) (idle bool, err error) {
	a := w.attempt
	if err := a.Check(s); err != nil {
		return false, err
	}
	next := a.Progress()
	job := s.Job(next.ID)
	if w.mustAdopt() {
		load, heldBack := firstLoad(s, job)
		if heldBack {
			return true, w.holdBack(s)
		}
		if err := w.adopt(s, load, &next); err != nil {
			return false, err
		}
	}
	batch, heldBack := nextBatch(s, job, state.Epoch(next.Position), a.BatchBytes(), w.mergesSpans())
	if batch == nil && heldBack && next == a.Progress() {
		return true, w.holdBack(s)
	}
	if batch != nil {
		end := uint64(batch[len(batch)-1].end)
		invariant.Check(end > next.Position, "deliver: a batch does not end past the position")
		rows, err := w.send(batch, end)
		if err != nil {
			return false, err
		}
		next.Position = end
		next.Rows += rows
		if rows > 0 {
			next.Written = end
		}
	}
	following, more := job.Log.Next(state.Epoch(next.Position))
	next.Ready = !more || following > job.Start // the backfill's entries have keys up to Start
	next.Failure = nil
	if next == a.Progress() {
		return true, nil
	}
	if a.Env.Fault("deliver.fail_after_delivery") {
		return false, transfer.ErrOutdated
	}
	if w.table != nil {
		return false, w.table.commit(next)
	}
	return false, a.Commit(client.PendingBatch{}, next)
}

func (w *writer) holdBack(s *state.State) error {
	w.attempt.Env.Probe("deliver.held_back")
	return w.attempt.Report(errHeldBack(s, w.attempt.Relation()))
}

// errHeldBack names the view whose failing rows keep a sink from delivering.
func errHeldBack(s *state.State, sink *catalog.Relation) error {
	upstream := s.Upstream([]catalog.ID{sink.ID})
	i := slices.IndexFunc(upstream, func(job *state.Job) bool { return job.Errors != 0 })
	failing := s.Catalog.Relation(upstream[max(i, 0)].ID)
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "holding back while rows fail an expression of %q", failing.Name).
		WithHint("Fix or delete the rows that freshet.view_errors lists, or accept NULL for them: ALTER SINK %s SET (on_error = 'null').",
			parse.QuoteIdent(sink.Name))
}

// mergesSpans reports whether to send only the net change of a whole batch, and leave out the states
// in between. That is right if nobody could see them. It is also the way past a value that the target
// refuses: a later correction of the row then takes its place.
func (w *writer) mergesSpans() bool {
	delivery := w.attempt.Relation().Delivery
	if delivery.Key == nil || delivery.IgnoreDeletes {
		return false
	}
	return w.target.ShowsOnlyFinalState() || isRefusedValue(w.attempt.Progress().Failure)
}

func isRefusedValue(failure *sqlerr.Error) bool {
	const dataException, constraintViolation, limitExceeded = "22", "23", "54" // classes of SQLSTATE
	if failure == nil {
		return false
	}
	code := string(failure.Code)
	return strings.HasPrefix(code, dataException) || strings.HasPrefix(code, constraintViolation) || strings.HasPrefix(code, limitExceeded)
}

// withLabels gives the enums in a sink's chunk the labels that its stored form leaves out.
func withLabels(c *types.Chunk, sink *catalog.Relation) *types.Chunk {
	labelled := *c
	labelled.Columns = slices.Clone(c.Columns)
	for i, column := range sink.Columns {
		if i < len(c.Columns) && column.Type.HasUserType() && column.Type.SameValues(c.Columns[i].Type) {
			labelled.Columns[i] = new(*c.Columns[i])
			labelled.Columns[i].Type = column.Type
		}
	}
	return &labelled
}

// send writes a batch to the target in one transaction, and counts the rows. If the changes all
// cancel out, it begins no transaction.
func (w *writer) send(batch []span, position uint64) (rows int64, err error) {
	write := func(c *types.Chunk) error {
		if rows == 0 {
			if err := w.target.Begin(position); err != nil {
				return err
			}
		}
		for row := range c.Rows {
			if c.Op(row) != types.UpdateDelete {
				rows++
			}
		}
		return w.target.Write(withLabels(c, w.attempt.Relation()))
	}
	for _, s := range batch {
		if err := w.sendSpan(s, write); err != nil {
			return 0, err
		}
	}
	if rows == 0 {
		return 0, nil
	}
	return rows, w.target.Commit()
}

func (w *writer) sendSpan(s span, write func(*types.Chunk) error) error {
	a := w.attempt
	read := func(visit func(*types.Chunk) error) error { return w.readParts(s.parts, visit) }
	if a.Relation().AppendOnly {
		return read(write)
	}
	// Only a single large epoch, or a long hold, has more than four batches' worth.
	batchBytes := a.BatchBytes()
	if s.bytes <= 4*batchBytes {
		return net(a.Relation(), a.ChunkRows, read, write)
	}
	a.Env.Probe("deliver.netted_in_parts")
	file, err := spill.Create(a.Env, func(err error) error {
		return fmt.Errorf("the sink's changes do not fit in memory, and a temporary file failed: %w", err)
	})
	if err != nil {
		return err
	}
	defer file.Close()
	return netInParts(file, batchBytes, a.Relation(), a.ChunkRows, read, write)
}

// readParts visits the chunks in some parts of the log, none of them empty.
func (w *writer) readParts(parts []storage.Blob, visit func(*types.Chunk) error) error {
	blobs := w.attempt.Store.NewBlobReader(parts)
	defer blobs.Close()
	for i := range parts {
		data, err := blobs.Read(i)
		for err == nil && len(data) > 0 {
			var chunk *types.Chunk
			chunk, data, err = types.DecodeChunk(data, nil)
			if err == nil && chunk.Rows > 0 {
				err = errors.Join(w.attempt.Stop.Err(), visit(chunk))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
