package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/planversion"
	"github.com/freshet-db/freshet/db/sql/rangeplan"
	"github.com/freshet-db/freshet/db/types"
)

// This file has the entry points that plan jobs, and the last steps that they share. A job ends in a Sink, or
// in a Materialize that stores rows under a unique key if the query has one:
//
//	SELECT g, count(*) FROM t GROUP BY g
//
//	Materialize (g, count) unique key: g
//	  Aggregate count(*) group by: g

// View is the job of a materialized view or sink, and what the catalog records about its output.
type View struct {
	Job *plan.Job
	// Layout keys the output by its position in the query's. A sink stores nothing and has none.
	Layout     catalog.Layout
	AppendOnly bool
	// Watermarked lists the output's columns that have a watermark.
	Watermarked []int
	// Hidden lists columns stored after the visible ones.
	Hidden []catalog.Column
}

// MaterializedView plans the job that keeps a query's result current. It refuses a query whose
// result could change while its inputs do not, and WITH RECURSIVE.
func MaterializedView(q *logical.Query, c Catalog, zone string) (view *View, err error) {
	defer catchRefusal(&err)
	p := newJobPlanner(q, c, zone)
	root, f := p.lowerJob()
	layout := p.chooseLayout(root, f)
	stored := p.materialize(f, layout)
	return &View{Job: p.job, Layout: layout, AppendOnly: stored.AppendOnly, Watermarked: watermarked(stored)}, nil
}

// Sink plans the job that hands a query's changes to a connector. It refuses what MaterializedView does.
func Sink(q *logical.Query, c Catalog, zone string) (view *View, err error) {
	defer catchRefusal(&err)
	p := newJobPlanner(q, c, zone)
	_, f := p.lowerJob()
	return p.finishSink(f), nil
}

func (p *planner) finishSink(f flow) *View {
	root := p.finishJob(p.emit(plan.Node{Sink: &plan.Sink{}}, f.columns, f))
	return &View{Job: p.job, AppendOnly: root.AppendOnly}
}

// Index plans the job of an index, whose Layout, Columns and Index are set.
func Index(index, on *catalog.Relation, zone string) (job *plan.Job, err error) {
	defer catchRefusal(&err)
	q := &logical.Query{}
	scan := &logical.Scan{Relation: on}
	for _, c := range on.Columns {
		scan.Columns = append(scan.Columns, q.AddColumn(c.Name, c.Type))
	}
	for _, c := range index.Columns {
		q.Output = append(q.Output, q.AddColumn(c.Name, c.Type))
		q.Names = append(q.Names, c.Name)
	}
	var rows logical.Node = scan
	if where := index.Index.Where; where != nil {
		rows = &logical.Filter{Input: scan, Condition: where}
	}
	q.Root = &logical.Project{Input: rows, Columns: q.Output, Exprs: index.Index.Columns}
	p := newJobPlanner(q, nil, zone)
	_, f := p.lowerJob()
	p.materialize(f, index.Layout)
	return p.job, nil
}

// Table plans the job that applies a table's writes.
func Table(table *catalog.Relation) *plan.Job {
	writes := plan.Node{
		Types: table.Types(), Names: mapped(table.Columns, func(c catalog.Column) string { return c.Name }),
		AppendOnly: table.AppendOnly,
	}
	root := writes
	writes.Writes = &plan.Writes{Watermark: table.Watermark}
	root.Inputs = []*plan.Node{&writes}
	root.Materialize = &plan.Materialize{Layout: table.Layout, Conflict: new(table.Conflict)}
	job := &plan.Job{Fragments: []*plan.Fragment{{Root: &root, Single: table.Layout.Distribution == 0}}}
	if table.Connector != nil {
		job.Fragments = slices.Insert(job.Fragments, 0, connectorFragment(table))
	}
	numberNodes(job.Walk)
	(&planner{job: job}).deriveWatermarks(&root)
	planversion.Stamp(job)
	return job
}

func newJobPlanner(q *logical.Query, c Catalog, zone string) *planner {
	return &planner{
		query: q, catalog: c, job: &plan.Job{Zone: zone},
		sources: map[catalog.ID]*sourceReads{}, fragments: map[string]int{}, relations: map[catalog.ID]*catalog.Relation{},
		uniqueInputs: rangeplan.UniqueInputs{},
	}
}

func (p *planner) lowerJob() (*node, flow) {
	root, output, _ := p.rewrite(nil)
	root = p.shareSlices(root)
	split := p.splitJoins(root, setOf(output...))
	p.findSources(split)
	lowered := p.lower(split, setOf(output...))
	return root, p.holdResult(p.pick(lowered, output))
}

// chooseLayout keys a view by a unique key among its columns, if it has one. It prefers a key that contains
// the rows' present distribution key, which saves an exchange, and puts those columns first.
func (p *planner) chooseLayout(root *node, f flow) catalog.Layout {
	keys := filtered(uniqueKeys(root), func(key set) bool { return key.within(setOf(f.columns...)) })
	if len(keys) == 0 {
		return catalog.Layout{}
	}
	ordered := func(key set) []column { return unique(filtered(f.columns, key.has)) }
	placing := func(key set) []column {
		columns := f.hashedWithin(ordered(key))
		if len(unique(columns)) < len(columns) {
			return nil
		}
		return columns
	}
	key := keys[0]
	if i := slices.IndexFunc(keys, func(key set) bool { return placing(key) != nil }); i >= 0 {
		key = keys[i]
	}
	leading := placing(key)
	if leading == nil {
		leading = ordered(key)
	}
	return catalog.Layout{
		Unique: true, Distribution: len(leading),
		Key: mapped(unique(slices.Concat(leading, ordered(key))), func(c column) types.SortKey {
			return types.SortKey{Column: f.position(c)}
		}),
	}
}

// materialize ends the job with a Materialize, after an exchange unless each row is already on the actor that
// will store it.
func (p *planner) materialize(f flow, layout catalog.Layout) *plan.Node {
	keys := elements(f.columns, sortColumns(layout.Key[:layout.Distribution]))
	multiset := len(keys) == 0 && !layout.Unique
	if multiset {
		keys = f.columns
	}
	p.deriveChangeKinds(f.node)
	placed := f.single || len(keys) > 0 && f.isHashedOn(keys) || multiset && f.node.AppendOnly
	if !placed {
		f = p.exchange(f, keys)
	}
	return p.finishJob(p.emit(plan.Node{Materialize: &plan.Materialize{Layout: layout}}, f.columns, f))
}

func (p *planner) finishJob(f flow) *plan.Node {
	f.node.Names = slices.Clone(p.query.Names)
	p.deriveChangeKinds(f.node)
	p.addFragment(f)
	p.deriveWatermarks(f.node)
	shareFragments(p.job)
	numberNodes(p.job.Walk)
	p.deriveWatermarks(f.node)
	p.setPaces(f.node)
	rangeplan.ForJob(p.job, p.uniqueInputs)
	planversion.Stamp(p.job)
	return f.node
}

// deriveChangeKinds sets AppendOnly and FromSource on n and on all that feeds it.
func (p *planner) deriveChangeKinds(n *plan.Node) {
	inputs := n.Inputs
	if n.Exchange != nil {
		inputs = []*plan.Node{p.job.Fragments[n.Exchange.Fragment].Root}
	}
	appendOnly, fromSource := true, true
	for _, input := range inputs {
		p.deriveChangeKinds(input)
		appendOnly = appendOnly && input.AppendOnly
		fromSource = fromSource && input.FromSource
	}
	switch {
	case n.Scan != nil: // lowerScan has set it from the relation
	case n.TopN != nil || n.Window != nil || n.Latest != nil: // a new row can displace or change earlier ones
	case n.Values != nil || n.Materialize != nil:
		n.AppendOnly = appendOnly
	case n.ClockFilter != nil:
		n.AppendOnly = appendOnly && !n.ClockFilter.Expires && n.ClockFilter.Clock.SlackMicros == 0
	case n.Hold != nil || n.Sessions != nil || n.Series != nil:
		n.AppendOnly = true
	case n.Join != nil && n.Join.Temporal:
		n.AppendOnly = inputs[0].AppendOnly
	case n.Join != nil:
		n.AppendOnly = appendOnly && (n.Join.Kind == plan.Inner || n.Join.Kind == plan.Semi)
	case n.Aggregate != nil:
		n.AppendOnly = appendOnly && len(n.Aggregate.Calls) == 0
	case n.Source != nil, n.Exchange != nil, n.Filter != nil, n.Project != nil, n.ProjectSet != nil, n.Union != nil, n.Sink != nil:
		n.AppendOnly, n.FromSource = appendOnly, fromSource
	default:
		invariant.Failf("optimize: no rule for whether %s is append-only", n.Operator())
	}
}
