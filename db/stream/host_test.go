package stream

import (
	"maps"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// testStore is a job's state in memory. Writes are invisible until their checkpoint is committed.
type testStore struct {
	tables                map[[2]int]map[string][]byte
	pending, undo         []testWrite
	neededFrom            map[[2]int]int64
	checkpoint, committed uint64
	// discard drops writes, for benchmarks.
	discard       bool
	reads, writes int
	// scanBatches counts the calls of ScanAll.
	scanBatches int
}

type testWrite struct {
	checkpoint uint64
	table      [2]int
	key        string
	value      []byte
	// neededFrom is set for an Expire.
	neededFrom *int64
}

func newTestStore() *testStore {
	return &testStore{tables: map[[2]int]map[string][]byte{}, neededFrom: map[[2]int]int64{}, checkpoint: 1}
}

func (s *testStore) commit(through uint64) {
	for ; len(s.pending) > 0 && s.pending[0].checkpoint <= through; s.pending = s.pending[1:] {
		w := s.pending[0]
		if w.neededFrom != nil {
			s.neededFrom[w.table] = max(s.neededFrom[w.table], *w.neededFrom)
			maps.DeleteFunc(s.tables[w.table], func(_ string, value []byte) bool { return storage.TimeOf(value) < *w.neededFrom })
			continue
		}
		s.apply(w)
	}
	s.committed = through
	s.undo = slices.DeleteFunc(s.undo, func(w testWrite) bool { return w.checkpoint <= through })
}

func (s *testStore) apply(w testWrite) {
	if s.tables[w.table] == nil {
		s.tables[w.table] = map[string][]byte{}
	}
	s.tables[w.table][w.key] = w.value
	if w.value == nil {
		delete(s.tables[w.table], w.key)
	}
}

// crash loses what is uncommitted, whose checkpoint numbers will be used again.
func (s *testStore) crash() {
	for _, w := range slices.Backward(s.undo) {
		s.apply(w)
	}
	s.pending, s.undo, s.checkpoint = nil, nil, s.committed+1
}

// withoutUploads returns a copy that has only what is committed.
func (s *testStore) withoutUploads() *testStore {
	clone := &testStore{tables: map[[2]int]map[string][]byte{}, undo: s.undo}
	for id, table := range s.tables {
		clone.tables[id] = maps.Clone(table)
	}
	clone.crash()
	return clone
}

func (s *testStore) entries() (n int) {
	for _, table := range s.tables {
		n += len(table)
	}
	return n
}

type testHost struct {
	store         *testStore
	actor, actors int
	chunkRows     int
	relation      *catalog.Relation
	eval          expr.Context
	errors        map[string]int64
	rejected      []string
	overflowBytes int
	blocks        []*types.Chunk
}

func newTestHost(store *testStore) *testHost {
	return &testHost{store: store, actors: 1, overflowBytes: 64 << 20, chunkRows: types.ChunkRows, eval: expr.Context{Zone: time.UTC}, errors: map[string]int64{}}
}

func (h *testHost) Table(node, n int) opstate.Table { return testTable{h, [2]int{node, n}} }
func (h *testHost) Relation() *catalog.Relation     { return h.relation }
func (h *testHost) Owns(v types.VNode) bool         { return int(v)%h.actors == h.actor }
func (h *testHost) Checkpoint() uint64              { return h.store.checkpoint }
func (h *testHost) Committed() uint64               { return h.store.committed }
func (h *testHost) Eval() *expr.Context             { return &h.eval }
func (h *testHost) ChunkRows() int                  { return h.chunkRows }
func (h *testHost) Probe(string)                    {}
func (h *testHost) Reject(payload, reason string) {
	h.rejected = append(h.rejected, payload+" "+reason)
}

func (h *testHost) Overflow() Overflow                   { return h }
func (h *testHost) Fits(_ int, bytes int64) bool         { return bytes < int64(h.overflowBytes) }
func (h *testHost) Excess(bytes int64) int64             { return bytes }
func (h *testHost) Read(block int) (*types.Chunk, error) { return h.blocks[block], nil }

func (h *testHost) Write(c *types.Chunk) (int, error) {
	h.blocks = append(h.blocks, c)
	return len(h.blocks) - 1, nil
}

// Upload shows the actor's writes to a node's tables at once. They stay pending, and a crash undoes them.
func (h *testHost) Upload(node int) error {
	s := h.store
	s.commit(s.checkpoint - 1)
	for _, w := range s.pending {
		if w.table[0] == node && w.neededFrom == nil && h.Owns(w.key[0]) {
			s.undo = append(s.undo, testWrite{checkpoint: s.checkpoint, table: w.table, key: w.key, value: s.tables[w.table][w.key]})
			s.apply(w)
		}
	}
	return nil
}

func (h *testHost) ReportError(row types.ErrorRow) { addCount(h.errors, string(row.Code), row.Count) }

func addCount(counts map[string]int64, key string, change int64) {
	counts[key] += change
	if counts[key] == 0 {
		delete(counts, key)
	}
}

type testTable struct {
	host *testHost
	id   [2]int
}

func (t testTable) Expire(neededFrom int64) {
	s := t.host.store
	s.pending = append(s.pending, testWrite{checkpoint: s.checkpoint, table: t.id, neededFrom: &neededFrom})
}

func (t testTable) NeededFrom() int64 {
	if neededFrom, ok := t.host.store.neededFrom[t.id]; ok {
		return neededFrom
	}
	return types.NoWatermark
}

func (t testTable) Empty() bool { return len(t.host.store.tables[t.id]) == 0 }

func (t testTable) Get(key []byte) ([]byte, bool, error) {
	t.host.store.reads++
	value, found := t.host.store.tables[t.id][string(key)]
	return value, found, nil
}

func (t testTable) GetAll(keys [][]byte) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		if value, found, _ := t.Get(key); found {
			values[i] = append([]byte{}, value...)
		}
	}
	return values, nil
}

func (t testTable) ScanAll(ranges []opstate.Range, visit func(index int, key, value []byte) bool) error {
	t.host.store.scanBatches++
	order := make([]int, len(ranges))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(ranges[a].Lower, ranges[b].Lower) })
	for _, index := range order {
		seen := 0
		err := t.Scan(ranges[index].Lower, ranges[index].Upper, func(key, value []byte) bool {
			seen++
			return visit(index, key, value) && seen != ranges[index].Limit
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t testTable) Scan(lower, upper []byte, visit func(key, value []byte) bool) error {
	t.host.store.reads++
	table := t.host.store.tables[t.id]
	var keys []string
	for key := range table {
		if key >= string(lower) && (upper == nil || key < string(upper)) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		keyCopy, valueCopy := []byte(key), slices.Clone(table[key])
		if !visit(keyCopy, valueCopy) {
			break
		}
		clear(keyCopy)
		clear(valueCopy)
	}
	return nil
}

func (t testTable) Put(key, value []byte) { t.write(key, value, false) }

func (t testTable) Delete(key []byte) { t.write(key, nil, true) }

func (t testTable) write(key, value []byte, deletes bool) {
	invariant.Check(t.host.Owns(key[0]), "stream: wrote to another actor's vnode")
	s := t.host.store
	s.writes++
	if s.discard {
		return
	}
	w := testWrite{checkpoint: s.checkpoint, table: t.id, key: string(key)}
	if !deletes {
		w.value = append([]byte{}, value...)
	}
	s.pending = append(s.pending, w)
}
