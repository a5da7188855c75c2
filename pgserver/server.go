// Package pgserver speaks version 3 of PostgreSQL's protocol to clients, on behalf of a frontend. It knows
// nothing of the other roles: package process starts those.
//
// A connection has three tasks. One runs the session. One reads the socket while the session is busy, so that
// a client that goes away cancels its statement. One closes the socket if the client is too slow to log in or
// to leave.
package pgserver

import (
	"cmp"
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	maxMessageBytes = 128 << 20
	// maxLoginMessageBytes bounds the messages of a client that has not logged in.
	maxLoginMessageBytes  = 8 << 10
	defaultMaxConnections = 5000
	// maxRefusals is how many connections beyond the limit may be in the course of being told so. Any more are
	// closed without a word.
	maxRefusals         = 256
	defaultLoginTimeout = 30 * time.Second
	// closeGrace is how long a client that does not read can hold up the end of its connection.
	closeGrace  = time.Second
	acceptRetry = 50 * time.Millisecond
)

var (
	errShutdown     = sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command")
	errCanceled     = sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to user request")
	errLoginTimeout = sqlerr.New(sqlerr.QueryCanceled, "canceling authentication due to timeout")
	errGone         = sqlerr.New(sqlerr.ConnectionFailure, "connection to client lost")
)

// Options says how clients get in. Limits left at zero take their defaults.
type Options struct {
	// TLS, if set, is offered to every client and required of those on other machines.
	TLS            *tls.Config
	MaxConnections int
	LoginTimeout   time.Duration
}

type server struct {
	Options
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
func Serve(e env.Env, stop *env.Cancel, l net.Listener, f *frontend.Frontend, o Options) {
	o.MaxConnections = cmp.Or(o.MaxConnections, defaultMaxConnections)
	o.LoginTimeout = cmp.Or(o.LoginTimeout, defaultLoginTimeout)
	// Each frontend starts its ids at random, so that two sessions in a cluster are unlikely to share one.
	s := &server{
		Options:     o,
		env:         e,
		frontend:    f,
		lastID:      uint32(e.Random() % (1 << 31)),
		connections: map[uint32]*connection{},
	}
	var accepting env.Group
	accepting.Go(e, "pgserver accept", func() { s.accept(l) })
	env.WaitAny(e, env.Forever, stop)
	s.closing.Fire(errShutdown)
	_ = l.Close()
	accepting.Wait(e)
	s.tasks.Wait(e)
}

func (s *server) accept(l net.Listener) {
	for s.closing.Err() == nil {
		socket, err := l.Accept()
		switch {
		case err == nil:
			if c := s.register(socket); c != nil {
				s.tasks.Go(s.env, "pgserver watch", c.watch)
				s.tasks.Go(s.env, "pgserver session", c.serve)
			} else {
				_ = socket.Close()
			}
		case errors.Is(err, net.ErrClosed) || s.closing.Err() != nil:
			return
		default:
			s.env.Log().Warn("cannot accept a SQL connection", "error", err)
			env.WaitAny(s.env, acceptRetry, &s.closing)
		}
	}
}

// register gives a new connection its id and its cancel key. It returns nil if there is no room even to refuse
// it.
func (s *server) register(socket net.Conn) *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.connections) >= s.MaxConnections+maxRefusals {
		return nil
	}
	c := newConnection(s, socket)
	c.secret = binary.BigEndian.AppendUint32(nil, uint32(s.env.Random()))
	for c.id == 0 || s.connections[c.id] != nil {
		s.lastID = (s.lastID + 1) % (1 << 31)
		c.id = s.lastID
	}
	c.overLimit = len(s.connections) >= s.MaxConnections
	s.connections[c.id] = c
	return c
}

func (s *server) forget(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c.id)
}

// cancel interrupts what a connection is doing, if the secret is its own.
func (s *server) cancel(id uint32, secret []byte) {
	s.mu.Lock()
	c := s.connections[id]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.secret, secret) == 1 {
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
