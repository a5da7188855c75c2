package transfertest

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"github.com/freshet-db/freshet/db/env"
)

// A recorder logs the calls of connections to the models, and makes them wait or fail as a transcript says.
type recorder struct {
	env env.Env

	// mu also guards the models' state.
	mu          sync.Mutex
	connections []*connection
	faults      map[string]fault
	gates       map[string]*env.Semaphore
}

// A fault is what goes wrong with one call.
type fault struct {
	// before is returned in place of the call's effect, and after once it has had it.
	before, after error
	panics        bool
}

// A connection keeps its own lines, so that the output does not depend on how tasks interleave.
type connection struct {
	calls  *recorder
	cancel *env.Cancel
	number int
	lines  []string
}

func newRecorder(e env.Env) *recorder {
	return &recorder{env: e, faults: map[string]fault{}, gates: map[string]*env.Semaphore{}}
}

func (r *recorder) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *recorder) plant(call string, f fault) { r.locked(func() { r.faults[call] = f }) }
func (r *recorder) hold(call string)           { r.locked(func() { r.gates[call] = new(env.Semaphore) }) }
func (r *recorder) admit(call string)          { r.locked(func() { r.gates[call].Release(1) }) }

func (r *recorder) release(call string) {
	r.locked(func() {
		r.gates[call].Release(len(r.connections))
		delete(r.gates, call)
	})
}

// open makes the call "open" on a new connection.
func (r *recorder) open(cancel *env.Cancel, detail string) (*connection, error) {
	c := &connection{calls: r, cancel: cancel}
	r.locked(func() {
		r.connections = append(r.connections, c)
		c.number = len(r.connections)
	})
	return c, c.call("open", detail, nil)
}

// take returns the calls since the last take, with a line for each connection that made any.
func (r *recorder) take() string {
	var out strings.Builder
	r.locked(func() {
		for _, c := range r.connections {
			if c.lines != nil {
				fmt.Fprintf(&out, "#%d %s\n", c.number, strings.Join(c.lines, ", "))
			}
			c.lines = nil
		}
	})
	return out.String()
}

// call logs a call and has its effect, which runs under the lock and may return an answer to show.
func (c *connection) call(name, detail string, effect func() (answer string, err error)) error {
	r := c.calls
	var gate *env.Semaphore
	r.locked(func() { gate = r.gates[name] })
	if gate != nil {
		if err := gate.Acquire(r.env, c.cancel); err != nil {
			return err
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	planted := r.faults[name]
	delete(r.faults, name)
	line := strings.TrimSpace(name + " " + detail)
	if planted.panics {
		c.lines = append(c.lines, line+" PANICS")
		panic("a planted panic")
	}
	err := planted.before
	if err == nil && effect != nil {
		var answer string
		answer, err = effect()
		if answer != "" {
			line += " = " + answer
		}
	}
	err = cmp.Or(err, planted.after)
	if err != nil {
		line += " FAILS"
	}
	c.lines = append(c.lines, line)
	return err
}

// Close implements the method of connector.Target and of connector.Upstream.
func (c *connection) Close() { c.calls.locked(func() { c.lines = append(c.lines, "close") }) }
