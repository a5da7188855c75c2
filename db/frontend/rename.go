package frontend

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
)

// followRenames brings the definitions of dependants up to the names that the change gives their inputs.
func (d *draft) followRenames() {
	after := d.Catalog.Apply(&d.change)
	for _, r := range after.Relations {
		moved := func(id catalog.ID) bool { return placeOf(d.Catalog, id) != placeOf(after, id) }
		if !slices.ContainsFunc(r.DependsOn, moved) {
			continue
		}
		if !slices.Contains(d.change.Relations, r) {
			r = d.edit(r)
		}
		mentions := parse.Mentions(r.Definition)
		for _, m := range slices.Backward(mentions) {
			if id := mentioned(d.Catalog, r, m, mentions); moved(id) {
				r.Definition = r.Definition[:m.Location] + respelled(m, placeOf(d.Catalog, id), placeOf(after, id)) + r.Definition[m.End:]
			}
		}
	}
}

// placeOf returns a relation's schema and name, or nothing if the id is not a relation's.
func placeOf(c *catalog.Catalog, id catalog.ID) parse.Name {
	r := c.Relation(id)
	if r == nil {
		return parse.Name{}
	}
	return parse.Name{Schema: c.Schema(r.Schema).Name, Name: r.Name}
}

// mentioned returns the input that a name in r's definition stands for, or 0. The search path of
// that time is not known, so among namesakes a bare name means one that is nowhere qualified.
func mentioned(c *catalog.Catalog, r *catalog.Relation, m parse.Mention, all []parse.Mention) (found catalog.ID) {
	for _, id := range r.DependsOn {
		place := placeOf(c, id)
		if place.Name != m.Name.Name || m.Schema != "" && m.Schema != place.Schema {
			continue
		}
		if found == 0 || !slices.ContainsFunc(all, func(o parse.Mention) bool { return o.Schema == place.Schema && o.Name.Name == place.Name }) {
			found = id
		}
	}
	return found
}

// respelled keeps the old name as an alias where columns may be qualified with it.
func respelled(m parse.Mention, from, to parse.Name) string {
	text := parse.QuoteIdent(to.Name)
	if m.Schema != "" || from.Schema != to.Schema {
		text = parse.QuoteIdent(to.Schema) + "." + text
	}
	if m.Qualifies && from.Name != to.Name {
		text += " AS " + parse.QuoteIdent(from.Name)
	}
	return text
}
