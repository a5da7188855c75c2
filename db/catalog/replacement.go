package catalog

// Replacement marks the two hidden views that CREATE OR REPLACE MATERIALIZED VIEW builds: the
// successor, which runs the new query, and the difference between it and the view. No name finds
// them, and both go at the switch.
type Replacement struct {
	View       ID `cbor:"View"`
	Successor  ID `cbor:"Successor"`
	Difference ID `cbor:"Difference"`
	// Keyed says that the view's key is unique in the successor too. It is then the difference's key.
	Keyed bool `cbor:"Keyed,omitempty"`
}

// IsDifference reports whether a relation holds a successor's rows less its view's. Such a
// relation can have a negative number of copies of a row.
func (r *Relation) IsDifference() bool {
	return r.Replacement != nil && r.Replacement.Difference == r.ID
}

// ReplacementOf returns the replacement of a view that is under way, or nil.
func (c *Catalog) ReplacementOf(view ID) *Replacement {
	if r := first(c.Relations, func(r *Relation) bool { return r.Replacement != nil && r.Replacement.View == view }); r != nil {
		return r.Replacement
	}
	return nil
}

// Replaced returns a view as it is once its successor has taken its place. Its Version is the
// successor's id, which tells a replacement that was made from one that was cancelled.
func (c *Catalog) Replaced(replacement Replacement) *Relation {
	old := c.Relation(replacement.View)
	view := *c.Relation(replacement.Successor)
	view.ID, view.Schema, view.Name, view.Version, view.Replacement = old.ID, old.Schema, old.Name, uint32(view.ID), nil
	return &view
}

// Succeeded reports whether a replacement, or a later one of the same view, has been made.
func (c *Catalog) Succeeded(replacement Replacement) bool {
	view := c.Relation(replacement.View)
	return view != nil && view.Version >= uint32(replacement.Successor)
}
