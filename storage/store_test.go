package storage

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
)

func TestLargePiecesShareOneObject(t *testing.T) {
	f := newFixture(t, Options{InlineBytes: 100})
	small := f.NewUpload("data/small")
	inline := small.AddBytes([]byte("tiny"))
	must(small.AddBatch(puts(0, 1), 1))
	check(t, small.Finish())
	if f.counts.creates != 0 || string(must(f.Read(inline))) != "tiny" {
		t.Fatal("small pieces were not kept inline")
	}

	large, data := f.NewUpload("data/large"), bytes.Repeat([]byte("x"), 1000)
	f.tree = f.tree.Add(must(large.AddBatch(puts(0, 100), 1)))
	blob := large.AddBytes(data)
	f.tree = f.tree.Add(must(large.AddBatch(puts(100, 200), 1)))
	check(t, large.Finish())
	check(t, large.Finish()) // as after a lost reply
	if !bytes.Equal(must(f.Read(blob)), data) || f.counts.reads != 0 {
		t.Fatal("a blob that was just uploaded did not come from the cache")
	}
	if names := must(f.bucket.List("", "")); len(names) != 1 || must(f.count(1)) != 200 {
		t.Fatalf("objects: %v", names)
	}
}

func TestEveryDamagedByteIsReportedOrHarmless(t *testing.T) {
	f := newFixture(t, Options{InlineBytes: 1, BlockBytes: 128})
	upload := f.NewUpload("data/victim")
	tree := (*Tree)(nil).Add(must(upload.AddBatch(puts(0, 30), 1)))
	blob := upload.AddBytes([]byte("some change"))
	readAll := func(object []byte) (string, error) {
		bucket := NewMemoryBucket()
		check(t, bucket.Create("data/victim", object))
		s := NewStore(bucket, Options{})
		defer s.Close()
		value, _, getErr := s.Get(tree, numberedKey(7), 1)
		data, readErr := s.Read(blob)
		seen := fmt.Sprintf("%q %q", value, data)
		it := s.NewIterator(tree, 1)
		defer it.Close()
		for it.SeekGE(nil); it.Valid(); it.Next() {
			seen += fmt.Sprintf("%q %q", it.Key(), it.Value())
		}
		compacted, compactErr := s.Compact(tree.compaction(0, 1, 1), f.newName, nil)
		return seen + fmt.Sprint(compacted), errors.Join(getErr, readErr, it.Err(), compactErr)
	}
	want := must(readAll(upload.object))
	for i := range upload.object {
		flipped := bytes.Clone(upload.object)
		flipped[i] ^= 1 << (i % 8)
		for _, object := range [][]byte{flipped, upload.object[:i]} {
			got, err := readAll(object)
			if err == nil && got != want || err != nil && (!errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "data/victim")) {
				t.Fatalf("byte %d of %d: %v", i, len(object), err)
			}
		}
	}
}

func TestInlineDamageAndNewerFormatsAreRefused(t *testing.T) {
	f := newFixture(t, Options{})
	f.commit(1, puts(0, 3))
	blob := &f.tree.Stack[0].SSTs[0].Blob
	blob.Inline[5]++
	if _, err := f.count(1); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	blob.Format = formatTable + 1
	if _, err := f.count(1); !errors.Is(err, ErrNewerFormat) {
		t.Fatalf("got %v", err)
	}
}

func TestAMissingObjectIsNotDamage(t *testing.T) {
	f := newFixture(t, Options{})
	f.commit(1, puts(0, 10_000))
	it := f.NewIterator(f.tree, 1)
	defer it.Close()
	it.SeekGE(nil)
	check(t, f.bucket.Delete("data/1"))
	for it.Next() {
	}
	if !errors.Is(it.Err(), ErrNotFound) || errors.Is(it.Err(), ErrDamaged) {
		t.Fatalf("got %v", it.Err())
	}
}

func TestCloseDuringConcurrentReads(t *testing.T) {
	f := newFixture(t, Options{InlineBytes: 1, SSTBytes: 1 << 10, BlockBytes: 256})
	f.commit(1, puts(0, 2000))
	s := NewStore(f.counts.Bucket, Options{CacheBytes: 16 << 10})
	var readers sync.WaitGroup
	for reader := range 4 {
		readers.Go(func() {
			for i := range 2000 {
				if reader == 0 && i == 1000 {
					s.Close()
				}
				if _, found, err := s.Get(f.tree, numberedKey(i), 1); !found && !errors.Is(err, ErrClosed) {
					t.Errorf("key %d: %v", i, err)
				}
			}
		})
	}
	readers.Wait()
}
