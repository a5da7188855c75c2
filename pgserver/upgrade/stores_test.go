package upgrade_test

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/connector/live"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/verify"
	"github.com/freshet-db/freshet/storage"
)

var storeToWrite = flag.String("write-store", "", "the folder of testdata/stores whose store.zip is to be written")

// A keptStore is a folder with a store, the script that wrote it, one to run on it, and its source's files.
type keptStore string

// TestStoresOfEarlierReleases holds each kept store to a twin that this release builds from the same scripts.
func TestStoresOfEarlierReleases(t *testing.T) {
	pattern, err := filepath.Abs("testdata/stores/*")
	check(t, err)
	folders, err := filepath.Glob(pattern)
	check(t, err)
	found := map[string]bool{}
	for _, folder := range folders {
		kept := keptStore(folder)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			if filepath.Base(folder) == *storeToWrite {
				kept.write(t)
			}
			kept.enter(t)
			twin := openKept(t, "twin", 2)
			kept.begin(twin)
			want := kept.carryOn(twin)
			// The store has both its whole log and a snapshot of it, and either alone must do.
			for _, leftOut := range []string{"log", "snapshot"} {
				kept.enter(t)
				kept.unpack(t, leftOut)
				noteKinds(load(t, "store"), found)
				kept.compare(t, want)
			}
		})
	}
	if missing := slices.DeleteFunc(storedKinds(), func(kind string) bool { return found[kind] }); len(missing) > 0 && !t.Failed() {
		t.Errorf("no kept store has %s: add one, as docs/recovery.md describes", strings.Join(missing, ", or "))
	}
}

func openKept(t *testing.T, store string, cores int) *server {
	return startServer(t, node.Config{
		Bucket: directory(t, store), Cores: cores, Outside: live.Outside(secret.Fixed(secret.Key{1})),
		Store: storage.Options{InlineBytes: 1 << 10}, Meta: meta.Options{SnapshotEntries: 1 << 20},
	})
}

// enter moves to a new folder that has the source's files.
func (k keptStore) enter(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.CopyFS("inbox", os.DirFS(filepath.Join(string(k), "inbox"))))
}

func (k keptStore) run(c *server, script string) {
	text, err := os.ReadFile(filepath.Join(string(k), script))
	check(c.t, err)
	statements, err := parse.Parse(string(text))
	check(c.t, err)
	for _, statement := range statements {
		c.ask(statement.Text())
	}
}

func (k keptStore) begin(c *server) {
	k.run(c, "before.sql")
	c.await("SELECT count(*) FROM counted", "3")
}

// carryOn returns what every relation holds after the second script and a further file.
func (k keptStore) carryOn(c *server) (contents []string) {
	k.run(c, "after.sql")
	check(c.t, os.WriteFile("inbox/second.json", []byte(`{"id": 3, "word": "again"}`+"\n"), 0o600))
	c.await("SELECT * FROM spelled", "3|ebb flow again")
	c.ask("DECLARE history SUBSCRIPTION CURSOR FOR changes SINCE BEGIN()")
	for change := range strings.SplitSeq(c.ask("FETCH 100 FROM history"), ";") {
		contents = append(contents, "a change: "+change[:strings.LastIndex(change, "|")]) // without its time
	}
	slices.Sort(contents)
	relations := c.ask("SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_schema IN ('public', 'side') AND table_type <> 'FOREIGN' ORDER BY 1")
	for name := range strings.SplitSeq(relations, ";") {
		rows := strings.Split(c.ask("SELECT * FROM "+name), ";")
		slices.Sort(rows)
		contents = append(contents, fmt.Sprint(name, ": ", rows))
	}
	_, err := c.try("INSERT INTO item (id, name) VALUES (999, md5('3'))")
	equal(c.t, sqlState(err), "23505")
	return append(contents,
		c.ask("SELECT id, price FROM item WHERE kind = 9 ORDER BY id"),
		c.ask("SELECT has_table_privilege('ann', 'item', 'SELECT'), obj_description('item'::regclass, 'pg_class')"))
}

func (k keptStore) compare(t *testing.T, want []string) {
	s := openKept(t, "store", 3)
	got := k.carryOn(s)
	equal(t, len(got), len(want))
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("the kept store has %s\nand its twin %s", got[i], want[i])
		}
	}
	s.stop()
	report, err := verify.Store(testEnv(t), new(env.Cancel), directory(t, "store"), 64<<20)
	check(t, err)
	if !report.Sound() || slices.ContainsFunc(report.Views, func(v verify.View) bool { return v.Verdict == verify.Unsure }) {
		t.Errorf("verify found %+v", report)
	}
}

func (k keptStore) archive() string { return filepath.Join(string(k), "store.zip") }

func (k keptStore) write(t *testing.T) {
	k.enter(t)
	s := openKept(t, "store", 2)
	k.begin(s)
	s.stop()
	last := load(t, "store")
	check(t, storage.OpenCommitLog(directory(t, "store"), nil).BeginAt(last.Index, codec.Encode(last)))
	file, err := os.Create(k.archive())
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, errors.Join(archive.AddFS(os.DirFS("store")), archive.Close(), file.Close()))
}

func (k keptStore) unpack(t *testing.T, leftOut string) {
	archive, err := zip.OpenReader(k.archive())
	check(t, err)
	check(t, errors.Join(os.CopyFS("store", archive), archive.Close(), os.RemoveAll(filepath.Join("store", leftOut))))
}

func load(t *testing.T, store string) *state.State {
	s, _, err := state.Load(storage.OpenCommitLog(directory(t, store), nil))
	check(t, err)
	return s
}

var (
	oneShotOperators   = []string{"Sort", "Recursive", "WorkTable"}
	statelessOperators = []string{"Scan", "Writes", "Values", "Exchange", "Filter", "Project", "ProjectSet", "Union", "Negate", "Series", "Materialize", "Sink"}
)

// operators returns the operator fields of a plan node that pass a test.
func operators(n *plan.Node, chosen func(reflect.Value) bool) (names []string) {
	for field, value := range reflect.ValueOf(*n).Fields() {
		if field.Type.Kind() == reflect.Pointer && !slices.Contains(oneShotOperators, field.Name) && chosen(value) {
			names = append(names, field.Name)
		}
	}
	return names
}

// storedKinds lists what some kept store must have. A new operator, or list in the catalog, joins it by itself.
func storedKinds() []string {
	kinds := []string{"a temporal join", "a backfill", "a change log", "logged writes", "a history", "view errors", "rejected rows", "a transfer"}
	for _, name := range operators(new(plan.Node), func(reflect.Value) bool { return true }) {
		kinds = append(kinds, "the operator "+name)
	}
	for kind := range plan.Anti + 1 {
		if kind != plan.Right { // which a job has as a Left
			kinds = append(kinds, fmt.Sprint("a join of kind ", int(kind)))
		}
	}
	for kind := range catalog.System {
		kinds = append(kinds, fmt.Sprint("a relation of kind ", int(kind)))
	}
	for field := range reflect.TypeFor[catalog.Catalog]().Fields() {
		kinds = append(kinds, "the catalog's "+field.Name)
	}
	return append(kinds, "a blob of format 1", "a blob of format 2", "a blob of format 3")
}

func noteKinds(s *state.State, found map[string]bool) {
	note := func(present bool, kind ...any) { found[fmt.Sprint(kind...)] = found[fmt.Sprint(kind...)] || present }
	for field, value := range reflect.ValueOf(*s.Catalog).Fields() {
		note(!value.IsZero(), "the catalog's ", field.Name)
	}
	for _, r := range s.Catalog.Relations {
		note(true, "a relation of kind ", int(r.Kind))
	}
	s.Blobs(func(b storage.Blob) { note(true, "a blob of format ", int(b.Format)) })
	note(!s.Rejected.Empty(), "rejected rows")
	note(len(s.Transfers) > 0, "a transfer")
	for _, job := range s.Jobs {
		note(job.Backfill != nil, "a backfill")
		note(job.Log.Len() > 0, "a change log")
		note(len(job.Writes) > 0, "logged writes")
		note(!job.Tree(state.HistoryTable).Empty(), "a history")
		note(!job.Tree(state.ErrorTable).Empty(), "view errors")
		job.Plan.Walk(func(n *plan.Node) {
			hasState := slices.ContainsFunc(job.Tables, func(table state.Table) bool {
				return table.ID >= state.NodeTable(n.ID, 0) && table.ID < state.NodeTable(n.ID+1, 0) && !table.Tree.Empty()
			})
			for _, name := range operators(n, func(v reflect.Value) bool { return !v.IsNil() }) {
				note(hasState || slices.Contains(statelessOperators, name), "the operator ", name)
			}
			if n.Join != nil {
				note(hasState && n.Join.Temporal, "a temporal join")
				note(hasState, "a join of kind ", int(n.Join.Kind))
			}
		})
	}
}
