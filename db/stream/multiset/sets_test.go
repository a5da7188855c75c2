package multiset

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// store is a Host and its one table. Writes are invisible until their checkpoint is committed.
type store struct {
	opstate.Table
	values                map[string][]byte
	sorted                []string
	pending               []write
	checkpoint, committed uint64
	chunkRows             int
	// These count requests and entries.
	batches, read, written int
}

type write struct {
	checkpoint uint64
	key        string
	value      []byte
}

func newStore(chunkRows int) *store {
	return &store{values: map[string][]byte{}, checkpoint: 1, chunkRows: chunkRows}
}

func (s *store) Checkpoint() uint64 { return s.checkpoint }
func (s *store) Committed() uint64  { return s.committed }
func (s *store) ChunkRows() int     { return s.chunkRows }
func (s *store) Probe(string)       {}
func (s *store) Empty() bool        { return len(s.values) == 0 }
func (s *store) Expire(int64)       {}
func (s *store) Delete(key []byte)  { s.Put(key, nil) }

func (s *store) Put(key, value []byte) {
	s.written++
	s.pending = append(s.pending, write{s.checkpoint, string(key), slices.Clone(value)})
}

func (s *store) commit(through uint64) {
	for ; len(s.pending) > 0 && s.pending[0].checkpoint <= through; s.pending = s.pending[1:] {
		if w := s.pending[0]; w.value == nil {
			delete(s.values, w.key)
		} else {
			s.values[w.key] = w.value
		}
	}
	s.committed = through
	s.sorted = slices.Sorted(maps.Keys(s.values))
}

func (s *store) Scan(lower, upper []byte, visit func(key, value []byte) bool) error {
	return s.ScanAll([]opstate.Range{{Lower: lower, Upper: upper}}, func(_ int, key, value []byte) bool { return visit(key, value) })
}

func (s *store) ScanAll(ranges []opstate.Range, visit func(index int, key, value []byte) bool) error {
	s.batches++
	for index, r := range ranges {
		first, _ := slices.BinarySearch(s.sorted, string(r.Lower))
		for i, key := range s.sorted[first:] {
			if r.Upper != nil && key >= string(r.Upper) || r.Limit > 0 && i == r.Limit {
				break
			}
			s.read++
			if !visit(index, []byte(key), slices.Clone(s.values[key])) {
				break
			}
		}
	}
	return nil
}

// rowSums sums up rows by adding their numbers.
type rowSums struct{}

func (rowSums) OfRows(rows []Entry) ([]byte, error) {
	var sum int64
	for _, e := range rows {
		sum += e.Copies * numberIn(e.Row)
	}
	return encoded(sum), nil
}

func (rowSums) Merge(summaries [][]byte) ([]byte, error) {
	var sum int64
	for _, summary := range summaries {
		sum += numberIn(summary)
	}
	return encoded(sum), nil
}

func encoded(n int64) []byte  { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
func numberIn(b []byte) int64 { return int64(binary.BigEndian.Uint64(b)) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// oneSet drives the set of one key, as an operator would.
type oneSet struct {
	*Sets
	store *store
}

func open(store *store, options Options) oneSet {
	cache := opstate.NewCache(store, nil)
	s := oneSet{New(store, cache, opstate.NewBacking(store, options.Expiry), options), store}
	s.find()
	return s
}

func (s oneSet) find() {
	s.pager.cache.Find(&types.Chunk{Rows: 1}, nil, nil)
	s.Grow()
	check(s.Load(0))
}

func (s oneSet) flush() {
	for _, id := range s.pager.cache.TakeDirty() {
		check(s.Summarize(id))
		s.Flush(id)
		s.pager.cache.MarkClean(id, false)
	}
	s.store.checkpoint++
}

func (s oneSet) commit() {
	s.flush()
	s.store.commit(s.store.checkpoint - 1)
}

func (s oneSet) rows(v Version) (rows []int64) {
	c := s.Cursor(0, v)
	for ok := c.First(); ok; ok = c.Next() {
		rows = dense.Extend(rows, len(rows)+int(c.Copies()), numberIn(c.Row()))
	}
	check(c.Err())
	return rows
}

func (s oneSet) sum(v Version, within dense.Span) (sum int64) {
	check(s.Cover(0, v, within, Reader{
		Summary: func(summary []byte, _ dense.Span) (bool, error) {
			sum += numberIn(summary)
			return true, nil
		},
		Rows: func(rows dense.Span) error {
			return s.Visit(0, v, rows, func(e Entry) error {
				sum += e.Copies * numberIn(e.Row)
				return nil
			})
		},
	}))
	return sum
}

// compare checks each way of reading a version against its sorted rows.
func (s oneSet) compare(t *testing.T, r *rand.Rand, v Version, want []int64, sortKey func(int64) []byte) {
	t.Helper()
	sought := r.Int64N(400)
	at, _ := slices.BinarySearch(want, sought)
	c := s.Cursor(0, v)
	if found := c.Seek(sortKey(sought), encoded(sought)); found != (at < len(want)) || c.Position() != int64(at) {
		t.Fatalf("a seek of %d came to position %d, want %d", sought, c.Position(), at)
	}
	if found := c.SeekBefore(sortKey(sought), encoded(sought)); found != (at > 0) || found && numberIn(c.Row()) != want[at-1] {
		t.Fatalf("the row before %d is %v", sought, c.Row())
	}
	end, _ := slices.BinarySearchFunc(want, sought, func(row, _ int64) int { return cmp.Or(bytes.Compare(sortKey(row), sortKey(sought)), -1) })
	if got := must(s.PeersEnd(0, v, sortKey(sought))); got != int64(end) {
		t.Fatalf("the peers of %d end at %d, want %d", sought, got, end)
	}
	var sum int64
	for _, row := range want[at/2 : end] {
		sum += row
	}
	if got := s.sum(v, dense.Between(int64(at/2), int64(end))); got != sum {
		t.Fatalf("a span sums to %d, want %d", got, sum)
	}
	if r.IntN(4) > 0 {
		return // leave some pages unread
	}
	var backwards []int64
	for ok := c.Last(); ok; ok = c.Prev() {
		backwards = dense.Extend(backwards, len(backwards)+int(c.Copies()), numberIn(c.Row()))
	}
	slices.Reverse(backwards)
	if got := s.rows(v); !slices.Equal(got, want) || !slices.Equal(backwards, want) {
		t.Fatalf("version %d has %v, and backwards %v, want %v", v, got, backwards, want)
	}
}

func TestHistories(t *testing.T) {
	for seed := range uint64(24) {
		r := rand.New(rand.NewPCG(seed, 0))
		peers := []int64{1, 30, 1000}[seed%3]
		sortKey := func(row int64) []byte { return encoded(row / peers) }
		store := newStore(1)
		s := open(store, Options{Summarizer: rowSums{}})
		snapshots := map[uint64][]int64{}
		var rows []int64
		for step := range 60 {
			flushed := slices.Clone(rows)
			for range r.IntN(25) {
				growing := step%30 < 15
				if len(rows) > 0 && (r.IntN(5) == 0) == growing {
					i := r.IntN(len(rows)) * int(seed%2) // half the histories are queues
					check(s.Add(0, sortKey(rows[i]), encoded(rows[i]), -1))
					rows = slices.Delete(rows, i, i+1)
					continue
				}
				row := r.Int64N(400)
				check(s.Add(0, sortKey(row), encoded(row), 1))
				i, _ := slices.BinarySearch(rows, row)
				rows = slices.Insert(rows, i, row)
			}
			s.compare(t, r, Flushed, flushed, sortKey)
			s.compare(t, r, Current, rows, sortKey)
			snapshots[store.checkpoint] = slices.Clone(rows)
			s.flush()
			store.commit(store.committed + r.Uint64N(store.checkpoint-store.committed))
			switch r.IntN(6) {
			case 0: // a crash, after which pages have another size
				store.pending, store.checkpoint, store.chunkRows = nil, store.committed+1, []int{1, 64, 1024}[r.IntN(3)]
				s, rows = open(store, Options{Summarizer: rowSums{}}), slices.Clone(snapshots[store.committed])
			case 1, 2:
				s.FollowShrink(nil, false, r.Float64())
			}
		}
		for _, row := range rows {
			check(s.Add(0, sortKey(row), encoded(row), -1))
		}
		s.commit()
		if len(store.values) > 0 || s.pager.pageBytes != 0 {
			t.Fatalf("seed %d: an empty set has %d entries and %d bytes", seed, len(store.values), s.pager.pageBytes)
		}
	}
}

func TestCursorSurvivesChanges(t *testing.T) {
	s := open(newStore(1), Options{})
	for row := range int64(100) {
		check(s.AddMatched(0, nil, encoded(2*row), 1, row))
	}
	s.commit()
	s = open(s.store, Options{})
	c := s.Cursor(0, Current)
	for ok := c.First(); ok; ok = c.Next() {
		if row := numberIn(c.Row()); row%2 == 0 {
			check(s.Add(0, nil, encoded(row+1), 1))
			c.SetMatches(c.Matches() + 1)
		} else {
			check(s.Add(0, nil, c.Row(), -1))
		}
	}
	s.commit()
	c = open(s.store, Options{}).Cursor(0, Current)
	for row := range int64(100) {
		if !c.SeekPosition(row) || numberIn(c.Row()) != 2*row || c.Matches() != row+1 {
			t.Fatalf("position %d has %v with %d matches", row, c.Row(), c.Matches())
		}
	}
}

func TestRowsExpire(t *testing.T) {
	for seed := range uint64(10) {
		r := rand.New(rand.NewPCG(seed, 0))
		options := Options{RowTime: numberIn, Expiry: opstate.NewExpiry(0)}
		store := newStore(1)
		s := open(store, options)
		var live []int64
		for now := int64(0); now < 3000; now += r.Int64N(60) * r.Int64N(3) {
			for range r.IntN(12) {
				row := now + r.Int64N(150)
				check(s.Add(0, encoded(row%int64(1+seed%2*6)), encoded(row), 1))
				live = append(live, row)
			}
			options.Expiry.Raise(now)
			s.commit()
			s.DropExpired()
			// Compaction removes expired entries in no particular order.
			for _, key := range store.sorted {
				if storage.TimeOf(store.values[key]) < now && r.IntN(3) == 0 {
					delete(store.values, key)
				}
			}
			s.commit()
			if r.IntN(3) == 0 {
				s = open(store, options)
			}
			expired := func(row int64) bool { return row < now }
			live = slices.DeleteFunc(live, expired)
			got := slices.DeleteFunc(s.rows(Current), expired)
			slices.Sort(live)
			if !slices.Equal(slices.Sorted(slices.Values(got)), live) {
				t.Fatalf("seed %d: at %d the live rows are %v, want %v", seed, now, got, live)
			}
		}
	}
}

func TestLargeSetsCostLittle(t *testing.T) {
	const rows = 60_000
	store := newStore(512)
	s := open(store, Options{})
	for row := range int64(rows) {
		check(s.Add(0, nil, encoded(row*7919%rows), 1))
	}
	whole := s.MemoryBytes()
	s.commit()
	cold := func(name string, mostBatches, mostRead, mostWritten int, use func(s oneSet)) {
		store.batches, store.read, store.written = 0, 0, 0
		s := open(store, Options{})
		use(s)
		s.flush()
		if store.batches > mostBatches || store.read > mostRead || store.written > mostWritten || s.MemoryBytes() > whole/3 {
			t.Error(name, fmt.Sprint(store.batches, store.read, store.written), "batches, reads and writes, and bytes:", s.MemoryBytes())
		}
		store.pending = nil
	}
	cold("a change", 4, 200, 4, func(s oneSet) { check(s.Add(0, nil, encoded(rows/2), 1)) })
	cold("a position", 4, 200, 0, func(s oneSet) { must(s.At(0, Current, rows/3)) })
	cold("a walk", 500, 2*rows, 0, func(s oneSet) { s.rows(Current) })
	cold("scattered changes", 4, rows/5, 300, func(s oneSet) {
		check(s.Prefetch(100, func(i int) (int32, []byte, []byte) { return 0, nil, encoded(int64(i) * 600) }))
		for i := range int64(100) {
			check(s.Add(0, nil, encoded(i*600), -1))
		}
	})
}

func TestAWalkHoldsFewWideRows(t *testing.T) {
	const rows, rowBytes = 250, 32 << 10
	s := open(newStore(128), Options{})
	for row := range int64(rows) {
		check(s.Add(0, nil, append(encoded(row), make([]byte, rowBytes)...), 1))
	}
	s.commit()
	s = open(s.store, Options{})
	if got := len(s.rows(Current)); got != rows || s.MemoryBytes() > rows*rowBytes/2 {
		t.Errorf("a walk met %d rows, and holds %d bytes", got, s.MemoryBytes())
	}
}
