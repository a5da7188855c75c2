package compute

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// A tableLoader writes what a table's connector reads to that table. The rows are logged with the
// offsets, and come back to the job as any client's writes do, so conflicts are checked against them.
type tableLoader struct {
	feed  *sourceFeed
	table *catalog.Relation
	ids   rowIDs
}

func newTableLoader(f *sourceFeed) *tableLoader {
	l := &tableLoader{feed: f, table: f.relation, ids: rowIDs{counters: f.offsets, actor: byte(f.actor.index), used: -1}}
	if slices.ContainsFunc(l.table.Columns, func(c catalog.Column) bool { return c.Default != nil }) {
		f.reading.Default = l.defaultOf
	}
	return l
}

func (l *tableLoader) defaultOf(column int) (types.Datum, error) {
	value := l.table.Columns[column].Default
	if value == nil {
		return types.Null, nil
	}
	eval := *l.feed.actor.host.Eval()
	eval.NowMicros = l.feed.actor.env.Now().UnixMicro()
	return expr.Evaluate(&eval, value)
}

// checkNotNull rejects the rows, of the leaf's columns, that break a NOT NULL.
func (l *tableLoader) checkNotNull(c *types.Chunk, reject func(row int, reason string) error) error {
	for i, position := range l.feed.leaf.Source.Columns {
		column := &l.table.Columns[position]
		for row := 0; column.NotNull && c.Columns[i].Nulls != nil && row < c.Rows; row++ {
			if c.Columns[i].IsNull(row) && c.Op(row).Weight() > 0 {
				if err := reject(row, fmt.Sprintf("column %q is NOT NULL, and the message has no value for it", column.Name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// load adds the columns that the leaf lacks, which are dropped ones and the row id.
func (l *tableLoader) load(c *types.Chunk) (err error) {
	if c.Rows == 0 {
		return nil
	}
	a, leaf := l.feed.actor, l.feed.leaf
	whole := &types.Chunk{Rows: c.Rows, Ops: c.Ops, Columns: make([]*types.Vector, len(l.table.Columns))}
	for i, position := range leaf.Source.Columns {
		whole.Columns[position] = c.Columns[i]
	}
	for position, column := range l.table.Columns {
		if column.Dropped {
			whole.Columns[position] = types.Repeat(column.Type, types.Null, c.Rows)
		} else if column.Hidden {
			whole.Columns[position], err = l.ids.next(c.Rows)
			if err != nil {
				return err
			}
		}
	}
	a.meter.countIn(leaf.ID, c.Rows)
	a.meter.countOut(c.Rows)
	a.host.share.write(l.table, whole)
	return nil
}
