package storage

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overTheWire returns a value as another process would see it.
func overTheWire[T any](value *T) (decoded *T) {
	if err := cbor.Unmarshal(must(cbor.Marshal(value)), &decoded); err != nil {
		panic(err)
	}
	return decoded
}

// countingBucket counts the calls that cost a request.
type countingBucket struct {
	Bucket
	creates, reads, createdBytes int
}

func (c *countingBucket) Create(name string, data []byte) error {
	c.creates++
	c.createdBytes += len(data)
	return c.Bucket.Create(name, data)
}

func (c *countingBucket) ReadAt(name string, offset int64, size int) ([]byte, error) {
	c.reads++
	return c.Bucket.ReadAt(name, offset, size)
}

// fixture is one tree in a store of its own.
type fixture struct {
	*Store
	t       *testing.T
	counts  *countingBucket
	tree    *Tree
	objects int
}

func newFixture(t *testing.T, o Options) *fixture {
	counts := &countingBucket{Bucket: NewMemoryBucket()}
	f := &fixture{Store: NewStore(counts, o), t: t, counts: counts}
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) newName() string {
	f.objects++
	return fmt.Sprintf("data/%d", f.objects)
}

func (f *fixture) commit(epoch Epoch, batches ...*Batch) {
	upload := f.NewUpload(f.newName())
	var ssts []SST
	for _, b := range batches {
		ssts = append(ssts, must(upload.AddBatch(b, epoch))...)
	}
	check(f.t, upload.Finish())
	f.tree = f.tree.Add(ssts)
}

func (f *fixture) compact(c *Compaction) {
	var applied bool
	f.tree, applied = f.tree.Apply(must(f.Compact(c, f.newName, nil)))
	if !applied {
		f.t.Fatal("a fresh compaction did not apply")
	}
}

func (f *fixture) compactFully(horizon Epoch) {
	for c := f.tree.PlanCompaction(horizon); c != nil; c = f.tree.PlanCompaction(horizon) {
		f.compact(c)
	}
}

func (f *fixture) count(epoch Epoch) (n int, err error) {
	it := f.NewIterator(f.tree, epoch)
	defer it.Close()
	for it.SeekGE(nil); it.Valid(); it.Next() {
		n++
	}
	return n, it.Err()
}

func numberedKey(i int) []byte { return fmt.Appendf([]byte{byte(i * 37)}, "key%08d", i) }

func puts(from, to int) *Batch {
	b := new(Batch)
	for i := from; i < to; i++ {
		b.Put(numberedKey(i), fmt.Appendf(nil, "value %d", i*7919))
	}
	return b
}

func randomKey(r *rand.Rand) string {
	key := bytes.Repeat([]byte{0}, r.IntN(3)*7)
	for range r.IntN(5) {
		key = append(key, "\x00\x01\xff"[r.IntN(3)])
	}
	return string(key)
}

func TestTreeMatchesAMapAtEveryReadableEpoch(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		options := Options{CacheBytes: 1 << r.IntN(20), InlineBytes: 1 << r.IntN(12), SSTBytes: 64 << r.IntN(8), BlockBytes: 32 << r.IntN(5)}
		if seed%2 == 0 {
			options.Tasks = new(remote)
		}
		f := newFixture(t, options)
		history := []map[string]string{{}} // by epoch
		var horizon Epoch
		var finished []*Compacted
		for step := range 100 {
			if r.IntN(4) > 0 {
				history = append(history, maps.Clone(history[len(history)-1]))
			}
			newest := Epoch(len(history) - 1)
			f.commit(newest, randomBatches(r, history[newest], step)...)
			horizon += Epoch(r.IntN(int(newest-horizon)+1) / 2)

			c := f.tree.PlanCompaction(horizon)
			if c == nil && !f.tree.Empty() && r.IntN(4) == 0 {
				from := r.IntN(f.tree.Runs())
				c = f.tree.compaction(from, from+1+r.IntN(f.tree.Runs()-from), horizon)
			}
			if c != nil {
				finished = append(finished, overTheWire(must(f.Compact(overTheWire(c), f.newName, nil))))
			}
			for len(finished) > 0 && r.IntN(3) > 0 {
				f.tree, _ = f.tree.Apply(finished[0])
				finished = finished[1:]
			}
			f.tree = overTheWire(f.tree)

			floor := f.tree.Floor()
			if floor > horizon {
				t.Fatalf("seed %d: floor %d is past the horizon %d", seed, floor, horizon)
			}
			epoch := floor + Epoch(r.IntN(int(newest-floor)+1))
			if err := compareWithMap(r, f, epoch, history[epoch]); err != nil {
				t.Fatalf("seed %d, step %d, epoch %d: %v", seed, step, epoch, err)
			}
		}
	}
}

// randomBatches changes state, and returns the writes of actors whose key ranges overlap.
func randomBatches(r *rand.Rand, state map[string]string, step int) []*Batch {
	batches := []*Batch{{}, {}}
	for i := range r.IntN(1 << r.IntN(9)) {
		key := randomKey(r)
		b := batches[len(key)%2]
		if r.IntN(3) == 0 {
			b.Delete([]byte(key))
			delete(state, key)
		} else {
			state[key] = fmt.Sprint(step, i)[r.IntN(4):]
			b.Put([]byte(key), []byte(state[key]))
		}
	}
	return batches
}

func compareWithMap(r *rand.Rand, f *fixture, epoch Epoch, want map[string]string) error {
	keys := slices.Sorted(maps.Keys(want))
	if err := compareBatchesWithMap(r, f, epoch, keys, want); err != nil {
		return err
	}
	it := f.NewIterator(f.tree, epoch)
	defer it.Close()
	for range 20 {
		key := randomKey(r)
		wanted, present := want[key]
		if value, found, err := f.Get(f.tree, []byte(key), epoch); err != nil || found != present || string(value) != wanted {
			return fmt.Errorf("Get(%q) = %q, %t, %w; want %q, %t", key, value, found, err, wanted, present)
		}
		i, _ := slices.BinarySearch(keys, key)
		end := len(keys)
		it.SetUpperBound(nil)
		if r.IntN(2) == 0 {
			upper := randomKey(r)
			it.SetUpperBound([]byte(upper))
			end, _ = slices.BinarySearch(keys, upper)
		}
		it.SeekGE([]byte(key))
		for steps := r.IntN(1 << r.IntN(9)); ; steps, i = steps-1, i+1 {
			if it.Valid() != (i < end) || it.Valid() && (string(it.Key()) != keys[i] || string(it.Value()) != want[keys[i]]) {
				return fmt.Errorf("scan from %q differs at key %d of %d (%w)", key, i, end, it.Err())
			}
			if steps == 0 || !it.Valid() {
				break
			}
			it.Next()
		}
	}
	return it.Err()
}

func compareBatchesWithMap(r *rand.Rand, f *fixture, epoch Epoch, keys []string, want map[string]string) error {
	var sought [][]byte
	var ranges []KeyRange
	for range r.IntN(24) - 16 {
		sought = append(sought, []byte(randomKey(r)))
		ranges = append(ranges, KeyRange{Lower: []byte(randomKey(r)), Upper: []byte(randomKey(r)), Limit: r.IntN(4)})
	}
	values, err := f.GetAll(f.tree, sought, epoch)
	for i, value := range values {
		if wanted, present := want[string(sought[i])]; string(value) != wanted || (value != nil) != present {
			return fmt.Errorf("GetAll has %q for %q", value, sought[i])
		}
	}
	seen := make([][]string, len(ranges))
	scanErr := f.ScanAll(f.tree, ranges, epoch, func(index int, key, _ []byte) bool {
		seen[index] = append(seen[index], string(key))
		return true
	})
	for i, within := range ranges {
		from, _ := slices.BinarySearch(keys, string(within.Lower))
		to, _ := slices.BinarySearch(keys, string(within.Upper))
		if within.Limit > 0 {
			to = min(to, from+within.Limit)
		}
		if !slices.Equal(seen[i], keys[from:max(from, to)]) {
			return fmt.Errorf("ScanAll has %q for %+v", seen[i], within)
		}
	}
	return errors.Join(err, scanErr)
}

func TestReadBelowTheFloorIsRefused(t *testing.T) {
	f := newFixture(t, Options{})
	f.commit(1, puts(0, 1))
	f.commit(2, puts(0, 1))
	f.compact(f.tree.compaction(0, 2, 2))
	_, _, getErr := f.Get(f.tree, numberedKey(0), 1)
	if _, scanErr := f.count(1); !errors.Is(getErr, ErrTooOld) || !errors.Is(scanErr, ErrTooOld) {
		t.Fatalf("got %v and %v", getErr, scanErr)
	}
}

func TestSingleRowCommitsStayFewAndSmall(t *testing.T) {
	f := newFixture(t, Options{})
	const commits = 10_000
	for i := range commits {
		f.commit(Epoch(i+1), puts(i, i+1))
		f.compactFully(Epoch(i))
		if m := measure(f.tree.Stack...); f.tree.Runs() > maxRuns || m.inlineBytes > maxInlineBytes {
			t.Fatalf("after %d commits: %d runs, %d bytes inline", i, f.tree.Runs(), m.inlineBytes)
		}
	}
	if n := must(f.count(MaxEpoch)); n != commits || f.counts.creates > 20 {
		t.Fatalf("%d rows in %d objects", n, f.counts.creates)
	}
}

func TestWriteAmplificationIsLow(t *testing.T) {
	f := newFixture(t, Options{InlineBytes: 1})
	for i := range 200 {
		f.commit(Epoch(i+1), puts(i*500, (i+1)*500))
		f.compactFully(Epoch(i))
	}
	if ratio := float64(f.counts.createdBytes) / float64(f.tree.SizeBytes()); ratio > 4 {
		t.Fatalf("each byte was written %.1f times", ratio)
	}
}

func TestOverwrittenTreeStaysNearItsLiveSize(t *testing.T) {
	const keys, batch = 150_000, 5000
	f := newFixture(t, Options{InlineBytes: 1})
	f.commit(1, puts(0, keys))
	live, random := f.tree.SizeBytes(), rand.New(rand.NewPCG(1, 2))
	for epoch := range Epoch(3 * keys / batch) {
		b := new(Batch)
		for range batch {
			i := random.IntN(keys)
			b.Put(numberedKey(i), fmt.Appendf(nil, "value %d", i*7919))
		}
		f.commit(epoch+2, b)
		f.compactFully(epoch + 2)
		if f.tree.SizeBytes() > 2*live {
			t.Fatalf("%d bytes hold %d live ones", f.tree.SizeBytes(), live)
		}
	}
}

func TestDeadEntriesGoOnceTheHorizonPasses(t *testing.T) {
	for _, rows := range []int{3, 50_000} {
		f := newFixture(t, Options{})
		f.commit(1, puts(0, rows))
		f.commit(2, puts(0, rows))
		f.compactFully(1)
		f.compactFully(3600e6)
		if f.tree.Entries() != int64(rows) {
			t.Fatalf("%d entries for %d rows", f.tree.Entries(), rows)
		}
		deletes := new(Batch)
		for i := range rows {
			deletes.Delete(numberedKey(i))
		}
		f.commit(3601e6, deletes)
		f.compactFully(3600e6)
		if must(f.count(3600e6)) != rows {
			t.Fatal("rows went before the horizon passed their deletion")
		}
		f.compactFully(3620e6)
		if !f.tree.Empty() {
			t.Fatalf("%d bytes remain of %d deleted rows", f.tree.SizeBytes(), rows)
		}
	}
}

func TestExpiryDropsOldEntries(t *testing.T) {
	f := newFixture(t, Options{})
	f.commit(1, puts(0, 10))
	f.commit(2, puts(5, 15))
	f.commit(3, puts(12, 20))
	upper := f.tree.compaction(0, 2, 3)
	upper.ExpireBefore = 3
	f.compact(upper)
	if must(f.count(3)) != 5+8 {
		t.Fatal("expiring a version brought back the one below it")
	}
	f.compact(f.tree.PlanExpiry(3, 3))
	if must(f.count(3)) != 8 || f.tree.PlanExpiry(3, 3) != nil {
		t.Fatal("expired entries remain")
	}
}

func TestCompactionOfAnEarlierLifeDoesNotApply(t *testing.T) {
	f := newFixture(t, Options{})
	f.commit(1, puts(0, 1))
	stale := must(f.Compact(f.tree.compaction(0, 1, 1), f.newName, nil))
	f.tree = nil
	f.commit(2, puts(1, 2))
	if _, applied := f.tree.Apply(stale); applied {
		t.Fatal("it applied")
	}
}

func TestCompactionStopsWhenInterrupted(t *testing.T) {
	f := newFixture(t, Options{})
	f.commit(1, puts(0, 10_000))
	stop, calls := errors.New("stop"), 0
	_, err := f.Compact(f.tree.compaction(0, 1, 1), f.newName, func() error {
		calls++
		if calls > 5 {
			return stop
		}
		return nil
	})
	if !errors.Is(err, stop) {
		t.Fatalf("got %v", err)
	}
}

func TestReadsAreSparingWithTheBucket(t *testing.T) {
	f := newFixture(t, Options{})
	const rows = 200_000
	f.commit(1, puts(0, rows))
	for i := range 1000 {
		if _, found, err := f.Get(f.tree, numberedKey(rows+i), 1); found || err != nil {
			t.Fatal(found, err)
		}
	}
	if f.counts.reads > 30 {
		t.Fatalf("1000 misses took %d reads", f.counts.reads)
	}
	f.counts.reads = 0
	if n := must(f.count(1)); n != rows || f.counts.reads > 12 {
		t.Fatalf("a scan of %d rows took %d reads", n, f.counts.reads)
	}
}

func BenchmarkAddBatch(b *testing.B) {
	for _, rows := range []int{1, 100_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			store, batch := NewStore(NewMemoryBucket(), Options{}), puts(0, rows)
			defer store.Close()
			for b.Loop() {
				must(store.NewUpload("data/x").AddBatch(batch, 1))
			}
		})
	}
}
