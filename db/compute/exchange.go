package compute

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// An exchange is a link from each actor of one fragment to each actor of another. The writer spends
// a credit on each chunk, and the reader returns it once its operators have taken that chunk in.
// So a slow reader stalls its writers, with at most linkCredits chunks waiting on a link.
// Barriers need no credit.
const linkCredits = 8

const exchangeService rpc.Service[frame, credit] = "exchange"

// A frame opens a link, or carries a chunk, or with neither is a barrier.
type frame struct {
	Open  *linkTarget      `cbor:",omitempty"`
	Chunk *types.WireChunk `cbor:",omitempty"`
	// Watermarks are the sender's from this barrier on.
	Watermarks types.Watermarks `cbor:",omitempty"`
	// Behind says that the sender has more of the backfill's rows to send after this barrier.
	Behind bool `cbor:",omitempty"`
}

type credit struct{}

// A linkTarget names the reader of a link: actor number To of the fragment that has an Exchange Node.
type linkTarget struct {
	Run      protocol.Run
	Node, To int
}

// inputs is one actor's reading ends of all its exchanges.
type inputs struct {
	// arrivals brings the links as their writers dial them, until there are the expected number.
	arrivals env.Mailbox[*inputLink]
	expected int
	links    []*inputLink
}

type inputLink struct {
	leaf int
	conn *rpc.Conn[credit, frame]
	// atBarrier says that the link's next frames belong to the next checkpoint, and must wait.
	atBarrier  bool
	watermarks types.Watermarks
	// caughtUp says that the last barrier was not Behind.
	caughtUp bool
}

// receive takes a frame from each link that has one and is not at the barrier. It reports whether any had.
func (in *inputs) receive(push func(leaf int, chunk *types.Chunk) error) (received bool, err error) {
	in.links = append(in.links, in.arrivals.Drain()...)
	invariant.Check(len(in.links) <= in.expected, "compute: an actor has more links than writers")
	for _, link := range in.links {
		if link.atBarrier {
			continue
		}
		next, ok := link.conn.Inbox.Poll()
		if !ok {
			continue
		}
		received = true
		if next.Chunk == nil {
			link.atBarrier = true
			link.caughtUp = !next.Behind
			link.watermarks = link.watermarks.Greatest(next.Watermarks)
			continue
		}
		if err := push(link.leaf, (*types.Chunk)(next.Chunk)); err != nil {
			return false, err
		}
		link.conn.Send(credit{})
	}
	return received, nil
}

// aligned reports whether every upstream actor has sent its barrier.
func (in *inputs) aligned() bool {
	return len(in.links) == in.expected && !slices.ContainsFunc(in.links, func(link *inputLink) bool { return !link.atBarrier })
}

// behind reports whether some upstream actor has yet to say that it has sent all the rows of a backfill.
func (in *inputs) behind() bool {
	return len(in.links) < in.expected || slices.ContainsFunc(in.links, func(link *inputLink) bool { return !link.caughtUp })
}

// resume goes on past the barrier.
func (in *inputs) resume() {
	for _, link := range in.links {
		link.atBarrier = false
	}
}

// watermarks returns those of an Exchange leaf, which are the least of its links'.
func (in *inputs) watermarks(leaf int) (least types.Watermarks) {
	first := true
	for _, link := range in.links {
		if link.leaf != leaf {
			continue
		}
		if first {
			least = link.watermarks
			first = false
		}
		least = least.Least(link.watermarks)
	}
	return least
}

// An output is one actor's writing ends of one exchange.
type output struct {
	env    env.Env
	meter  *meter
	keys   []int
	links  []*outputLink
	router types.Router
}

type outputLink struct {
	conn    *rpc.Conn[frame, credit]
	credits int
}

// dialOutputs links an actor to every Exchange that reads its fragment.
func dialOutputs(r *run, fragment int, m *meter) (outputs []*output, err error) {
	for number, reader := range r.from.Plan.Fragments {
		reader.Root.Walk(func(node *plan.Node) {
			if err == nil && node.Exchange != nil && node.Exchange.Fragment == fragment {
				out := &output{env: r.env, meter: m, keys: node.Exchange.Keys}
				out.links, err = dialLinks(r, node.ID, r.addresses[number])
				outputs = append(outputs, out)
			}
		})
	}
	return outputs, err
}

// dialLinks opens a link to each actor that reads an Exchange. They close when the run ends.
func dialLinks(r *run, exchange int, addresses []string) (links []*outputLink, err error) {
	for to, address := range addresses {
		conn, err := exchangeService.Dial(r.node.endpoint, address)
		if err != nil {
			return nil, err
		}
		r.stop.Adopt(conn.Closed)
		conn.Send(frame{Open: &linkTarget{Run: r.id, Node: exchange, To: to}})
		links = append(links, &outputLink{conn: conn, credits: linkCredits})
	}
	return links, nil
}

// dispatch sends each row to the owner of its vnode, and waits where a link has no credit.
func (o *output) dispatch(chunk *types.Chunk) error {
	return o.router.Route(chunk, o.keys, len(o.links), o.send)
}

func (o *output) send(to int, chunk *types.Chunk) error {
	link := o.links[to]
	for link.credits == 0 {
		o.meter.begin(blocked, o.env.Monotonic())
		err := env.Await(o.env, link.conn.Closed, &link.conn.Inbox)
		o.meter.begin(busy, o.env.Monotonic())
		if err != nil {
			return fmt.Errorf("exchange: %w", err)
		}
		link.credits = len(link.conn.Inbox.Drain())
		invariant.Check(link.credits <= linkCredits, "compute: a link returned more credits than were spent")
	}
	link.credits--
	link.conn.Send(frame{Chunk: (*types.WireChunk)(chunk)})
	return nil
}

func (o *output) sendBarrier(watermarks types.Watermarks, behind bool) {
	for _, link := range o.links {
		link.conn.Send(frame{Watermarks: watermarks, Behind: behind})
	}
}
