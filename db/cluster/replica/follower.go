// Package replica keeps a role's session with whichever meta node leads, and its replica of the
// durable state.
//
// The leader sends the whole state when a session begins, and then each log entry. Heartbeats tell it
// which states and uploads are still in use. That protection ends with the session.
package replica

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
)

const (
	heartbeatInterval = 500 * time.Millisecond
	// greetingTimeout is how long a meta node has to show that it is not frozen.
	greetingTimeout = 700 * time.Millisecond
	// maxDialFailures caps the backoff between attempts to find the leader.
	maxDialFailures = 5
	// failuresPerWarning is how many of those attempts fail for each line in the log.
	failuresPerWarning = 20
)

// Follower connects to the leader again and again until it is stopped.
type Follower struct {
	env       env.Env
	Replica   Replica
	endpoint  *rpc.Endpoint
	metas     []string
	identity  Identity
	hello     protocol.Hello
	connected atomic.Bool
}

// Handler is a role's part in one session. Its methods are called by one task and must not block.
type Handler interface {
	// Handle takes each message but the Welcome and the entries, which go to the replica first.
	Handle(message protocol.FromMeta)
	// End is called once the session has closed.
	End()
}

// A Worker is a Handler that runs actors.
type Worker interface {
	// Loads returns what they have done since the last call.
	Loads() []protocol.ActorLoad
}

// A Frontend is a Handler that serves SQL sessions.
type Frontend interface {
	Activities() []protocol.Activity
	Transients() []catalog.ID
}

// Identity is what a process tells the leader about itself.
type Identity struct {
	protocol.Process
	Usage func() protocol.Usage
	// CheckStore fails unless the process's bucket has the leader's marker.
	CheckStore func(marker string) error
}

// New returns a follower of the meta nodes at these addresses.
func New(e env.Env, endpoint *rpc.Endpoint, metas []string, role protocol.Role, identity Identity) *Follower {
	return &Follower{
		env:      e,
		Replica:  Replica{changed: new(env.Latch)},
		endpoint: endpoint,
		metas:    metas,
		hello:    protocol.Hello{Role: role, Address: endpoint.Address(), Process: identity.Process},
		identity: identity,
	}
}

// Endpoint returns the process's endpoint.
func (f *Follower) Endpoint() *rpc.Endpoint { return f.endpoint }

// Role returns what the follower does for the cluster.
func (f *Follower) Role() protocol.Role { return f.hello.Role }

// Connected reports whether there is a session.
func (f *Follower) Connected() bool { return f.connected.Load() }

// Run holds sessions until the token fires, calling begin for each.
func (f *Follower) Run(stop *env.Cancel, begin func(*Session) Handler) {
	failures := 0
	for attempt := 0; stop.Err() == nil; attempt++ {
		conn, welcome, err := f.connect(stop, f.metas[attempt%len(f.metas)])
		if err == nil {
			failures = 0
			f.runSession(stop, conn, welcome, begin)
			continue
		}
		failures++
		if failures%failuresPerWarning == 0 {
			f.env.Log().Warn("no meta leader yet", "role", f.hello.Role, "meta", f.metas, "error", err)
		}
		_ = env.Pause(f.env, stop, env.Backoff(f.env, min(failures, maxDialFailures))) // the loop checks for a stop
	}
}

// connect opens a session with a meta node, if that leads this process's store.
func (f *Follower) connect(stop *env.Cancel, address string) (*Conn, *protocol.Welcome, error) {
	conn, welcome, err := Greet(f.env, stop, f.endpoint, address, f.hello)
	if err != nil || welcome.Marker == "" {
		return conn, welcome, err
	}
	if err := f.identity.CheckStore(welcome.Marker); err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn, welcome, nil
}

// runSession serves one session to its end.
func (f *Follower) runSession(stop *env.Cancel, conn *Conn, welcome *protocol.Welcome, begin func(*Session) Handler) {
	if welcome.State != nil {
		welcomed := welcome.State.Apply() // a copy, with what the encoding leaves out derived again
		welcomed.OpenTransactions = welcome.OpenTransactions
		f.Replica.replace(welcomed)
	}
	session := &Session{ID: welcome.Session, Closed: conn.Closed, conn: conn}
	handler := begin(session)
	f.connected.Store(true)
	f.serve(stop, session, handler)
	f.connected.Store(false)
	conn.Close()
	handler.End()
	if stop.Err() == nil {
		f.env.Log().Warn("lost the meta leader", "role", f.hello.Role, "error", conn.Closed.Err())
	}
}

// Greet opens a session with a meta node, if that node leads. A node that runs but speaks another
// version gives an rpc.VersionError.
func Greet(e env.Env, stop *env.Cancel, endpoint *rpc.Endpoint, address string, hello protocol.Hello) (*Conn, *protocol.Welcome, error) {
	conn, err := protocol.Meta.Dial(endpoint, address)
	if err != nil {
		return nil, nil, err
	}
	conn.Send(protocol.ToMeta{Hello: &hello})
	// Once the node has shown that it runs, a large state may take any time to arrive.
	if env.WaitAny(e, greetingTimeout, conn.Heard, conn.Closed, stop) == 0 {
		env.WaitAny(e, env.Forever, &conn.Inbox, conn.Closed, stop)
	}
	if first, ok := conn.Inbox.Poll(); ok && first.Welcome != nil {
		return conn, first.Welcome, nil
	}
	cause := cmp.Or(conn.Closed.Err(), errors.New("it did not answer"))
	conn.Close()
	if _, otherVersion := errors.AsType[*rpc.VersionError](cause); otherVersion {
		return nil, nil, cause
	}
	return nil, nil, fmt.Errorf("%s does not lead, or has another --key-file: %w", address, cause)
}

// serve takes messages and sends heartbeats until the session ends or the token fires.
func (f *Follower) serve(stop *env.Cancel, session *Session, handler Handler) {
	conn := session.conn
	for nextBeat := time.Duration(0); ; {
		now := f.env.Monotonic()
		if now >= nextBeat {
			session.sendHeartbeat(f.heartbeat(handler))
			nextBeat = now + heartbeatInterval
		}
		const stopped, closed = 0, 2 // their positions below
		if woken := env.WaitAny(f.env, nextBeat-now, stop, &conn.Inbox, conn.Closed); woken == stopped || woken == closed {
			return
		}
		for _, message := range conn.Inbox.Drain() {
			if message.Entry != nil {
				f.Replica.apply(message.Entry)
			} else {
				handler.Handle(message)
			}
		}
	}
}

func (f *Follower) heartbeat(handler Handler) *protocol.Heartbeat {
	beat := f.Replica.heartbeat(f.env.Monotonic())
	beat.Usage = f.identity.Usage()
	if worker, ok := handler.(Worker); ok {
		beat.Actors = worker.Loads()
	}
	if frontend, ok := handler.(Frontend); ok {
		beat.Activities = frontend.Activities()
		beat.Transients = frontend.Transients()
	}
	return beat
}
