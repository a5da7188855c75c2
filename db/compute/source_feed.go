package compute

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream"
)

// maxOpenSplits is how many splits an actor reads in turn; the others wait for one to end.
const maxOpenSplits = 16

// A sourceFeed reads the splits that meta has dealt to the actor. Offsets are state like any
// other, keyed by split alone, so they commit with the rows' effects and survive another deal.
type sourceFeed struct {
	actor    *actor
	leaf     *plan.Node
	relation *catalog.Relation
	source   *registry.Source
	reading  connector.Reading
	offsets  stream.Table
	sourceTime
	// loader is set if the source is the connector of the job's own table.
	loader *tableLoader
	// repaired lists the rejected rows that are still to be taken again.
	repaired []catalog.RepairedRow

	dealt  bool
	splits map[string]*split
	all    []*split
	woken  env.Mailbox[wakeUp]
	// readable holds the splits that may have messages, and advanced those read since the checkpoint.
	readable, advanced []*split
	turn               int
	// owed counts the splits of the first deal that have not been read as far as they then reached.
	owed int
	// rows counts the messages read since the checkpoint.
	rows  int64
	shown []protocol.SplitStatus
}

func openSourceFeed(a *actor, leaf *plan.Node) (_ *sourceFeed, err error) {
	f := &sourceFeed{
		actor: a, leaf: leaf, relation: a.inputs[leaf.Source.Relation],
		offsets: a.host.Table(leaf.ID, 0), splits: map[string]*split{},
	}
	if err := f.openTime(f.relation); err != nil {
		return nil, err
	}
	f.reading = connector.Reading{Columns: f.decoded, Wake: func(split string) { f.wake(wakeUp{split: split}) }}
	if f.relation.Kind == catalog.Table {
		f.loader = newTableLoader(f)
	}
	if replay := a.relation.Replay; replay != nil && a.index == 0 {
		f.repaired = replay.Rows
	}
	f.source, err = a.options.Outside.OpenSource(a.env, a.stop, a.catalog, f.relation)
	return f, err
}

func (f *sourceFeed) read() (int, error) {
	if err := f.takeDeals(); err != nil {
		return 0, err
	}
	if len(f.repaired) > 0 {
		return f.replayNext()
	}
	if !f.actor.hasTurn(f.leaf.Source.Relation) || f.actor.awaitsDimensions(f.leaf) {
		f.actor.intake.heldBack = true
		return 0, nil
	}
	for len(f.readable) > 0 && !f.ahead {
		f.turn = (f.turn + 1) % min(len(f.readable), maxOpenSplits)
		if f.gate != nil {
			f.turn = f.earliest()
		}
		s := f.readable[f.turn]
		throttle, limit := f.limit()
		allowed := f.actor.intake.allow(throttle, limit)
		if allowed == 0 {
			break
		}
		batch, err := f.readBatch(s, allowed)
		if err = f.source.Conceal(err); err != nil && (!connector.IsOutage(err) || f.creating()) {
			return 0, err
		}
		f.noteOutcome(s, err)
		if batch != nil {
			rows := batch.Chunk.Rows + len(batch.Rejected)
			f.rows += int64(rows)
			throttle.spend(limit, rows)
			return f.take(s, batch)
		}
		f.setAside(s)
	}
	// Only a commit clears a failure whose cause has gone.
	if f.unreported || f.dealt && f.actor.host.job.Failure != nil {
		f.actor.intake.ask(len(f.readable) == 0)
	}
	return 0, nil
}

func (f *sourceFeed) noteOutcome(s *split, outage error) {
	if outage != nil {
		f.rest(s, outage)
	} else if s.trouble != "" {
		s.trouble, s.failures = "", 0
		f.showStatus()
	}
}

// setAside ends the turns of the split at hand, which has nothing more for now.
func (f *sourceFeed) setAside(s *split) {
	if s.reader != nil && !s.Live {
		s.reader.Close()
		s.reader = nil
	}
	s.readable, f.unreported = false, f.gate != nil
	f.readable = slices.Delete(f.readable, f.turn, f.turn+1)
	if s.Settled {
		f.settleDebt(s)
	}
}

// limit returns the rate limit in force.
func (f *sourceFeed) limit() (*throttle, *int) {
	a := f.actor
	bucket, backfilling := &a.sourceThrottle, a.host.job.Backfill != nil
	if backfilling {
		bucket = &a.backfillThrottle
	}
	return bucket, a.host.optionsOf(a.id.Job).SourceLimit(a.host.optionsOf(f.leaf.Source.Relation), backfilling)
}

func (f *sourceFeed) paused() bool {
	_, limit := f.limit()
	return limit != nil && *limit == 0
}

func (f *sourceFeed) readBatch(s *split, maxRows int) (*connector.Batch, error) {
	if s.reader == nil {
		reading := f.reading
		reading.Mark = s.mark
		reader, err := f.source.Open(s.ID, s.offset, reading)
		if err != nil {
			return nil, err
		}
		s.reader = reader
	}
	return s.reader.Read(s.Split, maxRows)
}

func (f *sourceFeed) take(s *split, batch *connector.Batch) (int, error) {
	s.offset, s.mark = batch.Offset, batch.Mark
	if s.offset >= s.owedThrough {
		f.settleDebt(s)
	}
	// The next listing will find that it has grown, and a later one that it has stopped.
	s.Growing = s.Growing || s.Live && s.offset > s.End
	f.markAdvanced(s)
	return f.deliver(s, batch)
}

// deliver passes on the rows of a batch that are admitted, and keeps the rest.
func (f *sourceFeed) deliver(s *split, batch *connector.Batch) (int, error) {
	size := 1 + batch.Chunk.Rows + batch.Chunk.SizeBytes()
	for _, bad := range batch.Rejected {
		size += len(bad.Value) + len(bad.Reason)
		f.reject(s, bad)
	}
	chunk, err := f.admit(s, batch)
	switch {
	case err != nil:
		return 0, err
	case f.loader != nil:
		return size, f.loader.load(chunk)
	}
	return size, f.actor.push(f.leaf.ID, chunk)
}

func (f *sourceFeed) reject(s *split, bad connector.Rejected) {
	f.actor.host.reject(state.RejectedRow{
		Source: f.relation.Name, SourceID: f.relation.ID, Split: s.ID, Offset: bad.Offset, Payload: bad.Value, Reason: bad.Reason,
		Envelope: connector.Message{Key: bad.Key, Micros: bad.Micros, Headers: bad.Headers},
	})
}

func (f *sourceFeed) settleDebt(s *split) {
	if s.owedThrough > 0 {
		s.owedThrough = 0
		f.owed--
	}
}

func (f *sourceFeed) checkpoint(into *share) {
	into.noteRead(f.leaf.ID, &f.rows)
	if f.actor.intake.metaWaits && f.behind() {
		into.remaining = append(into.remaining, state.ScanSpan{Node: f.leaf.ID})
	}
	for _, s := range f.advanced {
		f.offsets.Put(offsetKey(s.ID), s.encode())
		s.saved, s.advanced = s.offset, false
	}
	if len(f.advanced) > 0 {
		f.showStatus()
	}
	f.advanced = f.advanced[:0]
	if f.loader != nil {
		f.loader.ids.checkpoint()
	}
	if f.gate != nil {
		into.sources = append(into.sources, f.report())
	}
}

// behind does not hold for a table that is made with its connector paused.
func (f *sourceFeed) behind() bool { return !f.dealt || f.owed > 0 && (f.loader == nil || !f.paused()) }

func (f *sourceFeed) close() {
	for _, s := range f.all {
		if s.reader != nil {
			s.reader.Close()
		}
	}
	f.source.Close()
}
