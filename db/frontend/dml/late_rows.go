package dml

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/eventtime"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A row behind its table's watermark is written like any other, and the table's job rejects it. So the
// statement neither counts nor returns it, and warns of it.
//
// The watermark that decides is the one at the commit. A lone statement learns that from the leader.
// Any other goes by its snapshot's, and COMMIT warns of the rows that have fallen behind since.

// canBeLate reports whether a table rejects rows for their time.
func canBeLate(table *catalog.Relation) bool {
	return table.Watermark != nil && !table.Columns[table.Watermark.Column].IsProctime()
}

// knownWatermark returns the table's watermark in the statement's snapshot, or nil if no row can be late.
func (m *mutation) knownWatermark() *int64 {
	if !canBeLate(m.Table) {
		return nil
	}
	return new(m.scope.Snapshot.State().TableWatermark(m.Table))
}

// stored returns the number of affected rows, and the rows of RETURNING, less those behind a watermark,
// which may be nil.
func (m *mutation) stored(watermark *int64) (rows int64, returned spill.List, err error) {
	if watermark == nil {
		return m.rows, m.returned, nil
	}
	onTime := func(times *types.Chunk) (kept []int32) {
		for row := range times.Rows {
			if !eventtime.Behind(times.Columns[0], row, *watermark) {
				kept = append(kept, int32(row))
			}
		}
		rows += int64(len(kept))
		return kept
	}
	if m.returned.Len() == 0 {
		err = m.times.Each(func(times *types.Chunk) error {
			onTime(times)
			return nil
		})
	} else {
		err = m.times.EachWith(m.returned, func(times, all *types.Chunk) error { return m.keep(&returned, all.Take(onTime(times))) })
	}
	return rows, returned, err
}

// committedWatermark returns the watermark that a write met when the session's last commit took it in.
func (wr *Writer) committedWatermark(w client.Write) *int64 {
	if w.Watermark == nil {
		return nil
	}
	return new(max(*w.Watermark, wr.caller.Locks.WatermarkMet(w.Table.ID)))
}

// warnOfLate warns of a statement's late rows.
func (wr *Writer) warnOfLate(writes []client.Write, committed bool) {
	wr.warnOfEach(writes, "is not stored", "are not stored", func(w client.Write) (from, to int64) {
		if committed {
			return types.NoWatermark, *wr.committedWatermark(w)
		}
		return types.NoWatermark, *w.Watermark
	})
}

// warnOfOvertaken warns of the rows that a committed transaction's statements had counted in vain.
func (wr *Writer) warnOfOvertaken(writes []client.Write) {
	wr.warnOfEach(writes, "was counted, but is not stored", "were counted, but are not stored", func(w client.Write) (from, to int64) {
		return *w.Watermark, *wr.committedWatermark(w)
	})
}

// warnOfEach gives one warning for each table that has rows between two watermarks.
func (wr *Writer) warnOfEach(writes []client.Write, ofOne, ofMany string, between func(client.Write) (from, to int64)) {
	var tables []*catalog.Relation
	late := map[catalog.ID]int{}
	for _, w := range writes {
		if w.Watermark == nil {
			continue
		}
		if _, met := late[w.Table.ID]; !met {
			tables = append(tables, w.Table)
		}
		from, to := between(w)
		count, err := countBetween(w, from, to)
		if err != nil {
			wr.caller.Warn(sqlerr.New(sqlerr.Warning, "stopped counting late rows: %v", err))
			return
		}
		late[w.Table.ID] += count
	}
	for _, table := range slices.DeleteFunc(tables, func(t *catalog.Relation) bool { return late[t.ID] == 0 }) {
		warning := sqlerr.New(sqlerr.Warning, "%d late rows %s", late[table.ID], ofMany)
		if late[table.ID] == 1 {
			warning = sqlerr.New(sqlerr.Warning, "1 late row %s", ofOne)
		}
		wr.caller.Warn(warning.
			WithDetail("Column %q is before the watermark of table %q.", table.Columns[table.Watermark.Column].Name, table.Name).
			WithHint("Late rows are kept in freshet.rejected_rows."))
	}
}

// countBetween returns how many of a write's new rows are behind one watermark, and not behind an earlier one.
func countBetween(w client.Write, from, to int64) (count int, err error) {
	if from == to {
		return 0, nil
	}
	err = w.Rows().Each(func(c *types.Chunk) error {
		times := c.Columns[w.Table.Watermark.Column]
		for row := range c.Rows {
			if c.Op(row).Weight() > 0 && eventtime.Behind(times, row, to) && !eventtime.Behind(times, row, from) {
				count++
			}
		}
		return nil
	})
	return count, err
}
