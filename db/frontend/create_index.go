package frontend

import (
	"strconv"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func (d *draft) createIndex(n *parse.CreateIndex) error {
	on, err := d.find(n.On)
	if err != nil {
		return err
	}
	if on.Kind != catalog.Table && on.Kind != catalog.MaterializedView {
		return sqlerr.New(sqlerr.WrongObjectType, "cannot create an index on %s %q", kindName(on), on.Name).
			WithHint("An index goes on a table or a materialized view.")
	}
	if err := d.checkFree(on.Schema, n.Name); err != nil {
		return d.skip(n.IfNotExists, err, sqlerr.DuplicateTable)
	}
	if on.Watermark != nil && on.Watermark.TTL {
		return sqlerr.Unsupported("an index on a table WITH TTL")
	}
	index, err := bind.Index(d.binding(), n, on)
	if err != nil {
		return err
	}
	index.RetentionSeconds = on.RetentionSeconds
	for base, i := index.Name, 1; d.checkFree(on.Schema, index.Name) != nil; i++ {
		index.Name = base + strconv.Itoa(i)
	}
	if err := setOptions(index, n.With); err != nil {
		return err
	}
	job, err := optimize.Index(index, on, d.zone())
	if err != nil {
		return err
	}
	if err := d.createWithJob(index, d.Catalog.Schema(on.Schema), job); err != nil || !n.Unique {
		return err
	}
	if on.Connector != nil {
		return sqlerr.Unsupported("a unique index on a table with a connector")
	}
	return d.makeUnique(index, on)
}
