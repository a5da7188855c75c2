package sqltext

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/parse"
)

// NamedInLiterals returns the other relations that r's definition names in strings, as in 't'::regclass.
func NamedInLiterals(ns *resolve.Names, r *catalog.Relation) (ids []catalog.ID) {
	for _, literal := range parse.RegclassLiterals(r.Definition) {
		if named := relationIn(ns, r, literal); named != nil && named.ID != r.ID && !slices.Contains(ids, named.ID) {
			ids = append(ids, named.ID)
		}
	}
	return ids
}

// withLiteralSchemas gives the relations that a text of r names in strings the schemas that they need.
func withLiteralSchemas(ns *resolve.Names, r *catalog.Relation, text string) string {
	var changes edits
	for _, literal := range parse.RegclassLiterals(text) {
		if named := relationIn(ns, r, literal); named != nil && !ns.Visible(named) {
			changes.replace(literal.Span, Quote(ns.RelationName(named)))
		}
	}
	return changes.applyTo(text)
}

// relationIn returns the user's relation that a literal in r's definition names, or nil. The search path of that
// time is not known. So of several with a bare name, it takes an input of r, or else that in r's schema or in public.
func relationIn(ns *resolve.Names, r *catalog.Relation, literal parse.RegclassLiteral) (found *catalog.Relation) {
	parts, ok := settings.SplitNames(literal.Value, '.')
	if !ok || len(parts) == 0 {
		return nil
	}
	best := 0
	for _, schema := range ns.Schemas() {
		if resolve.IsSystemSchema(schema) || len(parts) > 1 && parts[len(parts)-2] != schema.Name {
			continue
		}
		candidate, err := ns.Relation(schema.Name, parts[len(parts)-1])
		if err != nil || candidate == nil {
			continue
		}
		rank := 1
		switch {
		case slices.Contains(r.DependsOn, candidate.ID):
			rank = 4
		case schema.ID == r.Schema:
			rank = 3
		case schema.Name == "public":
			rank = 2
		}
		if rank > best {
			found, best = candidate, rank
		}
	}
	return found
}
