package client

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/eventtime"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// setWatermarks says in a transaction's uploaded writes how far they move their tables' watermarks. Only a
// table's last write does, so that no row is late for another of the same transaction.
func setWatermarks(uploaded []state.TableWrite, writes []Write, now time.Time) error {
	reached := map[catalog.ID]int64{}
	for _, w := range writes {
		if w.Table.Watermark == nil || w.Table.Connector != nil {
			continue // a connector's splits alone move its table's
		}
		clause, err := eventtime.Compile(w.Table)
		if err != nil {
			return err
		}
		err = w.Rows().Each(func(c *types.Chunk) error {
			highest, err := clause.Highest(&expr.Context{Zone: time.UTC}, now, c)
			if earlier, met := reached[w.Table.ID]; !met || highest > earlier {
				reached[w.Table.ID] = highest
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	for i, w := range slices.Backward(uploaded) {
		if highest, moves := reached[w.Table]; moves {
			uploaded[i].Watermark = &highest
			reached[w.Table] = types.NoWatermark
		}
	}
	return nil
}

// WatermarkMet returns a table's watermark just before the owner's last commit, if that wrote to it.
func (o *Locks) WatermarkMet(table catalog.ID) int64 {
	for _, met := range o.watermarksMet {
		if met.Table == table {
			return met.Value
		}
	}
	return types.NoWatermark
}
