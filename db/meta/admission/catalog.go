package admission

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/term"
)

// admitAlter proposes a session's catalog change together with the first rows of its new tables.
func (g *Gate) admitAlter(from *term.Session, request *protocol.Request) protocol.Reply {
	reply := protocol.Reply{ID: request.ID}
	switch {
	case len(request.Alter.Jobs) > 0 && !g.hasRoomFor(request.Write.Writes):
		reply.Error = protocol.ErrStoreFull
	case isStale(g.host.Head(), request.Alter.Change):
		reply.Stale = true
	default:
		g.alter(from, request.Alter)
		if len(request.Write.Writes) > 0 {
			reply.Error = g.write(request.Write)
		}
	}
	return reply
}

// isStale reports whether a change was planned on another catalog, or on rows that have since been written to.
func isStale(head *state.State, change *catalog.Change) bool {
	if change.Base != head.Catalog.Version {
		return true
	}
	seen := change.Seen
	return seen != nil && head.Job(seen.Table).LastWrite != state.Epoch(seen.Epoch)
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
	creators := map[catalog.ID]*term.Session{}
	for _, job := range head.Jobs {
		if head.Unfinished(job) {
			creators[job.ID] = g.creators[job.ID]
		}
	}
	for _, spec := range alter.Jobs {
		creators[spec.ID] = from
	}
	g.creators = creators
	g.host.CatalogChanged()
}

func (g *Gate) drop(ids ...catalog.ID) {
	g.Alter(&state.Alter{Change: &catalog.Change{Base: g.host.Head().Catalog.Version, Drop: ids}})
}

// dropUnfinished drops the chosen jobs among those that are being created in the foreground.
func (g *Gate) dropUnfinished(chosen func(*state.Job) bool) {
	head := g.host.Head()
	var ids []catalog.ID
	for _, job := range head.Jobs {
		if head.Unfinished(job) && !head.Catalog.Relation(job.ID).Job.Background && chosen(job) {
			ids = append(ids, job.ID)
		}
	}
	if len(ids) > 0 {
		g.env.Probe("meta.drop_unfinished")
		g.drop(ids...)
	}
}
