package parse

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// Span is the part of a text from the offset Start up to End.
type Span struct{ Start, End int32 }

// FromItem is what is written around a relation's name in FROM, or after TABLE.
type FromItem struct {
	// Relation covers the name with any TABLE, ONLY, parentheses and star.
	Relation Span
	// AfterTable says that the item is the query TABLE name.
	AfterTable bool
	// Alias covers the alias with its AS and its columns. If there is none, it is empty and where one would be.
	Alias Span
}

// FromItemOf returns the item of a mention that is InFrom.
func FromItemOf(definition string, m Mention) (item FromItem) {
	tokens, _ := scan(definition) // it has been parsed before
	first := parser{tokens: tokens, next: slices.IndexFunc(tokens, func(t token) bool { return t.start == m.Location })}
	last := parser{tokens: tokens, next: slices.IndexFunc(tokens, func(t token) bool { return t.end == m.End })}
	switch {
	case first.lookAhead(-1).text == "(" && first.lookAhead(-2).text == "only":
		first.next -= 2
		last.next++
	case first.lookAhead(-1).text == "only":
		first.next--
	case last.lookAhead(1).text == "*":
		last.next++
	}
	if first.lookAhead(-1).text == "table" {
		item.AfterTable = true
		first.next--
	}
	item.Relation = Span{tokens[first.next].start, tokens[last.next].end}

	skipParentheses := func() {
		last.next += max(0, slices.IndexFunc(tokens[last.next:], func(t token) bool { return t.text == ")" }))
	}
	if last.lookAhead(1).text == "for" && last.lookAhead(2).text == "system_time" {
		skipParentheses() // those of PROCTIME()
	}
	item.Alias.Start = tokens[last.next].end
	if !m.Bare {
		if last.lookAhead(1).text == "as" {
			last.next++
		}
		last.next++
		if len(m.ColumnAliases) > 0 {
			skipParentheses()
		}
	}
	item.Alias.End = tokens[last.next].end
	return item
}

// SchemaQualifiers returns where a definition qualifies a column with a relation and its schema: the a.t of a.t.x.
func SchemaQualifiers(definition string, relation Name) (spans []Span) {
	tokens, _ := scan(definition)
	mentions := Mentions(definition)
	for i, t := range tokens {
		at := parser{tokens: tokens, next: i}
		if !t.is(relation.Schema) || at.lookAhead(1).text != "." || !at.lookAhead(2).is(relation.Name) || at.lookAhead(3).text != "." {
			continue
		}
		span := Span{t.start, at.lookAhead(2).end}
		if at.lookAhead(-1).text == "." { // the database comes first
			span.Start = at.lookAhead(-2).start
		}
		if !slices.ContainsFunc(mentions, func(m Mention) bool { return m.Location == span.Start }) {
			spans = append(spans, span)
		}
	}
	return spans
}

func (t token) is(name string) bool { return t.isName() && t.name() == name }

// QualifiesWith reports whether a text qualifies anything with a name that has no qualifier itself.
func QualifiesWith(text, name string) bool {
	tokens, _ := scan(text)
	for i, t := range tokens {
		at := parser{tokens: tokens, next: i}
		if t.is(name) && at.lookAhead(-1).text != "." && at.lookAhead(1).text == "." {
			return true
		}
	}
	return false
}

// MayTakeWholeRow reports whether a definition may take all the columns of a mention without naming them:
// with a star, with TABLE, or by the name of the row.
func MayTakeWholeRow(definition string, m Mention) bool {
	tokens, _ := scan(definition)
	item := FromItemOf(definition, m)
	for i, t := range tokens {
		at := parser{tokens: tokens, next: i}
		isStar := t.text == "*" && at.lookAhead(-1).text != "("
		inItem := t.start >= item.Relation.Start && t.end <= item.Alias.End
		if !inItem && (isStar || t.is(m.RowName()) && at.lookAhead(1).text != ".") {
			return true
		}
	}
	return item.AfterTable
}

// RegclassLiteral is a string that names a relation, as in 't'::regclass or nextval('s').
type RegclassLiteral struct {
	Span
	Value string
}

// takeRegclass are the functions whose first argument is a regclass.
var takeRegclass = []string{"regclass", "nextval", "currval", "setval"}

// RegclassLiterals lists those of a text that has been parsed before.
func RegclassLiterals(text string) (literals []RegclassLiteral) {
	tokens, _ := scan(text)
	for i, t := range tokens {
		if t.kind != pg.Token_SCONST {
			continue
		}
		at := parser{tokens: tokens, next: i}
		typeName := at.lookAhead(2)
		if typeName.is("pg_catalog") {
			typeName = at.lookAhead(4)
		}
		inParentheses := at.lookAhead(-1).text == "("
		isCast := (at.lookAhead(1).text == "::" || inParentheses && at.lookAhead(1).text == "as") && typeName.is("regclass")
		isArgument := inParentheses && slices.ContainsFunc(takeRegclass, at.lookAhead(-2).is) &&
			slices.Contains([]string{",", ")"}, at.lookAhead(1).text)
		if !isCast && !isArgument && !at.lookAhead(-1).is("regclass") {
			continue
		}
		if tree, err := pg.Parse("SELECT " + t.text); err == nil {
			constant := tree.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget().Val.GetAConst()
			literals = append(literals, RegclassLiteral{Span{t.start, t.end}, constant.GetSval().GetSval()})
		}
	}
	return literals
}
