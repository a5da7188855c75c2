package sim

import (
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

// A remote is the moods of an outside system: it restarts, stalls, and loses requests and replies.
// Each passes within seconds.
type remote struct {
	*world.World
	name                                string
	downUntil, stalledUntil, lossyUntil time.Duration
	// life counts restarts, each of which ends every connection.
	life int
}

// upsets is the activity that puts it in those moods.
func (r *remote) upsets() activity {
	return activity{"weather", 8 * time.Second, func(*client) error {
		until := r.Now() + r.Between(0, 2*time.Second)
		switch r.Rand.IntN(3) {
		case 0:
			r.Logf("%s restarts", r.name)
			r.downUntil = until
			r.life++
		case 1:
			r.Logf("%s stalls", r.name)
			r.stalledUntil = until
		default:
			r.Logf("%s loses requests and replies", r.name)
			r.lossyUntil = until
		}
		return nil
	}}
}

// A line is one connection to a remote.
type line struct {
	*remote
	env    env.Env
	cancel *env.Cancel
	opened int
}

func (r *remote) dial(e env.Env, cancel *env.Cancel) (*line, error) {
	l := &line{remote: r, env: e, cancel: cancel, opened: r.life}
	return l, l.call(func() error { return nil })
}

// call has the remote do some work. An error does not say whether it did.
func (l *line) call(work func() error) error {
	if err := l.travel(); err != nil {
		return err
	}
	refusal := work()
	if err := l.travel(); err != nil {
		return err
	}
	return refusal
}

func (l *line) travel() error {
	if err := env.Pause(l.env, l.cancel, max(l.stalledUntil-l.Now(), l.Between(0, 2*time.Millisecond))); err != nil {
		return err
	}
	if l.Now() < l.downUntil || l.Now() < l.lossyUntil && l.Chance(0.15) {
		l.opened = -1
	}
	return l.broken()
}

func (l *line) broken() error {
	if l.opened != l.life {
		return sqlerr.New(sqlerr.ConnectionFailure, "lost the connection to %s", l.name)
	}
	return nil
}
