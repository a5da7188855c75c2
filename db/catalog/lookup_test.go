package catalog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// Through any changes, the lookups answer as a pass over all relations does, and look at no others.
func TestLookupsFollowChanges(t *testing.T) {
	const ids = 12
	r := rand.New(rand.NewPCG(1, 2))
	anyID := func() ID { return FirstUserID + 10 + ID(r.IntN(ids)) }
	c := New()
	for range 500 {
		change := &Change{Drop: []ID{anyID()}[:r.IntN(2)]}
		for range r.IntN(4) {
			relation := &Relation{ID: anyID(), Schema: ID(r.IntN(2)), Name: fmt.Sprint(r.IntN(ids))}
			if r.IntN(2) == 0 {
				relation.Index = &IndexOn{Relation: anyID()}
			}
			change.Relations = append(change.Relations, relation)
		}
		c = c.Apply(change)
		plain := &Catalog{Relations: c.Relations}
		for _, quick := range []*Catalog{c, plain.WithLookups()} {
			on, name := anyID(), fmt.Sprint(r.IntN(ids))
			if got, want := maybeAttached(quick, on), plain.Indexes(on); !slices.Equal(got, want) {
				t.Fatalf("%d relations are attached to %d, which has %d indexes", len(got), on, len(want))
			}
			other := func(found *Relation) bool { return found.Name != name }
			if quick.FindRelation(1, name) != plain.FindRelation(1, name) || slices.ContainsFunc(maybeNamed(quick, 1, name), other) {
				t.Fatalf("the name %s finds another relation", name)
			}
		}
	}
}
