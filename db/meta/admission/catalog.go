package admission

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// admitAlter proposes a session's catalog change together with the rows of its transaction, or neither.
func (g *Gate) admitAlter(from *term.Session, request *protocol.Request) protocol.Reply {
	reply := protocol.Reply{ID: request.ID}
	writes := request.Write.Writes
	overtaken := slices.IndexFunc(request.Read, func(read protocol.TableRead) bool {
		table := g.host.Head().Job(read.Table)
		return table != nil && g.recentKeys.tableWrittenAfter(read.At, table)
	})
	switch {
	case len(request.Alter.Jobs)+len(writes) > 0 && !g.hasRoomFor(writes):
		reply.Error = protocol.ErrStoreFull
	case isStale(g.host.Head(), request) || !canAlterAndTruncate(g.host.Head(), request):
		reply.Stale = true
	case overtaken >= 0:
		reply.Error = protocol.ErrWrittenMeanwhile(g.host.Head().Catalog.Relation(request.Read[overtaken].Table))
	case len(writes) == 0:
		g.alter(from, request.Alter)
	default:
		reply.Error = g.alterAndWrite(from, request)
	}
	if reply.Error == nil && !reply.Stale {
		g.outdateWaiters(from, request)
	}
	return reply
}

// outdateWaiters has the statements that wait for the lock on a table run again, if a change that has just
// been proposed alters, drops or writes to that table.
func (g *Gate) outdateWaiters(from *term.Session, request *protocol.Request) {
	const nobody = 0
	change := request.Alter.Change
	tables := slices.Clone(change.Drop)
	for _, r := range change.Relations {
		tables = append(tables, r.ID)
		if r.Index != nil {
			tables = append(tables, r.Index.Relation)
		}
		if r.Counter != nil && r.Counter.OwnedBy != nil {
			tables = append(tables, r.Counter.OwnedBy.Table)
		}
	}
	changed := slices.Clone(tables)
	for _, w := range request.Write.Writes {
		tables = append(tables, w.Table)
	}
	tables = slices.DeleteFunc(tables, func(id catalog.ID) bool {
		return !g.locks.Blocks(from, nobody, protocol.WantTable(id, protocol.RowExclusive))
	})
	if len(tables) > 0 {
		g.Cut() // the newest epoch is then later than any that they have read
	}
	for _, id := range tables {
		g.writtenAlone[id] = g.host.Head().Epoch
		if slices.Contains(changed, id) {
			g.redefined.note(id, g.host.Head().Catalog.Version)
		}
	}
}

func (g *Gate) alterAndWrite(from *term.Session, request *protocol.Request) *sqlerr.Error {
	altered := *g.host.Head()
	altered.Catalog = altered.Catalog.Apply(request.Alter.Change)
	if err := g.check(&altered, request.Write); err != nil {
		return err
	}
	if len(request.Alter.Jobs) == 0 {
		g.Cut() // as for a new job, so that no reader of the old catalog has the rows in its epoch
	}
	g.alter(from, request.Alter)
	g.propose(request.Write)
	return nil
}

// canAlterAndTruncate reports whether a request's truncations are possible without a step, once its change has been made.
func canAlterAndTruncate(head *state.State, request *protocol.Request) bool {
	writes := request.Write.Writes
	return !slices.ContainsFunc(writes, truncates) || canTruncate(head.Apply(state.Op{Alter: request.Alter}), writes)
}

// isStale reports whether a change was planned on another catalog, or on rows that have since been written to.
func isStale(head *state.State, request *protocol.Request) bool {
	change := request.Alter.Change
	written := func(seen catalog.LastWrite) bool { return !head.Unwritten(seen) }
	return change.Base != head.Catalog.Version ||
		slices.ContainsFunc(change.AllSeen(), written) ||
		slices.ContainsFunc(request.Unwritten, written)
}

// Alter proposes a catalog change that the leader itself has planned on the head state.
func (g *Gate) Alter(alter *state.Alter) { g.alter(nil, alter) }

func (g *Gate) alter(from *term.Session, alter *state.Alter) {
	subscribes := slices.ContainsFunc(alter.Change.Relations, func(r *catalog.Relation) bool { return r.Feed != nil })
	if len(alter.Jobs) > 0 || subscribes {
		g.Cut() // a new job or subscriber then starts after every earlier write
	}
	g.host.Propose(state.Op{Alter: alter})

	head := g.host.Head()
	maps.DeleteFunc(g.creators, func(id catalog.ID, _ *term.Session) bool {
		job := head.Job(id)
		return job == nil || !head.Unfinished(job)
	})
	for _, spec := range alter.Jobs {
		g.creators[spec.ID] = from
	}
	g.host.CatalogChanged()
}

func (g *Gate) drop(ids ...catalog.ID) {
	g.Alter(&state.Alter{Change: &catalog.Change{Base: g.host.Head().Catalog.Version, Drop: ids}})
}

// dropUnfinished drops the chosen jobs among those that are being created in the foreground.
func (g *Gate) dropUnfinished(chosen func(*state.Job) bool) {
	head := g.host.Head()
	var ids []catalog.ID
	for _, job := range head.Jobs() {
		if head.Unfinished(job) && !head.Catalog.Relation(job.ID).Job.Background && chosen(job) {
			ids = append(ids, job.ID)
		}
	}
	if len(ids) > 0 {
		g.env.Probe("meta.drop_unfinished")
		g.drop(ids...)
	}
}
