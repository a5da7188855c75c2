package storage

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestBucketContract(t *testing.T) {
	directory := must(OpenDirectory(filepath.Join(t.TempDir(), "not", "there", "yet")))
	for kind, b := range map[string]Bucket{"memory": NewMemoryBucket(), "directory": directory} {
		t.Run(kind, func(t *testing.T) {
			for _, name := range []string{"data/b", "data/a/nested", "data/a-", "log/1", "gone"} {
				check(t, b.Create(name, []byte(name)))
			}
			check(t, b.Delete("gone"))
			check(t, b.Delete("gone"))
			_, getErr := b.Get("gone")
			_, readErr := b.ReadAt("gone", 0, 1)
			_, shortErr := b.ReadAt("log/1", 3, 3)
			for i, e := range [][2]error{{b.Create("data/b", nil), ErrExists}, {getErr, ErrNotFound}, {readErr, ErrNotFound}, {shortErr, ErrDamaged}} {
				if !errors.Is(e[0], e[1]) {
					t.Errorf("case %d: got %v, want %v", i, e[0], e[1])
				}
			}
			if string(must(b.Get("data/b"))) != "data/b" || string(must(b.ReadAt("log/1", 2, 3))) != "g/1" {
				t.Error("wrong contents")
			}
			for _, c := range [][3]string{
				{"", "", "data/a- data/a/nested data/b log/1"},
				{"data/a", "", "data/a- data/a/nested"},
				{"data/", "data/a/nested", "data/b"},
				{"snapshot/", "", ""},
			} {
				if got := must(b.List(c[0], c[1])); !slices.Equal(got, strings.Fields(c[2])) {
					t.Errorf("List(%q, %q) = %v", c[0], c[1], got)
				}
			}
		})
	}
}

func TestDirectoryLockAndStaleFiles(t *testing.T) {
	root := t.TempDir()
	d := must(OpenDirectory(root))
	stale, fresh := must(d.stage(nil)), must(d.stage(nil))
	check(t, os.Chtimes(stale, time.Time{}, time.Now().Add(-time.Hour)))
	other := must(OpenDirectory(root))
	if left := must(filepath.Glob(filepath.Join(root, stagingFolder, "*"))); !slices.Equal(left, []string{fresh}) {
		t.Fatalf("staged files: %v", left)
	}
	unlock := must(d.Lock())
	if _, err := other.Lock(); err == nil || !strings.Contains(err.Error(), "in use by another process") {
		t.Fatalf("got %v", err)
	}
	unlock()
	must(other.Lock())()
}
