package sqltext

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
)

// WithRenamedInputs returns a relation's definition with the names that its inputs have in a later
// catalog. It reports whether any input has been renamed or moved.
func WithRenamedInputs(r *catalog.Relation, before, after *catalog.Catalog) (text string, affected bool) {
	moved := func(id catalog.ID) bool { return nameIn(before, id) != nameIn(after, id) }
	text = r.Definition
	if !slices.ContainsFunc(namedBy(r), moved) {
		return text, false
	}
	mentions := parse.Mentions(text)
	var changes edits
	for _, m := range mentions {
		id := mentioned(before, r, m, mentions)
		if !moved(id) {
			continue
		}
		from := nameIn(before, id)
		changes.replace(parse.Span{Start: m.Location, End: m.End}, rewriteMention(m, from, nameIn(after, id)))
		for _, qualifier := range parse.SchemaQualifiers(text, from) {
			changes.replace(qualifier, parse.QuoteIdent(from.Name))
		}
	}
	return changes.applyTo(text), true
}

// namedBy returns what a definition may name: its inputs, and the table that a sink fills.
func namedBy(r *catalog.Relation) []catalog.ID {
	if r.Delivery == nil || r.Delivery.Table == 0 {
		return r.DependsOn
	}
	return append(slices.Clone(r.DependsOn), r.Delivery.Table)
}

// nameIn returns a relation's schema and name, or nothing if the id is not a relation's.
func nameIn(c *catalog.Catalog, id catalog.ID) parse.Name {
	r := c.Relation(id)
	if r == nil {
		return parse.Name{}
	}
	return parse.Name{Schema: c.Schema(r.Schema).Name, Name: r.Name}
}

// mentioned returns the input that a name in r's definition stands for, or 0. The search path of that time is
// not known. So if inputs in several schemas have the name, a bare name means the one that the text never
// qualifies.
func mentioned(c *catalog.Catalog, r *catalog.Relation, m parse.Mention, all []parse.Mention) (found catalog.ID) {
	for _, id := range namedBy(r) {
		place := nameIn(c, id)
		if place.Name != m.Name.Name || m.Schema != "" && m.Schema != place.Schema {
			continue
		}
		qualifies := func(o parse.Mention) bool {
			return o.Schema == place.Schema && o.Name.Name == place.Name
		}
		if found == 0 || !slices.ContainsFunc(all, qualifies) {
			found = id
		}
	}
	return found
}

// rewriteMention writes a relation's new name in place of a mention. It keeps the old name as an alias where
// columns may be qualified with it.
func rewriteMention(m parse.Mention, from, to parse.Name) string {
	text := parse.QuoteIdent(to.Name)
	if m.Schema != "" || from.Schema != to.Schema {
		text = parse.QuoteIdent(to.Schema) + "." + text
	}
	if m.Qualifies && from.Name != to.Name {
		text += " AS " + parse.QuoteIdent(from.Name)
	}
	return text
}
