package system

import (
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
)

func build(parts ...row) (values []int64, refused bool) {
	defer func() { refused = recover() != nil }()
	r := declare(1, resolve.Freshet, "example", "id int4, fixed int4 = 7, owner int4 = @owner, size int4", nil)
	for _, value := range newRowBuilder(r).build(&Context{Catalog: catalog.New()}, parts) {
		values = append(values, value.Int)
	}
	return values, false
}

func TestValuesFindTheirColumnsByName(t *testing.T) {
	got, refused := build(row{{"size", integer(3)}}, row{{"id", integer(1)}})
	if want := []int64{1, 7, int64(catalog.RootID), 3}; refused || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestARowMustGiveEachOfItsValuesOnce(t *testing.T) {
	for _, wrong := range []row{
		{{"id", integer(1)}},
		{{"id", integer(1)}, {"id", integer(1)}},
		{{"id", integer(1)}, {"fixed", integer(1)}},
		{{"id", integer(1)}, {"misspelt", integer(1)}},
	} {
		if _, refused := build(wrong); !refused {
			t.Errorf("%v was accepted", wrong)
		}
	}
}
