package compute

import (
	"fmt"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// An exchange is a link from each actor of one fragment to each actor of another. A link carries
// at most linkCredits chunks that its reader has not yet taken in. Barriers need no credit.
const linkCredits = 8

const exchangeService rpc.Service[frame, credit] = "exchange"

// A frame opens a link, or carries a chunk, or with neither is a barrier.
type frame struct {
	Open  *linkTarget      `cbor:",omitempty"`
	Chunk *types.WireChunk `cbor:",omitempty"`
	// Watermarks are the sender's from this barrier on.
	Watermarks types.Watermarks `cbor:",omitempty"`
}

type credit struct{}

type linkTarget struct {
	Run      protocol.Run
	Node, To int
}

// An input is the reading end of a link.
type input struct {
	node       int
	conn       *rpc.Conn[credit, frame]
	atBarrier  bool
	watermarks types.Watermarks
}

// An output is one actor's writing ends of one exchange.
type output struct {
	keys   []int
	links  []*outputLink
	router types.Router
}

type outputLink struct {
	conn    *rpc.Conn[frame, credit]
	credits int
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
	return o.router.Route(chunk, o.keys, len(o.links), func(to int, part *types.Chunk) error { return o.links[to].send(a, part) })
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
	l.conn.Send(frame{Chunk: (*types.WireChunk)(chunk)})
	return nil
}

func (o *output) sendBarrier(watermarks types.Watermarks) {
	for _, link := range o.links {
		link.conn.Send(frame{Watermarks: watermarks})
	}
}
