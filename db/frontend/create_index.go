package frontend

import (
	"bytes"
	"strconv"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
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
	if err = d.createWithJob(index, d.Catalog.Schema(on.Schema), job); n.Unique {
		index.Job.Background, d.finish = false, func() error { return d.session.checkUnique(index) }
	}
	return err
}

// checkUnique fails if a new index holds a key twice. An index follows its relation as a view
// does, so it cannot refuse a later write, and the client is warned of that.
func (s *Session) checkUnique(index *catalog.Relation) error {
	var columns []int
	for _, key := range index.Layout.Key[:index.Index.DeclaredKeys] {
		columns = append(columns, key.Column)
	}
	var previous, key []byte
	checkNeighbours := func(c *types.Chunk) error {
		for row := range c.Rows {
			previous, key = key, previous[:0]
			null := false
			for _, column := range c.Columns {
				key, null = types.AppendKey(key, column, row, types.Order{}), null || column.IsNull(row)
			}
			if !null && bytes.Equal(key, previous) {
				return sqlerr.New(sqlerr.UniqueViolation, "could not create unique index %q", index.Name).WithDetail("A key is duplicated.")
			}
		}
		return s.cancel.Err()
	}
	return s.inLatestScope(func(sc *scope) error {
		if err := sc.snapshot.Await(s.cancel, []catalog.ID{index.ID}, false); err != nil {
			return err
		}
		if err := forEach(sc.snapshot.Scan(index, columns, nil), checkNeighbours); err != nil {
			return err
		}
		s.warn(sqlerr.New(sqlerr.Warning, "index %q does not keep later writes unique", index.Name).
			WithDetail("Only the rows that exist now were checked.").WithHint("A primary key is the only uniqueness that is enforced."))
		return nil
	})
}
