package frontend

import (
	"errors"

	"github.com/freshet-db/freshet/db/batch"
	"github.com/freshet-db/freshet/db/batch/distributed"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// distributeFromRows is how many rows a query must scan for query_mode = auto to distribute it.
const distributeFromRows = 100_000

// open starts the plan where query_mode says.
func (r *reading) open() (types.Reader, error) {
	mode := r.session.settings.get(settings.QueryMode)
	if mode == "local" || mode == "auto" && r.rowsScanned() < distributeFromRows {
		return r.openLocal()
	}
	root, stages := distributed.Split(r.plan.root, r.remote)
	// Stages that only pass rows on would cost more than they save.
	if len(stages) == 0 || mode == "auto" && !anyStageReduces(stages) {
		return r.openLocal()
	}
	tasks, err := r.session.cluster.QueryTasks(r.session.cancel)
	if err != nil {
		return nil, err
	}
	if len(tasks) == 0 || mode == "auto" && len(tasks) == 1 {
		return r.openLocal()
	}
	s := &spreadReading{reading: r, mayFallBack: mode == "auto"}
	s.running, err = r.session.cluster.Distribute(distributed.Request{
		Root: root, Stages: stages, Resolve: r.remoteScan, Tasks: tasks, Context: r.ctx,
		Zone: r.session.settings.get(settings.TimeZone), Cancel: func() *env.Cancel { return r.session.cancel },
	})
	if s.fallsBack(err) {
		return r.openLocal()
	} else if err != nil {
		return nil, err
	}
	s.rows, err = batch.Run(root, r.ctx, s)
	return s, err
}

func (r *reading) openLocal() (types.Reader, error) { return batch.Run(r.plan.root, r.ctx, r) }

// remote reports whether a compute node would read the same rows of a relation as this session.
func (r *reading) remote(id catalog.ID) bool {
	_, written := r.overlays[id]
	return !written && r.RelationByID(id).Kind != catalog.System
}

func (r *reading) rowsScanned() (rows float64) {
	r.plan.root.Walk(func(n *plan.Node) {
		if n.Scan != nil && n.Scan.Ranges == nil {
			rows += r.from.EstimateRows(n.Scan.Relation)
		}
	})
	return rows
}

func anyStageReduces(stages []distributed.Stage) (reduces bool) {
	for _, stage := range stages {
		stage.Root.Walk(func(n *plan.Node) {
			reduces = reduces || n.Filter != nil || n.Aggregate != nil || n.Join != nil || n.TopN != nil && len(n.TopN.OrderBy) > 0
		})
	}
	return reduces
}

func (r *reading) remoteScan(n *plan.Node) (*distributed.Scan, error) {
	ranges, err := r.ranges(n.Scan.Ranges)
	if n.Scan.Ranges != nil && ranges == nil {
		ranges = []rowstore.Range{}
	}
	relation := r.RelationByID(n.Scan.Relation)
	return &distributed.Scan{Relation: relation, Tree: r.from.Tree(relation.ID, state.RelationTable), Epoch: r.from.Epoch(), Ranges: ranges}, err
}

// A spreadReading runs the frontend's part of a distributed plan. Under query_mode = auto, one
// that loses a node before its first row starts again locally.
type spreadReading struct {
	*reading
	running     *distributed.Running
	rows        types.Reader
	mayFallBack bool
}

func (s *spreadReading) fallsBack(err error) bool {
	return s.mayFallBack && errors.Is(err, distributed.ErrUnreachable)
}

func (s *spreadReading) Scan(n *plan.Node) (types.Reader, error) {
	if n.Exchange != nil {
		return s.running.Exchange(n), nil
	}
	return s.reading.Scan(n)
}

func (s *spreadReading) Next() (*types.Chunk, error) {
	chunk, err := s.rows.Next()
	if s.fallsBack(err) {
		s.Close()
		s.rows, err = s.openLocal()
		if err == nil {
			chunk, err = s.rows.Next()
		}
	}
	s.mayFallBack = false
	return chunk, err
}

func (s *spreadReading) Close() {
	s.rows.Close()
	s.running.Close()
}
