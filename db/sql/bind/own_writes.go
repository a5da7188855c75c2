package bind

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/types"
)

// functionQuery is a query in the body of an inlined function, and the place of the call.
type functionQuery struct {
	function *catalog.Function
	root     logical.Node
	location int32
}

// refuseReadingOwnWrites refuses a write of several rows in which a VOLATILE function reads the table. In
// PostgreSQL it would see the rows that the statement has changed so far, while here a statement sees none.
func (b *binder) refuseReadingOwnWrites(table *catalog.Relation, rows logical.Node) {
	for _, q := range b.functionQueries {
		reads := false
		logical.Walk(q.root, func(n logical.Node) { reads = reads || scanOf(n, table) != nil })
		if reads && isDeclaredVolatile(q.function) && !writesOneRow(table, rows) {
			panic(unsupported(q.location, "writing several rows of %q while the volatile function %s reads it", table.Name, q.function.Name).
				hint("Declare the function STABLE, and it sees the table as it was before the statement."))
		}
	}
}

// scanOf returns a node as a scan of the table, or nil if it is something else.
func scanOf(n logical.Node, table *catalog.Relation) *logical.Scan {
	if scan, ok := n.(*logical.Scan); ok && scan.Relation.ID == table.ID {
		return scan
	}
	return nil
}

func isDeclaredVolatile(f *catalog.Function) bool {
	statements, _ := parse.Parse(f.Definition)
	for _, statement := range statements {
		create, ok := statement.(*parse.Postgres)
		if !ok {
			continue
		}
		for _, n := range create.Node.GetCreateFunctionStmt().GetOptions() {
			if option := n.GetDefElem(); option.Defname == "volatility" {
				return option.Arg.GetString_().GetSval() == "volatile"
			}
		}
	}
	return true
}

// writesOneRow reports whether a statement inserts a single row, or finds its row by the whole primary key.
func writesOneRow(table *catalog.Relation, rows logical.Node) bool {
	switch n := rows.(type) {
	case *logical.Values:
		return len(n.Rows) <= 1
	case *logical.Project:
		return writesOneRow(table, n.Input)
	case *logical.Filter:
		scan := scanOf(n.Input, table)
		if scan == nil {
			return writesOneRow(table, n.Input)
		}
		isOpen := func(key types.SortKey) bool { return !fixes(n.Condition, scan.Columns[key.Column]) }
		return !slices.ContainsFunc(table.Layout.Key, isOpen)
	}
	return false
}

// fixes reports whether a condition holds for only one value of a column.
func fixes(condition *expr.Expr, id logical.ColumnID) bool {
	equates := func(column, value *expr.Expr) bool {
		return column.Op == expr.OpColumn && column.Index == id &&
			!contains(value, expr.OpColumn, expr.OpSubquery) && value.Volatility() != expr.Volatile
	}
	return slices.ContainsFunc(expr.Conjuncts(condition), func(e *expr.Expr) bool {
		return e.IsCall("=") && (equates(e.Args[0], e.Args[1]) || equates(e.Args[1], e.Args[0]))
	})
}
