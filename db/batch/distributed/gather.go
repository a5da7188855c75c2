package distributed

import (
	"slices"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// ErrUnreachable fails a query that has lost one of its compute nodes.
var ErrUnreachable = sqlerr.New(sqlerr.IOError, "a compute node that was running part of the query is out of reach").
	WithHint("Run the query again, or SET query_mode = local.")

type link = rpc.Conn[*outputID, frame]

// A gatherer reads one output of every task of a stage, as chunks arrive. It implements types.Reader.
type gatherer struct {
	env env.Env
	// cancel returns the token of whoever is reading, which for a cursor changes with each FETCH.
	cancel func() *env.Cancel
	links  []*link
}

// gatherAll links a reader to every stage that it will read. It does so before reading any, because
// a task waits for all its readers, or for them to close.
func gatherAll(e env.Env, endpoint *rpc.Endpoint, cancel func() *env.Cancel, q *query, stages []int, to int) (gatherers, error) {
	all := make(gatherers, len(q.Stages))
	for _, stage := range stages {
		all[stage] = &gatherer{env: e, cancel: cancel}
		for from, address := range q.Tasks {
			conn, err := outputService.Dial(endpoint, address)
			if err != nil {
				all.close()
				return nil, ErrUnreachable
			}
			conn.Send(&outputID{Query: q.ID, Stage: stage, From: from, To: to})
			all[stage].links = append(all[stage].links, conn)
		}
	}
	return all, nil
}

// gatherers is by stage, and nil for those that another reader reads.
type gatherers []*gatherer

func (all gatherers) close() {
	for _, g := range all {
		if g != nil {
			g.Close()
		}
	}
}

func (g *gatherer) Next() (*types.Chunk, error) {
	for len(g.links) > 0 {
		cancel := g.cancel()
		ready := []env.Waitable{cancel}
		for _, conn := range g.links {
			ready = append(ready, &conn.Inbox, conn.Closed)
		}
		woken := env.WaitAny(g.env, env.Forever, ready...)
		if woken == 0 {
			return nil, cancel.Err()
		}
		i := (woken - 1) / 2 // each link has two conditions
		conn := g.links[i]
		received, ok := conn.Inbox.Poll()
		g.links = slices.Delete(g.links, i, i+1)
		if received.Chunk != nil {
			conn.Send(nil)                  // a credit
			g.links = append(g.links, conn) // the others go first next time
			return (*types.Chunk)(received.Chunk), nil
		}
		conn.Close()
		if !ok || received.Unreachable {
			return nil, ErrUnreachable
		}
		if received.Error != nil {
			return nil, received.Error
		}
	}
	return nil, nil
}

func (g *gatherer) Close() {
	for _, conn := range g.links {
		conn.Close()
	}
	g.links = nil
}
