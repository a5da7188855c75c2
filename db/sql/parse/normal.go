package parse

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// definitionWords are the words of a table's definition that PostgreSQL does not reserve.
var definitionWords = strings.Fields(`
	always append bigint by bytea character column conflict date day decimal double encode exists format full generated
	hour if ignore interval json jsonb key minute month nothing numeric overwrite plain precision real second smallint
	source stored struct text time timestamp ttl update uuid varying version watermark without year zone`)

var normalTypeNames = map[string]string{"int": "INT", "integer": "INT", "varchar": "CHARACTER VARYING", "bool": "BOOLEAN", "boolean": "BOOLEAN"}

// declaredTable returns the CREATE TABLE or CREATE SOURCE that a text consists of, or nil.
func declaredTable(definition string) *CreateTable {
	statements, err := Parse(definition)
	if err != nil || len(statements) != 1 {
		return nil
	}
	table, _ := statements[0].(*CreateTable)
	return table
}

// Normalize writes the definition of a table or source on one line, with its keywords in capitals.
// A definition that has a query stays as it was written.
func Normalize(definition string) string {
	table := declaredTable(definition)
	tokens, err := scan(definition)
	if table == nil || table.Query != nil || err != nil {
		return definition
	}
	names := []string{table.Name.Schema, table.Name.Name}
	for _, c := range table.Columns {
		names = append(names, c.Name)
	}
	var out strings.Builder
	for p := (parser{tokens: tokens}); !p.done(); p.next++ {
		before := p.lookAhead(-1)
		t := p.peek()
		after := p.lookAhead(1)
		if p.next > 0 && (before.end < t.start || before.text == ",") && before.text != "(" && t.text != ")" && t.text != "," {
			out.WriteByte(' ')
		}
		followsName := before.isName() && before.keyword != pg.KeywordKind_RESERVED_KEYWORD
		switch word := t.text; {
		case normalTypeNames[word] != "" && followsName && !slices.Contains(names, word):
			out.WriteString(normalTypeNames[word])
		case slices.Contains(names, word) && !followsName && before.text != "primary", before.text == ".", after.text == ".", after.text == "=":
			out.WriteString(definition[t.start:t.end])
		case t.keyword == pg.KeywordKind_RESERVED_KEYWORD || slices.Contains(definitionWords, word):
			out.WriteString(strings.ToUpper(word))
		default:
			out.WriteString(definition[t.start:t.end])
		}
	}
	return out.String()
}

// WithWatermark returns a table's definition with another watermark in place of the one it has.
func WithWatermark(definition string, w *Watermark) string {
	table := declaredTable(definition)
	if table == nil || table.Watermark == nil {
		return definition
	}
	start := int(table.Watermark.Column.Location)
	return definition[:start] + w.Text + definition[start+len(table.Watermark.Text):]
}
