package sqltext

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/parse"
)

// Current returns a relation's definition so that it means now, on this search path, what it meant when it
// was written. Names get the schemas that they need, and an input whose columns have since been renamed or
// added is read through a subquery that gives it the old ones.
func Current(ns *resolve.Names, r *catalog.Relation) string {
	text := r.Definition
	mentions := parse.Mentions(text)
	// The last comes first, so that the positions of the others still hold.
	for _, m := range slices.Backward(mentions) {
		input := ns.Catalog.Relation(mentioned(ns.Catalog, r, m, mentions))
		if input == nil {
			continue
		}
		name := text[m.Location:m.End]
		if m.Schema == "" {
			name = ns.RelationName(input)
		}
		if list := formerColumns(ns, r, input); list != "" && m.InFrom {
			name = "(SELECT " + list + " FROM " + name + ")"
			if m.Bare {
				name += " " + parse.QuoteIdent(input.Name)
			}
		}
		text = text[:m.Location] + name + text[m.End:]
	}
	return withFunctionSchemas(ns, r, text)
}

// Query returns the query of a view or a materialized view, as Current writes it. Its columns have the
// relation's names.
func Query(ns *resolve.Names, r *catalog.Relation) string {
	query := parse.ViewQuery(Current(ns, r))
	var names, quoted []string
	for _, position := range r.Visible() {
		names = append(names, r.Columns[position].Name)
		quoted = append(quoted, parse.QuoteIdent(r.Columns[position].Name))
	}
	if !listsColumns(r.Definition) && slices.Equal(StoredNames(r).Output, names) {
		return query
	}
	return "SELECT * FROM (" + query + ") " + parse.QuoteIdent(r.Name) + " (" + strings.Join(quoted, ", ") + ")"
}

// listsColumns reports whether a view's definition names its columns before its query.
func listsColumns(definition string) bool {
	parsed, err := parse.Parse(definition)
	if err != nil || len(parsed) != 1 {
		return false
	}
	if n, ok := parsed[0].(*parse.CreateMaterializedView); ok {
		return len(n.Columns) > 0
	}
	return len(syntax.Node(parsed[0]).GetViewStmt().GetAliases()) > 0
}

// StoredNames returns the names with which a relation's query was bound, or none if it has no query.
func StoredNames(r *catalog.Relation) logical.StoredNames {
	names, _ := logical.NamesIn(r.Query) // a store with a query that cannot be decoded does not open
	return names
}

// withFunctionSchemas qualifies the calls of those functions of a relation that the search path does not find.
func withFunctionSchemas(ns *resolve.Names, r *catalog.Relation, text string) string {
	for _, word := range slices.Backward(parse.Words(text)) {
		if !word.BareCall || word.AfterAS || word.Name == r.Name && !follows(text, word, "select") {
			continue
		}
		for _, id := range r.DependsOn {
			f := ns.Catalog.Function(id)
			if f == nil || f.Name != word.Name {
				continue
			}
			if found := ns.Functions("", f.Name); len(found) == 0 || found[0].Schema != f.Schema {
				text = text[:word.Location] + parse.QuoteIdent(ns.Catalog.Schema(f.Schema).Name) + "." + text[word.Location:]
			}
			break
		}
	}
	return text
}

// follows reports whether a keyword comes anywhere before a word.
func follows(text string, word parse.Word, keyword string) bool {
	return hasWord(parse.Words(text[:word.Location]), keyword)
}

func hasWord(words []parse.Word, name string) bool {
	return slices.ContainsFunc(words, func(w parse.Word) bool { return w.Name == name })
}

// formerColumns returns a select list that gives an input the columns that it had when r was defined. It is
// empty if nothing that has changed bears on r.
func formerColumns(ns *resolve.Names, r, input *catalog.Relation) string {
	then := formerNames(ns, r, input)
	if then == nil {
		return ""
	}
	var list, changed []string
	for _, position := range input.Visible() {
		switch now := input.Columns[position].Name; {
		case position >= len(then):
			changed = append(changed, now)
		case then[position] != now:
			changed = append(changed, now, then[position])
			list = append(list, parse.QuoteIdent(now)+" AS "+parse.QuoteIdent(then[position]))
		default:
			list = append(list, parse.QuoteIdent(now))
		}
	}
	if changed == nil {
		return ""
	}
	words := parse.Words(r.Definition)
	named := slices.ContainsFunc(changed, func(name string) bool { return hasWord(words, name) })
	if named || hasWord(words, "natural") || readsWholeRow(ns, r, input, len(then)) {
		return strings.Join(list, ", ")
	}
	return ""
}

// readsWholeRow reports whether r may read all of an input's first columns, as * does.
func readsWholeRow(ns *resolve.Names, r, input *catalog.Relation, columns int) bool {
	q, err := logical.Decode(r.Query, ns.RelationByID)
	if err != nil || input.Kind == catalog.View {
		return true
	}
	read := logical.ColumnsRead(q, input.ID)
	return !slices.ContainsFunc(input.Visible(), func(position int) bool { return position < columns && !read[position] })
}

// formerNames returns the names that an input's columns had when r was defined, or nil if r has no query.
func formerNames(ns *resolve.Names, r, input *catalog.Relation) []string {
	if r.Query == nil {
		return nil
	}
	if input.Kind == catalog.View {
		return formerViewNames(r, input)
	}
	// The scans that came with other views have the names of those views' times.
	var inherited [][]string
	for _, id := range r.DependsOn {
		if view := ns.Catalog.Relation(id); view != nil && view.Kind == catalog.View {
			inherited = append(inherited, StoredNames(view).Scans[input.ID]...)
		}
	}
	var names []string
	for _, names = range StoredNames(r).Scans[input.ID] {
		if !slices.ContainsFunc(inherited, func(other []string) bool { return slices.Equal(other, names) }) {
			break
		}
	}
	return names
}

// formerViewNames is formerNames for a plain view, whose names a query does not store. A column had its
// first name if r knows that one and not its present one.
func formerViewNames(r, view *catalog.Relation) []string {
	words := parse.Words(r.Definition)
	output := StoredNames(r).Output
	knows := func(name string) bool { return hasWord(words, name) || slices.Contains(output, name) }
	names := StoredNames(view).Output
	for i, first := range names {
		if now := view.Columns[i].Name; knows(now) || !knows(first) {
			names[i] = now
		}
	}
	return names
}
