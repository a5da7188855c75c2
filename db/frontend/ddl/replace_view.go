package ddl

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/difference"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/planversion"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// replaceMaterializedView plans CREATE OR REPLACE MATERIALIZED VIEW. It creates two hidden views: the
// successor, which has the new query, and the difference between the old rows and the new. Once both have
// caught up, meta switches the view to the successor and sends its dependants only the difference.
func replaceMaterializedView(tx *catalogtxn.Txn, n *parse.CreateMaterializedView) error {
	sc := tx.Scope
	if _, err := schemaForNew(tx, n.Name, false); !sqlerr.Is(err, sqlerr.DuplicateTable) {
		return createMaterializedView(tx, n)
	}
	if err := tx.RequireAlone("CREATE OR REPLACE of an existing materialized view"); err != nil {
		return err
	}
	schema, err := sc.Names.UserSchema(n.Name.Schema)
	if err != nil {
		return err
	}
	name := n.Name
	name.Schema = schema.Name
	view, err := sc.Names.FindAs(parse.MaterializedView, name)
	if err == nil {
		// A view whose owner has lost a privilege cannot be read, but its history still takes in rows.
		// A new query would make those readable.
		err = cmp.Or(sc.RequireOwner(view.ID), catalogtxn.CheckSettled(sc, view), sc.CheckNotLapsed(sc.Catalog, view), checkNotOutdated(sc, view))
	}
	if err == nil {
		err = addMaterializedView(tx, n, schema)
	}
	if err != nil {
		return err
	}
	successor := tx.Created()
	if err := checkSuccessor(tx, view, successor); err != nil {
		return err
	}
	inherit(successor, view, n.With)
	addDifference(tx, view, successor)
	return nil
}

// checkSuccessor refuses a new query that has other columns, or that breaks what the view's readers count on.
func checkSuccessor(tx *catalogtxn.Txn, view, successor *catalog.Relation) error {
	sc := tx.Scope
	sameColumn := func(a, b catalog.Column) bool {
		return a.Name == b.Name && a.Type.SameValues(b.Type) && a.Type.OID() == b.Type.OID()
	}
	if !slices.EqualFunc(view.Columns, successor.Columns, sameColumn) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "the new query of materialized view %q has other columns", view.Name).
			WithDetail("The columns are (%s), and would be (%s).", columnList(view), columnList(successor)).
			WithHint("Keep their names, types and order, or create another view.")
	}
	if leadsTo(sc, successor.DependsOn, view.ID) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "materialized view %q cannot read itself", view.Name).
			WithDetail("The new query reads it, or something that depends on it.")
	}
	// Its readers were planned on the view being append-only, or having a watermark or a unique key.
	var readers, timed []catalog.ID
	for _, job := range sc.Snapshot.State().Dependants(view.ID) {
		readers = append(readers, job.ID)
		if sc.Snapshot.State().CountsOnWatermark(job, view.ID) {
			timed = append(timed, job.ID)
		}
	}
	var refused *sqlerr.Error
	switch {
	case len(readers) == 0:
		return nil
	case view.AppendOnly:
		refused = sqlerr.Unsupported("replacing the append-only view %q while other jobs read it", view.Name)
	case len(timed) > 0:
		refused = sqlerr.Unsupported("replacing %q while other jobs count on its watermark", view.Name)
		readers = timed
	case view.Layout.Unique && !keepsKey(view, successor):
		refused = sqlerr.Unsupported("replacing %q by a query without its unique key while other jobs read it", view.Name)
	default:
		return nil
	}
	return refused.WithDetail("%s", sc.Names.ListDependants(readers)).
		WithHint("Drop them first, and create them again afterwards.")
}

// checkNotOutdated refuses a view that cannot run, and so could never reach the epoch of a switch.
func checkNotOutdated(sc *scope.Scope, view *catalog.Relation) error {
	job := sc.Snapshot.State().Job(view.ID)
	if job == nil || !job.Outdated {
		return nil
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "materialized view %q must be rebuilt before it can be replaced", view.Name).
		WithDetail("This release has changed %s, which it was built with.", planversion.Compare(job.Plan)).
		WithHint("Resume it, or drop it. freshet.jobs shows what it waits for.")
}

func columnList(r *catalog.Relation) (list string) {
	for i, column := range r.Columns {
		if i > 0 {
			list += ", "
		}
		list += parse.QuoteIdent(column.Name) + " " + column.Type.String()
	}
	return list
}

// leadsTo reports whether a relation is among some objects or all that they need, now or once
// the replacements under way have been made.
func leadsTo(sc *scope.Scope, ids []catalog.ID, target catalog.ID) bool {
	seen := map[catalog.ID]bool{}
	for pending := slices.Clone(ids); len(pending) > 0 && !seen[target]; pending = pending[1:] {
		id := pending[0]
		if r := sc.Catalog.Relation(id); r != nil && !seen[id] {
			pending = append(pending, r.DependsOn...)
			for _, sink := range sc.Catalog.SinksInto(id) {
				pending = append(pending, sink.ID)
			}
			if replacement := sc.Catalog.ReplacementOf(id); replacement != nil {
				pending = append(pending, replacement.Successor)
			}
		}
		seen[id] = true
	}
	return seen[target]
}

// keepsKey reports whether a view's unique key is unique in its successor too.
func keepsKey(view, successor *catalog.Relation) bool {
	if !view.Layout.Unique || !successor.Layout.Unique {
		return false
	}
	for _, key := range successor.Layout.Key {
		if !slices.ContainsFunc(view.Layout.Key, func(old types.SortKey) bool { return old.Column == key.Column }) {
			return false
		}
	}
	return true
}

// inherit gives a successor the view's comments and job options, as ALTER may have left them. Only the
// options of the backfill come from the session.
func inherit(successor, view *catalog.Relation, with parse.Options) {
	options := view.Job
	fresh := successor.Job
	options.FragmentParallelism, options.BackfillOrder = nil, nil
	options.BackfillParallelism = fresh.BackfillParallelism
	options.BackfillRate = fresh.BackfillRate
	options.Background = fresh.Background
	successor.Name = view.Name + " (replacement)"
	successor.Comment = view.Comment
	successor.Job = options
	if _, given := with[onErrorOption]; !given {
		successor.NullOnError = view.NullOnError
	}
	for i, column := range view.Columns {
		successor.Columns[i].Comment = column.Comment
	}
}

// addDifference adds the hidden view that compares a view with its successor.
func addDifference(tx *catalogtxn.Txn, view, successor *catalog.Relation) {
	successor.Replacement = &catalog.Replacement{
		View:       view.ID,
		Successor:  successor.ID,
		Difference: tx.NewID(),
		Keyed:      keepsKey(view, successor),
	}
	hidden, job := difference.Of(view, successor)
	tx.PutRelation(hidden)
	tx.StartJob(hidden, job)
}
