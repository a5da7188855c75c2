package query

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/types"
)

// planStages plans each stage of a statement that has several. The statement reads all that they do.
func (p *Plan) planStages(sc *scope.Scope) error {
	p.results = map[catalog.ID]*catalog.Relation{}
	for _, stage := range p.Bound.Stages {
		part, err := p.planStage(sc, stage)
		if conflict := stage.Write.ConflictStage(); err == nil && conflict != nil {
			p.results[stage.Write.OnConflict.Input.ID] = stage.Write.OnConflict.Input
			part.conflict, err = p.planStage(sc, conflict)
		}
		if err != nil {
			return err
		}
		p.stages = append(p.stages, part)
	}
	return nil
}

func (p *Plan) planStage(sc *scope.Scope, stage *bind.Stage) (*Plan, error) {
	q := p.Bound.Query
	q.Root, q.Output, q.Names, q.OrderBy = stage.Root, stage.Output, stage.Names, stage.OrderBy
	part := &Plan{Bound: &bind.Bound{Query: q, Write: stage.Write}, results: p.results, seesOwnWrites: stage.ForEach != nil}
	if err := part.planQuery(sc); err != nil {
		return nil, err
	}
	if stage.Result != nil {
		p.results[stage.Result.ID] = stage.Result
	}
	p.provisional = p.provisional || part.provisional
	p.scanned = append(p.scanned, part.scanned...)
	for _, r := range part.reads {
		if !slices.Contains(p.reads, r) {
			p.reads = append(p.reads, r)
		}
	}
	return part, nil
}

// relation finds a stored or system relation, or the result of an earlier stage.
func (p *Plan) relation(sc *scope.Scope, id catalog.ID) *catalog.Relation {
	if r := p.results[id]; r != nil {
		return r
	}
	return sc.Names.RelationByID(id)
}

// Results holds the rows of the stages that have run, by the ids of their results.
type Results map[catalog.ID]spill.List

// Stage returns the execution of one stage. It shares the statement's snapshot, context and locks.
func (r *Execution) Stage(i int, earlier Results) *Execution {
	stage := *r
	stage.Plan, stage.results = r.Plan.stages[i], earlier
	return &stage
}

// RunConflict runs the stage of the write's ON CONFLICT clause on some rows of its Input.
func (r *Execution) RunConflict(input *types.Chunk) (types.Reader, error) {
	r.results[r.Plan.Bound.Write.OnConflict.Input.ID] = spill.ListOf(input)
	conflict := *r
	conflict.Plan = r.Plan.conflict
	return conflict.Run()
}

// WithPresentWrites returns a copy of the execution that sees all that the transaction has by now written to a table.
func (r *Execution) WithPresentWrites(table catalog.ID) *Execution {
	later := *r
	later.takeOverlays([]catalog.ID{table})
	return &later
}

// WithAllPresentWrites is WithPresentWrites for the stage's table and for all that the stage scans.
func (r *Execution) WithAllPresentWrites() *Execution {
	later := *r
	later.takeOverlays(append(slices.Clone(r.Plan.scanned), r.Plan.Bound.Write.Table.ID))
	return &later
}

func (r *Execution) scanResult(id catalog.ID, columns []int) types.Reader {
	return r.results[id].Read(append([]int{}, columns...)) // nil would mean all
}
