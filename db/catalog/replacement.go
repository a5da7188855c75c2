package catalog

// Replacement marks the two hidden views that CREATE OR REPLACE MATERIALIZED VIEW builds. The successor runs
// the new query. The difference holds the successor's rows less the old view's, which is what dependants
// receive at the switch. Neither can be found by name, and both are dropped at the switch.
//
// A mirror gets other types or another key in the same way. Its successor is a mirror too.
type Replacement struct {
	View       ID `cbor:"View"`
	Successor  ID `cbor:"Successor"`
	Difference ID `cbor:"Difference"`
	// Keyed says that the view's key is unique in the successor too. It is then the difference's key.
	Keyed bool `cbor:"Keyed,omitempty"`
	// RebuildAt is set if the successor has the view's own query, and replaces it because an upgrade
	// has outdated it. It is the epoch at which both hidden views backfill, and the switch is made.
	RebuildAt uint64 `cbor:"RebuildAt,omitempty"`
}

// IsRebuild reports whether the meta leader began the replacement, and not a user.
func (r Replacement) IsRebuild() bool { return r.RebuildAt != 0 }

// IsDifference reports whether a relation holds a successor's rows less its view's. Such a
// relation can have a negative number of copies of a row.
func (r *Relation) IsDifference() bool {
	return r.Replacement != nil && r.Replacement.Difference == r.ID
}

// InRebuild reports whether a relation is one of the two hidden views of a rebuild.
func (r *Relation) InRebuild() bool { return r.Replacement != nil && r.Replacement.IsRebuild() }

// ReplacementOf returns the replacement of a view that is under way, or nil.
func (c *Catalog) ReplacementOf(view ID) *Replacement {
	if r := first(maybeAttached(c, view), func(r *Relation) bool { return r.Replacement != nil && r.Replacement.View == view }); r != nil {
		return r.Replacement
	}
	return nil
}

// Replaced returns the view as it will be after the switch: the successor, under the view's id and name. Its
// Version is the successor's id, by which Succeeded tells a finished replacement from a cancelled one.
func (c *Catalog) Replaced(replacement Replacement) *Relation {
	old := c.Relation(replacement.View)
	view := *c.Relation(replacement.Successor)
	if replacement.IsRebuild() {
		view = *old
	}
	view.ID = old.ID
	view.Schema = old.Schema
	view.Name = old.Name
	view.Version = uint32(replacement.Successor)
	view.Replacement = nil
	if old.Kind == Table {
		view.Version = max(view.Version, old.Version+1) // ALTER raises a table's too
		view.Job = old.Job
	}
	return &view
}

// Succeeded reports whether a replacement, or a later one of the same view, has reached its switch.
func (c *Catalog) Succeeded(replacement Replacement) bool {
	view := c.Relation(replacement.View)
	return view != nil && view.Version >= uint32(replacement.Successor)
}
