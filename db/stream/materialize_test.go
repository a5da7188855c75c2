package stream

import (
	"fmt"
	"maps"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

func relationOf(columns []types.Type, layout catalog.Layout) *catalog.Relation {
	r := &catalog.Relation{Layout: layout}
	for _, t := range columns {
		r.Columns = append(r.Columns, catalog.Column{Type: t})
	}
	return r
}

func materializeNode(r *catalog.Relation, conflict *catalog.Conflict) *plan.Node {
	input := &plan.Node{ID: 1, Types: r.Types(), AppendOnly: r.AppendOnly, Exchange: &plan.Exchange{}}
	return &plan.Node{ID: 2, Inputs: []*plan.Node{input}, Types: r.Types(), Materialize: &plan.Materialize{Layout: r.Layout, Conflict: conflict}}
}

func TestMaterializeBagHistories(t *testing.T) {
	for variant := range 4 {
		relation, route := relationOf(inputTypes, catalog.Layout{}), dense.Sequence[int](inputWidth)
		relation.AppendOnly = variant&1 != 0
		if variant&2 != 0 {
			relation.Layout, route = catalog.Layout{Key: ascending(colNumeric, colKey), Distribution: 1}, []int{colNumeric}
		}
		t.Run(fmt.Sprint(variant), func(t *testing.T) {
			runHistories(t, scenario{
				node:     materializeNode(relation, nil),
				relation: relation,
				routes:   [][]int{route},
				model:    func(in [][]testRow) ([]testRow, map[string]int64) { return in[0], nil },
				committed: func(store *testStore, want map[string]int64) {
					stored := map[string]int64{}
					for key, value := range store.tables[[2]int{}] {
						row, copies, err := rowstore.NewFormat(relation).Entry([]byte(key), value)
						addCount(stored, string(row), must(copies, err))
					}
					if !maps.Equal(stored, want) {
						t.Fatalf("the %d stored rows are not the %d emitted", len(stored), len(want))
					}
				},
			})
		})
	}
}

var keyedByFirst = catalog.Layout{Key: ascending(0), Distribution: 1, Unique: true}

func TestUniqueViewNetsInAnyOrder(t *testing.T) {
	relation := relationOf([]types.Type{types.Numeric, types.Int64}, keyedByFirst)
	s := newScript(t, materializeNode(relation, nil), relation)
	s.expect("+ 1 10; + 2.5 20; + 3 30; - 3 30", "+(1, 10) +(2.5, 20)")
	s.restart()
	s.expect("+ 1 11; + 1 12; - 1 10; - 1 11; - 2.5 20; + 2.5 20", "U-(1, 10) U+(1, 12)")
	s.expect("+ 2.50 20; - 1 12; - 2.5 20", "U-(2.5, 20) U+(2.50, 20) -(1, 12)")
	if s.store.reads != 0 || s.store.entries() != 1 {
		t.Errorf("%d reads and %d entries", s.store.reads, s.store.entries())
	}
}

func TestTableConflicts(t *testing.T) {
	const first, second = "+ 1 5 5; + 2 5 NULL", "+ 1 NULL 6; + 1 7 4; + 2 NULL 1; + 2 9 NULL"
	for _, test := range []struct {
		conflict catalog.Conflict
		want     string
	}{
		{catalog.Conflict{}, "U-(1, 5, 5) U+(1, 7, 4) U-(2, 5, NULL) U+(2, 9, NULL)"},
		{catalog.Conflict{Action: catalog.Ignore}, ""},
		{catalog.Conflict{Action: catalog.UpdateIfNotNull}, "U-(1, 5, 5) U+(1, 7, 4) U-(2, 5, NULL) U+(2, 9, 1)"},
		{catalog.Conflict{VersionColumns: []int{2}}, "U-(1, 5, 5) U+(1, NULL, 6) U-(2, 5, NULL) U+(2, NULL, 1)"},
		{catalog.Conflict{Action: catalog.UpdateIfNotNull, VersionColumns: []int{2}}, "U-(1, 5, 5) U+(1, 5, 6) U-(2, 5, NULL) U+(2, 5, 1)"},
	} {
		relation := relationOf([]types.Type{types.Int64, types.Int64, types.Int64}, keyedByFirst)
		s := newScript(t, materializeNode(relation, &test.conflict), relation)
		s.expect(first, "+(1, 5, 5) +(2, 5, NULL)")
		s.restart()
		s.expect(second, test.want)
	}
}

func TestTableRetractsTheStoredRow(t *testing.T) {
	for _, action := range []catalog.ConflictAction{catalog.Ignore, catalog.NoConflict} {
		relation := relationOf([]types.Type{types.Int64, types.Int64}, keyedByFirst)
		conflict := &catalog.Conflict{Action: action}
		s := newScript(t, materializeNode(relation, conflict), relation)
		s.expect("+ 1 10; + 2 20; + 3 30; + 4 40; - 4 0; - 5 0", "+(1, 10) +(2, 20) +(3, 30)")

		relation.Columns = append(relation.Columns, catalog.Column{Type: types.Int64, Missing: new(types.IntDatum(7))})
		s.node = materializeNode(relation, conflict)
		s.restart()
		s.expect("- 1 0 0; U- 2 0 0; U+ 2 21 8; U+ 3 30 7", "-(1, 10, 7) U-(2, 20, 7) U+(2, 21, 8)")
	}
}
