// Package system computes the system relations, and the functions that depend on the session or
// the catalog.
//
// To add a relation, declare it in the file that has its like, and add it to one of the lists that
// init joins. To add a function, give its signature to package expr and list its body in functions.
package system

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/types"
)

// A relation is computed whenever it is read. Views store its id and its columns' positions, so
// neither may change. The id is PostgreSQL's where that has one.
type relation struct {
	id      catalog.ID
	schema  *catalog.Schema
	name    string
	columns []types.Field
	rows    func(c *Context, emit func(...types.Datum)) error
}

// These are filled in by init, because pg_class lists itself.
var (
	// Relations describes every system relation.
	Relations   []*catalog.Relation
	definitions = map[catalog.ID]*relation{}
)

func init() {
	for _, r := range slices.Concat(
		postgresRelations, absent, informationRelations, userCatalogs, objectRelations, operationsRelations,
		[]*relation{rejectedRows, viewErrors, transfers, watermarks},
	) {
		if definitions[r.id] != nil {
			panic(fmt.Sprintf("system: %s has another relation's id", r.name))
		}
		described := &catalog.Relation{ID: r.id, Schema: r.schema.ID, Name: r.name, Kind: catalog.System}
		for _, column := range r.columns {
			described.Columns = append(described.Columns, catalog.Column{Name: column.Name, Type: column.Type})
		}
		Relations, definitions[r.id] = append(Relations, described), r
	}
}

// Rows computes a system relation.
func (c *Context) Rows(id catalog.ID) (*types.Chunk, error) {
	r := definitions[id]
	c, err := c.readerOf(r)
	if err != nil {
		return nil, err
	}
	rows := types.NewChunk(c.Names.RelationByID(id).Types(), 0)
	return rows, r.rows(c, func(values ...types.Datum) {
		if len(values) != len(r.columns) {
			panic(fmt.Sprintf("system: a row of %s has %d values for %d columns", r.name, len(values), len(r.columns)))
		}
		rows.AppendRow(types.Insert, values)
	})
}

func column(name string, t types.Type) types.Field { return types.Field{Name: name, Type: t} }

// Short names for the values of a row.
var (
	null    = types.Null
	text    = types.TextDatum
	boolean = types.BoolDatum
	no      = boolean(false)
)

func integer[T ~int | ~int64 | ~uint32](v T) types.Datum { return types.IntDatum(int64(v)) }

func textOrNull(s string) types.Datum {
	if s == "" {
		return null
	}
	return text(s)
}
