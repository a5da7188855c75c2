package system

import (
	"strconv"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/types"
)

var pgDatabase = declare(pgDatabaseID, resolve.PgCatalog, "pg_database", `
	oid oid, datname name, datdba oid = @owner, encoding int4 = 6, datlocprovider char = c, datistemplate bool = f, datallowconn bool = t,
	datconnlimit int4 = -1, datfrozenxid oid = 0, datminmxid oid = 0, dattablespace oid = 1663, datcollate text = C,
	datctype text = C.UTF-8, daticulocale text = null, daticurules text = null, datcollversion text = null, datacl text[] = @acl`,
	func(c *Context, emit emitter) {
		for _, d := range c.Catalog.Databases {
			emit(row{{"oid", integer(d.ID)}, {"datname", text(d.Name)}})
		}
	})

var pgShdescription = declare(2396, resolve.PgCatalog, "pg_shdescription", "objoid oid, classoid oid, description text",
	func(c *Context, emit emitter) {
		for _, d := range c.Catalog.Databases {
			if d.Comment != "" {
				emit(row{
					{"objoid", integer(d.ID)},
					{"classoid", integer(pgDatabaseID)},
					{"description", text(d.Comment)},
				})
			}
		}
	})

var pgTablespace = declare(1213, resolve.PgCatalog, "pg_tablespace",
	"oid oid = 1663, spcname name = pg_default, spcowner oid = 10, spcacl text[] = null, spcoptions text[] = null", oneRow)

func oneRow(_ *Context, emit emitter) { emit() }

var settingContexts = [...]string{
	settings.SessionScope: "user",
	settings.SystemScope:  "sighup",
	settings.FixedScope:   "internal",
}

var pgSettings = &relation{
	id: 12104, schema: resolve.PgCatalog, name: "pg_settings",
	columns: columnsOf(`name text, setting text, unit text, category text, short_desc text, extra_desc text, context text, vartype text,
		source text, min_val text, max_val text, enumvals text[], boot_val text, reset_val text, sourcefile text, sourceline int4,
		pending_restart bool`),
	rows: func(c *Context, emit emitter) error {
		for _, s := range settings.All {
			shown, err := c.Session.Setting(c.Catalog, s.Name)
			if err != nil {
				return err
			}
			value, unit := s.InBaseUnit(shown)
			boot, _ := s.InBaseUnit(s.Default)
			emit(row{
				{"name", text(s.Name)},
				{"setting", text(value)},
				{"unit", textOrNull(unit)},
				{"category", null},
				{"short_desc", text(s.Summary())},
				{"extra_desc", null},
				{"context", text(settingContexts[s.Scope])},
				{"vartype", text(settingType(boot))},
				{"source", settingSource(c.Catalog, s, shown)},
				{"min_val", null},
				{"max_val", null},
				{"enumvals", null},
				{"boot_val", text(boot)},
				{"reset_val", null},
				{"sourcefile", null},
				{"sourceline", null},
				{"pending_restart", no},
			})
		}
		return nil
	},
}

// settingSource names what gave a setting its value. ALTER SYSTEM's is PostgreSQL's "configuration file".
func settingSource(c *catalog.Catalog, s *settings.Setting, shown string) types.Datum {
	if system, set := c.Settings[s.Name]; set {
		return either(shown == system, "configuration file", "session")
	}
	return either(shown == s.Default, "default", "session")
}

func settingType(value string) string {
	if _, err := strconv.Atoi(value); err == nil {
		return "integer"
	}
	switch value {
	case "on", "off", "true", "false":
		return "bool"
	}
	return "string"
}
