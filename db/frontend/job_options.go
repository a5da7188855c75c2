package frontend

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// The policies of jobs for which no setting names one.
var (
	defaultPolicy       = catalog.Policy{Bound: 64}
	defaultIngestPolicy = catalog.Policy{Bound: 4}
)

// jobOptions returns how a new relation's job is to run.
func (v *sessionSettings) jobOptions(r *catalog.Relation) (o catalog.JobOptions) {
	if r.Kind == catalog.View {
		return o
	}
	o.Parallelism, o.MaxParallelism = defaultPolicy, *v.limit(settings.StreamingMaxParallelism)
	if r.Kind == catalog.Table || r.Kind == catalog.Source {
		o.Parallelism, o.SourceRate = defaultIngestPolicy, v.limit(settings.SourceRateLimit)
		if r.Connector == nil {
			o.SourceRate = nil
		} else {
			o.Background = r.Kind == catalog.Table && v.is(settings.BackgroundDDL)
		}
	} else {
		o.BackfillParallelism = v.policy(settings.StreamingParallelism + "_for_backfill")
		o.BackfillRate, o.Background = v.limit(settings.BackfillRateLimit), v.is(settings.BackgroundDDL)
	}
	for _, suffix := range []string{"", "_for_" + strings.ReplaceAll(kindName(r), " ", "_")} {
		if policy := v.policy(settings.StreamingParallelism + suffix); policy != nil {
			o.Parallelism = *policy
		}
	}
	return o
}

// policy returns a parallelism setting, or nil if it is "default".
func (v *sessionSettings) policy(name string) *catalog.Policy {
	if policy, err := catalog.ParsePolicy(v.get(name)); err == nil {
		return &policy
	}
	return nil
}

// limit returns an integer setting, or nil if it is negative.
func (v *sessionSettings) limit(name string) *int {
	limit, _ := parseRate(name, v.get(name)) // SET has checked it
	return limit
}

func parseRate(option, value string) (*int, error) {
	n, err := strconv.ParseInt(value, 10, 32)
	switch {
	case strings.EqualFold(value, "default") || err == nil && n == -1:
		return nil, nil
	case err != nil || n < 0:
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", option, value).
			WithHint("Give a number of rows per second, or DEFAULT for no limit.")
	}
	return new(int(n)), nil
}

// parsePolicy returns nil for DEFAULT.
func parsePolicy(value string) (*catalog.Policy, error) {
	if strings.EqualFold(value, "default") {
		return nil, nil
	}
	policy, err := catalog.ParsePolicy(value)
	return &policy, err
}

// setJobOption changes one option of a relation that the draft owns.
func setJobOption(r *catalog.Relation, option, value string) (err error) {
	o := &r.Job
	switch {
	case r.Kind == catalog.Source && option != parse.Parallelism && option != parse.SourceRateLimit:
		return sqlerr.New(sqlerr.WrongObjectType, "source %q has no %s", r.Name, option).
			WithHint("A source has no job of its own. Set it on the jobs that read the source.")
	case option == parse.Parallelism:
		var policy *catalog.Policy
		policy, err = parsePolicy(value)
		if policy != nil {
			o.Parallelism = *policy
		} else {
			o.Parallelism = defaultPolicy
			if r.Kind == catalog.Table || r.Kind == catalog.Source {
				o.Parallelism = defaultIngestPolicy
			}
		}
	case option == parse.BackfillParallelism:
		o.BackfillParallelism, err = parsePolicy(value)
	case option == parse.BackfillRateLimit:
		o.BackfillRate, err = parseRate(option, value)
	case option == parse.SourceRateLimit:
		o.SourceRate, err = parseRate(option, value)
	default:
		o.ResourceGroup = value
	}
	return err
}

// withOptions is the options of a job that CREATE takes in its WITH list.
var withOptions = []string{parse.BackfillOrder, parse.SourceRateLimit, parse.BackfillRateLimit, parse.ResourceGroup}

// splitJobOptions returns a statement without the options of its job, and those.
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
func (d *draft) applyJobOptions(with parse.Options) (err error) {
	r := d.created
	for _, option := range withOptions {
		value, given := with[option]
		switch {
		case r == nil || !given:
		case option == parse.BackfillOrder:
			r.Job.BackfillOrder, err = d.backfillOrder(value)
		default:
			err = setJobOption(r, option, value)
			if option == parse.SourceRateLimit && r.Kind != catalog.Table && r.Kind != catalog.Source {
				r.Job.BackfillRate = r.Job.SourceRate // as in RisingWave, it throttles the backfill too
			}
		}
		if err != nil {
			return err
		}
	}
	for _, other := range d.change.Relations {
		if r != nil && other.IsDifference() {
			other.Job.ResourceGroup, other.Job.BackfillRate = r.Job.ResourceGroup, nil
		}
	}
	return nil
}

func (d *draft) backfillOrder(value string) (order []catalog.BackfillEdge, err error) {
	edges, err := parse.BackfillEdges(value)
	if err != nil {
		return nil, err
	}
	for _, edge := range edges {
		var ids [2]catalog.ID
		for i, name := range edge {
			r, _ := d.find(name) // a name that finds nothing is not used in the query either
			if r == nil || r.Kind == catalog.View || !slices.Contains(d.created.DependsOn, r.ID) {
				return nil, sqlerr.New(sqlerr.InvalidParameterValue, "Table or source '%s' specified in backfill_order is not used in the query", qualified(name))
			}
			ids[i] = r.ID
		}
		if precedes(order, ids[1], ids[0]) {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "Backfill order strategy has a cycle").
				WithDetail("%q would have to wait for itself.", qualified(edge[0]))
		}
		if orderIsPlanned(d.jobs[0].Plan, ids[0], ids[1]) {
			return nil, sqlerr.Unsupported("a backfill_order that holds back a temporal join's table, or orders sources that are read in step by event time")
		}
		order = append(order, catalog.BackfillEdge{First: ids[0], Then: ids[1]})
	}
	return order, nil
}

// orderIsPlanned reports whether the plan has an order of its own, with which an edge could deadlock.
func orderIsPlanned(job *plan.Job, first, then catalog.ID) (planned bool) {
	job.Walk(func(node *plan.Node) {
		id, _ := node.Reads()
		planned = planned || id == then && node.Scan != nil && node.Scan.First ||
			(id == first || id == then) && node.Source != nil && node.Source.Pace != 0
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

// steer is ALTER of how a job runs. It works during the backfill, and covers a view's replacement too.
func (d *draft) steer(n *parse.Alter) error {
	named, err := d.findAs(n.Object, n.Name)
	if err != nil {
		return d.skip(n.IfExists, err, sqlerr.UndefinedTable)
	}
	pause, pausing := n.Action.(parse.SetPaused)
	// Only a restore pauses a CDC source.
	if named.Kind == catalog.View || named.Kind == catalog.Source && pausing && (pause.Paused || !named.IsCDCSource()) {
		return errAction(n)
	}
	for _, r := range d.Catalog.Relations {
		switch {
		case r != named && (r.Replacement == nil || r.Replacement.View != named.ID):
		case pausing:
			d.edit(r).Job.Paused = pause.Paused
		default:
			set := n.Action.(parse.SetJobOption)
			if err := setJobOption(d.edit(r), set.Option, set.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) alterFragments(n *parse.AlterFragments) error {
	if n.Set.Option != parse.Parallelism {
		return sqlerr.Unsupported("setting the %s of one fragment", n.Set.Option).WithHint("Set it for the whole job.")
	}
	policy, err := parsePolicy(n.Set.Value)
	if err != nil || policy != nil && (policy.Bound > 0 || policy.Ratio > 0) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "invalid parallelism for a fragment: %q", n.Set.Value).
			WithHint("Use a positive integer, adaptive (or 0), or DEFAULT.")
	}
	jobs, edited := d.snapshot.State().Jobs, map[catalog.ID]*catalog.JobOptions{}
	for _, id := range n.IDs {
		i := slices.IndexFunc(jobs, func(j *state.Job) bool { return id >= j.FirstFragment && id < j.FirstFragment+len(j.Plan.Fragments) })
		if i < 0 {
			return sqlerr.New(sqlerr.UndefinedObject, "fragment %d does not exist", id).WithHint("freshet.fragments lists them.")
		}
		job, fragment := jobs[i], id-jobs[i].FirstFragment
		if job.Plan.Fragments[fragment].Single && policy != nil && policy.Fixed > 1 {
			return sqlerr.New(sqlerr.InvalidParameterValue, "fragment %d always runs as one actor", id)
		}
		if edited[job.ID] == nil {
			o := &d.edit(d.Catalog.Relation(job.ID)).Job
			overrides := map[int]catalog.Policy{}
			maps.Copy(overrides, o.FragmentParallelism)
			edited[job.ID], o.FragmentParallelism = o, overrides
		}
		delete(edited[job.ID].FragmentParallelism, fragment)
		if policy != nil {
			edited[job.ID].FragmentParallelism[fragment] = *policy
		}
	}
	return nil
}
