package system

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
)

// foreignRelations show sources, sinks and subscriptions as foreign tables. Each connector in use is a
// server, and all servers have one wrapper.
var foreignRelations = []*relation{pgForeignTable, pgForeignServer, pgForeignDataWrapper, informationForeignTables}

// foreignTables returns the relations whose relkind is f.
func (c *Context) foreignTables() []*catalog.Relation {
	return slices.DeleteFunc(c.Names.Relations(), func(r *catalog.Relation) bool {
		kind, _ := classOf(r)
		return kind != "f"
	})
}

func serverName(r *catalog.Relation) string {
	if r.Connector != nil {
		return r.Connector.Name
	}
	return relationTypes[r.Kind]
}

// serverID returns the OID of a foreign table's server, which is that of the server's first table.
func serverID(tables []*catalog.Relation, r *catalog.Relation) catalog.ID {
	return tables[slices.IndexFunc(tables, func(other *catalog.Relation) bool { return serverName(other) == serverName(r) })].ID
}

var pgForeignTable = declare(3118, resolve.PgCatalog, "pg_foreign_table", "ftrelid oid, ftserver oid, ftoptions text[] = null",
	func(c *Context, emit emitter) {
		tables := c.foreignTables()
		for _, r := range tables {
			emit(row{{"ftrelid", integer(r.ID)}, {"ftserver", integer(serverID(tables, r))}})
		}
	})

var pgForeignServer = declare(1417, resolve.PgCatalog, "pg_foreign_server", `oid oid, srvname name, srvowner oid = 10, srvfdw oid = 13900,
	srvtype text = null, srvversion text = null, srvacl text[] = null, srvoptions text[] = null`,
	func(c *Context, emit emitter) {
		tables := c.foreignTables()
		for _, r := range tables {
			if serverID(tables, r) == r.ID {
				emit(row{{"oid", integer(r.ID)}, {"srvname", text(serverName(r))}})
			}
		}
	})

var pgForeignDataWrapper = declare(2328, resolve.PgCatalog, "pg_foreign_data_wrapper", `oid oid = 13900, fdwname name = freshet,
	fdwowner oid = 10, fdwhandler oid = 0, fdwvalidator oid = 0, fdwacl text[] = null, fdwoptions text[] = null`,
	func(c *Context, emit emitter) {
		if len(c.foreignTables()) > 0 {
			emit()
		}
	})

var informationForeignTables = declare(13161, resolve.InformationSchema, "foreign_tables", `foreign_table_catalog name,
	foreign_table_schema name, foreign_table_name name, foreign_server_catalog name, foreign_server_name name`,
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Source) {
			emit(row{
				{"foreign_table_catalog", text(c.Database.Name)},
				{"foreign_table_schema", c.schemaOf(r)},
				{"foreign_table_name", text(r.Name)},
				{"foreign_server_catalog", text(c.Database.Name)},
				{"foreign_server_name", text(serverName(r))},
			})
		}
	})
