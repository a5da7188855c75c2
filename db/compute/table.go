package compute

import (
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// A table reads the job's last commit and writes to its next. It implements opstate.Table.
type table struct {
	host  *host
	id    state.TableID
	batch *storage.Batch // nil until the checkpoint's first write
	early earlyRuns
}

func (t *table) tree() *storage.Tree { return t.early.over(t.host.job.Tree(t.id)) }

func (t *table) Empty() bool { return t.tree().Empty() }

func (t *table) Get(key []byte) ([]byte, bool, error) {
	t.host.building.readCost++
	return t.host.run.node.store.Get(t.tree(), key, storage.MaxEpoch)
}

func (t *table) Scan(lower, upper []byte, visit func(key, value []byte) bool) error {
	t.host.building.readCost += int64(t.tree().Runs())
	entries := t.host.run.node.store.NewIterator(t.tree(), storage.MaxEpoch)
	defer entries.Close()
	entries.SetUpperBound(upper)
	for entries.SeekGE(lower); entries.Valid() && visit(entries.Key(), entries.Value()); {
		entries.Next()
	}
	return entries.Err()
}

func (t *table) GetAll(keys [][]byte) ([][]byte, error) {
	t.host.building.readCost += int64(len(keys))
	return t.host.run.node.store.GetAll(t.tree(), keys, storage.MaxEpoch)
}

func (t *table) ScanAll(ranges []storage.KeyRange, visit func(index int, key, value []byte) bool) error {
	t.host.building.readCost += int64(len(ranges) * t.tree().Runs())
	return t.host.run.node.store.ScanAll(t.tree(), ranges, storage.MaxEpoch, visit)
}

func (t *table) Put(key, value []byte) { t.writes().Put(key, value) }
func (t *table) Delete(key []byte)     { t.writes().Delete(key) }

func (t *table) Expire(neededFrom int64) {
	building := t.host.building
	building.expiries = append(building.expiries, state.TableFlush{Table: t.id, NeededFrom: &neededFrom})
}

func (t *table) NeededFrom() int64 {
	if time := t.host.job.NeededFrom(t.id); time != nil {
		return *time
	}
	return types.NoWatermark
}

func (t *table) writes() *storage.Batch {
	if t.batch == nil {
		t.batch = new(storage.Batch)
	}
	return t.batch
}

// takeWrites moves what has been written since the last call, if anything, to a checkpoint.
func (t *table) takeWrites(into *actorCheckpoint) {
	into.earlyRuns = t.early.appendTo(into.earlyRuns, t.id)
	if t.batch != nil {
		into.batches = append(into.batches, tableBatch{t.id, t.batch})
		t.batch = nil
	}
}
