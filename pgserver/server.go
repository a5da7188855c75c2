// Package pgserver speaks version 3 of PostgreSQL's protocol to clients, on behalf of a frontend.
//
// A connection has two tasks. One only reads, so that a client that goes away cancels its
// statement; the other runs the session and writes. There are no passwords, so only clients on
// the same machine are let in.
package pgserver

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	maxMessageBytes = 128 << 20
	maxConnections  = 2000
	startupTimeout  = time.Minute
	// shutdownGrace is how long a client that does not read can hold up a shutdown.
	shutdownGrace = time.Second
	acceptRetry   = 50 * time.Millisecond
)

var (
	errShutdown = sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command")
	errCanceled = sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to user request")
	errGone     = sqlerr.New(sqlerr.ConnectionFailure, "connection to client lost")
)

type server struct {
	env      env.Env
	frontend *frontend.Frontend
	closing  env.Cancel
	tasks    env.Group

	mu          sync.Mutex
	lastID      uint32
	connections map[uint32]*connection
}

// Serve accepts connections until stop fires. It then closes the listener, ends every
// connection with 57P01, and returns once they are gone.
func Serve(e env.Env, stop *env.Cancel, l net.Listener, f *frontend.Frontend) {
	// Frontends count from far apart, so that an id names one session in the cluster.
	s := &server{env: e, frontend: f, lastID: uint32(e.Random() % (1 << 31)), connections: map[uint32]*connection{}}
	var accepting env.Group
	accepting.Go(e, "pgserver accept", func() { s.accept(l) })
	env.WaitAny(e, env.Forever, stop)
	s.closing.Fire(errShutdown)
	_ = l.Close()
	accepting.Wait(e)
	if env.WaitAny(e, shutdownGrace, &s.tasks) == env.TimedOut {
		for _, c := range s.open() {
			_ = c.socket.Close()
		}
		s.tasks.Wait(e)
	}
}

func (s *server) accept(l net.Listener) {
	for s.closing.Err() == nil {
		socket, err := l.Accept()
		switch {
		case err == nil:
			c := s.register(socket)
			s.tasks.Go(s.env, "pgserver read", func() { c.in.fill(socket) })
			s.tasks.Go(s.env, "pgserver session", c.serve)
		case errors.Is(err, net.ErrClosed) || s.closing.Err() != nil:
			return
		default:
			s.env.Log().Warn("cannot accept a SQL connection", "error", err)
			env.WaitAny(s.env, acceptRetry, &s.closing)
		}
	}
}

func (s *server) register(socket net.Conn) *connection {
	c := newConnection(s, socket)
	c.secret = binary.BigEndian.AppendUint32(nil, uint32(s.env.Random()))
	s.mu.Lock()
	defer s.mu.Unlock()
	for c.id == 0 || s.connections[c.id] != nil {
		s.lastID = (s.lastID + 1) % (1 << 31)
		c.id = s.lastID
	}
	c.overLimit = len(s.connections) >= maxConnections
	s.connections[c.id] = c
	return c
}

func (s *server) forget(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c.id)
}

func (s *server) open() []*connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []*connection
	for _, id := range slices.Sorted(maps.Keys(s.connections)) {
		all = append(all, s.connections[id])
	}
	return all
}

// cancel interrupts what a connection is doing, if the secret is its own.
func (s *server) cancel(id uint32, secret []byte) {
	s.mu.Lock()
	c := s.connections[id]
	s.mu.Unlock()
	if c != nil && bytes.Equal(c.secret, secret) {
		c.interrupt(false)
	}
}

// interrupt cancels the connection's request, or ends the connection. Any task may call it.
func (c *connection) interrupt(terminate bool) {
	if terminate {
		c.alive.Fire(errShutdown)
	} else if request := c.request.Load(); request != nil {
		request.Fire(errCanceled)
	}
}
