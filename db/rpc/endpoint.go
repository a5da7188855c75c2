package rpc

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

const acceptRetry = 50 * time.Millisecond

// Service names a protocol whose clients send Request messages and whose server sends Reply ones.
type Service[Request, Reply any] string

// Endpoint is one process's address and the services that it offers there.
type Endpoint struct {
	env     env.Env
	address string
	stop    env.Cancel
	tasks   env.Group

	mu sync.Mutex
	// local holds each service's func(*Conn[Reply, Request]), for clients in this process.
	local map[string]any
	// remote serves the clients in other processes, and unversioned those of the first release.
	remote, unversioned map[string]func(*wire)

	refusals refusalLog
}

// NewEndpoint listens on an address. With an empty one it serves only its own process.
func NewEndpoint(e env.Env, address string) (*Endpoint, error) {
	ep := &Endpoint{env: e, local: map[string]any{}, remote: map[string]func(*wire){}, unversioned: map[string]func(*wire){}}
	if address == "" {
		return ep, nil
	}
	listener, err := e.Listen(address)
	if err != nil {
		return nil, err
	}
	ep.address = listener.Addr().String()
	ep.tasks.Go(e, "rpc accept", func() { ep.accept(listener) })
	ep.tasks.Go(e, "rpc close listener", func() {
		env.WaitAny(e, env.Forever, &ep.stop)
		_ = listener.Close() // ends accept; there is nothing to lose
	})
	return ep, nil
}

// Address is where other processes reach this one.
func (ep *Endpoint) Address() string { return ep.address }

// Close ends every connection, and waits for the handlers to return.
func (ep *Endpoint) Close() {
	ep.stop.Fire(ErrClosed)
	ep.tasks.Wait(ep.env)
}

// Handle runs the handler in a task of its own for each client. The handler closes the connection,
// or hands it on.
func (s Service[Request, Reply]) Handle(ep *Endpoint, handler func(*Conn[Reply, Request])) {
	ep.mu.Lock()
	defer ep.mu.Unlock()
	ep.local[string(s)] = handler
	ep.remote[string(s)] = s.acceptor(handler)
}

// HandleUnversioned is Handle for clients of the first release, which are otherwise dropped.
// They are logged as refused all the same, so the handler should only keep them from doing harm.
func (s Service[Request, Reply]) HandleUnversioned(ep *Endpoint, handler func(*Conn[Reply, Request])) {
	ep.mu.Lock()
	defer ep.mu.Unlock()
	ep.unversioned[string(s)] = s.acceptor(handler)
}

func (Service[Request, Reply]) acceptor(handler func(*Conn[Reply, Request])) func(*wire) {
	return func(w *wire) {
		conn := newConn[Reply, Request](w)
		w.goUntilClosed("rpc read", func() error { return conn.readMessages(w) })
		handler(conn)
	}
}

// Dial connects to the service at an address. It does not wait for the handshake: if the peer speaks
// another Version, the connection closes with a VersionError, and no message has been sent.
func (s Service[Request, Reply]) Dial(ep *Endpoint, address string) (*Conn[Request, Reply], error) {
	if address == ep.address {
		return s.dialLocal(ep)
	}
	raw, err := ep.env.Dial(address)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", s, err)
	}
	w := ep.newWire(raw)
	w.outbox.Put([]byte(s))
	conn := newConn[Request, Reply](w)
	w.goUntilClosed("rpc read", func() error {
		if err := w.greetServer(); err != nil {
			return err
		}
		w.goUntilClosed("rpc write", w.writeFrames)
		return conn.readMessages(w)
	})
	return conn, nil
}

func (s Service[Request, Reply]) dialLocal(ep *Endpoint) (*Conn[Request, Reply], error) {
	ep.mu.Lock()
	handler, ok := ep.local[string(s)].(func(*Conn[Reply, Request]))
	ep.mu.Unlock()
	if !ok {
		return nil, fmt.Errorf("dial %s: this process does not offer it", s)
	}
	client, server := localPair[Request, Reply](ep.env, ep.stop.Child())
	ep.tasks.Go(ep.env, "serve "+string(s), func() { handler(server) })
	return client, nil
}

func (ep *Endpoint) accept(listener net.Listener) {
	for ep.stop.Err() == nil {
		raw, err := listener.Accept()
		if err != nil {
			_ = env.Pause(ep.env, &ep.stop, acceptRetry) // the loop checks for a stop
			continue
		}
		ep.tasks.Go(ep.env, "rpc serve", func() { ep.serve(ep.newWire(raw)) })
	}
}

// serve shakes hands, and then gives a connection to the service that its first frame names.
func (ep *Endpoint) serve(w *wire) {
	services := ep.remote
	if err := w.greetClient(); err != nil {
		mismatch, ok := errors.AsType[*VersionError](err)
		if !ok || mismatch.PeerVersion != unversioned {
			w.closed.Fire(err)
			return
		}
		services = ep.unversioned
	}
	w.goUntilClosed("rpc write", w.writeFrames)
	name, err := w.readFrame(maxServiceNameBytes)
	ep.mu.Lock()
	acceptor := services[string(name)]
	ep.mu.Unlock()
	if err != nil || acceptor == nil {
		w.closed.Fire(ErrClosed)
		return
	}
	acceptor(w)
}
