package system

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
)

const pgExtensionID catalog.ID = 3079

var extensionRelations = []*relation{pgExtension, pgAvailableExtensions}

// extensions returns those that are installed in the database.
func (c *Context) extensions() (installed []*catalog.Extension) {
	for _, x := range c.Catalog.Extensions {
		if c.Catalog.Schema(x.Schema).Database == c.Database.ID {
			installed = append(installed, x)
		}
	}
	return installed
}

var pgExtension = declare(pgExtensionID, resolve.PgCatalog, "pg_extension", `oid oid, extname name, extowner oid = @owner,
	extnamespace oid, extrelocatable bool = f, extversion text, extconfig oid[] = null, extcondition text[] = null`,
	func(c *Context, emit emitter) {
		for _, x := range c.extensions() {
			emit(row{
				{"oid", integer(x.ID)},
				{"extname", text(x.Name)},
				{"extnamespace", integer(x.Schema)},
				{"extversion", text(catalog.FindAvailableExtension(x.Name).Version)},
			})
		}
	})

var pgAvailableExtensions = declare(12082, resolve.PgCatalog, "pg_available_extensions",
	"name name, default_version text, installed_version text, comment text",
	func(c *Context, emit emitter) {
		for _, x := range catalog.AvailableExtensions {
			installed := null
			if c.Catalog.FindExtension(c.Database.ID, x.Name) != nil {
				installed = text(x.Version)
			}
			emit(row{
				{"name", text(x.Name)},
				{"default_version", text(x.Version)},
				{"installed_version", installed},
				{"comment", text(x.Comment)},
			})
		}
	})
