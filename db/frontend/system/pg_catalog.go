package system

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/types"
)

var textArray = types.ArrayOf(types.Text)

var pgNamespace = &relation{
	id: 2615, schema: pgCatalog, name: "pg_namespace",
	columns: []types.Field{column("oid", types.Oid), column("nspname", types.Name), column("nspowner", types.Oid), column("nspacl", textArray)},
	rows: func(c *Context, emit func(...types.Datum)) error {
		for _, s := range c.Schemas() {
			emit(integer(s.ID), text(s.Name), integer(rootID), null)
		}
		return nil
	},
}

// relationKinds are the values of relkind. Sources and sinks appear as foreign tables.
var relationKinds = [...]string{
	catalog.Table: "r", catalog.Source: "f", catalog.View: "v", catalog.MaterializedView: "m",
	catalog.Index: "i", catalog.Sink: "f", catalog.System: "v",
}

var pgClass = &relation{
	id: 1259, schema: pgCatalog, name: "pg_class",
	columns: []types.Field{
		column("oid", types.Oid), column("relname", types.Name), column("relnamespace", types.Oid), column("reltype", types.Oid),
		column("reloftype", types.Oid), column("relowner", types.Oid), column("relam", types.Oid), column("relfilenode", types.Oid),
		column("reltablespace", types.Oid), column("relpages", types.Int32), column("reltuples", types.Float32), column("relallvisible", types.Int32),
		column("reltoastrelid", types.Oid), column("relhasindex", types.Bool), column("relisshared", types.Bool), column("relpersistence", types.Char),
		column("relkind", types.Char), column("relnatts", types.Int16), column("relchecks", types.Int16), column("relhasrules", types.Bool),
		column("relhastriggers", types.Bool), column("relhassubclass", types.Bool), column("relrowsecurity", types.Bool), column("relforcerowsecurity", types.Bool),
		column("relispopulated", types.Bool), column("relreplident", types.Char), column("relispartition", types.Bool), column("relrewrite", types.Oid),
		column("relacl", textArray), column("reloptions", textArray), column("relpartbound", types.Text),
	},
	rows: func(c *Context, emit func(...types.Datum)) error {
		zero := integer(0)
		for _, r := range c.Relations() {
			tuples, identity := types.Datum{Float: -1}, "n"
			if r.Kind == catalog.Table || r.Kind == catalog.MaterializedView || r.Kind == catalog.Index {
				tuples.Float, identity = float64(float32(c.Snapshot.EstimateRows(r.ID))), "d"
			}
			emit(integer(r.ID), text(r.Name), integer(r.Schema), zero,
				zero, integer(rootID), zero, zero,
				zero, zero, tuples, zero,
				zero, boolean(len(c.Catalog.Indexes(r.ID)) > 0), no, text("p"),
				text(relationKinds[r.Kind]), integer(len(r.Columns)), zero, no,
				no, no, no, no,
				boolean(!c.Snapshot.Creating(r.ID)), text(identity), no, zero,
				null, null, null)
		}
		return nil
	},
}
