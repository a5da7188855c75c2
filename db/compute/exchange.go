package compute

import (
	"fmt"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/protocol"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// An exchange is a link from each actor of one fragment to each actor of another. A link carries
// at most linkCredits chunks that its reader has not yet taken in. Barriers need no credit.
const (
	exchangeService rpc.Service[frame, credit] = "exchange"
	linkCredits                                = 8
)

// A frame opens a link, or carries a chunk, or with neither is a barrier.
type frame struct {
	Open  *linkTarget `cbor:",omitempty"`
	Chunk *wireChunk  `cbor:",omitempty"`
}

type credit struct{}

type linkTarget struct {
	Run      protocol.Run
	Node, To int
}

// wireChunk crosses the network in the column layout.
type wireChunk types.Chunk

func (w *wireChunk) MarshalBinary() ([]byte, error) {
	return types.AppendChunk(nil, (*types.Chunk)(w)), nil
}

func (w *wireChunk) UnmarshalBinary(data []byte) error {
	chunk, _, err := types.DecodeChunk(data, nil)
	if err == nil {
		*w = wireChunk(*chunk)
	}
	return err
}

// An input is the reading end of a link.
type input struct {
	node      int
	conn      *rpc.Conn[credit, frame]
	atBarrier bool
}

// An output is one actor's writing ends of one exchange.
type output struct {
	keys   []int
	links  []*outputLink
	vnodes []types.VNode
}

type outputLink struct {
	conn    *rpc.Conn[frame, credit]
	credits int
	rows    []int32
}

// dialOutputs links the actor to every Exchange that reads its fragment.
func (a *actor) dialOutputs() (err error) {
	for number, reader := range a.plan.Fragments {
		reader.Root.Walk(func(node *plan.Node) {
			if err == nil && node.Exchange != nil && node.Exchange.Fragment == a.fragment {
				err = a.dialOutput(node, a.addresses[number])
			}
		})
	}
	return err
}

func (a *actor) dialOutput(exchange *plan.Node, addresses []string) error {
	out := &output{keys: exchange.Exchange.Keys}
	for to, address := range addresses {
		conn, err := exchangeService.Dial(a.endpoint, address)
		if err != nil {
			return err
		}
		a.stop.Adopt(conn.Closed)
		conn.Send(frame{Open: &linkTarget{Run: a.id, Node: exchange.ID, To: to}})
		out.links = append(out.links, &outputLink{conn: conn, credits: linkCredits})
	}
	a.outputs = append(a.outputs, out)
	return nil
}

// dispatch sends each row to the owner of its vnode, and waits where a link has no credit.
func (o *output) dispatch(a *actor, chunk *types.Chunk) error {
	if len(o.links) == 1 || len(o.keys) == 0 {
		return o.links[0].send(a, chunk)
	}
	o.vnodes = types.VNodesOf(o.vnodes[:0], chunk.Select(o.keys), chunk.Rows)
	for row, vnode := range o.vnodes {
		link := o.links[ownerOf(vnode, len(o.links))]
		link.rows = append(link.rows, int32(row))
	}
	for _, link := range o.links {
		rows, part := link.rows, chunk
		if link.rows = rows[:0]; len(rows) == 0 {
			continue
		}
		if len(rows) < chunk.Rows {
			part = chunk.Take(rows)
		}
		if err := link.send(a, part); err != nil {
			return err
		}
	}
	return nil
}

func (l *outputLink) send(a *actor, chunk *types.Chunk) error {
	for l.credits == 0 {
		a.meter.begin(blocked, a.env.Monotonic())
		err := env.Await(a.env, l.conn.Closed, &l.conn.Inbox)
		a.meter.begin(busy, a.env.Monotonic())
		if err != nil {
			return fmt.Errorf("exchange: %w", err)
		}
		l.credits = len(l.conn.Inbox.Drain())
	}
	l.credits--
	l.conn.Send(frame{Chunk: (*wireChunk)(chunk)})
	return nil
}

func (o *output) sendBarrier() {
	for _, link := range o.links {
		link.conn.Send(frame{})
	}
}
