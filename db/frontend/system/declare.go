package system

import (
	"fmt"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/types"
)

// emitter takes one row.
type emitter = func(...types.Datum)

// declare makes a relation from a list such as "oid oid, name text, kind char = p, acl text[] = null".
// A column with a value has it in every row, and rows supplies only the others. A value such as @owner is derived from the row's first column.
// With no rows function the relation is empty.
func declare(id catalog.ID, schema *catalog.Schema, name, columns string, rows func(*Context, emitter)) *relation {
	r := &relation{id: id, schema: schema, name: name}
	var template []types.Datum
	var supplied []int
	var derivations []func(*Context, []types.Datum)
	for item := range strings.SplitSeq(columns, ",") {
		if declaration, name, ok := strings.Cut(item, "= @"); ok {
			position, derive := len(template), derived["@"+strings.TrimSpace(name)]
			derivations = append(derivations, func(c *Context, row []types.Datum) { row[position] = derive(c, catalog.ID(row[0].Int)) })
			item = declaration + "= null"
		}
		field, value, constant := parseColumn(item)
		if !constant {
			supplied = append(supplied, len(template))
		}
		r.columns, template = append(r.columns, field), append(template, value)
	}
	r.rows = func(c *Context, emit emitter) error {
		if rows == nil {
			return nil
		}
		row := append([]types.Datum(nil), template...)
		rows(c, func(values ...types.Datum) {
			if len(values) != len(supplied) {
				panic(fmt.Sprintf("system: a row of %s has %d values for %d columns", name, len(values), len(supplied)))
			}
			for i, position := range supplied {
				row[position] = values[i]
			}
			for _, derive := range derivations {
				derive(c, row)
			}
			emit(row...)
		})
		return nil
	}
	return r
}

// columnsOf reads a list of columns that have no fixed values.
func columnsOf(list string) []types.Field { return declare(0, nil, "", list, nil).columns }

func parseColumn(item string) (field types.Field, value types.Datum, constant bool) {
	declaration, literal, constant := strings.Cut(item, "=")
	name, typeName, _ := strings.Cut(strings.TrimSpace(declaration), " ")
	typeName, isArray := strings.CutSuffix(typeName, "[]")
	t, err := types.Named(typeName, nil)
	if isArray {
		t = types.ArrayOf(t)
	}
	value, literal = null, strings.TrimSpace(literal)
	if err == nil && constant && literal != "null" {
		value, err = types.ParseText(t, []byte(literal), time.UTC)
	}
	if err != nil {
		panic(fmt.Sprintf("system: column %q: %v", item, err))
	}
	return column(name, t), value, constant
}

func integerArray(values []int) types.Datum {
	elements := make([]types.Datum, len(values))
	for i, value := range values {
		elements[i] = integer(value)
	}
	return types.ArrayDatum(types.Int64, elements)
}

func textList(values []string) types.Datum {
	elements := make([]types.Datum, len(values))
	for i, value := range values {
		elements[i] = text(value)
	}
	return types.ArrayDatum(types.Text, elements)
}

// either returns the first text if the condition holds, and otherwise the second.
func either(condition bool, then, otherwise string) types.Datum {
	if condition {
		return text(then)
	}
	return text(otherwise)
}

func yesOrNo(condition bool) types.Datum { return either(condition, "YES", "NO") }
