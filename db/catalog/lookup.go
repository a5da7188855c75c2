package catalog

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"
)

// lookups finds relations without a pass over them all, so that a statement's cost does not grow with their number.
// It is not stored. Apply derives it, and it counts only while the catalog has the very list that it was made for.
type lookups struct {
	of []*Relation
	// named is keyed by a hash of the schema and the name. attached is keyed by the id of the relation that an
	// index, a sequence, a sink, a successor or the child of a foreign key refers to.
	named, attached keyedIDs
}

// keyedIDs is sorted by key and then by id.
type keyedIDs []keyedID

type keyedID struct {
	key uint64
	id  ID
}

func (a keyedID) compare(b keyedID) int {
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.id, b.id))
}

func nameKey(schema ID, name string) uint64 { return xxh3.HashStringSeed(name, uint64(schema)) }

func attachments(r *Relation) (to []keyedID) {
	add := func(other ID) { to = append(to, keyedID{uint64(other), r.ID}) }
	if r.Index != nil {
		add(r.Index.Relation)
	}
	if r.Counter != nil && r.Counter.OwnedBy != nil {
		add(r.Counter.OwnedBy.Table)
	}
	if r.Delivery != nil {
		add(r.Delivery.Table)
	}
	if r.Replacement != nil {
		add(r.Replacement.View)
	}
	for _, key := range r.ForeignKeys {
		add(key.Parent)
	}
	return to
}

// fits reports whether the lookups were made for a catalog's relations.
func (l *lookups) fits(c *Catalog) bool {
	return l != nil && len(l.of) == len(c.Relations) && (len(l.of) == 0 || &l.of[0] == &c.Relations[0])
}

// lookupsAfter returns the lookups of a catalog that is another with a change applied.
func lookupsAfter(before, after *Catalog, change *Change) *lookups {
	old, put := before.lookups, change.Relations
	switch {
	case old.fits(after):
		return old
	case !old.fits(before):
		old, put = new(lookups), after.Relations
	}
	outdated := slices.Clone(change.Drop)
	var named, attached []keyedID
	for _, r := range put {
		if before.Relation(r.ID) != nil {
			outdated = append(outdated, r.ID)
		}
		r = after.Relation(r.ID) // a change may have a relation twice
		named = append(named, keyedID{nameKey(r.Schema, r.Name), r.ID})
		attached = append(attached, attachments(r)...)
	}
	slices.Sort(outdated)
	return &lookups{of: after.Relations, named: old.named.with(outdated, named), attached: old.attached.with(outdated, attached)}
}

// with returns a copy without some sorted ids, and then with some further entries.
func (old keyedIDs) with(removed []ID, added []keyedID) keyedIDs {
	if len(removed) > 0 {
		old = slices.DeleteFunc(slices.Clone(old), func(entry keyedID) bool {
			_, found := slices.BinarySearch(removed, entry.id)
			return found
		})
	}
	if len(added) == 0 {
		return old
	}
	slices.SortFunc(added, keyedID.compare)
	merged := make(keyedIDs, 0, len(old)+len(added))
	for _, entry := range slices.Compact(added) {
		earlier, _ := slices.BinarySearchFunc(old, entry, keyedID.compare)
		merged = append(append(merged, old[:earlier]...), entry)
		old = old[earlier:]
	}
	return append(merged, old...)
}

func (entries keyedIDs) relations(c *Catalog, key uint64) (found []*Relation) {
	first, _ := slices.BinarySearchFunc(entries, keyedID{key: key}, keyedID.compare)
	for _, entry := range entries[first:] {
		if entry.key != key {
			break
		}
		found = append(found, c.Relation(entry.id))
	}
	return found
}

// maybeNamed returns, by id, the relations of a schema that have a name, and perhaps others.
func maybeNamed(c *Catalog, schema ID, name string) []*Relation {
	if !c.lookups.fits(c) {
		return c.Relations
	}
	return c.lookups.named.relations(c, nameKey(schema, name))
}

// maybeAttached returns, by id, the relations that are attached to one, and perhaps others.
func maybeAttached(c *Catalog, to ID) []*Relation {
	if !c.lookups.fits(c) {
		return c.Relations
	}
	return c.lookups.attached.relations(c, uint64(to))
}

// WithLookups returns the catalog, or for one that has just been decoded a copy in which relations are quick to find.
func (c *Catalog) WithLookups() *Catalog {
	if c.lookups.fits(c) {
		return c
	}
	next := *c
	next.lookups = lookupsAfter(c, c, new(Change))
	return &next
}
