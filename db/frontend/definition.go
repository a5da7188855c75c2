package frontend

import (
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/parse"
)

// renamed returns a relation's definition with its present name in place of the one written.
func renamed(r *catalog.Relation, schema string) string {
	parsed, err := parse.Parse(r.Definition)
	if err != nil || len(parsed) != 1 {
		return r.Definition
	}
	var written parse.Name
	switch n := parsed[0].(type) {
	case *parse.CreateTable:
		written = n.Name
	case *parse.CreateMaterializedView:
		written = n.Name
	case *parse.CreateSink:
		written = n.Name
	case *parse.CreateSubscription:
		written = n.Name
	case *parse.CreateIndex:
		opening := "CREATE INDEX "
		if n.Unique {
			opening = "CREATE UNIQUE INDEX "
		}
		return opening + parse.QuoteIdent(r.Name) + " ON " + r.Definition[n.On.Location:]
	default:
		written = nameOf(node(n).GetViewStmt().View)
	}
	name := parse.QuoteIdent(r.Name)
	if written.Schema != "" {
		name = parse.QuoteIdent(schema) + "." + name
	}
	return r.Definition[:written.Location] + name + afterName(r.Definition[written.Location:])
}

// afterName returns what follows the qualified name that starts a text.
func afterName(text string) string {
	for {
		separator := byte('(')
		if dot := strings.IndexByte(text, '.'); dot >= 0 && !strings.Contains(text[:dot], "(") {
			separator = '.'
		}
		_, text, _ = settings.CutName(text, separator)
		rest, dotted := strings.CutPrefix(strings.TrimSpace(text), ".")
		if !dotted {
			return text
		}
		text = strings.TrimSpace(rest)
	}
}

// tableDefinition writes the statement that would create a table or source as it now is.
func tableDefinition(r *catalog.Relation) string {
	name := func(column int) string { return parse.QuoteIdent(r.Columns[column].Name) }
	var elements, key, versions []string
	for i, column := range r.Columns {
		if column.Hidden || column.Dropped || r.IsIncluded(i) {
			continue
		}
		element := name(i) + " " + column.Type.String()
		if column.NotNull {
			element += " NOT NULL"
		}
		if column.Default != nil {
			element += " DEFAULT " + column.Default.Format(name)
		}
		if column.Generated != nil {
			element += " AS " + column.Generated.Format(name)
		}
		elements = append(elements, element)
	}
	for _, k := range r.Layout.Key {
		if !r.Columns[k.Column].Hidden {
			key = append(key, name(k.Column))
		}
	}
	if key != nil {
		elements = append(elements, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	if w := r.Watermark; w != nil {
		elements = append(elements, "WATERMARK FOR "+name(w.Column)+" AS "+w.Expr.Format(name))
		if w.TTL {
			elements[len(elements)-1] += " WITH TTL"
		}
	}
	text := fmt.Sprintf("CREATE %s %s (%s)", objects[r.Kind], parse.QuoteIdent(r.Name), strings.Join(elements, ", "))
	if r.AppendOnly && r.Kind == catalog.Table {
		text += " APPEND ONLY"
	}
	switch r.Conflict.Action {
	case catalog.Ignore:
		text += " ON CONFLICT DO NOTHING"
	case catalog.UpdateIfNotNull:
		text += " ON CONFLICT DO UPDATE IF NOT NULL"
	}
	for _, column := range r.Conflict.VersionColumns {
		versions = append(versions, name(column))
	}
	if versions != nil {
		text += " WITH VERSION COLUMN (" + strings.Join(versions, ", ") + ")"
	}
	switch {
	case r.Connector != nil:
		return text + connectorClauses(r)
	case r.Mirror != nil:
		return text + r.Mirror.Clauses
	case r.Webhook != nil:
		return text + r.Webhook.Clauses
	}
	if r.RetentionSeconds > 0 {
		text += fmt.Sprintf(" WITH (%s = %d)", retentionOption, r.RetentionSeconds)
	}
	return text
}
