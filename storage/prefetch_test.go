package storage

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
)

// remote is a bucket whose every read takes one round trip of virtual time, and the Tasks to go with it.
// A task runs at once, on a clock of its own, which its starter catches up with when it waits.
type remote struct {
	Bucket
	now, reads, readBytes int
	// failEvery, if set, makes some reads fail.
	failEvery int
}

var errUnavailable = errors.New("unavailable")

func (r *remote) ReadAt(name string, offset int64, size int) ([]byte, error) {
	r.now++
	r.reads++
	r.readBytes += size
	if r.failEvery > 0 && r.reads%r.failEvery == 0 {
		return nil, errUnavailable
	}
	return r.Bucket.ReadAt(name, offset, size)
}

func (r *remote) Start(task func()) (wait func()) {
	started := r.now
	task()
	ended := r.now
	r.now = started
	return func() { r.now = max(r.now, ended) }
}

func (*remote) Probe(string) {}

// cold returns a store on the fixture's bucket that has nothing cached.
func (f *fixture) cold(o Options) (*Store, *remote) {
	r := &remote{Bucket: f.counts.Bucket}
	o.Tasks, o.BlockBytes = r, f.options.BlockBytes
	s := NewStore(r, o)
	f.t.Cleanup(func() {
		s.Close()
		if s.aheadBytes.Load() != 0 {
			f.t.Error("what was fetched ahead has not been given up")
		}
	})
	return s, r
}

const layeredRows = 60_000

func layeredValue(i int) []byte { return fmt.Appendf(nil, "value %d", i*7919) }

// layered has a bottom run of several SSTs, and eight small runs above it whose keys are spread as widely.
func layered(t *testing.T) *fixture {
	f := newFixture(t, Options{InlineBytes: 1, BlockBytes: 512, SSTBytes: 256 << 10})
	f.commit(1, puts(0, layeredRows-8000))
	for run := range 8 {
		from := layeredRows - 1000*(run+1)
		f.commit(Epoch(run+2), puts(from, from+1000))
	}
	return f
}

func scatteredKeys(n int) (keys [][]byte) {
	for i := range n {
		keys = append(keys, numberedKey(i*7919%layeredRows))
	}
	return keys
}

func checkScattered(t *testing.T, values [][]byte) {
	t.Helper()
	for i, value := range values {
		if !bytes.Equal(value, layeredValue(i*7919%layeredRows)) {
			t.Fatalf("key %d has %q", i, value)
		}
	}
}

func TestReadsTakeFewRoundTrips(t *testing.T) {
	f := layered(t)
	getAll := func(n int) func(*Store) {
		return func(s *Store) { checkScattered(t, must(s.GetAll(f.tree, scatteredKeys(n), MaxEpoch))) }
	}
	scanAll := func(ranges []KeyRange, want int) func(*Store) {
		return func(s *Store) {
			seen := 0
			check(t, s.ScanAll(f.tree, ranges, MaxEpoch, func(int, []byte, []byte) bool { seen++; return true }))
			if seen != want {
				t.Fatalf("saw %d keys, not %d", seen, want)
			}
		}
	}
	var prefixes, heads, vnodes []KeyRange
	for _, key := range scatteredKeys(1000) {
		prefixes = append(prefixes, KeyRange{Lower: key, Upper: append(bytes.Clone(key), 0)})
	}
	for vnode := range 256 {
		heads = append(heads, KeyRange{Lower: []byte{byte(vnode)}, Limit: 3})
		vnodes = append(vnodes, KeyRange{Lower: []byte{byte(vnode)}, Upper: []byte{byte(vnode), 0xff}})
	}
	compact := func(s *Store) { must(s.Compact(f.tree.compaction(0, f.tree.Runs(), 9), f.newName, nil)) }

	for _, c := range []struct {
		name string
		read func(*Store)
		// The limits are on round trips with a cache that holds the tree and one that holds a quarter of it,
		// and on requests.
		large, small, requests int
	}{
		{"one key", getAll(1), 2, 2, 12},
		{"1,000 keys", getAll(1000), 2, 20, 50},
		{"10,000 keys", getAll(10_000), 6, 20, 60},
		{"1,000 prefixes", scanAll(prefixes, 1000), 2, 20, 50},
		{"the first keys of 256 ranges", scanAll(heads, 3*256), 2, 12, 50},
		{"256 whole ranges", scanAll(vnodes, layeredRows), 3, 16, 50},
		{"everything", scanAll([]KeyRange{{}}, layeredRows), 4, 10, 80},
		{"a compaction", compact, 4, 10, 80},
	} {
		s, r := f.cold(Options{})
		c.read(s)
		tight, tightRemote := f.cold(Options{CacheBytes: 512 << 10})
		c.read(tight)
		if r.now > c.large || tightRemote.now > c.small || r.reads > c.requests {
			t.Errorf("%s: %d round trips, %d with a small cache, and %d requests", c.name, r.now, tightRemote.now, r.reads)
		}
		c.read(s) // which may find that a filter now pays
		r.reads = 0
		c.read(s)
		if r.reads > 0 && c.name != "a compaction" {
			t.Errorf("%s: %d requests with a warm cache", c.name, r.reads)
		}
	}
}

func TestAScanThatStopsEarlyFetchesLittle(t *testing.T) {
	f := layered(t)
	f.compact(f.tree.compaction(0, f.tree.Runs(), 9))
	s, r := f.cold(Options{})
	check(t, s.ScanAll(f.tree, []KeyRange{{Lower: []byte{100}}}, MaxEpoch, func(int, []byte, []byte) bool { return false }))
	if int64(r.readBytes) > f.tree.SizeBytes()/8 {
		t.Errorf("it read %d of %d bytes", r.readBytes, f.tree.SizeBytes())
	}
}

func TestFailedRequestsGiveErrorsOrRightAnswers(t *testing.T) {
	f := layered(t)
	succeeded := 0
	for _, failEvery := range []int{1, 2, 5, 20, 40} {
		s, r := f.cold(Options{})
		r.failEvery = failEvery
		values, getErr := s.GetAll(f.tree, scatteredKeys(300), MaxEpoch)
		checkScattered(t, values)
		compacted, compactErr := s.Compact(f.tree.compaction(0, 8, 9), f.newName, nil)
		if compactErr == nil && compacted.Output[0].Entries != 8000 {
			t.Fatalf("a compaction kept %d entries", compacted.Output[0].Entries)
		}
		if err := errors.Join(getErr, compactErr); err == nil {
			succeeded++
		} else if !errors.Is(err, errUnavailable) || errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	}
	if succeeded == 0 || succeeded == 5 {
		t.Errorf("%d of 5 succeeded", succeeded)
	}
}

func TestBlobsAreFetchedTogether(t *testing.T) {
	f, random := newFixture(t, Options{InlineBytes: 20, BlockBytes: 512}), rand.New(rand.NewPCG(1, 2))
	var blobs []Blob
	var want [][]byte
	for range 30 {
		upload := f.NewUpload(f.newName())
		for range 20 {
			want = append(want, bytes.Repeat([]byte{byte(len(want))}, 1+random.IntN(1<<random.IntN(12))))
			blobs = append(blobs, upload.AddBytes(want[len(want)-1]))
		}
		check(t, upload.Finish())
	}
	s, r := f.cold(Options{})
	reader := s.NewBlobReader(blobs)
	defer reader.Close()
	for i := range blobs {
		if !bytes.Equal(must(reader.Read(i)), want[i]) {
			t.Fatalf("blob %d came back changed", i)
		}
	}
	if r.now > 1 || r.reads > 30 {
		t.Errorf("%d round trips and %d requests", r.now, r.reads)
	}
}

// wholeObjects is a RangeCache that keeps only what starts an object.
type wholeObjects struct{ *MemoryBucket }

func (w wholeObjects) Get(object string, offset int64, size int) []byte {
	data, _ := w.ReadAt(object, offset, size)
	return data
}

func (w wholeObjects) Has(object string, offset int64, size int) bool {
	return w.Get(object, offset, size) != nil
}

func (w wholeObjects) Put(object string, offset int64, data []byte) {
	if offset == 0 {
		_ = w.Create(object, data)
	}
}

func (w wholeObjects) Forget(object string) { _ = w.Delete(object) }

func TestWhatWasUploadedIsNotFetched(t *testing.T) {
	r := &remote{Bucket: NewMemoryBucket()}
	f := &fixture{t: t, Store: NewStore(r, Options{CacheBytes: 64 << 10, BlockBytes: 512, Tasks: r, Ranges: wholeObjects{NewMemoryBucket()}})}
	defer f.Close()
	f.commit(1, puts(0, layeredRows/2))
	f.commit(2, puts(layeredRows/2, layeredRows))
	f.compact(f.tree.compaction(0, 2, 2))
	checkScattered(t, must(f.GetAll(f.tree, scatteredKeys(1000), MaxEpoch)))
	if n := must(f.count(2)); n != layeredRows || r.reads > 0 {
		t.Errorf("%d rows took %d requests", n, r.reads)
	}
}
