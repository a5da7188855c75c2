package system

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// watermarks has a row for each source with a watermark that a job reads, and for each column
// with one that a job keeps.
var watermarks = &relation{
	id: 14020, schema: resolve.Freshet, name: "watermarks",
	columns: columnsOf("schema text, job text, relation text, column text, watermark text, held_by text"),
	rows: func(c *Context, emit emitter) error {
		for _, r := range c.Names.Relations() {
			job := c.Snapshot.State().Job(r.ID)
			if job == nil || !c.mayRead(r.ID) {
				continue
			}
			show := func(of *catalog.Relation, column int, value int64, heldBy string) {
				watermark := null
				if value != types.NoWatermark {
					watermark = text(string(types.AppendText(nil, of.Columns[column].Type, types.IntDatum(value), nil)))
				}
				emit(row{
					{"schema", text(c.Names.SchemaByID(r.Schema).Name)},
					{"job", text(r.Name)},
					{"relation", text(of.Name)},
					{"column", text(of.Columns[column].Name)},
					{"watermark", watermark},
					{"held_by", textOrNull(heldBy)},
				})
			}
			job.Plan.Walk(func(n *plan.Node) {
				if n.Source == nil {
					return
				}
				if source := c.Catalog.Relation(n.Source.Relation); source.Watermark != nil && c.mayRead(source.ID) {
					w := job.SourceWatermark(n.ID)
					show(source, source.Watermark.Column, w.Value, w.HeldBy)
				}
			})
			for column := range r.Columns {
				if r.HasWatermark(column) {
					show(r, column, job.WatermarksAt(job.Epoch).Of(column), "")
				}
			}
		}
		return nil
	},
}
