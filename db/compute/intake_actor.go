package compute

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// An intakeActor is an actor as its intake sees it. It implements ingest.Actor.
type intakeActor struct{ actor *actor }

func (a intakeActor) State() *state.State                { return a.actor.host.hold.State }
func (a intakeActor) Job() *state.Job                    { return a.actor.host.job }
func (a intakeActor) Checkpoint() uint64                 { return a.actor.host.Checkpoint() }
func (a intakeActor) Table(node, n int) opstate.Table    { return a.actor.host.Table(node, n) }
func (a intakeActor) Eval() *expr.Context                { return a.actor.host.Eval() }
func (a intakeActor) KeepRejected(row state.RejectedRow) { a.actor.host.keepRejected(row) }
func (a intakeActor) DeleteRejected(key []byte)          { a.actor.host.rejected.Delete(key) }

func (a intakeActor) HoldState() (*state.State, func(), error) {
	hold, err := a.actor.run.holdState()
	if err != nil {
		return nil, nil, err
	}
	return hold.State, hold.Release, nil
}

func (a intakeActor) Push(leaf int, chunk *types.Chunk) error { return a.actor.push(leaf, chunk) }

func (a intakeActor) Advance(leaf int, watermarks types.Watermarks) {
	a.actor.pipeline.Advance(leaf, watermarks)
}

func (a intakeActor) WriteTable(leaf int, table *catalog.Relation, rows *types.Chunk) {
	a.actor.meter.countIn(leaf, rows.Rows)
	a.actor.meter.countOut(rows.Rows)
	building := a.actor.host.building
	invariant.Check(building.loadedTable == nil || building.loadedTable == table, "compute: an actor loads two tables")
	building.loadedTable = table
	building.loadedRows = append(building.loadedRows, rows)
}
