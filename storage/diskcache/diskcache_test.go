package diskcache

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const rangeBytes = 4 << 10

func open(t *testing.T, folder string, capacity int64) *Cache {
	t.Helper()
	c, err := Open(folder, capacity, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func content(i int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%08d", i), rangeBytes/8) }

func fill(c *Cache, first, end int) {
	for i := first; i < end; i++ {
		c.Put(fmt.Sprint("data/", i%10), int64(i), content(i))
	}
}

// hits counts the ranges found, and fails on a wrong one.
func hits(t *testing.T, c *Cache, first, end int) (found int) {
	t.Helper()
	for i := first; i < end; i++ {
		if data := c.Get(fmt.Sprint("data/", i%10), int64(i), rangeBytes); data != nil {
			found++
			if !bytes.Equal(data, content(i)) {
				t.Fatalf("range %d came back changed", i)
			}
		}
	}
	return found
}

func TestRangesOutliveTheProcessUntilForgotten(t *testing.T) {
	folder := t.TempDir()
	c := open(t, folder, 1<<30)
	fill(c, 0, 100)
	c.Forget("data/3")
	if _, err := Open(folder, 1<<30, c.log); err == nil {
		t.Error("two caches share a folder")
	}
	c.Close()
	c = open(t, folder, 1<<30)
	defer c.Close()
	if found := hits(t, c, 0, 100); found != 90 {
		t.Fatalf("found %d", found)
	}
}

func TestWhatIsNotReadIsEvicted(t *testing.T) {
	c := open(t, t.TempDir(), 100*rangeBytes)
	defer c.Close()
	for i := 0; i < 500; i += 10 {
		fill(c, i, i+10)
		if hits(t, c, 0, 1) != 1 {
			t.Fatalf("a range in use was evicted after %d others", i)
		}
	}
	if old, recent := hits(t, c, 1, 390), hits(t, c, 480, 500); old != 0 || recent != 20 {
		t.Fatalf("kept %d old ranges and %d recent ones", old, recent)
	}
}

func TestDamageEmptiesTheCacheAndNothingWorse(t *testing.T) {
	scramble := func(path string) error {
		data, err := os.ReadFile(path)
		for i := 5; i < len(data); i += 1000 {
			data[i] ^= 0x55
		}
		if err != nil {
			return err
		}
		return os.WriteFile(path, data, 0o600)
	}
	truncate := func(path string) error { return os.Truncate(path, 3) }
	for _, pattern := range []string{"*.sst", "*"} {
		for name, damage := range map[string]func(string) error{"scramble": scramble, "truncate": truncate, "delete": os.Remove} {
			for _, running := range []bool{false, true} {
				t.Run(fmt.Sprint(name, pattern, running), func(t *testing.T) { checkDamage(t, pattern, damage, running) })
			}
		}
	}
}

func checkDamage(t *testing.T, pattern string, damage func(string) error, running bool) {
	folder := t.TempDir()
	c := open(t, folder, 1<<30)
	fill(c, 0, 200)
	c.Close()
	if running {
		c = open(t, folder, 1<<30)
	}
	files, _ := filepath.Glob(filepath.Join(c.path, pattern))
	for _, file := range files {
		if err := damage(file); err != nil && !os.IsNotExist(err) {
			t.Fatal(err)
		}
	}
	if !running {
		c = open(t, folder, 1<<30)
	}
	defer c.Close()
	hits(t, c, 0, 200)
	for attempt := 0; hits(t, c, 200, 210) != 10; attempt++ {
		if attempt == 1000 {
			t.Fatal("the cache does not work again")
		}
		time.Sleep(10 * time.Millisecond)
		fill(c, 200, 210)
	}
}
