package ingest

import (
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/types"
)

// A starvedActor evaluates with almost no memory.
type starvedActor struct{ Actor }

func (starvedActor) Eval() *expr.Context { return &expr.Context{Memory: memory.NewBudget(1).Queries} }

func TestShortageRejectsNoMessageThatNeedsADefault(t *testing.T) {
	padding, err := expr.Call("repeat", expr.Const(types.Datum{Bytes: []byte("x")}, types.Text), expr.Const(types.IntDatum(100), types.Int32))
	if err != nil {
		t.Fatal(err)
	}
	table := &catalog.Relation{Columns: []catalog.Column{{Type: types.Text, Default: padding}}}
	loader := &tableLoader{env: env.Real(nil), actor: starvedActor{}, table: table}
	if value, err := loader.defaults()(0); err != nil || len(value.Bytes) != 100 {
		t.Errorf("%d bytes, error %v", len(value.Bytes), err)
	}
}
