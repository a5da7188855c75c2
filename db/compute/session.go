package compute

import (
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/invariant"
)

// A sessionHandler carries out the messages of one session with meta.
// It implements replica.Handler and replica.Worker.
type sessionHandler struct {
	node    *Node
	session *replica.Session
	guest   replica.Handler
}

func (h *sessionHandler) Handle(message protocol.FromMeta) {
	switch {
	case message.Start != nil:
		r := newRun(h.node, h.session, message.Start)
		h.node.add(r)
		r.start()
	case message.Step != nil:
		r, _ := h.node.find(message.Step.Run)
		invariant.Check(r != nil, "compute: meta stepped a run that it had not started")
		for _, a := range r.actors {
			a.steps.Put(message.Step)
		}
	case message.Splits != nil:
		if r, _ := h.node.find(message.Splits.Run); r != nil {
			r.actorOf(message.Splits.Node, message.Splits.Actor).intake.Assign(message.Splits)
		}
	case message.Stop != nil:
		h.node.stop(*message.Stop)
	default:
		h.guest.Handle(message)
	}
}

func (h *sessionHandler) End() {
	h.guest.End()
	h.node.forgetRuns()
}

// Loads leaves out the actors that have done nothing and hold nothing.
func (h *sessionHandler) Loads() (loads []protocol.ActorLoad) {
	runs := h.node.sortedRuns()
	now := h.node.env.Monotonic()
	for _, r := range runs {
		for _, a := range r.actors {
			load := a.meter.read(now, a.leaves)
			active := load.RowsIn+load.RowsOut+load.Busy+load.Blocked > 0
			if active || load.MemoryBytes > 0 {
				loads = append(loads, protocol.ActorLoad{Run: r.id, Fragment: a.place.Fragment, Actor: a.place.Index, Load: load})
			}
		}
	}
	return loads
}
