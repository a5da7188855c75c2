package deliver

import (
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/storage"
)

// A span is consecutive entries of a sink's log. The target gets only their net change, so it never
// sees a state from inside a span.
type span struct {
	parts []storage.Blob
	bytes int64
	// end is the key of the last entry.
	end state.Epoch
}

func (s *span) extend(parts []storage.Blob, end state.Epoch) {
	for _, part := range parts {
		if part.Size > 0 {
			s.parts = append(s.parts, part)
			s.bytes += part.Size
		}
	}
	s.end = end
}

// nextBatch picks the spans to deliver in one transaction: about maxBytes of the entries after a
// position. With merge, it makes them into one span.
//
// A span is usually one entry. But while rows fail an expression upstream, the sink's contents are
// wrong, and the target must not see them. A span then runs on until the rows are fixed. If the log
// ends before that, heldBack is true.
func nextBatch(s *state.State, job *state.Job, after state.Epoch, maxBytes int64, merge bool) (batch []span, heldBack bool) {
	var open span
	var bytes int64
	key, more := job.Log.Next(after)
	for more && bytes < maxBytes {
		open.extend(job.Log.Parts(key), key)
		epoch := job.EpochOfKey(key)
		cleanFrom, fixed := s.CleanFrom(job.ID, epoch)
		if !fixed {
			return batch, true
		}

		// A failure can end without a change to the sink's rows. So the span may end here if any
		// epoch is clean from this entry's until the next entry's.
		var unchangedThrough state.Epoch
		key, more = job.Log.Next(key)
		if more {
			unchangedThrough = job.EpochOfKey(key) - 1
		} else {
			unchangedThrough = s.Frontiers().Of(job)
		}
		if cleanFrom > max(epoch, unchangedThrough) {
			continue
		}
		// A backfill's entries are no states of the input either, so they are netted as far as size allows.
		if midBackfill := more && key < job.Start; midBackfill && open.bytes < maxBytes {
			continue
		}

		if merge && batch != nil {
			batch[0].extend(open.parts, open.end)
		} else {
			batch = append(batch, open)
		}
		bytes += open.bytes
		open = span{}
	}
	return batch, false
}
