package txn_test

import (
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

// stored gives its rows for any scan.
type stored string

func (s stored) Scan(*catalog.Relation, []int, []rowstore.Range) types.Reader {
	return result.Chunks(chunk(string(s)))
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
		table, o := newTable(c.conflict), txn.NewOverlay()
		o.Add(table, chunk(c.writes))
		expect(t, c.name, scan(t, *o, "+1,10,100 +2,20,200", table), c.want)
	}
}

func TestWrittenRowsKeepToTheRangesOfAScan(t *testing.T) {
	table, o := newTable(catalog.Conflict{}), txn.NewOverlay()
	o.Add(table, chunk("+1,0,0 +2,0,0 +3,0,0 +_,0,0"))
	one, three := new(types.IntDatum(1)), new(types.IntDatum(3))
	point := rowstore.Range{Prefix: []types.Datum{*three}}
	expect(t, "one key twice", scan(t, *o, "", table, point, point), "3,0,0")
	expect(t, "open", scan(t, *o, "", table, rowstore.Range{Lower: one, Upper: three}), "2,0,0")
	expect(t, "from", scan(t, *o, "", table, rowstore.Range{Lower: three, LowerIncluded: true}), "3,0,0")
	expect(t, "either", scan(t, *o, "", table, rowstore.Range{Upper: one, UpperIncluded: true}, point), "1,0,0 3,0,0")
}

// A cursor, and the query of INSERT ... SELECT, must not see what is written after they begin.
func TestACopyOfAnOverlayIgnoresLaterWrites(t *testing.T) {
	table, o := newTable(catalog.Conflict{Action: catalog.Overwrite}), txn.NewOverlay()
	o.Add(table, chunk("+2,20,200"))
	earlier := *o
	o.Add(table, chunk("-1,10,100 +2,21,201 +3,30,300"))
	expect(t, "the copy", scan(t, earlier, "+1,10,100", table), "1,10,100 2,20,200")
	expect(t, "the overlay", scan(t, *o, "+1,10,100", table), "2,21,201 3,30,300")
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
