package ddl

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/ddl/joboption"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// withOptions lists the options of a job that CREATE takes in its WITH list.
var withOptions = []string{parse.BackfillOrder, parse.SourceRateLimit, parse.BackfillRateLimit, parse.ResourceGroup}

// splitJobOptions returns a copy of a statement without the options of its job, and the whole WITH list.
func splitJobOptions(statement parse.Statement) (parse.Statement, parse.Options) {
	var with *parse.Options
	switch n := statement.(type) {
	case *parse.CreateTable:
		n = new(*n)
		statement, with = n, &n.With
	case *parse.CreateMaterializedView:
		n = new(*n)
		statement, with = n, &n.With
	case *parse.CreateSink:
		n = new(*n)
		statement, with = n, &n.With
	case *parse.CreateIndex:
		n = new(*n)
		statement, with = n, &n.With
	default:
		return statement, nil
	}
	all := *with
	*with = maps.Clone(all)
	maps.DeleteFunc(*with, func(name, _ string) bool { return slices.Contains(withOptions, name) })
	return statement, all
}

// applyJobOptions gives the created relation the options of its WITH list.
func applyJobOptions(tx *catalogtxn.Txn, with parse.Options) (err error) {
	r := tx.Created()
	for _, option := range withOptions {
		value, given := with[option]
		switch {
		case r == nil || !given:
		case option == parse.BackfillOrder:
			r.Job.BackfillOrder, err = backfillOrder(tx, value)
		default:
			err = joboption.Set(r, option, value)
			if option == parse.SourceRateLimit && r.Kind != catalog.Table && r.Kind != catalog.Source {
				r.Job.BackfillRate = r.Job.SourceRate // as in RisingWave, it throttles the backfill too
			}
		}
		if err != nil {
			return err
		}
	}
	// The second job of a replacement runs where the first does, and is not throttled.
	for _, other := range tx.Relations() {
		if r != nil && other.IsDifference() {
			other.Job.ResourceGroup = r.Job.ResourceGroup
			other.Job.BackfillRate = nil
		}
	}
	return nil
}

// backfillOrder resolves the backfill_order of the relation being created, and refuses one that could never
// finish.
func backfillOrder(tx *catalogtxn.Txn, value string) (order []catalog.BackfillEdge, err error) {
	edges, err := parse.BackfillEdges(value)
	if err != nil {
		return nil, err
	}
	for _, edge := range edges {
		var ids [2]catalog.ID
		for i, name := range edge {
			r, _ := tx.Scope.Names.Find(name) // a name that finds nothing is not used in the query either
			if r == nil || r.Kind == catalog.View || !slices.Contains(tx.Created().DependsOn, r.ID) {
				return nil, sqlerr.New(sqlerr.InvalidParameterValue,
					"Table or source '%s' specified in backfill_order is not used in the query", syntax.Qualified(name))
			}
			ids[i] = r.ID
		}
		if precedes(order, ids[1], ids[0]) {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "Backfill order strategy has a cycle").
				WithDetail("%q would have to wait for itself.", syntax.Qualified(edge[0]))
		}
		if orderIsPlanned(tx.Job(tx.Created().ID).Plan, ids[0], ids[1]) {
			return nil, sqlerr.Unsupported("a backfill_order that holds back a temporal join's table, or orders sources that are read in step by event time")
		}
		order = append(order, catalog.BackfillEdge{First: ids[0], Then: ids[1]})
	}
	return order, nil
}

// orderIsPlanned reports whether a plan already orders one of two inputs, so that a backfill_order
// between them could deadlock. A temporal join reads its table first, and paced sources read in step.
func orderIsPlanned(job *plan.Job, first, then catalog.ID) (planned bool) {
	job.Walk(func(node *plan.Node) {
		id, _ := node.Reads()
		readFirst := id == then && node.Scan != nil && node.Scan.First
		paced := (id == first || id == then) && node.Source != nil && node.Source.Pace != 0
		planned = planned || readFirst || paced
	})
	return planned
}

// precedes reports whether an order leads from one input to another, or they are the same.
func precedes(order []catalog.BackfillEdge, first, then catalog.ID) bool {
	reached := []catalog.ID{first}
	for i := 0; i < len(reached); i++ {
		for _, edge := range order {
			if edge.First == reached[i] && !slices.Contains(reached, edge.Then) {
				reached = append(reached, edge.Then)
			}
		}
	}
	return slices.Contains(reached, then)
}

// alterJob plans an ALTER of how a job runs. It works during the backfill, and reaches a view's pending
// replacement too.
func alterJob(tx *catalogtxn.Txn, n *parse.Alter) error {
	sc := tx.Scope
	named, err := sc.Names.FindAs(n.Object, n.Name)
	if err != nil {
		return tx.Skip(n.IfExists, err, sqlerr.UndefinedTable)
	}
	pause, pausing := n.Action.(parse.SetPaused)
	// A source has no job to pause. But a restore leaves a CDC source paused, so that can be resumed.
	resumesCDC := pausing && !pause.Paused && named.IsCDCSource()
	if named.Kind == catalog.View || named.Kind == catalog.Source && pausing && !resumesCDC {
		return errAction(n)
	}
	if set, _ := n.Action.(parse.SetJobOption); pausing || set.Option != parse.Parallelism {
		if err := tx.RequireBuilt(named); err != nil {
			return err
		}
	}
	for _, r := range sc.Catalog.Relations {
		switch {
		case r != named && (r.Replacement == nil || r.Replacement.View != named.ID):
		case pausing:
			tx.Edit(r).Job.Paused = pause.Paused
		default:
			set := n.Action.(parse.SetJobOption)
			if err := joboption.Set(tx.Edit(r), set.Option, set.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

// alterFragments sets the parallelism of single fragments, which may belong to several jobs.
func alterFragments(tx *catalogtxn.Txn, n *parse.AlterFragments) error {
	if err := tx.RequireAlone("ALTER FRAGMENT"); err != nil {
		return err
	}
	sc := tx.Scope
	if n.Set.Option != parse.Parallelism {
		return sqlerr.Unsupported("setting the %s of one fragment", n.Set.Option).WithHint("Set it for the whole job.")
	}
	policy, err := joboption.ParsePolicy(n.Set.Value)
	if err != nil || policy != nil && (policy.Bound > 0 || policy.Ratio > 0) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "invalid parallelism for a fragment: %q", n.Set.Value).
			WithHint("Use a positive integer, adaptive (or 0), or DEFAULT.")
	}
	jobs := sc.Snapshot.State().Jobs()
	edited := map[catalog.ID]*catalog.JobOptions{}
	for _, id := range n.IDs {
		i := slices.IndexFunc(jobs, func(j *state.Job) bool {
			return id >= j.FirstFragment && id < j.FirstFragment+len(j.Plan.Fragments)
		})
		if i < 0 {
			return sqlerr.New(sqlerr.UndefinedObject, "fragment %d does not exist", id).
				WithHint("freshet.fragments lists them.")
		}
		job := jobs[i]
		fragment := id - jobs[i].FirstFragment
		if job.Plan.Fragments[fragment].Single && policy != nil && policy.Fixed > 1 {
			return sqlerr.New(sqlerr.InvalidParameterValue, "fragment %d always runs as one actor", id)
		}
		if edited[job.ID] == nil {
			o := &tx.Edit(sc.Catalog.Relation(job.ID)).Job
			overrides := map[int]catalog.Policy{}
			maps.Copy(overrides, o.FragmentParallelism)
			edited[job.ID] = o
			o.FragmentParallelism = overrides
		}
		delete(edited[job.ID].FragmentParallelism, fragment)
		if policy != nil {
			edited[job.ID].FragmentParallelism[fragment] = *policy
		}
	}
	return nil
}
