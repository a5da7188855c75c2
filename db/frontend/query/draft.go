package query

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// This file has what queries do about DDL that their transaction has yet to commit.

// draftOf returns a scope's catalog if it has such DDL, and otherwise nil. Its version alone does not tell it
// from other catalogs.
func draftOf(sc *scope.Scope) *catalog.Catalog {
	if sc.Catalog == sc.Snapshot.Catalog() {
		return nil
	}
	return sc.Catalog
}

// inlineUncommitted has a query compute the materialized views that have no job yet.
func inlineUncommitted(sc *scope.Scope, q *logical.Query) error {
	if draftOf(sc) == nil {
		return nil
	}
	err := inlineBelow(sc, q, &q.Root)
	// Inlining adds subqueries.
	for i := 0; err == nil && i < len(q.Subqueries); i++ {
		err = inlineBelow(sc, q, &q.Subqueries[i].Root)
	}
	return err
}

func inlineBelow(sc *scope.Scope, q *logical.Query, node *logical.Node) (err error) {
	if scan, ok := (*node).(*logical.Scan); ok && sc.Uncommitted(scan.Relation) {
		switch scan.Relation.Kind {
		case catalog.Index:
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "index %q is not built until COMMIT", scan.Relation.Name)
		case catalog.MaterializedView:
			*node, err = queryInPlaceOf(sc, q, scan)
		}
	}
	if err != nil {
		return err
	}
	for _, input := range logical.Inputs(*node) {
		if err := inlineBelow(sc, q, input); err != nil {
			return err
		}
	}
	return nil
}

// queryInPlaceOf adds a materialized view's query to q, and returns the node that yields the scan's columns from it.
func queryInPlaceOf(sc *scope.Scope, q *logical.Query, scan *logical.Scan) (logical.Node, error) {
	view, err := logical.Decode(scan.Relation.Query, sc.Names.RelationByID)
	if err != nil {
		return nil, err
	}
	q.Absorb(view)
	// The query may scan the view more than once, and must get the same rows each time.
	project := &logical.Project{Input: view.Root, Columns: scan.Columns, Repeated: true}
	for i, column := range scan.Relation.Columns {
		value := expr.Const(types.Null, column.Type) // a hidden column, which only the job computes
		if i < len(view.Output) {
			value = expr.Column(view.Output[i], column.Type)
		}
		project.Exprs = append(project.Exprs, value)
	}
	return project, nil
}

// guardAltered has the commit fail if another transaction writes to a table that this one has altered and then
// read. A migration counts on having seen every row, and the table's lock does not keep out connectors and sinks.
func (r *Execution) guardAltered() {
	if draftOf(r.scope) == nil || r.Plan.root == nil {
		return
	}
	for _, id := range r.Plan.root.Relations() {
		if index := r.scope.Catalog.Relation(id); index != nil && index.Index != nil {
			id = index.Index.Relation
		}
		own, committed := r.scope.Catalog.Relation(id), r.scope.Snapshot.Catalog().Relation(id)
		job := r.From.State().Job(id)
		if job == nil || committed == nil || own.Kind != catalog.Table {
			continue
		}
		if own.AlteredSince(committed) {
			r.scope.Caller.Txn.Draft.RequireUnwritten(catalog.LastWrite{Table: id, Epoch: uint64(job.LastWrite)})
		}
	}
}

// SortedKeys returns the key that each row of a table has in a unique index, with equal keys next to each other.
// It reads the scope's own snapshot, with the transaction's writes on top.
func SortedKeys(sc *scope.Scope, index *catalog.Relation) (types.Reader, error) {
	table := sc.Catalog.Relation(index.Index.Relation)
	q := &logical.Query{}
	scan := &logical.Scan{Relation: table}
	for _, column := range table.Columns {
		// The ids are the columns' positions, by which the index's expressions read them.
		scan.Columns = append(scan.Columns, q.AddColumn(column.Name, column.Type))
	}
	keys := &logical.Project{Input: scan}
	for _, key := range index.UniqueKey() {
		id := q.AddColumn("key", key.Type)
		keys.Columns = append(keys.Columns, id)
		keys.Exprs = append(keys.Exprs, key)
		q.Names = append(q.Names, "key")
		q.OrderBy = append(q.OrderBy, types.SortKey{Column: id})
	}
	q.Root, q.Output = keys, slices.Clone(keys.Columns)
	sc.Caller.Txn.Writes.Follow(sc.Catalog, nil)
	p, err := PlanBound(sc, &bind.Bound{Query: q})
	if err != nil {
		return nil, err
	}
	read := &Execution{scope: sc, Plan: p, Ctx: sc.Evaluation(nil), From: sc.Snapshot}
	stored := append(p.root.Relations(), table.ID)
	read.takeOverlays(stored)
	if err := read.From.Await(sc.Caller.Cancel, stored, false); err != nil {
		return nil, err
	}
	return read.Run()
}
