package system

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// storedBytes is the size of a relation's rows in the bucket, with the writes that it has yet to apply.
func (c *Context) storedBytes(id catalog.ID) int64 {
	s := c.Snapshot.State()
	job := s.Job(id)
	if job == nil {
		return 0
	}
	return s.Tree(id, state.RelationTable).SizeBytes() + job.WriteBytes
}

// tableBytes adds the state of a relation's operators to its storedBytes.
func (c *Context) tableBytes(id catalog.ID) int64 {
	size := c.storedBytes(id)
	if job := c.Snapshot.State().Job(id); job != nil {
		for _, table := range job.Tables {
			if table.ID != state.RelationTable {
				size += table.Tree.SizeBytes()
			}
		}
	}
	return size
}

func (c *Context) indexBytes(id catalog.ID) (size int64) {
	for _, index := range c.Catalog.Indexes(id) {
		size += c.tableBytes(index.ID)
	}
	return size
}

func (c *Context) totalBytes(id catalog.ID) int64 { return c.tableBytes(id) + c.indexBytes(id) }

func sizeOf(measure func(*Context, catalog.ID) int64) function {
	return func(c *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
		if id := catalog.ID(args[0].Int); c.class(id) != nil {
			return integer(measure(c, id)), nil
		}
		return null, nil
	}
}

// relationSize may name one of PostgreSQL's forks, of which only the main one exists here.
func relationSize(c *Context, call *expr.Expr, args []types.Datum) (types.Datum, error) {
	if len(args) == 1 || string(args[1].Bytes) == "main" {
		return sizeOf((*Context).storedBytes)(c, call, args)
	}
	switch string(args[1].Bytes) {
	case "fsm", "vm", "init":
		return integer(0), nil
	}
	return null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid fork name").
		WithHint(`Valid fork names are "main", "fsm", "vm", and "init".`)
}

func databaseID(c *Context, parts []string) (catalog.ID, error) {
	if d := c.Catalog.FindDatabase(parts[0]); d != nil {
		return d.ID, nil
	}
	return 0, sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", parts[0])
}

func databaseName(c *Context, id catalog.ID) string {
	if d := c.Catalog.Database(id); d != nil {
		return d.Name
	}
	return ""
}

func databaseSize(c *Context, call *expr.Expr, args []types.Datum) (types.Datum, error) {
	id, err := c.objectArgument(call.Args[0].Type, args[0], databaseID)
	if err != nil || c.Catalog.Database(id) == nil {
		return null, err
	}
	var size int64
	for _, r := range c.Catalog.Relations {
		if c.Catalog.Schema(r.Schema).Database == id {
			size += c.tableBytes(r.ID)
		}
	}
	return integer(size), nil
}
