package rowstore

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

var fuzzTypes = []types.Type{
	types.Int64, types.Float64, types.Numeric, types.Text, types.Date, types.Timestamptz, types.Interval, types.UUID, types.Jsonb,
	types.ArrayOf(types.StructOf(types.Field{Name: "n", Type: types.Numeric})),
}

func fuzzChunk(f *testing.F) *types.Chunk {
	var row []types.Datum
	for i, text := range []string{
		"-300", "1.5", "123456789012345678901234.50", "é", "2024-02-29", "infinity", "1 mon 3 sec",
		"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", `{"a": [1.0, "b", null]}`, "{(1),NULL}",
	} {
		d, err := types.ParseText(fuzzTypes[i], []byte(text), time.UTC)
		if err != nil {
			f.Fatal(err)
		}
		row = append(row, d)
	}
	c := types.NewChunk(fuzzTypes, 2)
	c.AppendRow(types.Insert, row)
	row[2], row[3] = types.Null, types.Null
	c.AppendRow(types.Delete, row)
	return c
}

// useAll requires decoded values to be fit to print and to sort by.
func useAll(t *testing.T, c *types.Chunk, err error) {
	if err != nil {
		if !sqlerr.Is(err, sqlerr.DataCorrupted) {
			t.Fatal(err)
		}
		return
	}
	for _, v := range c.Columns {
		for i := range v.Len() {
			if !v.IsNull(i) {
				types.AppendKey(types.AppendText(nil, v.Type, v.Datum(i), time.UTC), v, i, types.Order{})
			}
		}
	}
}

// sampleStore has one object of each kind.
type sampleStore struct {
	names   []string
	objects [][]byte
	tree    *storage.Tree
	blob    storage.Blob
}

func newSampleStore(f *testing.F) *sampleStore {
	bucket := storage.NewMemoryBucket()
	store, log := storage.NewStore(bucket, storage.Options{InlineBytes: 1, BlockBytes: 64}), storage.OpenCommitLog(bucket, func() uint64 { return 7 })
	defer store.Close()
	var batch storage.Batch
	for i := range 10 {
		batch.Put(fmt.Append(nil, "key", i), fmt.Append(nil, "value", i))
	}
	upload := store.NewUpload("data/1")
	run, runErr := upload.AddBatch(&batch, 1)
	s := &sampleStore{tree: (*storage.Tree)(nil).Add(run), blob: upload.AddBytes([]byte("a change"))}
	_, _, err := log.Load()
	err = errors.Join(err, runErr, upload.Finish(), log.Append([]byte("first")), log.WriteSnapshot(1, []byte("state")), log.Append([]byte("second")))
	names, listErr := bucket.List("", "")
	for _, name := range names {
		object, getErr := bucket.Get(name)
		s.names, s.objects, err = append(s.names, name), append(s.objects, object), errors.Join(err, getErr)
	}
	if err := errors.Join(err, listErr); err != nil {
		f.Fatal(err)
	}
	return s
}

// readWith reads everything, with one object replaced.
func (s *sampleStore) readWith(victim int, replacement []byte) (seen string, err error) {
	bucket := storage.NewMemoryBucket()
	for i, object := range s.objects {
		if i == victim {
			object = replacement
		}
		err = errors.Join(err, bucket.Create(s.names[i], object))
	}
	store := storage.NewStore(bucket, storage.Options{CacheBytes: 64 << 10})
	defer store.Close()
	snapshot, entries, logErr := storage.OpenCommitLog(bucket, nil).Load()
	data, blobErr := store.Read(s.blob)
	value, _, getErr := store.Get(s.tree, []byte("key7"), 1)
	seen = fmt.Sprintf("%q %q %q %q", snapshot, entries, data, value)
	it := store.NewIterator(s.tree, 1)
	defer it.Close()
	for it.SeekGE(nil); it.Valid(); it.Next() {
		seen += fmt.Sprintf(" %q=%q", it.Key(), it.Value())
	}
	return seen, errors.Join(err, logErr, blobErr, getErr, it.Err())
}

// Bytes in the place of a stored object are reported as damage, or change no answer. In the place of
// a chunk or a row, which lie within a checksum, they are reported or give usable values.
func FuzzStored(f *testing.F) {
	const chunkKind, rowKind, firstObject = 0, 1, 2
	s, sample := newSampleStore(f), fuzzChunk(f)
	want, err := s.readWith(0, s.objects[0])
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint8(chunkKind), types.AppendChunk(nil, sample))
	f.Add(uint8(rowKind), types.AppendRow(nil, sample.Columns, 0))
	for i, object := range s.objects {
		f.Add(uint8(firstObject+i), object)
	}
	f.Fuzz(func(t *testing.T, kind uint8, stored []byte) {
		switch kind := int(kind) % (firstObject + len(s.objects)); kind {
		case chunkKind:
			c, _, err := types.DecodeChunk(stored, nil)
			useAll(t, c, err)
		case rowKind:
			c := types.NewChunk(fuzzTypes, 1)
			_, err := types.DecodeRow(stored, fuzzTypes, c.Columns)
			useAll(t, c, err)
		default:
			// A record has its number but not its kind, so storage cannot tell a whole log entry from a snapshot.
			if slices.ContainsFunc(s.objects, func(object []byte) bool { return bytes.Equal(object, stored) }) {
				stored = s.objects[kind-firstObject]
			}
			if got, err := s.readWith(kind-firstObject, stored); err == nil && got != want || err != nil && !errors.Is(err, storage.ErrDamaged) {
				t.Fatalf("read %s: %v", got, err)
			}
		}
	})
}
