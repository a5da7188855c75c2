package snapshot

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/changes"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// ErrChangesGone returns the error for a position before the changes that are kept.
func ErrChangesGone(relation *catalog.Relation, after state.Epoch) *sqlerr.Error {
	return sqlerr.New(sqlerr.SnapshotTooOld, "the changes of %q since %s are not kept", relation.Name,
		time.UnixMicro(int64(after+1)).UTC().Format("2006-01-02 15:04:05.000+00")).
		WithDetail("They are older than the retention, or than the subscription.").
		WithHint("Start again from the present contents: declare the cursor with FULL, or TAIL with its snapshot.")
}

// A history is the kept changes of a relation, in a state that is held.
type history struct {
	store    *storage.Store
	job      *state.Job
	relation *catalog.Relation
}

func historyOf(store *storage.Store, held *state.State, id catalog.ID) history {
	return history{store: store, job: held.Job(id), relation: held.Catalog.Relation(id)}
}

// scan visits the chunks of some columns from a key on, until visit returns false.
func (h history) scan(from []byte, columns []int, visit func(key []byte, c *types.Chunk) bool) error {
	entries := h.store.NewIterator(h.job.Tree(state.HistoryTable), storage.MaxEpoch)
	defer entries.Close()
	format := rowstore.NewFormat(h.relation)
	for entries.SeekGE(from); entries.Valid(); entries.Next() {
		// A decoded chunk may share the bytes, which the iterator reuses.
		c, _, err := types.DecodeChunk(append([]byte(nil), entries.Value()...), nil)
		if err != nil {
			return err
		}
		c, err = projectRetyped(h.relation, format.Widen(c), columns)
		if err != nil || !visit(entries.Key(), c) {
			return err
		}
	}
	return rowstore.ReadError(entries.Err())
}

// sum returns the net change of some columns over the epochs after one and through another. It adds to an account
// enough for that, and for its rows as a chunk.
func (h history) sum(columns []int, after, through state.Epoch, held *memory.Account) (*changes.Net, error) {
	var refused error
	before := held.Bytes()
	net := changes.NewNet(h.relation.TypesOf(columns))
	err := h.scan(state.HistoryKey(after+1, 0, 0), columns, func(key []byte, c *types.Chunk) bool {
		if state.EpochOfHistoryKey(key) > through {
			return false
		}
		net.Add(c)
		refused = held.Resize(before+2*net.SizeBytes(), fmt.Sprintf("the net change of %q", h.relation.Name))
		return refused == nil
	})
	if refused != nil {
		held.Count(before)
		return nil, sqlerr.From(refused).
			WithHint("Start again from the present contents: declare the cursor with FULL, or TAIL with its snapshot.")
	}
	return net, err
}

// Epoch returns the epoch that Pin or Await has fixed.
func (s *Snapshot) Epoch() state.Epoch { return s.epoch }

// ChangesSince returns how some columns of a relation have changed between an earlier epoch and the
// snapshot's. Await must have covered the relation.
func (s *Snapshot) ChangesSince(id catalog.ID, columns []int, after state.Epoch, held *memory.Account) (*changes.Net, error) {
	h := historyOf(s.store, s.Newest(), id)
	if h.job.History == nil || after < h.job.History.Floor {
		return nil, ErrChangesGone(h.relation, after)
	}
	return h.sum(columns, after, s.epoch, held)
}
