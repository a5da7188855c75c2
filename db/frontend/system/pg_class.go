package system

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/types"
)

// The OIDs that other catalogs refer to.
const (
	pgProcID      catalog.ID = 1255
	pgClassID     catalog.ID = 1259
	pgDatabaseID  catalog.ID = 1262
	pgNamespaceID catalog.ID = 2615

	heapMethod  = 2
	btreeMethod = 403
)

var postgresRelations = []*relation{
	pgNamespace, pgClass, pgAm, pgTables, pgViews, pgMatviews, pgDepend, pgForeignTable, pgForeignServer, pgStatUserTables,
	pgAttribute, pgAttrdef, pgDescription, pgIndex, pgIndexes, pgConstraint, pgType, pgProc, pgLanguage,
	pgDatabase, pgShdescription, pgTablespace, pgSettings, pgStatActivity,
}

// userRelations returns the database's relations of some kinds.
func (c *Context) userRelations(kinds ...catalog.Kind) []*catalog.Relation {
	return slices.DeleteFunc(c.Names.Relations(), func(r *catalog.Relation) bool { return !slices.Contains(kinds, r.Kind) })
}

func (c *Context) schemaOf(r *catalog.Relation) types.Datum {
	return text(c.Names.SchemaByID(r.Schema).Name)
}

func (c *Context) qualifiedName(r *catalog.Relation) string {
	return schemaName(c, r.Schema) + "." + parse.QuoteIdent(r.Name)
}

var pgNamespace = declare(pgNamespaceID, resolve.PgCatalog, "pg_namespace", "oid oid, nspname name, nspowner oid = @owner, nspacl text[] = @acl",
	func(c *Context, emit emitter) {
		for _, s := range c.Names.Schemas() {
			emit(row{{"oid", integer(s.ID)}, {"nspname", text(s.Name)}})
		}
	})

// pgAm has the two methods that pg_class names. Drivers find no index without a row to join.
var pgAm = declare(2601, resolve.PgCatalog, "pg_am", "oid oid, amname name, amhandler regproc = 0, amtype char",
	func(_ *Context, emit emitter) {
		emit(row{
			{"oid", integer(heapMethod)},
			{"amname", text("heap")},
			{"amtype", text("t")},
		})
		emit(row{
			{"oid", integer(btreeMethod)},
			{"amname", text("btree")},
			{"amtype", text("i")},
		})
	})

// classOf returns relkind and relam. What has no rows of its own, such as a source, is a foreign table.
func classOf(r *catalog.Relation) (kind string, method int) {
	switch r.Kind {
	case catalog.Table:
		return "r", heapMethod
	case catalog.MaterializedView:
		return "m", heapMethod
	case catalog.Index:
		return "i", btreeMethod
	case catalog.View, catalog.System:
		return "v", 0
	default:
		return "f", 0
	}
}

var pgClass = declare(pgClassID, resolve.PgCatalog, "pg_class", `
	oid oid, relname name, relnamespace oid, reltype oid = 0, reloftype oid = 0, relowner oid = @owner, relam oid, relfilenode oid = 0,
	reltablespace oid = 0, relpages int4 = 0, reltuples float4, relallvisible int4 = 0, reltoastrelid oid = 0, relhasindex bool,
	relisshared bool = f, relpersistence char = p, relkind char, relnatts int2, relchecks int2 = 0, relhasrules bool = f,
	relhastriggers bool = f, relhassubclass bool = f, relrowsecurity bool = f, relforcerowsecurity bool = f, relispopulated bool,
	relreplident char, relispartition bool = f, relrewrite oid = 0, relfrozenxid oid = 0, relminmxid oid = 0, relacl text[] = @acl,
	reloptions text[] = null, relpartbound text = null`,
	func(c *Context, emit emitter) {
		for _, r := range c.classes() {
			kind, method := classOf(r)
			tuples := types.Datum{Float: -1}
			if method != 0 {
				tuples.Float = float64(float32(c.Snapshot.EstimateRows(r.ID % primaryIndexIDs)))
			}
			emit(row{
				{"oid", integer(r.ID)},
				{"relname", text(r.Name)},
				{"relnamespace", integer(r.Schema)},
				{"relam", integer(method)},
				{"reltuples", tuples},
				{"relhasindex", boolean(method == heapMethod && c.hasIndex(r))},
				{"relkind", text(kind)},
				{"relnatts", integer(attributeNumber(r, len(r.Columns)-1))},
				{"relispopulated", boolean(!c.Snapshot.Creating(r.ID))},
				{"relreplident", either(method == heapMethod, "d", "n")},
			})
		}
	})

var pgTables = declare(12033, resolve.PgCatalog, "pg_tables", `schemaname name, tablename name, tableowner name, tablespace name = null,
	hasindexes bool, hasrules bool = f, hastriggers bool = f, rowsecurity bool = f`,
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Table) {
			emit(row{
				{"schemaname", c.schemaOf(r)},
				{"tablename", text(r.Name)},
				{"tableowner", c.ownerName(r.ID)},
				{"hasindexes", boolean(c.hasIndex(r))},
			})
		}
	})

var pgViews = declare(12028, resolve.PgCatalog, "pg_views", "schemaname name, viewname name, viewowner name, definition text",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.View, catalog.System) {
			emit(row{
				{"schemaname", c.schemaOf(r)},
				{"viewname", text(r.Name)},
				{"viewowner", c.ownerName(r.ID)},
				{"definition", viewQuery(r)},
			})
		}
	})

var pgMatviews = declare(12038, resolve.PgCatalog, "pg_matviews",
	"schemaname name, matviewname name, matviewowner name, tablespace name = null, hasindexes bool, ispopulated bool, definition text",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.MaterializedView) {
			emit(row{
				{"schemaname", c.schemaOf(r)},
				{"matviewname", text(r.Name)},
				{"matviewowner", c.ownerName(r.ID)},
				{"hasindexes", boolean(c.hasIndex(r))},
				{"ispopulated", boolean(!c.Snapshot.Creating(r.ID))},
				{"definition", viewQuery(r)},
			})
		}
	})

var pgStatUserTables = declare(12161, resolve.PgCatalog, "pg_stat_user_tables", "relid oid, schemaname name, relname name, n_live_tup int8",
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Table, catalog.MaterializedView) {
			emit(row{
				{"relid", integer(r.ID)},
				{"schemaname", c.schemaOf(r)},
				{"relname", text(r.Name)},
				{"n_live_tup", integer(int64(c.Snapshot.EstimateRows(r.ID)))},
			})
		}
	})

// foreignTables returns the relations whose relkind is f. Each is its own server, named for its connector.
func (c *Context) foreignTables() []*catalog.Relation {
	return slices.DeleteFunc(c.Names.Relations(), func(r *catalog.Relation) bool {
		kind, _ := classOf(r)
		return kind != "f"
	})
}

var pgForeignTable = declare(3118, resolve.PgCatalog, "pg_foreign_table", "ftrelid oid, ftserver oid, ftoptions text[] = null",
	func(c *Context, emit emitter) {
		for _, r := range c.foreignTables() {
			emit(row{{"ftrelid", integer(r.ID)}, {"ftserver", integer(r.ID)}})
		}
	})

var pgForeignServer = declare(1417, resolve.PgCatalog, "pg_foreign_server", `oid oid, srvname name, srvowner oid = 10, srvfdw oid = 0,
	srvtype text = null, srvversion text = null, srvacl text[] = null, srvoptions text[] = null`,
	func(c *Context, emit emitter) {
		for _, r := range c.foreignTables() {
			name := relationTypes[r.Kind]
			if r.Connector != nil {
				name = r.Connector.Name
			}
			emit(row{{"oid", integer(r.ID)}, {"srvname", text(name)}})
		}
	})

// dependencies visits each pair of an object and one that cannot be dropped before it.
func (c *Context) dependencies(visit func(dependant, on catalog.ID)) {
	for _, r := range c.Names.Relations() {
		for _, id := range r.DependsOn {
			visit(r.ID, id)
		}
	}
	for _, f := range c.userFunctions() {
		for _, id := range f.DependsOn {
			visit(f.ID, id)
		}
	}
}

var pgDepend = declare(2608, resolve.PgCatalog, "pg_depend",
	"classid oid, objid oid, objsubid int4 = 0, refclassid oid, refobjid oid, refobjsubid int4 = 0, deptype char = n",
	func(c *Context, emit emitter) {
		catalogOf := func(id catalog.ID) types.Datum {
			if c.Catalog.Function(id) != nil {
				return integer(pgProcID)
			}
			return integer(pgClassID)
		}
		c.dependencies(func(dependant, on catalog.ID) {
			emit(row{
				{"classid", catalogOf(dependant)},
				{"objid", integer(dependant)},
				{"refclassid", catalogOf(on)},
				{"refobjid", integer(on)},
			})
		})
	})
