package txn_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope/scopetest"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// newTable returns a table of three integers, whose first is the key.
func newTable(conflict catalog.Conflict) *catalog.Relation {
	return &catalog.Relation{
		ID:       catalog.FirstUserID + 100,
		Name:     "t",
		Kind:     catalog.Table,
		Columns:  []catalog.Column{{Name: "k", Type: types.Int64}, {Name: "a", Type: types.Int64}, {Name: "b", Type: types.Int64}},
		Layout:   catalog.Layout{Key: []types.SortKey{{Column: 0}}, Unique: true},
		Conflict: conflict,
	}
}

var ops = map[byte]types.Op{'+': types.Insert, '-': types.Delete, '<': types.UpdateDelete, '>': types.UpdateInsert}

// chunk reads rows such as "+1,10,_ -2,20,200". The sign is a key of ops, and _ is NULL.
func chunk(text string) *types.Chunk {
	c := types.NewChunk([]types.Type{types.Int64, types.Int64, types.Int64}, 0)
	for written := range strings.FieldsSeq(text) {
		var row []types.Datum
		for field := range strings.SplitSeq(written[1:], ",") {
			n, err := strconv.ParseInt(field, 10, 64)
			row = append(row, types.Datum{Int: n, Null: err != nil})
		}
		c.AppendRow(ops[written[0]], row)
	}
	return c
}

// format writes rows as chunk reads them, without their signs.
func format(chunks ...*types.Chunk) string {
	var rows []string
	for _, c := range chunks {
		for i := range c.Rows {
			var fields []string
			for _, value := range c.Row(i) {
				field := "_"
				if !value.Null {
					field = strconv.FormatInt(value.Int, 10)
				}
				fields = append(fields, field)
			}
			rows = append(rows, strings.Join(fields, ","))
		}
	}
	return strings.Join(rows, " ")
}

func newSpace(t *testing.T, pieceBytes int) *spill.Space {
	space := spill.NewSpace(env.Real(nil), nil, pieceBytes, func() error { return nil })
	t.Cleanup(space.Close)
	return space
}

func overlayOf(t *testing.T, space *spill.Space, table *catalog.Relation, writes string) *txn.Overlay {
	o := txn.NewOverlay(space, table)
	expect(t, "error", o.Add(chunk(writes)), nil)
	return o
}

func sorted(rows string) string { return strings.Join(slices.Sorted(strings.FieldsSeq(rows)), " ") }

// stored gives its rows for a scan of all, and those with the keys for a scan of points.
type stored string

func (s stored) Scan(_ *catalog.Relation, _ []int, points []rowstore.Range) types.Reader {
	all := chunk(string(s))
	var rows []int32
	for row := range int32(all.Rows) {
		isAt := func(point rowstore.Range) bool { return point.Prefix[0].Int == all.Columns[0].Ints[row] }
		if points == nil || slices.ContainsFunc(points, isAt) {
			rows = append(rows, row)
		}
	}
	return result.Chunks(all.Take(rows))
}

func scan(t *testing.T, o txn.Overlay, from stored, table *catalog.Relation, ranges ...rowstore.Range) string {
	t.Helper()
	var chunks []*types.Chunk
	err := result.ForEach(o.Scan(from, table, txn.AllColumns(table), ranges), func(c *types.Chunk) error {
		chunks = append(chunks, c)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return format(chunks...)
}

func buffer(t *testing.T, tx *txn.Transaction, table *catalog.Relation, rows string, basis *txn.Snapshot) {
	t.Helper()
	w := client.Write{Table: table, Chunks: []*types.Chunk{chunk(rows)}, Guarded: basis != nil}
	if err := tx.Buffer([]client.Write{w}, basis); err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestWritesAreReplayedOverStoredRows(t *testing.T) {
	overwrite := catalog.Conflict{Action: catalog.Overwrite}
	ignore := catalog.Conflict{Action: catalog.Ignore}
	versioned := catalog.Conflict{Action: catalog.Overwrite, VersionColumns: []int{1}}
	for _, c := range []struct {
		name         string
		conflict     catalog.Conflict
		writes, want string
	}{
		{"a new key comes last", overwrite, "+0,0,0", "1,10,100 2,20,200 0,0,0"},
		{"delete", overwrite, "-1,10,100", "2,20,200"},
		{"update", ignore, "<1,10,100 >1,11,111", "1,11,111 2,20,200"},
		{"insert and delete", overwrite, "+3,30,300 -3,30,300", "1,10,100 2,20,200"},
		{"overwrite", overwrite, "+1,11,_", "1,11,_ 2,20,200"},
		{"ignore", ignore, "+1,11,111 +3,30,300 +3,31,301", "1,10,100 2,20,200 3,30,300"},
		{"a delete frees the key", ignore, "-1,10,100 +1,11,111", "1,11,111 2,20,200"},
		{"update if not null", catalog.Conflict{Action: catalog.UpdateIfNotNull}, "+1,11,_ +1,_,_", "1,11,100 2,20,200"},
		{"an older version loses, and an equal one wins", versioned, "+1,9,0 +2,20,0", "1,10,100 2,20,0"},
		{"a NULL version loses", versioned, "+1,_,0", "1,10,100 2,20,200"},
	} {
		table := newTable(c.conflict)
		expect(t, c.name, scan(t, *overlayOf(t, nil, table, c.writes), "+1,10,100 +2,20,200", table), c.want)
		onDisk := overlayOf(t, newSpace(t, 1), table, c.writes)
		expect(t, c.name+", on disk", sorted(scan(t, *onDisk, "+1,10,100 +2,20,200", table)), sorted(c.want))
	}
}

func TestWrittenRowsKeepToTheRangesOfAScan(t *testing.T) {
	table := newTable(catalog.Conflict{})
	o := overlayOf(t, nil, table, "+1,0,0 +2,0,0 +3,0,0 +_,0,0")
	one, three := new(types.IntDatum(1)), new(types.IntDatum(3))
	point := rowstore.Range{Prefix: []types.Datum{*three}}
	expect(t, "one key twice", scan(t, *o, "", table, point, point), "3,0,0")
	expect(t, "open", scan(t, *o, "", table, rowstore.Range{Lower: one, Upper: three}), "2,0,0")
	expect(t, "from", scan(t, *o, "", table, rowstore.Range{Lower: three, LowerIncluded: true}), "3,0,0")
	expect(t, "either", scan(t, *o, "", table, rowstore.Range{Upper: one, UpperIncluded: true}, point), "1,0,0 3,0,0")
}

// A cursor, and the query of INSERT ... SELECT, must not see what is written after they begin.
func TestACopyOfAnOverlayIgnoresLaterWrites(t *testing.T) {
	table := newTable(catalog.Conflict{Action: catalog.Overwrite})
	// The overlay spills before the copy is made, after that, and never.
	for _, pieceBytes := range []int{1, 400, 1 << 20} {
		o := overlayOf(t, newSpace(t, pieceBytes), table, "+2,20,200")
		earlier := *o
		expect(t, "error", o.Add(chunk("-1,10,100 +2,21,201 +3,30,300")), nil)
		expect(t, "the copy", sorted(scan(t, earlier, "+1,10,100", table)), "1,10,100 2,20,200")
		expect(t, "the overlay", sorted(scan(t, *o, "+1,10,100", table)), "2,21,201 3,30,300")
	}
}

func TestABufferThatSpillsEqualsOneThatDoesNot(t *testing.T) {
	table := newTable(catalog.Conflict{Action: catalog.UpdateIfNotNull})
	random := rand.New(rand.NewPCG(1, 2))
	inMemory, onDisk := new(txn.Transaction), new(txn.Transaction)
	onDisk.Writes.Space = newSpace(t, 3000)
	var savepoints []int
	for i := range 600 {
		switch random.IntN(12) {
		case 0:
			savepoints = append(savepoints, inMemory.Writes.Len())
			onDisk.Writes.AddSavepoint()
		case 1:
			savepoints = savepoints[:random.IntN(len(savepoints)+1)]
			onDisk.Writes.KeepSavepoints(len(savepoints))
		case 2:
			if n := len(savepoints); n > 0 {
				inMemory.Writes.Truncate(savepoints[n-1])
				onDisk.Writes.Truncate(savepoints[n-1])
			}
		case 3:
			if want := inMemory.Writes.Overlay(table.ID); want != nil {
				got := scan(t, *onDisk.Writes.Overlay(table.ID), "+1,1,1 +2,2,2", table)
				expect(t, "rows", sorted(got), sorted(scan(t, *want, "+1,1,1 +2,2,2", table)))
			}
		default:
			rows := fmt.Sprintf("%c%d,%d,_ +%d,_,%d", "+->"[random.IntN(3)], random.IntN(40), i, random.IntN(40), i)
			buffer(t, inMemory, table, rows, nil)
			buffer(t, onDisk, table, rows, nil)
		}
	}
	expect(t, "committed rows", committed(t, onDisk), committed(t, inMemory))
}

func TestManySmallWritesAreJoinedOnDisk(t *testing.T) {
	table, tx := newTable(catalog.Conflict{}), new(txn.Transaction)
	tx.Writes.Space = newSpace(t, 64<<10)
	const statements = 5000
	for i := range statements {
		buffer(t, tx, table, fmt.Sprintf("+%d,0,0", i), nil)
	}
	merged := tx.Writes.Merged()
	expect(t, "writes", len(merged), 1)
	if blocks, rows := len(merged[0].Spilled), merged[0].Chunks[0].Rows; blocks > statements/50 || rows > 100 {
		t.Errorf("%d blocks are on disk and %d rows in memory", blocks, rows)
	}
}

func committed(t *testing.T, tx *txn.Transaction) string {
	var chunks []*types.Chunk
	for _, w := range tx.Writes.Merged() {
		expect(t, "error", w.Rows().Each(func(c *types.Chunk) error {
			chunks = append(chunks, c)
			return nil
		}), nil)
	}
	return format(chunks...)
}

func TestTruncateUndoesWritesThatHaveBeenRead(t *testing.T) {
	table, tx := newTable(catalog.Conflict{}), new(txn.Transaction)
	buffer(t, tx, table, "+1,10,100", nil)
	savepoint := tx.Writes.Len()
	buffer(t, tx, table, "-1,10,100 +2,20,200", nil)
	expect(t, "before", scan(t, *tx.Writes.Overlay(table.ID), "", table), "2,20,200")
	tx.Writes.Truncate(savepoint)
	expect(t, "after", scan(t, *tx.Writes.Overlay(table.ID), "", table), "1,10,100")
	tx.Writes.Truncate(0)
	expect(t, "the overlay of no writes", tx.Writes.Overlay(table.ID), nil)
}

func TestMergedKeepsGuardedWritesApartAndInOrder(t *testing.T) {
	table, tx := newTable(catalog.Conflict{}), new(txn.Transaction)
	buffer(t, tx, table, "+1,0,0", nil)
	buffer(t, tx, table, "+2,0,0", nil)
	buffer(t, tx, table, "-1,0,0", scopetest.New().Snapshot())
	buffer(t, tx, table, "+3,0,0", nil)
	var got []string
	for _, w := range tx.Writes.Merged() {
		expect(t, "chunks", len(w.Chunks), 1)
		got = append(got, format(w.Chunks...)+" "+strconv.FormatBool(w.Guarded))
	}
	expect(t, "writes", strings.Join(got, "; "), "1,0,0 2,0,0 false; 1,0,0 true; 3,0,0 false")
}

func TestWritesFollowTheirTable(t *testing.T) {
	table := newTable(catalog.Conflict{})
	follow := func(added catalog.Column, dropped ...catalog.ID) *txn.WriteBuffer {
		wider := *table
		wider.Version++
		wider.Columns = append(slices.Clone(table.Columns), added)
		tx := new(txn.Transaction)
		buffer(t, tx, table, "+1,10,100", nil)
		tx.Writes.Follow(&catalog.Catalog{Relations: []*catalog.Relation{&wider}}, dropped)
		return &tx.Writes
	}
	required := catalog.Column{Name: "c", Type: types.Int64, NotNull: true}
	withDefault := required
	withDefault.Missing = new(types.IntDatum(7))

	writes := follow(withDefault)
	expect(t, "rows", format(writes.Merged()[0].Chunks...), "1,10,100,7")
	expect(t, "error with a default", writes.Err(), nil)
	expect(t, "refused without one", sqlerr.Is(follow(required).Err(), sqlerr.NotNullViolation), true)
	expect(t, "writes to a dropped table", len(follow(required, table.ID).Merged()), 0)
}

func TestTheBasisIsTheOldestSnapshotThatAGuardedWriteRead(t *testing.T) {
	cluster, table, tx := scopetest.New(), newTable(catalog.Conflict{}), new(txn.Transaction)
	cluster.State.Epoch = 1 // with its epoch fixed, a snapshot needs no cluster to be pinned
	older, newer := cluster.Snapshot(), cluster.Snapshot()
	for _, s := range []*txn.Snapshot{older, newer} {
		if err := tx.Pin(new(env.Cancel), s, nil); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, "untouched after a read", tx.Untouched(), false)
	for i, step := range []struct{ read, want *txn.Snapshot }{{nil, nil}, {newer, newer}, {older, older}, {newer, older}} {
		buffer(t, tx, table, "+1,0,0", step.read)
		expect(t, "basis after write "+strconv.Itoa(i), tx.Basis(), step.want)
	}
	tx.Reset()
	expect(t, "basis after Reset", tx.Basis(), nil)
	expect(t, "untouched after Reset", tx.Untouched(), true)
}
