package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/columnlist"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/pgtree"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/refusal"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var fromItemClause = clause{name: "FROM clause of their own query level"}

// fromItem is a bound item of FROM, or several joined.
type fromItem struct {
	node logical.Node
	// ranges lists what the item lets the query name. For a table or an explicit JOIN, the last has all its
	// columns.
	ranges []*rangeVar
	// orderBy is the order of a subquery, which its reader keeps if it asks for no other.
	orderBy []types.SortKey
	// perRow is set for functions that read the items to their left.
	perRow bool
}

func (f *fromItem) whole() *rangeVar { return f.ranges[len(f.ranges)-1] }

// fromClause joins a list of items, to a first one if that is not nil: the table of an UPDATE or DELETE.
func (b *binder) fromClause(s *scope, joined *fromItem, list []*pg.Node) *fromItem {
	columnlist.CheckLength(len(list), "FROM")
	written := joined
	for _, n := range list {
		if joined == nil {
			joined = b.fromItem(s, nil, n)
			continue
		}
		item := b.fromItem(s, joined.ranges, n)
		if written != nil {
			b.refuseLateral(written, item, pgtree.Locate(n), "The table that is written cannot be read by a LATERAL reference.")
		}
		joined = &fromItem{node: join(plan.Inner, joined.node, item, nil), ranges: concatRanges(joined.ranges, item.ranges)}
	}
	if joined == nil {
		return &fromItem{node: oneRow()}
	}
	return joined
}

func concatRanges(left, right []*rangeVar) []*rangeVar {
	for _, r := range right {
		for _, l := range left {
			if r.name != "" && l.name == r.name && (l.relation == nil || r.relation == nil || l.relation.ID == r.relation.ID) {
				panic(refusal.At(nowhere, sqlerr.DuplicateAlias, "table name %q specified more than once", r.name))
			}
		}
	}
	return slices.Concat(left, right)
}

// fromItem binds an item, which if LATERAL can read those to its left.
func (b *binder) fromItem(s *scope, left []*rangeVar, node *pg.Node) *fromItem {
	b.enter()
	defer b.leave()
	s.in(fromItemClause)
	switch n := node.Node.(type) {
	case *pg.Node_RangeVar:
		return b.namedRelation(s, n.RangeVar)
	case *pg.Node_JoinExpr:
		return b.joinExpr(s, left, n.JoinExpr)
	case *pg.Node_RangeFunction:
		return b.rangeFunction(s.withRanges(left, nil).in(clause{name: "functions in FROM"}), n.RangeFunction)
	case *pg.Node_RangeSubselect:
		outer := s.withRanges(nil, left)
		if n.RangeSubselect.Lateral {
			outer = s.withRanges(left, nil)
		}
		item := b.itemOf(s, "", b.selectStatement(outer, n.RangeSubselect.Subquery.GetSelectStmt()))
		item.whole().rename(n.RangeSubselect.Alias)
		item.whole().inner = item.node
		return item
	case *pg.Node_RangeTableSample:
		if asOfProctime(node) != nil {
			panic(refusal.Unsupported(pgtree.Locate(node), "FOR SYSTEM_TIME AS OF anywhere but on the right of a JOIN"))
		}
		panic(refusal.Unsupported(pgtree.Locate(node), "TABLESAMPLE"))
	}
	panic(refusal.Unsupported(pgtree.Locate(node), "XMLTABLE"))
}

func (b *binder) itemOf(s *scope, name string, r *relation) *fromItem {
	whole := b.rangeOver(s, name, r)
	return &fromItem{node: r.node, ranges: []*rangeVar{whole}, orderBy: r.orderBy}
}

// rangeOver makes a relation, such as a subquery in FROM, an item whose columns a query level can name. Two
// outputs with one value, as in SELECT x AS a, x AS b, get separate ids, since a grouping set can hold either
// without the other.
func (b *binder) rangeOver(s *scope, name string, r *relation) *rangeVar {
	whole := &rangeVar{name: name}
	copies := projection{binder: b}
	taken := map[logical.ColumnID]bool{}
	for i, id := range b.outputColumns(r) {
		if taken[id] {
			id = b.newColumn(r.names[i], r.outputs[i].Type)
			copies.set(id, r.outputs[i])
			r.outputs[i] = b.read(id)
		}
		taken[id] = true
		b.origins[id] = origin{s.level, fromInput}
		whole.columns = append(whole.columns, column{name: r.names[i], id: id})
	}
	r.node = copies.over(r.node)
	return whole
}

func (r *rangeVar) rename(alias *pg.Alias) {
	if alias == nil {
		return
	}
	r.name, r.relation = alias.Aliasname, nil
	names := pgtree.Strings(alias.Colnames)
	if len(names) > 0 && r.stored != nil {
		r.declaredNames = mapped(r.visible(), func(c column) string { return c.name })
	}
	for i := range r.columns {
		if len(names) > 0 && !r.columns[i].hidden {
			r.columns[i].name = names[0]
			names = names[1:]
		}
	}
	if len(names) > 0 {
		panic(refusal.At(nowhere, sqlerr.InvalidColumnReference, "table %q has %d columns available but %d columns specified",
			r.name, len(r.visible()), len(alias.Colnames)))
	}
}

func (b *binder) namedRelation(s *scope, n *pg.RangeVar) (item *fromItem) {
	if c := s.findCTE(n); c != nil {
		item = b.itemOf(s, n.Relname, b.useCTE(c, n.Location))
		b.ofCTE[item.node] = true
	} else {
		r := b.lookUp(n)
		item = b.catalogRelation(s, r, n.Location)
		item.whole().stored = r
	}
	item.whole().rename(n.Alias)
	return item
}

func (b *binder) lookUp(n *pg.RangeVar) *catalog.Relation {
	parts := slices.DeleteFunc([]string{n.Catalogname, n.Schemaname, n.Relname}, func(part string) bool { return part == "" })
	r, err := b.Catalog.Relation(b.splitName(parts, n.Location))
	refusal.Check(err, n.Location)
	if r == nil {
		panic(refusal.At(n.Location, sqlerr.UndefinedTable, "relation %q does not exist", strings.Join(parts, ".")))
	}
	if r.Kind != catalog.System {
		b.dependOn(r.ID)
	}
	return r
}

func (b *binder) catalogRelation(s *scope, r *catalog.Relation, location int32) *fromItem {
	switch r.Kind {
	case catalog.Sink:
		panic(refusal.At(location, sqlerr.WrongObjectType, "cannot read from sink %q", r.Name))
	case catalog.Source:
		if r.IsCDCSource() {
			panic(refusal.At(location, sqlerr.WrongObjectType, "cannot read from CDC source %q", r.Name).
				Hint("Create a table FROM it for each upstream table, and read those."))
		}
	case catalog.Subscription:
		panic(refusal.At(location, sqlerr.WrongObjectType, "cannot read from subscription %q", r.Name).
			Hint("DECLARE a SUBSCRIPTION CURSOR for it, and FETCH from that."))
	case catalog.View:
		item := b.itemOf(s, r.Name, b.inlineView(r, location))
		item.whole().relation, item.whole().inner = r, item.node
		return item
	}
	whole, ids := b.rowOf(s, r)
	var node logical.Node = &logical.Scan{Relation: r, Columns: slices.Clone(ids)}
	if r.Kind == catalog.Source {
		node = b.generateOnRead(node.(*logical.Scan))
	}
	return &fromItem{node: node, ranges: []*rangeVar{whole}}
}

// rowOf gives an id to each column of a relation, and returns them with a range that names those not dropped.
func (b *binder) rowOf(s *scope, r *catalog.Relation) (*rangeVar, []logical.ColumnID) {
	whole := &rangeVar{name: r.Name, relation: r, tableOID: r.ID, columns: make([]column, 0, len(r.Columns))}
	ids := make([]logical.ColumnID, len(r.Columns))
	for i, c := range r.Columns {
		ids[i] = b.ownColumn(s.level, fromInput, c.Name, c.Type)
	}
	for _, i := range r.InOrder() {
		if c := &r.Columns[i]; !c.Dropped {
			whole.columns = append(whole.columns, column{c.Name, ids[i], c.Hidden})
		}
	}
	if r.Kind == catalog.Table {
		whole.key = mapped(r.Layout.Key, func(k types.SortKey) logical.ColumnID { return ids[k.Column] })
		whole.addedKey = mapped(b.addedKeyOf(r), func(e *expr.Expr) logical.ColumnID { return ids[e.Index] })
	}
	return whole, ids
}

// generateOnRead moves the ids of a source's generated columns from its scan to a projection.
func (b *binder) generateOnRead(scan *logical.Scan) logical.Node {
	p := projection{binder: b}
	row := b.readAll(scan.Columns)
	for i, c := range scan.Relation.Columns {
		if c.Generated != nil && !c.Dropped {
			p.set(scan.Columns[i], substitute(c.Generated, row))
			scan.Columns[i] = b.newColumn(c.Name, c.Type)
		}
	}
	return p.over(scan)
}

// substitute replaces the columns of an expression, which are positions in a row.
func substitute(root *expr.Expr, row []*expr.Expr) *expr.Expr {
	return root.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpColumn {
			return row[e.Index]
		}
		return e
	})
}

func (b *binder) inlineView(r *catalog.Relation, location int32) *relation {
	const storedBytesPerNode = 32
	b.expand(len(r.Query) / storedBytesPerNode)
	view, err := logical.Decode(r.Query, b.Catalog.RelationByID)
	refusal.Check(err, location)
	b.query.HidesRows = b.query.HidesRows || b.readsSecrets(view)
	b.query.Absorb(view)
	logical.Walk(view.Root, func(n logical.Node) {
		if scan, ok := n.(*logical.Scan); ok {
			b.viewOf[scan] = r
		}
	})
	names := columnNames(r)
	if !slices.ContainsFunc(b.query.Views, func(v logical.ViewColumns) bool { return v.View == r.ID }) {
		b.query.Views = append(b.query.Views, logical.ViewColumns{View: r.ID, Names: names})
	}
	rows := &logical.Project{Input: view.Root, EndsView: true}
	return &relation{node: rows, outputs: b.readAll(view.Output), names: names, orderBy: view.OrderBy}
}

// readsSecrets reports whether a view scans a relation that the user may not read.
func (b *binder) readsSecrets(view *logical.Query) (reads bool) {
	check := func(n logical.Node) {
		scan, isScan := n.(*logical.Scan)
		reads = reads || isScan && b.MayRead != nil && !b.MayRead(scan.Relation.ID)
	}
	logical.Walk(view.Root, check)
	for _, subquery := range view.Subqueries {
		logical.Walk(subquery.Root, check)
	}
	return reads
}
