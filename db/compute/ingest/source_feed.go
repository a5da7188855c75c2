package ingest

import (
	"errors"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// maxOpenSplits is how many splits an actor reads in turn; the others wait for one to end.
const maxOpenSplits = 16

// A sourceFeed reads the splits that meta has assigned to the actor. Offsets are state like any
// other, so they commit with the rows' effects. They are keyed by split alone, so a later run may
// assign a split to any actor.
type sourceFeed struct {
	run      *Run
	place    Place
	actor    Actor
	control  *readControl
	leaf     *plan.Node
	relation *catalog.Relation
	source   Source
	reading  connector.Reading
	offsets  opstate.Table
	columns  *sourceColumns
	// time is nil for a source without a watermark.
	time *sourceTime
	// loader is set if the source is the connector of the job's own table.
	loader *tableLoader
	// repaired lists the rejected rows that are still to be replayed.
	repaired []catalog.RepairedRow
	// names has the stored name of each file by its File.Found, once a replay needs one.
	names map[int64]string

	assignments *env.Mailbox[*protocol.Splits]
	wakeUps     env.Mailbox[wakeUp]
	// assigned says that the run's first assignment has come.
	assigned bool
	// splits is in the order of their assignment.
	splits     []*split
	splitsByID map[string]*split
	// readable holds the splits that may have messages, and turn the index of the one read last.
	readable []*split
	turn     int
	// inOrder says that the splits are files to be read in their order, in which readable then is.
	// awaited has those that later ones may have to wait for.
	inOrder bool
	awaited []*split
	// restorers are the files that a table's correction has yet to wake.
	restorers []*split
	// newestReset caches the greatest number of a reset.
	newestReset uint64
	// unsaved holds the splits whose position has changed since the last checkpoint.
	unsaved []*split
	// catchingUp counts the splits that have a catchUpTo.
	catchingUp int
	// rows counts the messages read since the last checkpoint, and rejected those of them that were not taken.
	rows, rejected int64
	// shown is the status that meta was last sent.
	shown []protocol.SplitStatus
	// mendedAt is when a run with live splits has lasted long enough to clear its job's failure, or 0.
	mendedAt time.Duration
}

func openSourceFeed(
	run *Run, place Place, actor Actor, control *readControl, leaf *plan.Node, assignments *env.Mailbox[*protocol.Splits],
) (_ *sourceFeed, err error) {
	f := &sourceFeed{
		run: run, place: place, actor: actor, control: control, leaf: leaf, assignments: assignments,
		relation:   run.From.Catalog.Relation(leaf.Source.Relation),
		offsets:    actor.Table(leaf.ID, positionsTable),
		splitsByID: map[string]*split{},
	}
	f.columns, err = newSourceColumns(f.relation, leaf.Source.Columns)
	if err != nil {
		return nil, err
	}
	if f.relation.Watermark != nil {
		f.time, err = newSourceTime(run, actor, leaf, f.relation, f.columns)
		if err != nil {
			return nil, err
		}
	}
	f.reading = connector.Reading{Columns: f.columns.decoded, Wake: func(split string) { f.wake(wakeUp{split: split}) }}
	if f.relation.Kind == catalog.Table {
		f.loader = newTableLoader(run.Env, actor, leaf, f.relation, newRowIDs(f.offsets, place.Index))
		f.loader.written = newWrittenRows(run.Store, actor, f.relation)
		if f.loader.written != nil {
			f.loader.missed = newMissedChanges(actor, leaf.ID)
		}
		f.reading.Default = f.loader.defaults()
		f.reading.HeldKey = f.heldKey
	}
	if replay := run.Relation().Replay; replay != nil && place.Index == 0 {
		f.repaired = replay.Rows
	}
	f.source, err = run.OpenSource(f.relation)
	return f, err
}

func (f *sourceFeed) read() (int, error) {
	if err := f.takeAssignments(); err != nil {
		return 0, err
	}
	if len(f.repaired) > 0 {
		return f.replayNext()
	}
	if !f.control.mayRead(f.leaf) {
		return 0, nil
	}
	for len(f.readable) > 0 && !f.time.isAhead() {
		s := f.nextSplit()
		if f.time != nil && f.time.backlog.defers(s) {
			f.markDrained(s)
			continue
		}
		throttle, limit := f.rateLimit()
		allowed := f.control.allowRows(throttle, limit)
		if allowed == 0 || f.inOrder && f.waitsItsTurn(s) {
			break
		}
		batch, err := f.readBatch(s, allowed)
		if rewind, is := errors.AsType[connector.Rewind](err); is {
			return f.rewind(s, rewind)
		}
		if batch == nil && (err == nil || connector.IsUnfinished(err)) && s.file.needsMending() {
			var size int
			size, err = f.mend(s, allowed)
			if err == nil {
				return size, nil
			}
		}
		err = f.source.RedactSecrets(err)
		if f.fails(err) {
			return 0, err
		}
		f.noteOutcome(s, err)
		if batch != nil {
			rows := batch.Chunk.Rows + len(batch.Rejected)
			f.rows += int64(rows)
			throttle.spend(limit, rows)
			f.moveOffset(s, batch)
			size, err := f.deliver(s, batch)
			s.leaveBacklogIfRead(false)
			return size, err
		}
		f.markDrained(s)
	}
	// Only a commit clears a job's failure, so one is wanted even if there is nothing to read.
	failed := f.assigned && f.actor.Job().Failure != nil && f.seemsMended()
	blocked := len(f.readable) > 0
	f.control.blocked = f.control.blocked || blocked
	if news := f.time.hasNews() || failed; news && blocked {
		f.control.askForStep(false)
	} else if news {
		f.control.askForStepWhenDrained()
	}
	return 0, nil
}

// fails reports whether a reader's error ends the run. An outage fails a job that is being created, so that
// CREATE does not hang on it, unless it will pass by itself, or is only that a file is being written or moved.
func (f *sourceFeed) fails(err error) bool {
	if !connector.IsOutage(err) {
		return err != nil
	}
	return f.creating() && !connector.IsPassing(err) && !connector.IsUnfinished(err) && !connector.IsStale(err)
}

// nextSplit gives the turn to a readable split: the next, the first in order, or with a watermark the earliest.
func (f *sourceFeed) nextSplit() *split {
	switch {
	case f.inOrder:
		f.turn = 0
	case f.time == nil:
		f.turn = (f.turn + 1) % min(len(f.readable), maxOpenSplits)
	default:
		f.turn = earliestSplit(f.readable)
	}
	return f.readable[f.turn]
}

// noteOutcome follows an attempt to read a split, which met an outage unless that is nil.
func (f *sourceFeed) noteOutcome(s *split, outage error) {
	s.unfinished, s.stale = connector.IsUnfinished(outage), connector.IsStale(outage)
	if outage != nil {
		f.backOff(s, outage)
	} else if s.outage != "" {
		s.outage = ""
		s.failures = 0
		f.showStatus()
	}
}

// markDrained stops giving turns to the split that has this one, which has nothing more for now.
func (f *sourceFeed) markDrained(s *split) {
	if !s.listed.Live {
		s.closeReader()
	}
	s.leaveBacklogIfRead(true)
	s.readable = false
	f.readable = slices.Delete(f.readable, f.turn, f.turn+1)
	f.time.noteNews()
	if s.listed.Settled && !s.stale {
		f.markCaughtUp(s)
	}
	f.noteFileDrained(s)
}

// rateLimit returns the limit in force, in rows a second, and the throttle that applies it.
func (f *sourceFeed) rateLimit() (*throttle, *int) {
	backfilling := f.actor.Job().Backfill != nil
	limit := optionsOf(f.actor, f.run.ID.Job).SourceLimit(optionsOf(f.actor, f.relation.ID), backfilling)
	if backfilling {
		return &f.run.Throttles.backfill, limit
	}
	return &f.run.Throttles.source, limit
}

func (f *sourceFeed) paused() bool {
	_, limit := f.rateLimit()
	return limit != nil && *limit == 0
}

// creating reports whether the job has yet to take in what its inputs first held.
func (f *sourceFeed) creating() bool {
	job := f.actor.Job()
	return job.Backfill != nil || job.Loading
}

func (f *sourceFeed) readBatch(s *split, maxRows int) (*connector.Batch, error) {
	if s.reader == nil {
		reading := f.reading
		reading.Mark = s.mark
		reader, err := f.source.Open(s.listed.ID, s.offset, reading)
		if err != nil {
			return nil, err
		}
		s.reader = reader
	}
	return s.reader.Read(s.toRead(), maxRows)
}

// moveOffset puts a split's position after a batch.
func (f *sourceFeed) moveOffset(s *split, batch *connector.Batch) {
	if s.file != nil && (!batch.Mark.File.Open || batch.Mark.File.Line != s.mark.File.Line) {
		s.file.LineRejected = false
	}
	s.offset = batch.Offset
	s.mark = batch.Mark
	if s.offset >= s.catchUpTo {
		f.markCaughtUp(s)
	}
	if s.listed.Live && s.offset > s.listed.End {
		s.heardMicros = f.run.Env.Now().UnixMicro() // no listing has shown these rows yet
	}
	f.markUnsaved(s)
}

func (f *sourceFeed) checkpoint(into *Progress) {
	into.addRead(f.leaf.ID, f.rows)
	into.Messages = into.Messages.Plus(state.Tally{Read: f.rows, Rejected: f.rejected})
	f.rows, f.rejected = 0, 0
	if f.control.backfilling && f.behind() {
		into.Remaining = append(into.Remaining, state.ScanSpan{Node: f.leaf.ID})
	}
	for _, s := range f.unsaved {
		f.offsets.Put(offsetKey(s.listed.ID), s.encode())
		f.saveFile(s)
		s.savedOffset = s.offset
		s.unsaved = false
	}
	if len(f.unsaved) > 0 {
		f.showStatus()
	}
	f.unsaved = f.unsaved[:0]
	if f.loader != nil {
		f.loader.checkpoint()
	}
	if f.time != nil {
		report := f.time.report(f.leaf.ID, f.splits, f.assigned, f.paused())
		// Files that wait for an earlier one can go on only after a listing, so that must not wait for them.
		report.Unread = report.Unread && !slices.ContainsFunc(f.awaited, (*split).holdsUpOrder)
		into.Sources = append(into.Sources, report)
	}
}

// advance adopts the source's watermark at the very barrier that passes it on to the operators.
// So no row that the feed admits is behind a watermark that they have seen.
func (f *sourceFeed) advance(step *protocol.Step) {
	if f.time == nil {
		return
	}
	if backlogEnded := f.time.advance(f.leaf.ID, step.Sources); backlogEnded {
		for _, s := range f.splits {
			f.markReadableIfUnread(s)
		}
	}
	for i, column := range f.leaf.Source.Columns {
		if column == f.relation.Watermark.Column {
			f.actor.Advance(f.leaf.ID, types.Watermarks{}.Raised(i, f.time.watermark))
		}
	}
}

func (f *sourceFeed) behind() bool {
	if !f.assigned {
		return true
	}
	// CREATE TABLE does not wait for a connector that is paused.
	return f.catchingUp > 0 && (f.loader == nil || !f.paused())
}

func (f *sourceFeed) close() {
	for _, s := range f.splits {
		s.closeReader()
		s.stopRestoring()
	}
	f.source.Close()
}
