package stream

import "github.com/freshet-db/freshet/db/types"

// ttl removes the rows of a table WITH TTL that are behind its watermark, and emits nothing for
// them. Until then they are absent to writes, so nothing depends on when that happens.
// It is nil for every other relation.
type ttl struct {
	*rowTimes
	host  Host
	table Table
	input *progress
	// A sweep reads the actor's whole share of the table, and waits until writes have paid for that.
	credit, cost int
	sweptAt      int64
	// writtenIn is the newest checkpoint in which the table was written.
	writtenIn uint64
}

func newTTL(s site, table Table) *ttl {
	relation := s.host.Relation()
	if relation.Watermark == nil || !relation.Watermark.TTL {
		return nil
	}
	e := &expiry{}
	e.Column = relation.Watermark.Column
	return &ttl{rowTimes: newRowTimes(e, relation.Types(), e.Column), host: s.host, table: table, input: s.progress.inputs[0], sweptAt: types.NoWatermark}
}

// unlessExpired returns a stored row, or nil if it is behind the watermark.
func (t *ttl) unlessExpired(row []byte) []byte {
	if t != nil && row != nil && t.of(row) < t.input.watermarks.Of(t.Column) {
		return nil
	}
	return row
}

// sweep must precede a chunk's writes. It waits for a moment at which reads show every earlier write.
func (t *ttl) sweep(rows int) error {
	if t == nil {
		return nil
	}
	now := t.host.Checkpoint()
	first := t.writtenIn < now && t.writtenIn <= t.host.Committed()
	t.writtenIn, t.credit = now, t.credit+rows
	t.neededFrom = t.input.watermarks.Of(t.Column)
	if !first || t.neededFrom == t.sweptAt || 4*t.credit < t.cost {
		return nil
	}
	t.credit, t.cost, t.sweptAt = 0, 0, t.neededFrom
	for vnode := range types.VNodes {
		if prefix := []byte{byte(vnode)}; t.host.Owns(prefix[0]) {
			if err := t.table.Scan(prefix, prefixEnd(prefix), t.visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *ttl) visit(key, row []byte) bool {
	if t.hasExpired(row) {
		t.table.Delete(key)
	} else {
		t.cost++
	}
	return true
}
