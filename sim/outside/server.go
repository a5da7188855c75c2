package outside

import (
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

// A Server is the part of an outside system that fails: it restarts, stalls, and loses requests and replies.
type Server struct {
	world                               *world.World
	name                                string
	downUntil, stalledUntil, lossyUntil time.Duration
	// restarts grows with each restart, which ends every connection.
	restarts int
}

// Disrupt makes the server restart, stall or lose messages, for up to two seconds.
func (r *Server) Disrupt() {
	until := r.world.Now() + r.world.Between(0, 2*time.Second)
	switch r.world.Rand.IntN(3) {
	case 0:
		r.world.Logf("%s restarts", r.name)
		r.downUntil = until
		r.restarts++
	case 1:
		r.world.Logf("%s stalls", r.name)
		r.stalledUntil = until
	default:
		r.world.Logf("%s loses requests and replies", r.name)
		r.lossyUntil = until
	}
}

// A connection is one client's link to a Server.
type connection struct {
	world  *world.World
	server *Server
	env    env.Env
	cancel *env.Cancel
	// restarts is the server's count when the connection was made, or -1 once it is closed.
	restarts int
}

func (r *Server) dial(e env.Env, cancel *env.Cancel) (*connection, error) {
	conn := &connection{world: r.world, server: r, env: e, cancel: cancel, restarts: r.restarts}
	return conn, conn.call(func() error { return nil })
}

// call has the server do some work. After an error, the caller cannot tell whether it did.
func (conn *connection) call(work func() error) error {
	if err := conn.travel(); err != nil {
		return err
	}
	refusal := work()
	if err := conn.travel(); err != nil {
		return err
	}
	return refusal
}

// travel carries a request or a reply one way. It waits out a stall, and may lose the connection.
func (conn *connection) travel() error {
	w, server := conn.world, conn.server
	delay := max(server.stalledUntil-w.Now(), w.Between(0, 2*time.Millisecond))
	if err := env.Pause(conn.env, conn.cancel, delay); err != nil {
		return err
	}
	if w.Now() < server.downUntil || w.Now() < server.lossyUntil && w.Chance(0.15) {
		conn.close()
	}
	return conn.broken()
}

// broken returns an error if the connection is closed, or the server has restarted since it was made.
func (conn *connection) broken() error {
	if conn.restarts != conn.server.restarts {
		return sqlerr.New(sqlerr.ConnectionFailure, "lost the connection to %s", conn.server.name)
	}
	return nil
}

func (conn *connection) close() { conn.restarts = -1 }
