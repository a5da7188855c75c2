package parse

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// TestStatements parses each line of a "parse" command, and shows the fields that are set.
func TestStatements(t *testing.T) {
	datadriven.RunTest(t, "testdata/statements", func(t *testing.T, d *datadriven.TestData) string {
		var out strings.Builder
		for line := range strings.SplitSeq(d.Input, "\n") {
			statements, err := Parse(line)
			if err != nil {
				e := sqlerr.From(err)
				fmt.Fprintf(&out, "%s %s @ %q\n", e.Code, e.Message, fmt.Sprintf("%.10s", line[max(e.Position, 1)-1:]))
			}
			for _, s := range statements {
				fmt.Fprintln(&out, show(reflect.ValueOf(s)))
			}
		}
		return out.String()
	})
}

func show(v reflect.Value) string {
	switch x := v.Interface().(type) {
	case *pg.Node:
		return strings.TrimPrefix(fmt.Sprintf("%T", x.Node), "*pg_query.Node_")
	case *pg.TypeName:
		return x.Names[len(x.Names)-1].GetString_().Sval + strings.Repeat("[]", len(x.ArrayBounds))
	case *pg.SortBy:
		return x.SortbyDir.String()
	case Name:
		return strings.TrimLeft(x.Database+"."+x.Schema+"."+x.Name, ".")
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return show(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, show(v.Index(i)))
		}
		return fmt.Sprint(parts)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Name != "Location" && !value.IsZero() {
				parts = append(parts, field.Name+":"+show(value))
			}
		}
		return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v.Interface())
}

func TestATrailingClauseIsInTheTextAndNotTheQuery(t *testing.T) {
	const text = "CREATE MATERIALIZED VIEW v AS SELECT 1 EMIT ON WINDOW CLOSE"
	if statements, err := Parse(text); err != nil || statements[0].Text() != text || ViewQuery(text) != "SELECT 1" {
		t.Errorf("got %v, %v and the query %q", statements, err, ViewQuery(text))
	}
}

func TestTextAndPositionsInALaterStatement(t *testing.T) {
	const second = "CREATE MATERIALIZED VIEW v AS SELECT NULL::STRUCT<a INT>, here"
	text := "SELECT 'é;'; -- note\n ;" + second + " ; "
	statements, err := Parse(text)
	if err != nil || len(statements) != 2 || statements[1].Text() != second {
		t.Fatalf("got %v, %v", statements, err)
	}
	last := statements[1].(*CreateMaterializedView).Query.GetSelectStmt().TargetList[1]
	if got, want := last.GetResTarget().Val.GetColumnRef().Location, strings.Index(text, "here"); int(got) != want {
		t.Errorf("the last column is at %d, want %d", got, want)
	}
}

func TestDeepInputIsRefused(t *testing.T) {
	const n = 30_000
	repeat := func(s string) string { return strings.Repeat(s, n) }
	for name, sql := range map[string]string{
		"sum":            "SELECT 1" + repeat("+1"),
		"casts":          "SELECT 1" + repeat("::int"),
		"NOT":            "SELECT " + repeat("NOT ") + "true",
		"IS NULL":        "SELECT 1" + repeat(" IS NULL"),
		"BETWEEN":        "SELECT 1" + repeat(" BETWEEN 1 AND (2) IN (true)"),
		"UNION":          "SELECT 1, 2" + repeat(" UNION SELECT 1, 2"),
		"JOIN":           "SELECT FROM t" + repeat(" JOIN t ON a AND b"),
		"parentheses":    "SELECT " + repeat("(") + "1" + repeat(")"),
		"CASE":           "SELECT " + repeat("CASE WHEN a THEN ") + "1" + repeat(" END"),
		"keyword fields": "SELECT 1" + repeat("+t.and"),
		"keyword labels": "SELECT 1" + repeat(" UNION SELECT 1 case UNION SELECT 1 end"),
		"stacked chains": "SELECT " + strings.Repeat("(", 100) + "1" + strings.Repeat(strings.Repeat("+1", 300)+")", 100),
		"STRUCT":         "SELECT NULL::" + repeat("STRUCT<a int, b ") + "int" + repeat("> "),
		"a default":      "CREATE TABLE t (a int DEFAULT 1" + repeat("+1") + ")",
	} {
		if _, err := Parse(sql); !sqlerr.Is(err, sqlerr.StatementTooComplex) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLongFlatInputPasses(t *testing.T) {
	repeat := func(s string) string { return strings.Repeat(s, 2*maxDepth) }
	for name, sql := range map[string]string{
		"VALUES":       "INSERT INTO t VALUES (1, -2)" + repeat(", (1, -2)"),
		"IN":           "SELECT a IN (1" + repeat(", -1") + ")",
		"OR":           "SELECT a = 1" + repeat(" OR a BETWEEN 1 AND 2 AND NOT b"),
		"WHEN":         "SELECT CASE" + repeat(" WHEN a = 1 THEN a + 1") + " END",
		"at the limit": "SELECT 1" + strings.Repeat("+1", maxDepth-2),
	} {
		if _, err := Parse(sql); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// TestEveryPrefix checks that a statement cut short anywhere parses or is refused, and never panics.
func TestEveryPrefix(t *testing.T) {
	datadriven.RunTest(t, "testdata/statements", func(t *testing.T, d *datadriven.TestData) string {
		for line := range strings.SplitSeq(d.Input, "\n") {
			for end := range line {
				if _, err := Parse(line[:end]); sqlerr.Is(err, sqlerr.InternalError) {
					t.Errorf("%s: %v", line[:end], err)
				}
			}
		}
		return d.Expected
	})
}

func TestQuoteIdent(t *testing.T) {
	for name, want := range map[string]string{"a_1": "a_1", "name": "name", "A": `"A"`, "select": `"select"`, `a"b`: `"a""b"`, "": `""`, "a b": `"a b"`} {
		if got := QuoteIdent(name); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
