package world

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

// shortReadRate is the chance that a read returns less than has arrived.
const shortReadRate = 0.05

// conn is one end of a connection.
type conn struct {
	network *Network
	node    *Node
	address address
	peer    *conn
	waiters waitList

	inbox    []segment // sent by the peer and not yet read
	buffered int
	// peerClosedAt and resetAt are when that news reaches this end, if the link is not cut.
	peerClosedAt, resetAt       time.Duration
	readDeadline, writeDeadline time.Duration
	writing, closed             bool
}

type segment struct {
	arrival time.Duration
	data    []byte
}

func newConn(n *Network, node *Node, at address) *conn {
	return &conn{
		network:       n,
		node:          node,
		address:       at,
		peerClosedAt:  never,
		resetAt:       never,
		readDeadline:  never,
		writeDeadline: never,
	}
}

// heard returns when the peer's news that is due at some time really arrives, which a cut link delays.
func (c *conn) heard(at time.Duration) time.Duration {
	if at == never {
		return never
	}
	return max(at, c.network.cutUntil[link{c.peer.node.name, c.node.name}])
}

func (c *conn) resetAfter(d time.Duration) {
	c.resetAt = min(c.resetAt, c.network.world.now+d)
	c.waiters.wakeAll()
}

// failure returns the error with which a read or write fails now, if it does.
func (c *conn) failure(op string, deadline time.Duration) error {
	switch now := c.network.world.now; {
	case c.closed:
		return opError(op, c.peer.address, net.ErrClosed)
	case deadline <= now:
		return opError(op, c.peer.address, os.ErrDeadlineExceeded)
	case c.heard(c.resetAt) <= now:
		return opError(op, c.peer.address, syscall.ECONNRESET)
	}
	return nil
}

func (c *conn) Read(p []byte) (int, error) {
	c.node.enterIO()
	for w := c.network.world; ; {
		if err := c.failure("read", c.readDeadline); err != nil || len(p) == 0 {
			return 0, err
		}
		next := c.heard(c.peerClosedAt)
		if len(c.inbox) > 0 {
			next = c.heard(c.inbox[0].arrival)
			if next <= w.now {
				return c.take(p), nil
			}
		} else if next <= w.now {
			return 0, io.EOF
		}
		c.waiters.wait(w, min(next, c.readDeadline, c.heard(c.resetAt)))
	}
}

// take moves bytes from the first segment of the inbox into p.
func (c *conn) take(p []byte) int {
	w, first := c.network.world, &c.inbox[0]
	if w.shared.Float64() < shortReadRate {
		p = p[:1+w.shared.IntN(min(len(p), len(first.data)))]
	}
	n := copy(p, first.data)
	first.data = first.data[n:]
	if len(first.data) == 0 {
		c.inbox = c.inbox[1:]
	}
	c.buffered -= n
	if c.peer.writing {
		c.peer.waiters.wakeAll()
	}
	return n
}

// Write sends all of p before any other Write sends anything, as Go's sockets do.
func (c *conn) Write(p []byte) (sent int, err error) {
	c.node.enterIO()
	w := c.network.world
	for c.writing {
		c.waiters.wait(w, never)
	}
	c.writing = true
	for waited := false; ; waited = true {
		if err = c.failure("write", c.writeDeadline); err == nil && c.heard(c.peerClosedAt) <= w.now {
			err = opError("write", c.peer.address, syscall.EPIPE)
		}
		if room := min(c.network.BufferBytes-c.peer.buffered, len(p)-sent); err == nil && room > 0 {
			c.send(p[sent:][:room])
			sent += room
		}
		if err != nil || sent == len(p) {
			c.writing = false
			if waited {
				c.waiters.wakeAll()
			}
			return sent, err
		}
		c.waiters.wait(w, min(c.writeDeadline, c.heard(c.resetAt), c.heard(c.peerClosedAt)))
	}
}

func (c *conn) send(data []byte) {
	w, peer := c.network.world, c.peer
	w.recordIO(string(c.address), data)
	peer.inbox = append(peer.inbox, segment{w.now + c.network.delay(), bytes.Clone(data)})
	peer.buffered += len(data)
	if len(peer.inbox) == 1 {
		peer.waiters.wakeAll()
	}
}

func (c *conn) Close() error {
	if c.closed {
		return opError("close", c.peer.address, net.ErrClosed)
	}
	n := c.network
	n.conns = slices.DeleteFunc(n.conns, func(other *conn) bool { return other == c })
	c.closed = true
	c.peer.peerClosedAt = n.world.now + n.delay()
	c.waiters.wakeAll()
	c.peer.waiters.wakeAll()
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.address }
func (c *conn) RemoteAddr() net.Addr { return c.peer.address }

func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadlines(t, &c.readDeadline) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadlines(t, &c.writeDeadline) }

func (c *conn) SetDeadline(t time.Time) error {
	return c.setDeadlines(t, &c.readDeadline, &c.writeDeadline)
}

func (c *conn) setDeadlines(t time.Time, deadlines ...*time.Duration) error {
	at := never
	if left := t.Sub(c.node.Now()); left > 0 {
		at = c.node.deadline(left)
	} else if !t.IsZero() {
		at = 0
	}
	for _, deadline := range deadlines {
		*deadline = at
	}
	c.waiters.wakeAll()
	return nil
}
