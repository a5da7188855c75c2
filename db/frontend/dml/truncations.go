package dml

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// TRUNCATE only notes in the transaction that a table has no stored rows. What that takes is decided at the commit,
// since a view may have come to read the table by then. If only indexes do, the leader empties them all at once.
// Otherwise every row is deleted by its key, and the readers see that as they do any write.

func truncates(w client.Write) bool { return w.Truncates }

// settleTruncations returns the writes of a transaction as they can be committed now, together with its DDL.
func (wr *Writer) settleTruncations(writes []client.Write, ddl client.Alteration) ([]client.Write, error) {
	if !slices.ContainsFunc(writes, truncates) {
		return writes, nil
	}
	writes = slices.Clone(writes)
	for i, w := range writes {
		if !w.Truncates {
			continue
		}
		err := wr.caller.InLatestScope(func(sc *scope.Scope) error { return settleTruncation(sc, &writes[i], ddl) })
		if err != nil {
			return nil, err
		}
	}
	return writes, nil
}

func settleTruncation(sc *scope.Scope, w *client.Write, ddl client.Alteration) error {
	cancel, id := sc.Caller.Cancel, w.Table.ID
	if sc.Snapshot.State().Job(id) == nil {
		w.Truncates = false // the transaction has created the table
		return nil
	}
	if readers, only := sc.Snapshot.State().OnlyIndexesRead(id); only {
		var ids []catalog.ID
		for _, job := range readers {
			ids = append(ids, job.ID)
		}
		// An index that is paused or failing takes the deletions once it can.
		canApply := client.FailureUpstream(sc.Snapshot.State(), ids) == nil
		if canApply && !addsReader(ddl, ids) {
			if err := sc.Snapshot.Await(cancel, ids, false); err != nil || sc.Snapshot.Newest().CanTruncate(id) {
				return err
			}
		}
	}
	sc.Caller.Env.Probe("dml.truncated_by_key")
	if err := sc.Snapshot.Await(cancel, []catalog.ID{id}, false); err != nil {
		return err
	}
	deletions, err := deleteStored(sc, w.Table)
	w.Truncates, w.Unlisted = false, true
	w.Spilled, w.Chunks = deletions.Blocks, deletions.Chunks
	return err
}

// addsReader reports whether some DDL has a job or a subscription read one of some relations.
func addsReader(ddl client.Alteration, relations []catalog.ID) (adds bool) {
	for _, job := range ddl.Jobs {
		job.Plan.Walk(func(n *plan.Node) { adds = adds || n.Scan != nil && slices.Contains(relations, n.Scan.Relation) })
	}
	subscribes := func(r *catalog.Relation) bool { return r.Feed != nil && slices.Contains(relations, r.Feed.Of) }
	return adds || ddl.Change != nil && slices.ContainsFunc(ddl.Change.Relations, subscribes)
}

// deleteStored returns a deletion for each stored row of a table. The table needs only the key, and the time by
// which a change is late, so the other columns are NULL.
func deleteStored(sc *scope.Scope, table *catalog.Relation) (deletions spill.List, err error) {
	columns := table.Layout.KeyColumns()
	if table.Watermark != nil && !slices.Contains(columns, table.Watermark.Column) {
		columns = append(columns, table.Watermark.Column)
	}
	err = result.ForEach(sc.Snapshot.Scan(table, columns, nil), func(keys *types.Chunk) error {
		rows := &types.Chunk{Rows: keys.Rows}
		for i, column := range table.Columns {
			if at := slices.Index(columns, i); at >= 0 {
				rows.Columns = append(rows.Columns, keys.Columns[at])
			} else {
				rows.Columns = append(rows.Columns, types.Repeat(column.Type, types.Null, keys.Rows))
			}
		}
		return cmp.Or(deletions.Add(sc.Space(), withOp(rows, types.Delete)), sc.Caller.Cancel.Err())
	})
	return deletions, err
}

// emptyClaims says that a write which gives no row a key has been checked against a table's unique indexes.
func emptyClaims(c *catalog.Catalog, table *catalog.Relation) (claims []protocol.Keys) {
	for _, index := range c.UniqueIndexes(table.ID) {
		claims = append(claims, protocol.Keys{Table: index.ID})
	}
	return claims
}
