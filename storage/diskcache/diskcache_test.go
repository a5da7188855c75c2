package diskcache

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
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

func openFolder(t *testing.T, parent string) *Folder {
	f := must(OpenFolder(parent))
	t.Cleanup(f.Close)
	return f
}

func newCache(disk Disk, capacity int64) *Cache {
	return New(disk, "store", capacity, slog.New(slog.DiscardHandler))
}

// content returns the bytes of a numbered object.
func content(object, size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(object)}).Read(data))
	return data
}

func name(object int) string { return fmt.Sprint("data/", object) }

// has reports whether all of an object is there, and fails if it comes back changed.
func has(t *testing.T, c *Cache, object, size int) bool {
	t.Helper()
	data := c.Get(name(object), 0, size)
	if data != nil && !bytes.Equal(data, content(object, size)) {
		t.Errorf("object %d came back changed", object)
	}
	return data != nil
}

func usedBytes(f *Folder) (total int64) {
	for _, file := range must(f.List()) {
		total += file.Size
	}
	return total
}

func TestAnyRangeThatWasPutIsFoundAgainAfterARestart(t *testing.T) {
	const size = 600 << 10
	folder, random := openFolder(t, t.TempDir()), rand.New(rand.NewPCG(1, 2))
	data, given := content(1, size), make([]byte, size)
	c := newCache(folder, 1<<30)
	for step := range 1000 {
		from := random.IntN(size)
		to := min(from+1+random.IntN(1<<random.IntN(20)), size)
		switch {
		case step%100 == 99:
			c = newCache(folder, 1<<30)
		case step%20 == 0:
			c.Put(name(1), int64(from), data[from:to])
			copy(given[from:to], bytes.Repeat([]byte{1}, to-from))
		}
		want := bytes.IndexByte(given[from:to], 0) < 0
		got := c.Get(name(1), int64(from), to-from)
		if c.Has(name(1), int64(from), to-from) != want || (got != nil) != want || want && !bytes.Equal(got, data[from:to]) {
			t.Fatalf("step %d: %d to %d should be found: %t", step, from, to, want)
		}
	}
	if used := usedBytes(folder); used > size*101/100 {
		t.Errorf("%d bytes hold at most %d", used, size)
	}
	if other := New(folder, "other", 1<<30, c.log); other.Has(name(1), int64(bytes.IndexByte(given, 1)), 1) {
		t.Error("another store sees this one's object")
	}
	c.Forget(name(1))
	if usedBytes(folder) != 0 {
		t.Error("a forgotten object is still on the disk")
	}
}

// smallDisk is a folder on a disk of some size.
type smallDisk struct {
	*Folder
	sizeBytes int64
}

func (d smallDisk) FreeBytes() int64 { return d.sizeBytes - usedBytes(d.Folder) }

func TestWhatWasUsedLastIsKeptWithinBothBounds(t *testing.T) {
	const size, bound = 20 << 10, 200 << 10
	for _, sizes := range [][2]int64{{bound, 1 << 30}, {1 << 30, 2 * bound}} {
		folder := openFolder(t, t.TempDir())
		c := newCache(smallDisk{folder, sizes[1]}, sizes[0])
		for object := range 50 {
			c.Put(name(object), 0, content(object, size))
			if used := usedBytes(folder); !has(t, c, 0, size) || !has(t, c, object, size) || used > bound {
				t.Fatalf("after object %d: %d bytes", object, used)
			}
		}
		if has(t, c, 1, size) || !has(t, c, 45, size) {
			t.Error("the wrong objects were dropped")
		}
		newCache(folder, bound/4)
		if used := usedBytes(folder); used > bound/4 {
			t.Errorf("a smaller cache keeps %d bytes", used)
		}
	}
}

func TestDamageIsAMiss(t *testing.T) {
	const size = pageBytes + 100
	folder := openFolder(t, t.TempDir())
	c := newCache(folder, 1<<20)
	c.Put(name(1), 0, content(1, size))
	c.Put(name(2), 0, content(2, size))
	path := filepath.Join(folder.path, c.fileName(name(1)))
	sound := must(os.ReadFile(path))
	damaged := [][]byte{must(os.ReadFile(filepath.Join(folder.path, c.fileName(name(2)))))}
	for i := 0; i < len(sound); i += 1 + i/4 {
		flipped := bytes.Clone(sound)
		flipped[i] ^= 1 << (i % 8)
		damaged = append(damaged, flipped, sound[:i])
	}
	for i, file := range damaged {
		check(t, os.WriteFile(path, file, 0o600))
		c = newCache(folder, 1<<20)
		if has(t, c, 1, size) {
			t.Fatalf("damage %d went unnoticed", i)
		}
		c.Put(name(1), 0, content(1, size))
		if !has(t, c, 1, size) || !has(t, c, 2, size) {
			t.Fatalf("the cache did not recover from damage %d", i)
		}
	}
}

func TestItOutlivesItsFolder(t *testing.T) {
	folder := openFolder(t, t.TempDir())
	c := newCache(folder, 1<<20)
	c.Put(name(1), 0, content(1, 100))
	check(t, os.RemoveAll(folder.path))
	check(t, os.WriteFile(folder.path, nil, 0o600))
	c.Put(name(2), 0, content(2, 100))
	if has(t, c, 1, 100) || has(t, c, 2, 100) {
		t.Fatal("found what cannot be on the disk")
	}
	check(t, os.Remove(folder.path))
	c.Put(name(2), 0, content(2, 100))
	if !has(t, c, 2, 100) {
		t.Fatal("the folder was not made again")
	}
}

func TestEachProcessGetsAPrivateFolder(t *testing.T) {
	home, temporary := t.TempDir(), t.TempDir()
	t.Setenv("XDG_CACHE_HOME", home)
	t.Setenv("TMPDIR", temporary)
	first, second := openFolder(t, ""), openFolder(t, "")
	if first.path == second.path || filepath.Dir(first.path) != filepath.Join(home, "freshet") || must(os.Stat(first.path)).Mode().Perm() != 0o700 {
		t.Fatalf("got %s and %s", first.path, second.path)
	}
	first.Close()
	if again := openFolder(t, ""); again.path != first.path {
		t.Fatalf("a restart went to %s", again.path)
	}

	t.Setenv("XDG_CACHE_HOME", filepath.Join(first.path, "LOCK")) // not a directory
	fallback := filepath.Dir(openFolder(t, "").path)
	if filepath.Dir(fallback) != temporary {
		t.Fatalf("without a home it went to %s", fallback)
	}
	check(t, os.RemoveAll(fallback))
	check(t, os.Symlink(home, fallback))
	if _, err := OpenFolder(""); err == nil {
		t.Fatal("a link in the shared temporary directory was followed")
	}
}

func TestConcurrentUseGivesNothingWrong(t *testing.T) {
	const size, bound = 30 << 10, 150 << 10
	folder := openFolder(t, t.TempDir())
	c := newCache(folder, bound)
	var users sync.WaitGroup
	for user := range uint64(4) {
		users.Go(func() {
			random := rand.New(rand.NewPCG(user, 0))
			for range 200 {
				object, from := random.IntN(6), random.IntN(2)*random.IntN(size)
				c.Put(name(object), int64(from), content(object, size)[from:])
				has(t, c, random.IntN(6), size)
			}
		})
	}
	users.Wait()
	if used := usedBytes(folder); used > bound {
		t.Errorf("%d bytes are left", used)
	}
}
