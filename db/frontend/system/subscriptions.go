package system

import (
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
)

var rwSubscriptions = declare(13230, resolve.RwCatalog, "rw_subscriptions",
	"id int4, name varchar, schema_id int4, schema_name varchar, owner int4 = @owner, definition varchar, retention_seconds int8"+aclColumn+stampColumns,
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Subscription) {
			seconds := r.Feed.RetentionMicros / time.Second.Microseconds()
			emit(declared(r), c.stamps(r), row{{"schema_name", c.schemaOf(r)}, {"retention_seconds", integer(seconds)}})
		}
	})
