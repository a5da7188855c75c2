package stream

import (
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// ttl removes the rows of a table WITH TTL that are behind its watermark, and emits nothing for
// them. Writes treat such a row as absent, so nothing depends on when it is really deleted.
// Its methods may be called on nil, which stands for every other relation.
type ttl struct {
	host  Host
	table opstate.Backing
	input *progress
	// column is the one with the watermark, which times reads from a stored row.
	column int
	times  *opstate.TimeColumn
	// writtenAt is what the watermark was when the write that is being applied came.
	writtenAt int64
	// A sweep reads all the actor's rows of the table. cost is how many the last one left, and the next
	// waits until credit, the number written since, is a quarter of that.
	credit, cost int
	// sweptAt is the watermark of the last sweep.
	sweptAt int64
	// writtenIn is the newest checkpoint in which the table was written.
	writtenIn uint64
}

func newTTL(ctx operatorContext, table opstate.Backing) *ttl {
	relation := ctx.host.Relation()
	if !relation.HasTTL() {
		return nil
	}
	column := relation.Watermark.Column
	return &ttl{
		host: ctx.host, table: table, input: ctx.progress.inputs[0],
		column: column, times: opstate.NewTimeColumn(relation.Types(), column), sweptAt: types.NoWatermark,
	}
}

func (t *ttl) watermark() int64 {
	if t == nil {
		return types.NoWatermark
	}
	return t.input.watermarks.Of(t.column)
}

// unlessExpired returns a stored row, or nil if it is behind the watermark.
func (t *ttl) unlessExpired(row []byte) []byte {
	if t != nil && row != nil && t.times.Of(row) < t.writtenAt {
		return nil
	}
	return row
}

// sweep must precede the writes of a chunk with so many rows. It deletes expired rows only when
// reads show every earlier write, or it might delete a key that has since got a newer row.
func (t *ttl) sweep(rows int) error {
	if t == nil {
		return nil
	}
	now := t.host.Checkpoint()
	readsAreCurrent := t.writtenIn < now && t.writtenIn <= t.host.Committed()
	t.writtenIn = now
	t.credit += rows
	watermark := t.watermark()
	if !readsAreCurrent || watermark == t.sweptAt || 4*t.credit < t.cost {
		return nil
	}
	t.credit = 0
	t.cost = 0
	t.sweptAt = watermark
	return t.table.ScanAll(opstate.InVNodes(t.host.Owns, nil, nil), t.visit)
}

func (t *ttl) visit(_ int, key, row []byte) bool {
	if t.times.Of(row) < t.sweptAt {
		t.table.Delete(key)
	} else {
		t.cost++
	}
	return true
}
