package query

import (
	"errors"

	"github.com/freshet-db/freshet/db/batch"
	"github.com/freshet-db/freshet/db/batch/distributed"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// distributeFromRows is how many rows a query must scan for query_mode = auto to distribute it.
const distributeFromRows = 100_000

// open starts the plan in this process or on the compute nodes, as query_mode says.
func (r *Execution) open() (types.Reader, error) {
	caller := r.scope.Caller
	mode := caller.Settings.Get(settings.QueryMode)
	if mode == "local" || mode == "auto" && r.rowsScanned(r.Plan.root) < distributeFromRows {
		return r.openLocal()
	}
	root, stages := distributed.Split(r.Plan.root, r.readableRemotely)
	// Stages that only pass rows on would cost more than they save.
	if len(stages) == 0 || mode == "auto" && !anyStageReduces(stages) {
		return r.openLocal()
	}
	tasks, err := taskAddresses(caller)
	if err != nil {
		return nil, err
	}
	if len(tasks) == 0 || mode == "auto" && len(tasks) == 1 {
		return r.openLocal()
	}
	s := &distributedRun{local: r, mayFallBack: mode == "auto"}
	s.running, err = distributed.Start(caller.Env, caller.Cluster.Endpoint(), distributed.Request{
		Root:    root,
		Stages:  stages,
		Resolve: r.remoteScan,
		Tasks:   tasks,
		Context: r.Ctx,
		Zone:    caller.Settings.Get(settings.TimeZone),
		Cancel:  func() *env.Cancel { return caller.Cancel },
	})
	if s.fallsBack(err) {
		return r.openLocal()
	} else if err != nil {
		return nil, err
	}
	s.rows, err = batch.Run(root, r.Ctx, s)
	return s, err
}

func (r *Execution) openLocal() (types.Reader, error) { return batch.Run(r.Plan.root, r.Ctx, r) }

// readableRemotely reports whether a compute node would read the same rows of a relation as this session.
func (r *Execution) readableRemotely(id catalog.ID) bool {
	_, written := r.overlays[id]
	return !written && !r.From.IsRecent() && !r.Plan.relation(r.scope, id).IsComputed()
}

// anyStageReduces reports whether some stage may send on fewer rows than it reads.
func anyStageReduces(stages []distributed.Stage) (reduces bool) {
	for _, stage := range stages {
		stage.Root.Walk(func(n *plan.Node) {
			sortedLimit := n.TopN != nil && len(n.TopN.OrderBy) > 0
			reduces = reduces || n.Filter != nil || n.Aggregate != nil || n.Join != nil || sortedLimit
		})
	}
	return reduces
}

// remoteScan describes a scan for a compute node to carry out.
func (r *Execution) remoteScan(n *plan.Node) (*distributed.Scan, error) {
	ranges, err := r.scanRanges(n.Scan)
	relation := r.scope.Names.RelationByID(n.Scan.Relation)
	return &distributed.Scan{
		Relation: relation,
		Tree:     r.From.Tree(relation.ID, state.RelationTable),
		Epoch:    r.From.Epoch(),
		Ranges:   ranges,
		LiveFrom: r.From.LiveFrom(relation),
	}, err
}

// A distributedRun runs the frontend's part of a distributed plan. Under query_mode = auto, one
// that loses a node before its first row starts again locally.
type distributedRun struct {
	local       *Execution
	running     *distributed.Running
	rows        types.Reader
	mayFallBack bool
}

// Memory implements batch.Inputs.
func (s *distributedRun) Memory() (int64, *memory.Pool) { return s.local.Memory() }

// Env implements batch.Inputs.
func (s *distributedRun) Env() env.Env { return s.local.Env() }

func (s *distributedRun) fallsBack(err error) bool {
	return s.mayFallBack && errors.Is(err, distributed.ErrUnreachable)
}

// Scan implements batch.Inputs.
func (s *distributedRun) Scan(n *plan.Node) (types.Reader, error) {
	if n.Exchange != nil {
		return s.running.Exchange(n), nil
	}
	return s.local.Scan(n)
}

func (s *distributedRun) Next() (*types.Chunk, error) {
	chunk, err := s.rows.Next()
	if s.fallsBack(err) {
		s.Close()
		s.rows, err = s.local.openLocal()
		if err == nil {
			chunk, err = s.rows.Next()
		}
	}
	s.mayFallBack = false
	return chunk, err
}

func (s *distributedRun) Close() {
	s.rows.Close()
	s.running.Close()
}

// maxTasks bounds the links of an exchange, which has one for each pair of tasks.
const maxTasks = 16

// taskAddresses returns the address of a compute node for each task that a stage should have.
// Nodes take turns, each up to its number of cores.
func taskAddresses(caller *scope.Caller) (tasks []string, err error) {
	status, err := caller.Cluster.Status(caller.Cancel)
	if err != nil {
		return nil, err
	}
	for core := range maxTasks {
		for _, node := range status.Nodes {
			if node.Role == protocol.Compute && core < node.Cores && len(tasks) < maxTasks {
				tasks = append(tasks, node.Address)
			}
		}
	}
	return tasks, nil
}
