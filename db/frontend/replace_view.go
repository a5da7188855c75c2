package frontend

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// replaceMaterializedView drafts the two hidden views of a replacement. Meta makes the switch.
func (d *draft) replaceMaterializedView(n *parse.CreateMaterializedView) error {
	if _, err := d.home(n.Name, false); !sqlerr.Is(err, sqlerr.DuplicateTable) {
		return d.createMaterializedView(n)
	}
	schema, err := d.userSchema(n.Name.Schema)
	if err != nil {
		return err
	}
	name := n.Name
	name.Schema = schema.Name
	view, err := d.findAs(parse.MaterializedView, name)
	if err == nil {
		// Its feeds keep what it took in while its owner lacked the right, and a new query would unlock them.
		err = cmp.Or(d.requireOwner(view.ID), d.checkSettled(view), d.checkNotLapsed(d.Catalog, view))
	}
	if err == nil {
		err = d.addMaterializedView(n, schema)
	}
	if err != nil {
		return err
	}
	successor := d.created
	if err := d.checkSuccessor(view, successor); err != nil {
		return err
	}
	inherit(successor, view, n.With)
	d.addDifference(view, successor)
	return nil
}

// checkSettled refuses to build on a relation, or to redefine it, while a job does either.
func (sc *scope) checkSettled(r *catalog.Relation) error {
	if replacement := sc.Catalog.ReplacementOf(r.ID); replacement != nil {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s %q is being replaced", kindName(r), r.Name).
			WithHint("WAIT for the replacement, or end it with CANCEL JOB %d.", replacement.Successor)
	}
	return sc.checkCreated(r)
}

func (d *draft) checkSuccessor(view, successor *catalog.Relation) error {
	if !slices.EqualFunc(view.Columns, successor.Columns, func(a, b catalog.Column) bool {
		return a.Name == b.Name && a.Type.SameValues(b.Type) && a.Type.OID() == b.Type.OID()
	}) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "the new query of materialized view %q has other columns", view.Name).
			WithDetail("The columns are (%s), and would be (%s).", columnList(view), columnList(successor)).
			WithHint("Keep their names, types and order, or create another view.")
	}
	if d.leadsTo(successor.DependsOn, view.ID) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "materialized view %q cannot read itself", view.Name).
			WithDetail("The new query reads it, or something that depends on it.")
	}
	// The plans of its readers may count on what the view promised.
	var readers, timed []catalog.ID
	for _, job := range d.snapshot.State().Dependants(view.ID) {
		readers = append(readers, job.ID)
		if d.countsOnWatermark(job, view.ID) {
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
		refused, readers = sqlerr.Unsupported("replacing %q while other jobs count on its watermark", view.Name), timed
	case view.Layout.Unique && !keepsKey(view, successor):
		refused = sqlerr.Unsupported("replacing %q by a query without its unique key while other jobs read it", view.Name)
	default:
		return nil
	}
	return refused.WithDetail("%s", d.dependencies(readers)).WithHint("Drop them first, and create them again afterwards.")
}

// countsOnWatermark reports whether a job reads an input's watermark, and frees state by one or passes one on.
func (d *draft) countsOnWatermark(job *state.Job, input catalog.ID) bool {
	reads, uses := false, len(d.Catalog.Relation(job.ID).Watermarked) > 0
	job.Plan.Walk(func(node *plan.Node) {
		reads = reads || node.Scan != nil && node.Scan.Relation == input && len(node.Watermarks) > 0
		uses = uses || len(node.Expiries) > 0
	})
	return reads && uses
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
func (sc *scope) leadsTo(ids []catalog.ID, target catalog.ID) bool {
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
	return view.Layout.Unique && successor.Layout.Unique && !slices.ContainsFunc(successor.Layout.Key, func(key types.SortKey) bool {
		return !slices.ContainsFunc(view.Layout.Key, func(old types.SortKey) bool { return old.Column == key.Column })
	})
}

// inherit gives a successor what its view has been told since it was created. Only the way that
// it backfills comes from the session.
func inherit(successor, view *catalog.Relation, with parse.Options) {
	options, fresh := view.Job, successor.Job
	options.FragmentParallelism, options.BackfillOrder = nil, nil
	options.BackfillParallelism, options.BackfillRate, options.Background = fresh.BackfillParallelism, fresh.BackfillRate, fresh.Background
	successor.Name, successor.Comment, successor.Job = view.Name+" (replacement)", view.Comment, options
	if _, given := with[onErrorOption]; !given {
		successor.NullOnError = view.NullOnError
	}
	for i, column := range view.Columns {
		successor.Columns[i].Comment = column.Comment
	}
}

func (d *draft) addDifference(view, successor *catalog.Relation) {
	successor.Replacement = &catalog.Replacement{View: view.ID, Successor: successor.ID, Difference: d.newID(), Keyed: keepsKey(view, successor)}
	difference := &catalog.Relation{
		ID: successor.Replacement.Difference, Schema: view.Schema, Name: view.Name + " (difference)", Kind: catalog.MaterializedView,
		Columns: view.Columns, DependsOn: []catalog.ID{view.ID, successor.ID}, Replacement: successor.Replacement, Job: successor.Job,
	}
	if successor.Replacement.Keyed {
		difference.Layout = catalog.Layout{Key: view.Layout.Key, Distribution: len(view.Layout.Key)}
	}
	d.change.Relations = append(d.change.Relations, difference)
	d.startJob(difference, optimize.Difference(difference))
}
