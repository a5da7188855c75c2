package upgrade_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// A root is a type that is stored whole. Its name starts the paths of its fields.
type root struct {
	name   string
	goType reflect.Type
}

var (
	snapshotRoot = root{"snapshot", reflect.TypeFor[state.State]()}
	entryRoot    = root{"entry", reflect.TypeFor[[]state.Op]()}
	rejectedRoot = root{"rejected", reflect.TypeFor[state.RejectedRow]()}
	errorRoot    = root{"error", reflect.TypeFor[types.ErrorRow]()}
	viewRoot     = root{"view", logical.StoredType}
	checkRoot    = root{"check", reflect.TypeFor[*expr.Expr]()}

	allRoots = []root{snapshotRoot, entryRoot, rejectedRoot, errorRoot, viewRoot, checkRoot}
)

// A storedValue is one encoded value of a root, as a kept store has it.
type storedValue struct {
	root root
	data []byte
}

// decode is codec.Decode for a type that is known only at run time.
func (v storedValue) decode(t *testing.T) reflect.Value {
	decoding, err := cbor.DecOptions{
		MaxNestedLevels:   1 << 10,
		UTF8:              cbor.UTF8DecodeInvalid,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	}.DecMode()
	check(t, err)
	decoded := reflect.New(v.root.goType)
	check(t, decoding.Unmarshal(v.data, decoded.Interface()))
	return decoded.Elem()
}

// storedValues returns all that a kept store has in CBOR: its log, and what its newest state holds.
func (k keptStore) storedValues(t *testing.T) []storedValue {
	var values []storedValue
	add := func(r root, data []byte) { values = append(values, storedValue{r, data}) }

	for _, archive := range k.archives(t) {
		bucket := directory(t, unzip(t, archive))
		for _, entry := range readRecords(t, bucket, "log/") {
			add(entryRoot, entry)
		}
		for _, snapshot := range readRecords(t, bucket, "snapshot/") {
			add(snapshotRoot, snapshot)
		}
	}

	dir := k.unpack(t)
	newest := load(t, dir)
	for _, relation := range newest.Catalog.Relations {
		if relation.Query != nil {
			add(viewRoot, relation.Query)
		}
		if relation.Webhook != nil && relation.Webhook.SealedCheck != nil {
			opened, err := keptKeys.Open(relation.Webhook.SealedCheck)
			check(t, err)
			add(checkRoot, []byte(opened))
		}
	}

	store := storage.NewStore(directory(t, dir), storage.Options{})
	defer store.Close()
	scanTree(t, store, newest.Rejected, func(_, value []byte) { add(rejectedRoot, value) })
	for _, job := range newest.Jobs() {
		scanTree(t, store, job.Tree(state.ErrorTable), func(key, _ []byte) { add(errorRoot, key[state.ErrorKeyPrefixBytes:]) })
	}
	return values
}

// scanTree visits copies of a tree's newest entries.
func scanTree(t *testing.T, store *storage.Store, tree *storage.Tree, visit func(key, value []byte)) {
	if tree.Empty() {
		return
	}
	entries := store.NewIterator(tree, storage.MaxEpoch)
	defer entries.Close()
	for entries.SeekGE(nil); entries.Valid(); entries.Next() {
		visit(bytes.Clone(entries.Key()), bytes.Clone(entries.Value()))
	}
	check(t, entries.Err())
}
