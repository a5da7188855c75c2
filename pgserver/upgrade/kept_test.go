package upgrade_test

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/storage"
)

// keptKeys opens the secrets of every kept store.
var keptKeys = secret.Fixed(secret.Key{1})

// A keptStore is the absolute path of a folder of testdata/stores.
type keptStore string

func keptStores(t *testing.T) []keptStore {
	pattern, err := filepath.Abs("testdata/stores/*/before.sql")
	check(t, err)
	scripts, err := filepath.Glob(pattern)
	check(t, err)
	if len(scripts) == 0 {
		t.Fatal("there is no kept store")
	}
	var stores []keptStore
	for _, script := range scripts {
		stores = append(stores, keptStore(filepath.Dir(script)))
	}
	return stores
}

func (k keptStore) name() string            { return filepath.Base(string(k)) }
func (k keptStore) path(file string) string { return filepath.Join(string(k), file) }

func (k keptStore) has(file string) bool {
	_, err := os.Stat(k.path(file))
	return err == nil
}

func (k keptStore) read(t *testing.T, file string) []byte {
	data, err := os.ReadFile(k.path(file))
	check(t, err)
	return data
}

// unpack copies the store to a new directory, which it returns.
func (k keptStore) unpack(t *testing.T) string { return unzip(t, k.path("store.zip")) }

// archives returns the paths of store.zip and, if there is one, of trimmed.zip. That has log
// entries and snapshots which the store had deleted by the time it was kept.
func (k keptStore) archives(t *testing.T) []string {
	paths, err := filepath.Glob(k.path("*.zip"))
	check(t, err)
	return paths
}

func unzip(t *testing.T, path string) (dir string) {
	archive, err := zip.OpenReader(path)
	check(t, err)
	dir = t.TempDir()
	check(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
	return dir
}

// readRecords returns the payloads of the commit log's objects under a prefix, oldest first.
// Unlike loading the store, it also reads those that a snapshot has made needless.
func readRecords(t *testing.T, bucket storage.Bucket, prefix string) (payloads [][]byte) {
	const versionOffset, checksumBytes = 4, 8 // see storage/record.go
	headerBytes := map[byte]int{1: 24, 2: 40}
	names, err := bucket.List(prefix, "")
	check(t, err)
	for _, name := range names {
		record, err := bucket.Get(name)
		check(t, err)
		payloads = append(payloads, record[headerBytes[record[versionOffset]]:len(record)-checksumBytes])
	}
	return payloads
}

func load(t *testing.T, store string) *state.State {
	s, _, err := state.Load(storage.OpenCommitLog(directory(t, store), nil))
	check(t, err)
	return s
}

// killedStore names the kept store that was killed in mid-work.
const killedStore = "format-1-killed"

func keptStoreNamed(t *testing.T, name string) keptStore {
	folder, err := filepath.Abs(filepath.Join("testdata/stores", name))
	check(t, err)
	return keptStore(folder)
}
