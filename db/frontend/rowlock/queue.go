// Package rowlock queues the lone statements of one frontend that would otherwise keep conflicting.
// Only progress depends on it: meta finds the conflicts, whether or not a lock was held.
//
// A guarded write locks its first row until it has committed, so statements on one hot row run in
// order. A statement that keeps losing, as one over many rows may, locks its table instead. Every
// other write to the table waits for that lock before it commits. A statement holds one lock at most.
package rowlock

import (
	"errors"
	"sync"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/txn"
)

// Queue holds the locks of one frontend. It is safe for concurrent use, and its zero value is ready.
type Queue struct {
	mu sync.Mutex
	// locks has an entry for each key that is held or waited for.
	locks map[key]*lock
}

// key names a row or, if row is empty, a whole table.
type key struct {
	table catalog.ID
	row   string
}

type lock struct {
	mutex env.Mutex
	// users counts the holder and those who wait.
	users int
}

// acquire takes a lock, and reports whether anyone was ahead in its queue.
func (q *Queue) acquire(e env.Env, cancel *env.Cancel, k key) (waited bool, err error) {
	l, waited := q.join(k)
	if err = l.mutex.Lock(e, cancel); err != nil {
		q.leave(k)
	}
	return waited, err
}

func (q *Queue) release(k key) { q.leave(k).mutex.Unlock() }

// join counts one more user of a lock, and reports whether it had others.
func (q *Queue) join(k key) (l *lock, inUse bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.locks == nil {
		q.locks = map[key]*lock{}
	}
	l, inUse = q.locks[k]
	if !inUse {
		l = new(lock)
		q.locks[k] = l
	}
	l.users++
	return l, inUse
}

// leave counts one user fewer, and forgets a lock that has none.
func (q *Queue) leave(k key) *lock {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.locks[k]
	l.users--
	if l.users == 0 {
		delete(q.locks, k)
	}
	return l
}

func (q *Queue) inUse(k key) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.locks[k] != nil
}

// ErrStale tells a statement to work out its write again. It now holds a lock, but what it read
// before that has probably changed.
var ErrStale = errors.New("the write was worked out before its lock was held")

// Holder is one statement's hold on a lock, which lasts over all its attempts.
type Holder struct {
	queue *Queue
	holds bool
	held  key
}

// Holder returns a holder that has no lock yet.
func (q *Queue) Holder() Holder { return Holder{queue: q} }

// Admit returns nil when a write may be sent. It returns ErrStale if the write should be worked out
// again first. starved says that the statement has lost too often, and is to lock its whole table.
func (h *Holder) Admit(e env.Env, cancel *env.Cancel, w client.Write, starved bool) error {
	table := key{table: w.Table.ID}
	if w.Guarded && (!h.holds || starved && h.held != table) {
		wanted := table
		if !starved {
			// The leading byte tells a row with an empty key from the table.
			wanted.row = string(txn.AppendRowKey([]byte{0}, w.Table, w.Chunks[0], 0))
		}
		h.Release()
		waited, err := h.queue.acquire(e, cancel, wanted)
		if err != nil {
			return err
		}
		h.holds = true
		h.held = wanted
		if waited || starved {
			return ErrStale
		}
	}
	holdsTable := w.Guarded && starved
	if holdsTable || !h.queue.inUse(table) {
		return nil
	}
	// Let the statement that has locked the table commit first.
	if _, err := h.queue.acquire(e, cancel, table); err != nil {
		return err
	}
	h.queue.release(table)
	return nil
}

// Release gives up the lock, if one is held.
func (h *Holder) Release() {
	if h.holds {
		h.queue.release(h.held)
		h.holds = false
	}
}
