package catalog

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
)

// HasWatermark reports whether a column has a watermark.
func (r *Relation) HasWatermark(column int) bool {
	return r.Watermark != nil && r.Watermark.Column == column || slices.Contains(r.Watermarked, column)
}

// Forgets reports whether rows leave the relation without being retracted.
func (r *Relation) Forgets() bool {
	return r.RetentionSeconds > 0 || r.Watermark != nil && r.Watermark.TTL
}

// IsProctime reports whether the column is generated as proctime(), the time at which its row arrived.
func (c *Column) IsProctime() bool {
	return c.Generated != nil && c.Generated.Op == expr.OpCall && c.Generated.Name == "proctime"
}

// Stamps reports whether a source's column is generated as a job takes its rows in, and not by the query.
func (r *Relation) Stamps(column int) bool {
	c := &r.Columns[column]
	return c.IsProctime() || c.Generated != nil && r.HasWatermark(column)
}
