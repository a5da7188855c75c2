package system

import (
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/types"
)

// A row gives values to columns by their names.
type row []struct {
	column string
	value  types.Datum
}

// An emitter takes one row, which may come in several parts. Together they must give a value to
// each column whose declaration gives it none, and to no other.
type emitter = func(parts ...row)

// column is one column of a system relation.
type column struct {
	name string
	typ  types.Type
	// fixed, if set, is the column's value in every row.
	fixed *types.Datum
	// derive, if set, computes the value from the id in the row's first column.
	derive func(*Context, catalog.ID) types.Datum
}

// declare makes a relation whose rows function cannot fail. With none, the relation is empty.
func declare(id catalog.ID, schema *catalog.Schema, name, columns string, rows func(*Context, emitter)) *relation {
	r := &relation{id: id, schema: schema, name: name, columns: columnsOf(columns)}
	if rows != nil {
		r.rows = func(c *Context, emit emitter) error {
			rows(c, emit)
			return nil
		}
	}
	return r
}

// columnsOf reads a list of columns, separated by commas. Each has one of three forms:
//
//	name text            each row gives the value
//	kind char = p        every row has this value, which may be null or empty
//	owner oid = @owner   the value comes from the entry of that name in derived
func columnsOf(list string) (columns []column) {
	for item := range strings.SplitSeq(list, ",") {
		c, err := parseColumn(item)
		if err != nil {
			invariant.Failf("system: column %q: %v", item, err)
		}
		columns = append(columns, c)
	}
	return columns
}

func parseColumn(item string) (c column, err error) {
	declaration, literal, hasValue := strings.Cut(item, "=")
	literal = strings.TrimSpace(literal)
	name, typeName, _ := strings.Cut(strings.TrimSpace(declaration), " ")
	typeName, isArray := strings.CutSuffix(typeName, "[]")
	c.name = name
	c.typ, err = types.Named(typeName, nil)
	if err != nil {
		return c, err
	}
	if isArray {
		c.typ = types.ArrayOf(c.typ)
	}
	switch {
	case !hasValue:
	case literal == "null":
		c.fixed = &null
	case derived[literal] != nil:
		c.derive = derived[literal]
	default:
		c.fixed = new(types.Datum)
		*c.fixed, err = types.ParseText(c.typ, []byte(literal), time.UTC)
	}
	return c, err
}

// rowBuilder puts the values of a relation's rows in the order of its columns.
type rowBuilder struct {
	relation *relation
	// positions has the columns to which each row gives a value.
	positions map[string]int
	// values and given are reused from row to row.
	values []types.Datum
	given  []bool
}

func newRowBuilder(r *relation) *rowBuilder {
	b := &rowBuilder{
		relation:  r,
		positions: map[string]int{},
		values:    make([]types.Datum, len(r.columns)),
		given:     make([]bool, len(r.columns)),
	}
	for i, column := range r.columns {
		if column.fixed != nil {
			b.values[i] = *column.fixed
		} else if column.derive == nil {
			b.positions[column.name] = i
		}
	}
	return b
}

// build returns a row's values, which hold until the next call.
func (b *rowBuilder) build(c *Context, parts []row) []types.Datum {
	clear(b.given)
	count := 0
	for _, part := range parts {
		for _, cell := range part {
			i, wanted := b.positions[cell.column]
			if !wanted || b.given[i] {
				invariant.Failf("system: a row of %s has a value too many, for %q", b.relation.name, cell.column)
			}
			b.values[i] = cell.value
			b.given[i] = true
		}
		count += len(part)
	}
	if count != len(b.positions) {
		invariant.Failf("system: a row of %s has %d values for %d columns", b.relation.name, count, len(b.positions))
	}
	for i := range b.relation.columns {
		if derive := b.relation.columns[i].derive; derive != nil {
			b.values[i] = derive(c, catalog.ID(b.values[0].Int))
		}
	}
	return b.values
}
