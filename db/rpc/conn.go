// Package rpc carries typed messages between roles, in order, over env's network.
//
// Between roles of one process a message passes by pointer, so it must not be changed once sent.
// A connection that breaks, or whose peer falls silent, closes for good: nothing is resent.
// Each connection between processes begins with a check that both speak the same Version.
package rpc

import (
	"errors"

	"github.com/freshet-db/freshet/db/env"
)

// ErrClosed is the cause of a connection that either side closed on purpose.
var ErrClosed = errors.New("connection closed")

// Conn sends messages of type Out and receives those of type In. It is safe for concurrent use.
type Conn[Out, In any] struct {
	// Inbox holds the messages that have arrived.
	Inbox env.Mailbox[In]
	// Closed fires when the connection ends.
	Closed *env.Cancel
	// Heard is set once the peer's process has shown that it runs. A successful Dial does not show
	// that, since the kernel accepts connections for a frozen process.
	Heard *env.Latch

	env   env.Env
	send  func(Out)
	local bool
}

// Send queues a message and never blocks; the protocol bounds how many are outstanding.
// A message sent on a closed connection is dropped.
func (c *Conn[Out, In]) Send(message Out) {
	if c.Closed.Err() == nil {
		c.send(message)
	}
}

// Receive blocks until a message arrives or the connection has closed with none left.
func (c *Conn[Out, In]) Receive() (In, error) { return c.Inbox.Take(c.env, c.Closed) }

// Close ends the connection. Messages still on their way may be lost.
func (c *Conn[Out, In]) Close() { c.Closed.Fire(ErrClosed) }

// Err returns why the connection has ended, or nil while it lasts.
func (c *Conn[Out, In]) Err() error { return c.Closed.Err() }

// Local reports whether the peer is in this process.
func (c *Conn[Out, In]) Local() bool { return c.local }

// localPair returns the two ends of a connection within one process.
func localPair[A, B any](e env.Env, closed *env.Cancel) (*Conn[A, B], *Conn[B, A]) {
	heard := new(env.Latch)
	heard.Set(struct{}{})
	near := &Conn[A, B]{Closed: closed, Heard: heard, env: e, local: true}
	far := &Conn[B, A]{Closed: closed, Heard: heard, env: e, local: true}
	near.send = far.Inbox.Put
	far.send = near.Inbox.Put
	return near, far
}
