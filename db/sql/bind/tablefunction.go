package bind

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func (b *binder) rangeFunction(s *scope, n *pg.RangeFunction) (item *fromItem) {
	nodes := functionsOf(n)
	name, _ := outputName(nodes[0])
	switch first := nodes[0].GetFuncCall(); {
	case name == "gap_fill" && first != nil && len(nodes) == 1 && !n.Ordinality:
		item = b.gapFill(s, first)
	case (name == "tumble" || name == "hop") && first != nil && len(nodes) == 1 && !n.Ordinality:
		item = b.timeWindow(s, name, first)
	default:
		if first != nil && len(nodes) == 1 && !n.Ordinality && len(n.Coldeflist) == 0 {
			item = b.setFunction(s, first, n.Alias)
		}
		if item == nil {
			item = b.rowsFrom(s, n, nodes)
		}
		item.whole().name = name
	}
	item.whole().rename(n.Alias)
	return item
}

// rowsFrom binds functions in FROM. Several, as in ROWS FROM (f(), g()), run side by side, and the shorter
// results are padded with NULL.
func (b *binder) rowsFrom(s *scope, n *pg.RangeFunction, nodes []*pg.Node) *fromItem {
	var calls []*setCall
	var results []target
	perRow := false
	scalar := len(nodes) == 1 && !n.Ordinality
	for _, node := range nodes {
		label, _ := outputName(node)
		value := b.tableFunction(s, node, n.Coldeflist)
		if len(nodes) == 1 {
			label = cmp.Or(n.Alias.GetAliasname(), label)
		} else if !isSetCall(value) {
			value = b.call(locate(node), "unnest", b.call(nowhere, "array", value))
		}
		perRow = perRow || b.uses(origin{s.level, fromInput}, value)
		scalar = scalar && value.Type.Kind != types.KindStruct
		columns, call := b.functionColumns(s, label, value)
		results = append(results, columns...)
		if call != nil {
			calls = append(calls, call)
		}
	}
	node := oneRow()
	ordinality := bigint(1)
	if len(calls) > 0 {
		set, id := b.projectSet(nil, node, calls)
		node = set
		ordinality = b.read(id)
	}
	if n.Ordinality {
		results = append(results, target{"ordinality", ordinality})
	}
	p := projection{binder: b}
	r := &relation{}
	if len(calls) == 0 { // the value may be a column of another item, which must be copied
		p.level = &level{}
	}
	for _, t := range results {
		r.names = append(r.names, t.name)
		r.outputs = append(r.outputs, b.read(p.column(t.name, t.value)))
	}
	r.node = p.over(node)
	item := b.itemOf(s, "", r)
	item.perRow, item.whole().scalar = perRow, scalar
	return item
}

// functionColumns returns the columns that a function gives to FROM, and its call if it returns a set.
func (b *binder) functionColumns(s *scope, label string, value *expr.Expr) (columns []target, call *setCall) {
	if !isSetCall(value) {
		columns = []target{{label, value}}
	} else {
		call = b.newSetCall(s.level, fromProjection, value)
		for i, f := range expr.SetColumns(value) {
			columns = append(columns, target{cmp.Or(f.Name, label), b.read(call.columns[i])})
		}
	}
	if value.Type.Kind == types.KindStruct && (call == nil || !returnsRows(value)) {
		columns = b.fields(columns[0].value, nowhere)
	}
	return columns, call
}

// functionsOf lists the calls of an item of FROM, with unnest(a, b) as unnest(a), unnest(b).
func functionsOf(n *pg.RangeFunction) (nodes []*pg.Node) {
	for _, function := range n.Functions {
		pair := function.GetList().Items
		if len(pair[1].GetList().GetItems()) > 0 {
			panic(unsupported(locate(pair[0]), "a column definition list inside ROWS FROM"))
		}
		call := pair[0].GetFuncCall()
		if call == nil || lastName(call.Funcname) != "unnest" || len(call.Args) < 2 {
			nodes = append(nodes, pair[0])
			continue
		}
		for _, arg := range call.Args {
			nodes = append(nodes, pg.MakeFuncCallNode(call.Funcname, []*pg.Node{arg}, call.Location))
		}
	}
	checkLength(len(nodes), "ROWS FROM")
	return nodes
}

// populators maps each function that needs a column definition list to the one that implements it, which takes
// the row type from a NULL first argument.
var populators = map[string]string{
	"json_to_record": "json_populate_record", "json_to_recordset": "json_populate_recordset",
	"jsonb_to_record": "jsonb_populate_record", "jsonb_to_recordset": "jsonb_populate_recordset",
}

// tableFunction binds an expression that may, at its top only, return a set.
func (b *binder) tableFunction(s *scope, n *pg.Node, definitions []*pg.Node) *expr.Expr {
	call := n.GetFuncCall()
	name := lastName(call.GetFuncname())
	switch populator := populators[name]; {
	case populator == "" && len(definitions) > 0:
		panic(errorAt(locate(n), sqlerr.SyntaxError, `a column definition list is only allowed for functions returning "record"`))
	case populator != "" && len(definitions) == 0:
		panic(errorAt(locate(n), sqlerr.SyntaxError, `a column definition list is required for functions returning "record"`))
	case populator != "":
		checkLength(len(definitions), "column definition lists")
		fields := mapped(definitions, func(d *pg.Node) types.Field {
			return types.Field{Name: d.GetColumnDef().Colname, Type: storableType(d.GetColumnDef().TypeName)}
		})
		checkDistinct(mapped(fields, func(f types.Field) string { return f.Name }))
		return b.call(call.Location, populator, append([]*expr.Expr{null(types.StructOf(fields...))}, b.arguments(s, call)...)...)
	case call != nil && expr.ReturnsSet(name) && aggregateClause(call) == "":
		return b.plainCall(s, call)
	}
	return b.typed(b.expression(s, n))
}
