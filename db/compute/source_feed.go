package compute

import (
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/meta/state"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream"
	"github.com/freshet-db/freshet/db/types"
)

// maxOpenSplits is how many splits an actor reads in turn; the others wait for one to end.
const maxOpenSplits = 16

// A sourceFeed reads the splits that meta has dealt to the actor. Offsets are state like any
// other, keyed by split alone, so they commit with the rows' effects and survive another deal.
type sourceFeed struct {
	actor   *actor
	leaf    *plan.Node
	name    string
	source  connector.Source
	offsets stream.Table
	sourceTime

	dealt  bool
	splits map[string]*split
	all    []*split
	// readable holds the splits that may have messages, and advanced those read since the checkpoint.
	readable, advanced []*split
	turn               int
	// owed counts the splits of the first deal that have not been read as far as they then reached.
	owed int
	// rows counts the messages read since the checkpoint.
	rows int64
}

type split struct {
	connector.Split
	offset, watermark  int64
	reader             connector.SplitReader
	readable, advanced bool
	// owedThrough is the split's end in the first deal, or 0 once it has been read that far.
	owedThrough int64
}

func openSourceFeed(a *actor, leaf *plan.Node) (*sourceFeed, error) {
	relation := a.inputs[leaf.Source.Relation]
	source, err := registry.OpenSource(a.env, relation)
	if err != nil {
		return nil, err
	}
	f := &sourceFeed{
		actor: a, leaf: leaf, name: relation.Name, source: source,
		offsets: a.host.Table(leaf.ID, 0), splits: map[string]*split{},
	}
	return f, f.openTime(relation)
}

func offsetKey(id string) []byte { return append([]byte{0}, id...) }

func (f *sourceFeed) takeDeals() error {
	for _, deal := range f.actor.splits.Drain() {
		for _, listed := range deal {
			s := f.splits[listed.ID]
			if s == nil {
				stored, _, err := f.offsets.Get(offsetKey(listed.ID))
				if err != nil {
					return err
				}
				offset, size := binary.Varint(stored)
				s = &split{offset: offset, watermark: types.NoWatermark}
				if len(stored) > size {
					s.watermark, _ = binary.Varint(stored[size:])
				}
				f.splits[listed.ID], f.all = s, append(f.all, s)
				if !f.dealt && listed.End > offset {
					s.owedThrough = listed.End
					f.owed++
				}
			}
			if s.Split = listed; !s.readable && s.End != s.offset {
				s.readable, f.readable = true, append(f.readable, s)
			}
		}
		f.dealt, f.unreported = true, f.gate != nil
	}
	return nil
}

func (f *sourceFeed) read() (int, error) {
	if err := f.takeDeals(); err != nil {
		return 0, err
	}
	if !f.actor.hasTurn(f.leaf.Source.Relation) || f.actor.awaitsDimensions(f.leaf) {
		f.actor.intake.heldBack = true
		return 0, nil
	}
	for len(f.readable) > 0 && !f.ahead {
		if f.turn = (f.turn + 1) % min(len(f.readable), maxOpenSplits); f.gate != nil {
			f.turn = f.earliest()
		}
		s := f.readable[f.turn]
		throttle, limit := f.limit()
		allowed := f.actor.intake.allow(throttle, limit)
		if allowed == 0 {
			break
		}
		batch, err := f.readBatch(s, allowed)
		if err != nil {
			return 0, err
		}
		if batch != nil {
			rows := batch.Chunk.Rows + len(batch.Rejected)
			f.rows += int64(rows)
			throttle.spend(limit, rows)
			return f.take(s, batch)
		}
		s.reader.Close()
		s.reader, s.readable, f.unreported = nil, false, f.gate != nil
		f.readable = slices.Delete(f.readable, f.turn, f.turn+1)
		if s.Settled {
			f.settleDebt(s)
		}
	}
	if f.unreported {
		f.actor.intake.ask(len(f.readable) == 0)
	}
	return 0, nil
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

func (f *sourceFeed) readBatch(s *split, maxRows int) (_ *connector.Batch, err error) {
	if s.reader == nil {
		if s.reader, err = f.source.Open(s.ID, s.offset, f.decoded); err != nil {
			s.reader = nil
			return nil, err
		}
	}
	return s.reader.Read(s.Split, maxRows)
}

func (f *sourceFeed) take(s *split, batch *connector.Batch) (int, error) {
	size := 1 + batch.Chunk.Rows + batch.Chunk.SizeBytes()
	for _, bad := range batch.Rejected {
		size += len(bad.Payload) + len(bad.Reason)
		f.actor.host.reject(state.RejectedRow{Source: f.name, Split: s.ID, Offset: bad.Offset, Payload: bad.Payload, Reason: bad.Reason})
	}
	if s.offset = batch.Offset; s.offset >= s.owedThrough {
		f.settleDebt(s)
	}
	if !s.advanced {
		s.advanced, f.advanced = true, append(f.advanced, s)
	}
	chunk, err := f.admit(s, batch)
	if err != nil {
		return 0, err
	}
	return size, f.actor.push(f.leaf.ID, chunk)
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
		f.offsets.Put(offsetKey(s.ID), binary.AppendVarint(binary.AppendVarint(nil, s.offset), s.watermark))
		s.advanced = false
	}
	f.advanced = f.advanced[:0]
	if f.gate != nil {
		into.sources = append(into.sources, f.report())
	}
}

func (f *sourceFeed) behind() bool { return !f.dealt || f.owed > 0 }

func (f *sourceFeed) close() {
	for _, s := range f.readable {
		if s.reader != nil {
			s.reader.Close()
		}
	}
}
