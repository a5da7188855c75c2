package frontend

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Drivers know this error, and prepare the statement again.
var errResultChanged = &sqlerr.Error{Code: sqlerr.FeatureNotSupported, Message: "cached plan must not change result type", Routine: "RevalidateCachedQuery"}

// queryPlan is a planned query or DML statement. It does not depend on the parameters' values.
type queryPlan struct {
	key   planKey
	bound *bind.Bound
	root  *plan.Node
	// columns is what the client gets: the query's result, or RETURNING, or nil.
	columns []types.Field
	// reads lists the stored and system relations that running it reads.
	reads []*catalog.Relation
	// provisional plans had to do without an index, and are not reused.
	provisional bool
}

// planKey is everything that binding depends on.
type planKey struct {
	catalogVersion, rightsVersion uint64
	user, database                catalog.ID
	searchPath                    string
	indexSelection                bool
}

func (sc *scope) planKey() planKey {
	v := sc.session.settings
	return planKey{sc.Catalog.Version, sc.Rights.Catalog.Version, sc.Rights.ID, sc.Database.ID, v.get(settings.SearchPath), v.is(settings.EnableIndexSelection)}
}

// planStatement returns the statement's last plan, or a new one if that no longer holds.
func (sc *scope) planStatement(st *Statement) (*queryPlan, error) {
	unusable := func(r *catalog.Relation) bool { return r.Kind == catalog.Index && !sc.usable(r) }
	if p := st.plan; p != nil && p.key == sc.planKey() && !p.provisional && !slices.ContainsFunc(p.reads, unusable) {
		return p, nil
	}
	guarded, err := sc.guardWrite(st)
	if err != nil {
		return nil, err
	}
	options := sc.binding()
	options.Catalog = guarded
	options.Params, options.AllowParams = st.Params, st.prepared
	bound, err := bind.Statement(options, plannedNode(st.parsed))
	if err != nil {
		return nil, err
	}
	if w := bound.Write; w != nil && w.Kind == bind.Insert {
		w.NewKeysOnly = sc.mayNotOverwrite(w.Table)
	}
	p, err := sc.planBound(bound)
	if err == nil {
		st.plan = p
	}
	return p, err
}

func (sc *scope) planBound(bound *bind.Bound) (*queryPlan, error) {
	p := &queryPlan{key: sc.planKey(), bound: bound, columns: resultColumns(bound)}
	statistics := &statistics{scope: sc}
	err := sc.requireUse(bound.Query.DependsOn)
	if err != nil {
		return nil, err
	}
	p.root, err = optimize.Batch(bound.Query, statistics)
	if err != nil {
		return nil, err
	}
	p.provisional = statistics.withheld
	for _, id := range p.root.Relations() {
		p.reads = append(p.reads, sc.RelationByID(id))
	}
	if w := bound.Write; w != nil && (guarded(w) || sc.checksUniqueness(w)) && !slices.Contains(p.reads, w.Table) {
		p.reads = append(p.reads, w.Table)
	}
	return p, nil
}

func resultColumns(bound *bind.Bound) (columns []types.Field) {
	add := func(name string, t types.Type) {
		if t.Kind == types.KindUnknown {
			t = types.Text
		}
		columns = append(columns, types.Field{Name: name, Type: t})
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

// usable reports whether an index may stand in for its relation. It must be complete and running,
// and it knows neither of the transaction's writes nor of snapshots older than itself.
func (sc *scope) usable(index *catalog.Relation) bool {
	t := sc.session.txn
	if job := sc.snapshot.State().Job(index.ID); index.Job.Paused || job != nil && job.Failure != nil {
		return false
	}
	return !sc.snapshot.Creating(index.ID) && len(t.snapshots) <= 1 && t.overlay(index.Index.Relation) == nil
}

// statistics is the optimizer's view of a scope.
type statistics struct {
	*scope
	withheld bool
}

func (s *statistics) Indexes(on catalog.ID) []*catalog.Relation {
	if !s.session.settings.is(settings.EnableIndexSelection) {
		return nil
	}
	all := s.Catalog.Indexes(on)
	n := len(all)
	all = slices.DeleteFunc(all, func(index *catalog.Relation) bool { return !s.usable(index) })
	s.withheld = s.withheld || len(all) < n
	return all
}

// EstimateRows guesses the size of a stored or system relation.
func (sc *scope) EstimateRows(id catalog.ID) float64 {
	if id < catalog.FirstUserID {
		return float64(len(sc.Catalog.Relations) + 100)
	}
	return sc.snapshot.EstimateRows(id)
}
