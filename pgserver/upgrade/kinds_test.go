package upgrade_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/storage"
)

// TestKeptStoresHaveEveryKindOfState fails unless the newest state of some kept store has each kind
// of relation and blob, and each operator with rows in its state tables.
func TestKeptStoresHaveEveryKindOfState(t *testing.T) {
	found := map[string]bool{}
	for _, kept := range keptStores(t) {
		noteKinds(load(t, kept.unpack(t)), found)
	}
	missing := slices.DeleteFunc(storedKinds(), func(kind string) bool { return found[kind] })
	if len(missing) > 0 {
		t.Errorf("no kept store has %s: add one, as docs/recovery.md describes", strings.Join(missing, ", or "))
	}
}

var (
	batchOperators     = []string{"Sort", "Recursive", "WorkTable"}
	statelessOperators = []string{"Scan", "Writes", "Values", "Exchange", "Filter", "Project", "ProjectSet", "Union", "Negate", "Series", "Materialize", "Sink"}
)

// operators returns the operator fields of a plan node that pass a test.
func operators(n *plan.Node, chosen func(reflect.Value) bool) (names []string) {
	for field, value := range reflect.ValueOf(*n).Fields() {
		if field.Type.Kind() == reflect.Pointer && !slices.Contains(batchOperators, field.Name) && chosen(value) {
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
		if field.IsExported() {
			kinds = append(kinds, "the catalog's "+field.Name)
		}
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
	for _, job := range s.Jobs() {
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
