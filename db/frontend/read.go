package frontend

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/batch"
	"github.com/freshet-db/freshet/db/catalog"
	snapshots "github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// reading is one run of a plan: a snapshot whose relations have reached its epoch, and the
// transaction's writes as they were when the run began.
type reading struct {
	*scope
	plan     *queryPlan
	ctx      *expr.Context
	from     *snapshot
	overlays map[catalog.ID]overlay
}

// query plans a lone statement again if a view that it waited for was replaced meanwhile.
func (s *Session) query(st *Statement, params []types.Datum, lone bool) (*result, error) {
	for {
		if r, err := s.queryOnce(st, params, lone); !lone || !errors.Is(err, snapshots.ErrReplaced) {
			return r, err
		}
	}
}

func (s *Session) queryOnce(st *Statement, params []types.Datum, lone bool) (r *result, err error) {
	err = s.inScope(func(sc *scope) error {
		p, err := sc.planStatement(st)
		if err != nil {
			return err
		}
		read, err := sc.read(p, params, lone)
		if err != nil {
			return err
		}
		rows, err := read.run()
		r = &result{tag: "SELECT", counted: true, columns: p.columns, ctx: read.ctx, rows: rows}
		return err
	})
	return r, err
}

// read waits until what a plan reads is readable.
func (sc *scope) read(p *queryPlan, params []types.Datum, lone bool) (*reading, error) {
	s := sc.session
	r := &reading{scope: sc, plan: p, ctx: sc.evaluation(params), from: sc.snapshot}
	var stored []catalog.ID
	for _, relation := range p.reads {
		if relation.Kind != catalog.System && relation.Kind != catalog.Source {
			if err := sc.checkCreated(relation); err != nil {
				return nil, err
			}
			stored = append(stored, relation.ID)
		}
	}
	if len(stored) == 0 {
		return r, nil
	}
	if !lone {
		if err := r.joinTransaction(stored); err != nil {
			return nil, err
		}
	}
	lastCheckpoint := lone && p.bound.Write == nil && s.settings.get(settings.VisibilityMode) == "checkpoint"
	if err := r.from.Await(s.cancel, stored, lastCheckpoint); err != nil {
		return nil, err
	}
	sc.Snapshot = r.from.Snapshot
	return r, r.checkViewErrors()
}

// joinTransaction picks the oldest of the transaction's snapshots that has the relations as planned.
func (r *reading) joinTransaction(stored []catalog.ID) error {
	t := r.session.txn
	if len(t.snapshots) == 0 {
		if err := r.pin(nil); err != nil {
			return err
		}
	}
	for _, pinned := range t.snapshots {
		if !slices.ContainsFunc(stored, func(id catalog.ID) bool {
			then := pinned.Catalog().Relation(id)
			return then == nil || then.Version != r.Catalog.Relation(id).Version || pinned.Creating(id)
		}) {
			r.from = pinned
			break
		}
	}
	r.overlays = map[catalog.ID]overlay{}
	for _, id := range stored {
		if o := t.overlay(id); o != nil {
			r.overlays[id] = *o
		}
	}
	return nil
}

// run starts the plan. Its rows hold the snapshot until they are closed.
func (r *reading) run() (types.Reader, error) {
	rows, err := r.open()
	if err != nil {
		return nil, err
	}
	return &holding{rows, r.from.retain()}, nil
}

type holding struct {
	types.Reader
	snapshot *snapshot
}

func (h *holding) Close() {
	defer h.snapshot.release()
	h.Reader.Close()
}

// Scan implements batch.Inputs.
func (r *reading) Scan(n *plan.Node) (types.Reader, error) {
	if source := n.Source; source != nil {
		s := r.session
		return s.options.Outside.ScanSource(s.env, s.cancel, r.Catalog, registry.Scan{
			Relation: r.RelationByID(source.Relation), Columns: source.Columns,
			Warn: func(warning *sqlerr.Error) { s.notify("WARNING", "warning", warning) },
		})
	}
	relation := r.RelationByID(n.Scan.Relation)
	if relation.Kind == catalog.System {
		c, err := r.Rows(relation.ID)
		if err != nil {
			return nil, err
		}
		return &chunkList{[]*types.Chunk{c.Project(n.Scan.Columns)}}, nil
	}
	ranges, err := r.ranges(n.Scan.Ranges)
	if err != nil || n.Scan.Ranges != nil && len(ranges) == 0 {
		return &chunkList{}, err
	}
	return r.scanStored(relation, n.Scan.Columns, ranges), nil
}

func (r *reading) scanStored(relation *catalog.Relation, columns []int, ranges []rowstore.Range) types.Reader {
	if o, ok := r.overlays[relation.ID]; ok {
		return o.scan(r.from, relation, columns, ranges)
	}
	return r.from.Scan(relation, columns, ranges)
}

// ranges evaluates key ranges, leaving out those with a NULL, which match nothing.
func (r *reading) ranges(planned []plan.KeyRange) (ranges []rowstore.Range, err error) {
	for _, keys := range planned {
		null := false
		value := func(e *expr.Expr) *types.Datum {
			if e == nil || err != nil {
				return nil
			}
			var d types.Datum
			d, err = expr.Evaluate(r.ctx, e)
			null = null || d.Null
			return &d
		}
		evaluated := rowstore.Range{Lower: value(keys.Lower), Upper: value(keys.Upper), LowerIncluded: keys.LowerIncluded, UpperIncluded: keys.UpperIncluded}
		for _, e := range keys.Prefix {
			if d := value(e); d != nil {
				evaluated.Prefix = append(evaluated.Prefix, *d)
			}
		}
		if !null {
			ranges = append(ranges, evaluated)
		}
	}
	return ranges, err
}

// Memory implements batch.Inputs.
func (r *reading) Memory() (int64, *batch.Pool) {
	return r.session.queryMemory.SizeBytes, &r.session.queryMemory
}

// Env implements batch.Inputs.
func (r *reading) Env() env.Env { return r.session.env }
