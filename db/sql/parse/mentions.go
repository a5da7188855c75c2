package parse

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Mention is a place where a definition names a relation that it reads or, for a sink, fills.
type Mention struct {
	Name
	// End is the offset after the name.
	End int32
	// Qualifies says that the name may also qualify columns.
	Qualifies bool
	// InFrom is set for an item of FROM, and Bare if that has no alias.
	InFrom, Bare bool
	// Alias and ColumnAliases are those of an item of FROM.
	Alias         string
	ColumnAliases []string
}

// RowName returns the name by which a query knows the mentioned relation's rows.
func (m Mention) RowName() string { return cmp.Or(m.Alias, m.Name.Name) }

// takeRelations are the functions in FROM whose first argument names a relation.
var takeRelations = []string{"tumble", "hop", "gap_fill"}

// Mentions lists, in the order of the text, the relations that the definition of a view, index, sink or subscription names.
func Mentions(definition string) []Mention {
	statements, err := Parse(definition)
	tokens, _ := scan(definition)
	if err != nil || len(statements) != 1 {
		return nil
	}
	var found mentions
	switch s := statements[0].(type) {
	case *CreateIndex:
		found = mentions{{Name: s.On}}
	case *CreateMaterializedView:
		found.search(s.Query.ProtoReflect(), nil)
	case *CreateSubscription:
		found = mentions{{Name: s.From}}
	case *CreateSink:
		if s.From != nil {
			found = mentions{{Name: *s.From}}
		} else {
			found.search(s.Query.ProtoReflect(), nil)
		}
		if s.Into != nil {
			found = append(found, Mention{Name: *s.Into})
		}
	case *Postgres:
		found.search(s.Node.GetViewStmt().GetQuery().ProtoReflect(), nil)
	}
	found = slices.DeleteFunc(found, func(m Mention) bool {
		return !slices.ContainsFunc(tokens, func(t token) bool { return t.start == m.Location && t.isName() })
	})
	for i, m := range found {
		last := slices.IndexFunc(tokens, func(t token) bool { return t.start == m.Location })
		for last+2 < len(tokens) && tokens[last+1].text == "." {
			last += 2
		}
		found[i].End = tokens[last].end
	}
	// An alias is needed only if something is qualified with the name.
	for i, m := range found {
		for j, t := range tokens[1:] {
			if t.text == "." && tokens[j].isName() && tokens[j].name() == m.Name.Name {
				found[i].Qualifies = m.Bare
			}
		}
	}
	slices.SortFunc(found, func(a, b Mention) int { return int(a.Location - b.Location) })
	return found
}

type mentions []Mention

// search adds the relations that a tree names. A name among withQueries is a CTE, and is left out.
func (all *mentions) search(m protoreflect.Message, withQueries []string) {
	if !m.IsValid() {
		return
	}
	add := func(found Mention) {
		if found.Schema != "" || !slices.Contains(withQueries, found.Name.Name) {
			*all = append(*all, found)
		}
	}
	switch n := m.Interface().(type) {
	case *pg.RangeVar:
		name := Name{Schema: n.Schemaname, Name: n.Relname, Location: n.Location}
		found := Mention{Name: name, InFrom: true, Bare: n.Alias == nil, Alias: n.Alias.GetAliasname()}
		for _, column := range n.Alias.GetColnames() {
			found.ColumnAliases = append(found.ColumnAliases, column.GetString_().GetSval())
		}
		add(found)
	case *pg.RangeFunction:
		call := n.Functions[0].GetList().Items[0].GetFuncCall()
		if len(call.GetArgs()) > 0 && slices.Contains(takeRelations, call.Funcname[len(call.Funcname)-1].GetString_().GetSval()) {
			ref := call.Args[0].GetColumnRef()
			name := Name{Location: ref.GetLocation()}
			for _, part := range ref.GetFields() {
				name.Schema, name.Name = name.Name, part.GetString_().GetSval()
			}
			add(Mention{Name: name})
		}
	case *pg.WithClause:
		return
	case *pg.SelectStmt:
		withQueries = all.searchWith(n.GetWithClause(), withQueries)
	}
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		if field.Message() != nil && field.IsList() {
			for i := range v.List().Len() {
				all.search(v.List().Get(i).Message(), withQueries)
			}
		} else if field.Message() != nil {
			all.search(v.Message(), withQueries)
		}
		return true
	})
}

// searchWith returns the WITH queries that are visible after the clause.
func (all *mentions) searchWith(with *pg.WithClause, outer []string) []string {
	visible := slices.Clone(outer)
	for _, n := range with.GetCtes() {
		visible = append(visible, n.GetCommonTableExpr().Ctename)
	}
	for i, n := range with.GetCtes() {
		if with.Recursive {
			all.search(n.ProtoReflect(), visible)
		} else {
			all.search(n.ProtoReflect(), visible[:len(outer)+i])
		}
	}
	return visible
}
