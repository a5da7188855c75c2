package world

import (
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	dialTimeout   = 2 * time.Second
	firstFreePort = 40000
)

// Network carries reliable, ordered byte streams between nodes, as TCP does. Addresses are
// "host:port", and are matched as written.
type Network struct {
	// Latency is the longest usual one-way delay. SlowRate is the chance of a hundred times that.
	Latency  time.Duration
	SlowRate float64
	// BufferBytes is how much a writer may be ahead of its reader.
	BufferBytes int

	world     *World
	listeners []*listener
	conns     []*conn // the open ends
	cutUntil  map[link]time.Duration
	ports     int
}

// link is the direction from one machine to another.
type link struct{ from, to string }

func newNetwork(w *World) *Network {
	return &Network{Latency: 500 * time.Microsecond, BufferBytes: 64 << 10, world: w, cutUntil: map[link]time.Duration{}}
}

// Cut holds back for d whatever one machine sends to another. A machine cut from BucketName
// cannot reach the bucket.
func (n *Network) Cut(from, to string, d time.Duration) {
	l := link{from, to}
	n.cutUntil[l] = max(n.cutUntil[l], n.world.now+d)
}

// Partition cuts both directions between two machines.
func (n *Network) Partition(a, b string, d time.Duration) {
	n.Cut(a, b, d)
	n.Cut(b, a, d)
}

// Heal ends every cut.
func (n *Network) Heal() {
	clear(n.cutUntil)
	for _, c := range n.conns {
		c.waiters.wakeAll()
	}
}

// ResetOne breaks a random connection, and returns its description, or "" if there is none.
func (n *Network) ResetOne() string {
	if len(n.conns) == 0 {
		return ""
	}
	c := n.conns[n.world.Rand.IntN(len(n.conns))]
	c.resetAfter(n.delay())
	c.peer.resetAfter(n.delay())
	return c.node.name + " to " + c.peer.node.name
}

func (n *Network) delay() time.Duration { return n.world.delay(n.Latency, n.SlowRate) }

// drop takes a killed node off the network.
func (n *Network) drop(node *Node, silence time.Duration) {
	n.listeners = slices.DeleteFunc(n.listeners, func(l *listener) bool { return l.node == node })
	n.conns = slices.DeleteFunc(n.conns, func(c *conn) bool {
		if c.node == node {
			c.peer.resetAfter(silence + n.delay())
		}
		return c.node == node
	})
}

func (n *Network) find(at address) *listener {
	if i := slices.IndexFunc(n.listeners, func(l *listener) bool { return l.address == at }); i >= 0 {
		return n.listeners[i]
	}
	return nil
}

func (n *Network) freeAddress(host string) address {
	n.ports++
	return address(net.JoinHostPort(host, strconv.Itoa(firstFreePort+n.ports)))
}

func (n *Network) listen(node *Node, text string) (net.Listener, error) {
	node.enterIO()
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return nil, err
	}
	l := &listener{network: n, node: node, address: address(text)}
	if port == "0" {
		l.address = n.freeAddress(host)
	}
	if n.find(l.address) != nil {
		return nil, opError("listen", l.address, syscall.EADDRINUSE)
	}
	n.listeners = append(n.listeners, l)
	return l, nil
}

func (n *Network) dial(node *Node, text string) (net.Conn, error) {
	node.enterIO()
	w, to := n.world, address(text)
	w.recordIO(text, nil)
	w.sleep(n.delay() + n.delay())
	l := n.find(to)
	if l == nil {
		return nil, opError("dial", to, syscall.ECONNREFUSED)
	}
	if max(n.cutUntil[link{node.name, l.node.name}], n.cutUntil[link{l.node.name, node.name}]) > w.now {
		w.sleep(dialTimeout)
		return nil, opError("dial", to, os.ErrDeadlineExceeded)
	}
	near := newConn(n, node, n.freeAddress(node.name))
	far := newConn(n, l.node, to)
	near.peer, far.peer = far, near
	n.conns = append(n.conns, near, far)
	l.backlog = append(l.backlog, far)
	l.waiters.wakeAll()
	return near, nil
}

type listener struct {
	network *Network
	node    *Node
	address address
	backlog []*conn
	waiters waitList
	closed  bool
}

func (l *listener) Accept() (net.Conn, error) {
	for l.node.enterIO(); !l.closed; l.waiters.wait(l.network.world, never) {
		if len(l.backlog) > 0 {
			c := l.backlog[0]
			l.backlog = l.backlog[1:]
			return c, nil
		}
	}
	return nil, opError("accept", l.address, net.ErrClosed)
}

func (l *listener) Close() error {
	if l.closed {
		return opError("close", l.address, net.ErrClosed)
	}
	l.closed = true
	l.network.listeners = slices.DeleteFunc(l.network.listeners, func(other *listener) bool { return other == l })
	for _, c := range l.backlog {
		_ = c.Close() // it was open
	}
	l.waiters.wakeAll()
	return nil
}

func (l *listener) Addr() net.Addr { return l.address }

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

func opError(op string, at address, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Addr: at, Err: err}
}
