package upgrade_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/freshet-db/freshet/db/backup"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/verify"
	"github.com/freshet-db/freshet/storage"
)

// refusalTime is far more than a refusal takes, and less than the retries of a failure that may pass.
const refusalTime = 4 * time.Second

// object is a stored struct that a test spells out by its stored names.
type object = map[any]any

// TestNewerStoresAreRefused gives the killed store what a later release might add. Each command that
// reads the store must say so at once, and leave the store as it was.
func TestNewerStoresAreRefused(t *testing.T) {
	withRelation := func(relation object) object { return object{"Relations": []object{relation}} }
	alter := func(change object) object { return object{"Alter": object{"Change": change}} }
	ops := map[string]object{
		"an op":                {"Novelty": object{}},
		"a field":              {"Cut": object{"Epoch": 1, "Novelty": true}},
		"a numbered field":     {"Commit": object{"Log": []object{{99: 1}}}},
		"an enum value":        alter(withRelation(object{"Kind": 99})),
		"a wider enum value":   alter(withRelation(object{"Kind": 999})),
		"a privilege":          alter(object{"Access": []object{{"Grants": []object{{"Privileges": 1 << 15}}}}}),
		"a field of a tuple":   {"Compact": object{"Compacted": object{1: [][]int{{1, 2, 3, 4}}}}},
		"a field's other type": {"Advance": object{"Transfers": []object{{"Position": "opaque"}}}},
	}
	for name, op := range ops {
		t.Run(name+" in an entry", func(t *testing.T) {
			store, log := openLogOfKilledStore(t)
			check(t, log.Append(codec.Encode([]object{op})))
			checkRefused(t, store)
		})
	}

	fields := map[string]object{
		"a field":        {"Novelty": true},
		"a nested field": {"Catalog": withRelation(object{"Novelty": true})},
		"an enum value":  {"Catalog": withRelation(object{"Kind": 99})},
		"a view's field": {"Catalog": withRelation(object{"Query": codec.Encode(object{"Version": 1, "Novelty": true})})},
		"a later layout": {"Jobs": []object{{"Plan": object{"Stamped": true, "Fragments": []object{
			{"Root": object{"State": []object{{"Name": "join rows", "Version": 99}}}},
		}}}}},
	}
	for name, changed := range fields {
		t.Run(name+" in a snapshot", func(t *testing.T) {
			store, log := openLogOfKilledStore(t)
			check(t, log.Append(codec.Encode([]object{})))
			snapshot := split[rawFields](t, codec.Encode(load(t, store)))
			for field, value := range changed {
				snapshot[field] = cbor.RawMessage(codec.Encode(value))
			}
			check(t, log.WriteSnapshot(log.Index(), codec.Encode(snapshot)))
			checkRefused(t, store)
		})
	}
}

// openLogOfKilledStore returns a copy of the killed store, and its log, ready for the next entry.
func openLogOfKilledStore(t *testing.T) (store string, log *storage.CommitLog) {
	store = keptStoreNamed(t, killedStore).unpack(t)
	log = storage.OpenCommitLog(directory(t, store), func() uint64 { return 1 })
	_, _, err := log.Load()
	check(t, err)
	return store, log
}

func checkRefused(t *testing.T, store string) {
	e, bucket := testEnv(t), directory(t, store)
	destination := storage.NewMemoryBucket()
	commands := map[string]func() error{
		"start": func() error {
			n, err := node.Start(e, node.Config{Roles: node.AllRoles, Bucket: bucket, Cores: 1, External: noNetwork()})
			if err != nil {
				return err
			}
			defer n.Stop()
			env.WaitAny(e, refusalTime, &n.Failed)
			failure, _ := n.Failed.Get()
			return failure
		},
		"verify": func() error {
			_, err := verify.Store(e, new(env.Cancel), bucket, 64<<20)
			return err
		},
		"backup": func() error {
			_, err := backup.Copy(e, new(env.Cancel), bucket, destination)
			return err
		},
	}
	before := filesOf(t, store)
	for name, command := range commands {
		began := time.Now()
		if err := command(); !errors.Is(err, storage.ErrNewerFormat) {
			t.Errorf("%s: got %v", name, err)
		} else if took := time.Since(began); took > refusalTime {
			t.Errorf("%s took %v to refuse", name, took)
		}
		if !maps.Equal(filesOf(t, store), before) {
			t.Fatalf("%s changed the store", name)
		}
	}
	copied, err := destination.List("", "")
	check(t, err)
	equal(t, len(copied), 0)
}

// filesOf returns the contents of every file under a directory, by path.
func filesOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}
