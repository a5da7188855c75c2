// Package discovery lists the splits of sources on a compute node, as the meta leader directs.
//
// The leader assigns splits to actors, but never reaches a source itself, and so needs neither its
// credentials nor a route to it. A listing lasts as long as its run and its session. It reports
// only what has changed, and keeps nothing durable: the next run lists everything again.
package discovery

import (
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
)

// backoffHeadStart makes the first pause after a failed listing a few tenths of a second.
const backoffHeadStart = 4

// Source is an opened source. It belongs to one task.
type Source interface {
	// Splits lists the splits as they are now, always in the same order.
	Splits() ([]connector.Split, error)
	Close()
}

// Open opens a relation's source, and says how often to list it. Its calls end when the token fires.
type Open func(cancel *env.Cancel, in *catalog.Catalog, r *catalog.Relation) (source Source, interval time.Duration, err error)

// Lister runs a compute node's listings.
type Lister struct {
	env  env.Env
	open Open
	// current returns the node's replica of the state.
	current func() *state.State
	tasks   env.Group
}

// New returns a lister that does nothing until a session begins.
func New(e env.Env, current func() *state.State, open Open) *Lister {
	return &Lister{env: e, current: current, open: open}
}

// Begin returns the lister's part in a session. Messages that are not about listings go on to next.
func (l *Lister) Begin(session *replica.Session, next replica.Handler) replica.Handler {
	return &handler{lister: l, session: session, next: next, stops: map[protocol.Run]*env.Cancel{}}
}

// Wait returns once the listings have stopped, after the last session has ended.
func (l *Lister) Wait() { l.tasks.Wait(l.env) }

type handler struct {
	lister  *Lister
	session *replica.Session
	next    replica.Handler
	// stops has the token that ends each run's listings.
	stops map[protocol.Run]*env.Cancel
}

func (h *handler) Handle(message protocol.FromMeta) {
	switch {
	case message.StartListing != nil:
		h.start(*message.StartListing)
	case message.StopListing != nil:
		if stop := h.stops[*message.StopListing]; stop != nil {
			stop.Fire(rpc.ErrClosed)
			delete(h.stops, *message.StopListing)
		}
	default:
		h.next.Handle(message)
	}
}

// End has no listing to stop, since their tokens fire with the session's.
func (h *handler) End() { h.next.End() }

func (h *handler) start(request protocol.StartListing) {
	stop := h.stops[request.Run]
	if stop == nil {
		stop = h.session.Closed.Child()
		h.stops[request.Run] = stop
	}
	l := h.lister
	in := l.current().Catalog
	l.tasks.Go(l.env, "list splits", func() { l.list(stop, in, request, h.session.Send) })
}

// list reports a source's splits until the token fires.
func (l *Lister) list(stop *env.Cancel, in *catalog.Catalog, request protocol.StartListing, send func(protocol.ToMeta)) {
	source, interval, err := l.open(stop, in, in.Relation(request.Source))
	if err != nil {
		send(protocol.ToMeta{Failed: protocol.Failure(request.Run, err)})
		return
	}
	defer source.Close()

	reported := map[string]connector.Split{}
	failures := 0
	for first := true; stop.Err() == nil; first = false {
		listed := &protocol.Listed{Run: request.Run, Node: request.Node}
		pause := interval
		splits, err := source.Splits()
		if err == nil {
			listed.Splits = noteChanges(reported, splits)
			if first || failures > 0 || len(listed.Splits) > 0 {
				send(protocol.ToMeta{Listed: listed})
			}
			failures = 0
		} else {
			listed.Failed = protocol.Failure(request.Run, err)
			send(protocol.ToMeta{Listed: listed})
			failures++
			pause = env.Backoff(l.env, failures+backoffHeadStart)
		}
		_ = env.Pause(l.env, stop, pause) // the loop checks for a stop
	}
}

// noteChanges returns the splits that are new or have changed, and adds them to those reported.
func noteChanges(reported map[string]connector.Split, splits []connector.Split) []connector.Split {
	var changed []connector.Split
	for _, split := range splits {
		if reported[split.ID] != split {
			reported[split.ID] = split
			changed = append(changed, split)
		}
	}
	return changed
}
