package query

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// Plan is a planned query or DML statement. It does not depend on the parameters' values.
type Plan struct {
	Bound *bind.Bound
	// Columns is what the client gets: the query's result, or RETURNING, or nil.
	Columns []types.Field

	key  planKey
	root *plan.Node
	// reads lists the stored and system relations that running it reads.
	reads []*catalog.Relation
	// scanned lists the relations that root scans. It lacks a table in which a write only looks up keys.
	scanned []catalog.ID
	// unbuiltReaders names, for a relation, an uncommitted materialized view in whose place the plan scans it.
	unbuiltReaders map[catalog.ID]string
	// onlyLooksUp says that every scan is of some ranges of keys.
	onlyLooksUp bool
	// provisional plans had to do without an index, and are not reused.
	provisional bool
	// seesOwnWrites is set for a stage that runs row by row.
	seesOwnWrites bool
	// stages has a plan for each of Bound.Stages, and then root is nil. results has their results, by id.
	stages  []*Plan
	results map[catalog.ID]*catalog.Relation
	// conflict is the plan of the stage of a write's ON CONFLICT clause.
	conflict *Plan
}

// planKey is everything that binding depends on.
type planKey struct {
	catalogVersion, rightsVersion uint64
	user, database                catalog.ID
	searchPath                    string
	indexSelection                bool
	draft                         *catalog.Catalog
}

func planKeyOf(sc *scope.Scope) planKey {
	return planKey{
		draft:          draftOf(sc),
		catalogVersion: sc.Catalog.Version,
		rightsVersion:  sc.Rights.Catalog.Version,
		user:           sc.Rights.ID,
		database:       sc.Database.ID,
		searchPath:     sc.Caller.Settings.Get(settings.SearchPath),
		indexSelection: sc.Caller.Settings.Is(settings.EnableIndexSelection),
	}
}

// holds reports whether a plan that was made earlier can run in a scope.
func (p *Plan) holds(sc *scope.Scope) bool {
	unusable := func(r *catalog.Relation) bool { return r.Kind == catalog.Index && !usable(sc, r) }
	return p.key == planKeyOf(sc) && !p.provisional && !slices.ContainsFunc(p.reads, unusable)
}

// PlanStatement returns the statement's last plan, or a new one if that no longer holds.
func PlanStatement(sc *scope.Scope, st *Statement) (*Plan, error) {
	if st.plan != nil && st.plan.holds(sc) {
		return st.plan, nil
	}
	if st.borrowed {
		if err := st.giveBack(); err != nil {
			return nil, err
		}
	}
	targets, err := checkWriteTargets(sc, st)
	if err != nil {
		return nil, err
	}
	options := sc.BindingToWrite(targets...)
	for _, t := range st.Params {
		options.Params = append(options.Params, sc.Catalog.CurrentType(t))
	}
	options.AllowParams = st.Prepared
	options.AllowLocks = true
	bound, err := bind.Statement(options, syntax.PlannedNode(st.Parsed))
	if err != nil {
		return nil, err
	}
	for _, w := range bound.Writes() {
		if err := completeWrite(sc, w); err != nil {
			return nil, err
		}
	}
	p, err := PlanBound(sc, bound)
	if err != nil {
		return nil, err
	}
	st.plan = p
	if st.shape != nil && st.shape.generic == nil {
		st.shape.learn(sc, st.Source, p)
	}
	return p, nil
}

// PlanBound plans a statement that has been bound.
func PlanBound(sc *scope.Scope, bound *bind.Bound) (*Plan, error) {
	p := &Plan{key: planKeyOf(sc), Bound: bound, Columns: resultColumns(bound)}
	if err := sc.RequireUse(bound.Query.DependsOn); err != nil {
		return nil, err
	}
	if bound.Stages != nil {
		return p, p.planStages(sc)
	}
	return p, p.planQuery(sc)
}

// planQuery sets the root, and notes what it reads.
func (p *Plan) planQuery(sc *scope.Scope) (err error) {
	if err := p.inlineUncommitted(sc); err != nil {
		return err
	}
	statistics := &statistics{scope: sc, plan: p}
	p.root, err = optimize.Batch(p.Bound.Query, statistics)
	if err != nil {
		return err
	}
	p.provisional = statistics.withheld
	p.scanned = p.root.Relations()
	p.onlyLooksUp = true
	p.root.Walk(func(n *plan.Node) { p.onlyLooksUp = p.onlyLooksUp && (n.Scan == nil || n.Scan.Ranges != nil) })
	for _, id := range p.scanned {
		p.reads = append(p.reads, p.relation(sc, id))
	}
	if w := p.Bound.Write; w != nil && (IsGuarded(w) || ChecksUniqueness(sc, w)) && !slices.Contains(p.reads, w.Table) {
		p.reads = append(p.reads, w.Table)
	}
	return nil
}

// resultColumns returns the columns that the client gets. It is nil only for DML without RETURNING.
func resultColumns(bound *bind.Bound) (columns []types.Field) {
	add := func(name string, t types.Type) {
		if t.Kind == types.KindUnknown {
			t = types.Text
		}
		columns = append(columns, types.Field{Name: name, Type: t})
	}
	if bound.Stages != nil {
		if bound.Result == nil {
			return nil
		}
		columns = []types.Field{}
		for _, c := range bound.Result.Columns {
			add(c.Name, c.Type)
		}
		return columns
	}
	if w := bound.Write; w != nil {
		for i, e := range w.Returning {
			add(w.ReturningNames[i], e.Type)
		}
		return columns
	}
	columns = []types.Field{}
	for i, id := range bound.Query.Output {
		add(bound.Query.Names[i], bound.Query.Columns[id].Type)
	}
	return columns
}

// usable reports whether an index may stand in for its relation. It must be complete and running. An index
// lacks the rows of a snapshot older than itself, and not every index can show the transaction's own writes.
func usable(sc *scope.Scope, index *catalog.Relation) bool {
	t := sc.Caller.Txn
	if job := sc.Snapshot.State().Job(index.ID); index.Job.Paused || job == nil || job.Failure != nil || job.Outdated {
		return false
	}
	if sc.Snapshot.Creating(index.ID) || len(t.Snapshots()) > 1 {
		return false
	}
	table := index.Index.Relation
	return showsWrites(sc, index) || !t.Writes.Changes(table) && !t.Writes.IsRewritten(table)
}

// showsWrites reports whether a relation is an index that can be read with the transaction's writes on top.
func showsWrites(sc *scope.Scope, r *catalog.Relation) bool {
	return r.Index != nil && draftOf(sc) == nil && txn.CanScanIndex(sc.Catalog.Relation(r.Index.Relation), r)
}

// statistics is the optimizer's view of a scope.
type statistics struct {
	scope *scope.Scope
	plan  *Plan
	// withheld is set once an index has been left out because it is not usable at the moment.
	withheld bool
}

func (s *statistics) Interrupted() error { return s.scope.Interrupted() }

func (s *statistics) RelationByID(id catalog.ID) *catalog.Relation {
	return s.plan.relation(s.scope, id)
}

func (s *statistics) EstimateRows(id catalog.ID) float64 {
	const stageRows = 100 // a guess, since the stage has not run
	if s.plan.results[id] != nil {
		return stageRows
	}
	return s.scope.EstimateRows(id)
}

func (s *statistics) Indexes(on catalog.ID) []*catalog.Relation {
	if !s.scope.Caller.Settings.Is(settings.EnableIndexSelection) {
		return nil
	}
	all := s.scope.Catalog.Indexes(on)
	n := len(all)
	all = slices.DeleteFunc(all, func(index *catalog.Relation) bool {
		return !usable(s.scope, index) || s.plan.seesOwnWrites && !showsWrites(s.scope, index)
	})
	s.withheld = s.withheld || len(all) < n
	return all
}

// IsGuarded reports whether a write depends on the rows that it replaces. It then conflicts with any other
// write to them since its snapshot.
func IsGuarded(w *bind.Write) bool {
	return w.Kind != bind.Insert || w.OnConflict != nil || w.NewKeysOnly
}

// ChecksUniqueness reports whether a write must read its table for the sake of a unique index or a foreign key, or to
// see that its rows merge.
func ChecksUniqueness(sc *scope.Scope, w *bind.Write) bool {
	return len(sc.Catalog.UniqueIndexes(w.Table.ID)) > 0 || w.Table.MergeCanFail() || sc.Catalog.InForeignKey(w.Table)
}
