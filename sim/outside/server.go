package outside

import (
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

// A remote is the moods of an outside system: it restarts, stalls, and loses requests and replies.
// Each passes within seconds.
type Server struct {
	world                               *world.World
	name                                string
	downUntil, stalledUntil, lossyUntil time.Duration
	// restarts counts restarts, each of which ends every connection.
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

// A line is one connection to a remote.
type connection struct {
	server   *Server
	env      env.Env
	cancel   *env.Cancel
	restarts int
}

func (r *Server) dial(e env.Env, cancel *env.Cancel) (*connection, error) {
	l := &connection{server: r, env: e, cancel: cancel, restarts: r.restarts}
	return l, l.call(func() error { return nil })
}

// call has the remote do some work. An error does not say whether it did.
func (l *connection) call(work func() error) error {
	if err := l.travel(); err != nil {
		return err
	}
	refusal := work()
	if err := l.travel(); err != nil {
		return err
	}
	return refusal
}

func (l *connection) travel() error {
	if err := env.Pause(l.env, l.cancel, max(l.server.stalledUntil-l.server.world.Now(), l.server.world.Between(0, 2*time.Millisecond))); err != nil {
		return err
	}
	if l.server.world.Now() < l.server.downUntil || l.server.world.Now() < l.server.lossyUntil && l.server.world.Chance(0.15) {
		l.restarts = -1
	}
	return l.broken()
}

func (l *connection) broken() error {
	if l.restarts != l.server.restarts {
		return sqlerr.New(sqlerr.ConnectionFailure, "lost the connection to %s", l.server.name)
	}
	return nil
}
