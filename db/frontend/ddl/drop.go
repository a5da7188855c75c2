package ddl

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func dropNamed(tx *catalogtxn.Txn, n *parse.Drop) error {
	var ids []catalog.ID
	for _, name := range n.Names {
		id, err := tx.Scope.Names.FindID(n.Object, name)
		if n.Object == parse.Index && sqlerr.Is(err, sqlerr.UndefinedTable) { // ALTER INDEX keeps that code
			err = sqlerr.New(sqlerr.UndefinedObject, "%v", err)
		}
		if err == nil {
			err = checkNotConstraint(tx.Scope, tx.Scope.Catalog.Relation(id))
		}
		if table := tx.Scope.Catalog.Relation(id); err == nil && table != nil {
			err = tx.Scope.Caller.Txn.Deferred.CheckSettled("DROP TABLE", table)
		}
		if err == nil && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		err = tx.Skip(n.IfExists, err, sqlerr.UndefinedTable, sqlerr.UndefinedObject, sqlerr.InvalidSchemaName)
		if err != nil {
			return err
		}
	}
	return drop(tx, ids, n.Cascade)
}

// drop removes objects with their indexes and, under CASCADE, with all that depends on them.
func drop(tx *catalogtxn.Txn, ids []catalog.ID, cascade bool) error {
	sc := tx.Scope
	all := catalogtxn.WithDependants(sc, ids)
	others := slices.DeleteFunc(slices.Clone(all[len(ids):]), func(id catalog.ID) bool {
		return goesWithoutCascade(sc.Catalog.Relation(id), all)
	})
	what := "the desired objects"
	if len(ids) == 1 {
		what = describeDropped(sc, ids[0])
	}
	tx.Drop(all...)
	return cmp.Or(
		checkCascade(tx, what, others, cascade),
		dropDefaults(tx, what, cascade),
		dropForeignKeys(tx, what, cascade),
		dropUsesOfTypes(tx, ids, what, cascade),
	)
}

// describeDropped is Describe, but for an index that is a constraint.
func describeDropped(sc *scope.Scope, id catalog.ID) string {
	if r := sc.Catalog.Relation(id); r != nil && r.Index != nil && r.Index.Constraint {
		return "constraint " + parse.QuoteIdent(r.Name) + " on " + sc.Names.Describe(r.Index.Relation)
	}
	return sc.Names.Describe(id)
}

// goesWithoutCascade reports whether a dependant, which is nil unless it is a relation, is only a
// part of something that is being dropped, or belongs to a TAIL.
func goesWithoutCascade(r *catalog.Relation, dropped []catalog.ID) bool {
	switch {
	case r == nil:
		return false
	case r.IsTransient():
		return true
	case r.Counter != nil && r.Counter.OwnedBy != nil:
		return slices.Contains(dropped, r.Counter.OwnedBy.Table)
	case r.Index != nil:
		return slices.Contains(dropped, r.Index.Relation)
	case r.Replacement != nil:
		return r.IsDifference() || slices.Contains(dropped, r.Replacement.View)
	}
	return false
}

// checkCascade refuses to drop an object that has dependants or, under CASCADE, names each of them in a
// notice.
func checkCascade(tx *catalogtxn.Txn, what string, dependants []catalog.ID, cascade bool) error {
	sc := tx.Scope
	if len(dependants) > 0 && !cascade {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", what).
			WithDetail("%s", sc.Names.ListDependants(dependants)).
			WithHint("Drop those first, or add CASCADE to drop them too.")
	}
	for _, id := range dependants {
		tx.Notice("drop cascades to %s", sc.Names.Describe(id))
	}
	return nil
}

// DropUnfinished returns the statement that drops a relation whose creation has failed, if it is
// still there.
func DropUnfinished(id catalog.ID) Statement {
	return Statement{"DROP", func(tx *catalogtxn.Txn) error {
		if tx.Scope.Catalog.Relation(id) != nil {
			tx.Drop(catalogtxn.WithDependants(tx.Scope, []catalog.ID{id})...)
		}
		return dropForeignKeys(tx, "an unfinished index", true)
	}}
}

// DropTemporaries returns the statement that drops the chosen ones among the session's temporary relations, with all
// that depends on them. It sends no notices.
func DropTemporaries(chosen func(*catalog.Relation) bool) Statement {
	return Statement{"DISCARD TEMP", func(tx *catalogtxn.Txn) error {
		sc := tx.Scope
		var ids []catalog.ID
		for _, r := range sc.Catalog.Relations {
			if r.Schema == sc.Names.TemporarySchema && chosen(r) {
				ids = append(ids, r.ID)
			}
		}
		return drop(tx, sc.Catalog.WithDependants(ids), true)
	}}
}

// CancelJobs returns the statement that drops the named jobs that are unfinished. It passes over
// any other id. Planning it sets cancelled to the ids that it does not pass over.
func CancelJobs(n *parse.CancelJobs, cancelled *[]catalog.ID) Statement {
	return Statement{"CANCEL JOBS", func(tx *catalogtxn.Txn) error {
		if err := tx.RequireAlone("CANCEL JOBS"); err != nil {
			return err
		}
		sc := tx.Scope
		current := sc.Snapshot.State()
		*cancelled = nil
		var dropped []catalog.ID
		for _, job := range current.Jobs() {
			if !slices.Contains(n.IDs, int(job.ID)) || !current.Unfinished(job) {
				continue
			}
			if relation := sc.Catalog.Relation(job.ID); relation.InRebuild() {
				return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "job %d is a rebuild, which cannot be cancelled", job.ID).
					WithDetail("%q cannot run on this release without it.", sc.Catalog.Relation(relation.Replacement.View).Name).
					WithHint("WAIT for it, or drop what it rebuilds.")
			}
			*cancelled = append(*cancelled, job.ID)
			if replacement := sc.Catalog.Relation(job.ID).Replacement; replacement != nil {
				dropped = append(dropped, replacement.Successor)
			} else {
				dropped = append(dropped, job.ID)
			}
		}
		tx.Drop(catalogtxn.WithDependants(sc, slices.Compact(dropped))...)
		return dropForeignKeys(tx, "an unfinished index", false)
	}}
}
