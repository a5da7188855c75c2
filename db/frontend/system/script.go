package system

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/dump"
	"github.com/freshet-db/freshet/db/frontend/resolve"
)

// script has the statements that freshet dump prints. Only superusers may read it.
var script = declare(14090, resolve.Freshet, "script", "position int4, statement text",
	func(c *Context, emit emitter) {
		for i, statement := range dump.Script(dump.Database{Names: &c.Names, Zone: c.zoneOf, Index: c.indexStatement}) {
			emit(row{{"position", integer(i + 1)}, {"statement", text(statement)}})
		}
	})

func (c *Context) zoneOf(id catalog.ID) string {
	if job := c.Snapshot.State().Job(id); job != nil {
		return job.Plan.Zone
	}
	return ""
}

// indexStatement is an index's definition with the clause that PostgreSQL lacks.
func (c *Context) indexStatement(r *catalog.Relation, table string) string {
	x, _ := c.index(r.ID)
	statement := x.definition(table)
	if keys, _ := x.parts(); r.Layout.Distribution > 1 {
		statement += " DISTRIBUTED BY (" + x.listSQL(keys[:r.Layout.Distribution]) + ")"
	}
	return statement
}
