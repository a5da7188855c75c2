package deliver

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/transfer"
	"github.com/freshet-db/freshet/db/types"
)

// tableTarget implements connector.Target for a sink INTO a table. It only gathers the changes as
// writes, which the writer then commits with the sink's progress. So it stores no position of its own.
type tableTarget struct {
	attempt *transfer.Attempt
	table   *catalog.Relation
	// rows spill to space, since one epoch's changes have no bound.
	rows  spill.List
	space *spill.Space
}

func (t *tableTarget) Resume(uint64) (uint64, error) { return 0, nil }
func (t *tableTarget) ShowsOnlyFinalState() bool     { return false }
func (t *tableTarget) Commit() error                 { return nil }
func (t *tableTarget) Close()                        { t.space.Close() }

func (t *tableTarget) Check() error { return nil }

func (t *tableTarget) Adopt(connector.FirstLoad) (bool, error) { return false, nil }

func (t *tableTarget) Begin(uint64) error {
	invariant.Check(t.rows.Len() == 0, "deliver: the last batch for a table was never committed")
	a := t.attempt
	t.table = a.Replica.Current().Catalog.Relation(a.Relation().Delivery.Table)
	if t.table == nil {
		return transfer.ErrOutdated
	}
	t.space = spill.NewSpace(a.Env, nil, int(a.BatchBytes()), a.Stop.Err)
	return nil
}

// Write sends an update as an insert, which obeys the table's conflict action.
func (t *tableTarget) Write(changes *types.Chunk) error {
	sink := t.attempt.Relation()
	plain := types.NewChunk(sink.Types(), changes.Rows)
	for row := range changes.Rows {
		switch changes.Op(row) {
		case types.Delete:
			plain.AppendFrom(types.Delete, changes, row)
		case types.Insert, types.UpdateInsert:
			plain.AppendFrom(types.Insert, changes, row)
		}
	}
	rows, err := t.attempt.WholeRows(t.table, sink.Delivery.Columns, plain)
	if err != nil {
		return err
	}
	return t.rows.Add(t.space, rows)
}

// commit commits what has been gathered, if anything, with the sink's next progress.
func (t *tableTarget) commit(next state.ConnectorProgress) error {
	defer t.space.Close()
	var pending client.PendingBatch
	if rows := t.rows; rows.Len() > 0 {
		pending.Writes = []client.Write{{Table: t.table, Spilled: rows.Blocks, Chunks: rows.Chunks, Unlisted: len(rows.Blocks) > maxListedBlocks}}
	}
	t.rows = spill.List{}
	return t.attempt.Commit(pending, next)
}

// maxListedBlocks is about a million rows, past which the leader is not told their keys.
const maxListedBlocks = 512
