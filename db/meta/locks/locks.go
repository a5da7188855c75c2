// Package locks is the leader's table of row, table and advisory locks. It is kept only in memory, so
// a frontend's locks end with its session, and all of them with the term.
//
// A request is granted whole, or waits holding none of what it asks for. Requests are served in order
// of arrival, except that an owner that holds something waits only for other holders, and for a request
// for all of a table's rows that is sure to be granted without it. A place in the queue is therefore
// never part of a deadlock. The request that would close a cycle is refused.
//
// An owner whose row locks in one table outgrow maxHoldingBytes locks all of that table's rows instead.
package locks

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/sqlerr"
)

var (
	errDeadlock = sqlerr.New(sqlerr.DeadlockDetected, "deadlock detected").
			WithDetail("The session that holds this lock is waiting, perhaps through others, for one that this session holds.").
			WithHint("Run the transaction again.")
	errWithdrawn = sqlerr.New(sqlerr.QueryCanceled, "the request for a lock was withdrawn")
	errTooMany   = sqlerr.New(sqlerr.ProgramLimitExceeded, "a session may hold at most %d advisory locks", maxHoldingBytes/indexedKeyBytes)
)

// Answer is called once for a request, unless its session ends first. Both are nil if it was granted.
type Answer func(busy *protocol.Busy, err *sqlerr.Error)

// Table holds the locks. Its zero value is empty, and it belongs to one task.
type Table struct {
	owners map[ownerID]*owner
	// active lists the owners, oldest first.
	active   []*owner
	holdings map[protocol.LockSpace][]*holding
	// queue has the requests that wait, oldest first.
	queue []*request
	// freed says that one of them may now be granted.
	freed bool
}

type ownerID struct {
	session *term.Session
	number  uint64
}

// owner is a SQL session that holds a lock or waits for one.
type owner struct {
	id        ownerID
	processID uint32
	// grants end with the transaction, and lasting ones do not. Both are in the order of their marks.
	grants, lasting []*grant
	waiting         *request
}

func (o *owner) holdsAny() bool { return len(o.grants)+len(o.lasting) > 0 }

type request struct {
	protocol.Lock
	owner  *owner
	answer Answer
}

// Acquire grants a request, refuses it, or keeps it until Drive can grant it.
func (t *Table) Acquire(from *term.Session, lock protocol.Lock, answer Answer) {
	o := t.enrol(ownerID{from, lock.Owner})
	defer t.forgetIfIdle(o)
	o.processID = lock.ProcessID
	// An owner that trades one grant for another has had its wait in the queue.
	ahead := t.aheadOf(o, t.queue)
	if lock.Replaces != 0 {
		o.grants = t.releaseMarked(o.grants, lock.Replaces)
	}
	r := &request{Lock: lock, owner: o, answer: answer}
	if err := t.bound(r); err != nil {
		answer(nil, err)
		return
	}
	switch busy := t.busy(r); {
	case busy != nil:
		answer(busy, nil)
	case t.grantable(r, ahead):
		t.grant(r)
	case t.waitsFor(r, o, map[*owner]bool{}):
		answer(nil, errDeadlock)
	default:
		o.waiting = r
		t.queue = append(t.queue, r)
		// Someone who has given way to such a request may now be what it waits for.
		t.freed = t.freed || slices.ContainsFunc(t.queue, (*request).wantsAll)
	}
}

// Release undoes some of an owner's requests.
func (t *Table) Release(from *term.Session, unlock protocol.Unlock) {
	o := t.owners[ownerID{from, unlock.Owner}]
	if o == nil {
		return
	}
	if r := o.waiting; r != nil && (r.Mark == unlock.Mark || r.Mark > unlock.Mark && !unlock.Only) {
		t.withdraw(o)
		r.answer(nil, errWithdrawn)
	}
	if unlock.Only {
		o.grants = t.releaseMarked(o.grants, unlock.Mark)
		o.lasting = t.releaseMarked(o.lasting, unlock.Mark)
	} else {
		t.releaseFrom(o, unlock.Mark)
	}
	t.forgetIfIdle(o)
}

// Committed releases and returns the locks of a transaction, unless its owner has gone on to another since lastMark.
func (t *Table) Committed(from *term.Session, owner, lastMark uint64) (released []protocol.Wanted) {
	o := t.owners[ownerID{from, owner}]
	if o == nil || len(o.grants) == 0 || o.grants[0].mark > lastMark {
		return nil
	}
	released = make([]protocol.Wanted, len(o.grants))
	for i, g := range o.grants {
		released[i] = g.Wanted
	}
	t.releaseFrom(o, 0)
	t.forgetIfIdle(o)
	return released
}

// SessionLeft releases all that a frontend's owners hold, and forgets what they wait for.
func (t *Table) SessionLeft(s *term.Session) {
	for _, o := range slices.Clone(t.active) {
		if o.id.session != s {
			continue
		}
		t.withdraw(o)
		t.releaseFrom(o, 0)
		for _, g := range slices.Backward(o.lasting) {
			t.release(g)
		}
		o.lasting = nil
		t.forgetIfIdle(o)
	}
}

// Blocks reports whether an owner other than this one holds a lock that conflicts with another.
func (t *Table) Blocks(from *term.Session, owner uint64, w protocol.Wanted) bool {
	return len(t.blockers(t.owners[ownerID{from, owner}], w)) > 0
}

// Drive grants the waiting requests that nothing is in the way of any longer.
func (t *Table) Drive() {
	if !t.freed {
		return
	}
	t.freed = false
	var waiting []*request
	for _, r := range t.queue {
		switch busy := t.busy(r); {
		case busy != nil:
			r.answer(busy, nil)
		case t.grantable(r, t.aheadOf(r.owner, waiting)):
			t.grant(r)
		default:
			waiting = append(waiting, r)
			continue
		}
		r.owner.waiting = nil
		t.forgetIfIdle(r.owner)
	}
	t.queue = waiting
}

func (t *Table) enrol(id ownerID) *owner {
	if t.owners == nil {
		t.owners = map[ownerID]*owner{}
		t.holdings = map[protocol.LockSpace][]*holding{}
	}
	if t.owners[id] == nil {
		t.owners[id] = &owner{id: id}
		t.active = append(t.active, t.owners[id])
	}
	return t.owners[id]
}

func (t *Table) forgetIfIdle(o *owner) {
	if o.waiting == nil && !o.holdsAny() {
		delete(t.owners, o.id)
		t.active = without(t.active, o)
	}
}

// bound widens the row locks of a request that would take too much memory, and refuses other such locks.
func (t *Table) bound(r *request) *sqlerr.Error {
	r.Wanted = slices.Clone(r.Wanted)
	for i, w := range r.Wanted {
		size := sizeBytes(w)
		if h := t.holdingOf(r.owner, w.Space); h != nil {
			size += h.bytes
		}
		if size <= maxHoldingBytes {
			continue
		}
		if w.Space.Kind != protocol.RowLock {
			return errTooMany
		}
		r.Wanted[i].All = true
	}
	return nil
}

func (t *Table) holdingOf(o *owner, space protocol.LockSpace) *holding {
	for _, h := range t.holdings[space] {
		if h.owner == o {
			return h
		}
	}
	return nil
}

// blockers returns the other owners whose locks conflict with one.
func (t *Table) blockers(asker *owner, w protocol.Wanted) (owners []*owner) {
	for _, h := range t.holdings[w.Space] {
		if h.owner != asker && h.blocks(w) {
			owners = append(owners, h.owner)
		}
	}
	return owners
}

// busy returns what is in the way of the first lock that a request cannot have and will not wait for, or nil.
func (t *Table) busy(r *request) *protocol.Busy {
	for i, w := range r.Wanted {
		if !w.NoWait || len(t.blockers(r.owner, w)) == 0 {
			continue
		}
		busy := &protocol.Busy{Wanted: i}
		for _, h := range t.holdings[w.Space] {
			for _, g := range slices.Concat(h.indexed, h.listed) {
				if w.Space.Kind == protocol.RowLock && h.owner != r.owner && modesConflict(g.Mode, w.Mode) {
					busy.Keys = append(busy.Keys, g.Keys...)
					busy.All = busy.All || g.All
				}
			}
		}
		return busy
	}
	return nil
}

// grantable reports whether neither a holder nor one of the requests ahead is in the way of a request.
func (t *Table) grantable(r *request, ahead []*request) bool {
	for _, w := range r.Wanted {
		if len(t.blockers(r.owner, w)) > 0 {
			return false
		}
	}
	for _, w := range r.Wanted {
		collides := func(other protocol.Wanted) bool { return collide(w, other) }
		wants := func(other *request) bool { return slices.ContainsFunc(other.Wanted, collides) }
		if !w.NoWait && slices.ContainsFunc(ahead, wants) {
			return false
		}
	}
	return true
}

// waitsFor reports whether a request waits for an owner, directly or through other holders that wait.
func (t *Table) waitsFor(r *request, target *owner, seen map[*owner]bool) bool {
	for _, w := range r.Wanted {
		for _, holder := range t.blockers(r.owner, w) {
			if holder == target {
				return true
			}
			if holder.waiting == nil || seen[holder] {
				continue
			}
			seen[holder] = true
			if t.waitsFor(holder.waiting, target, seen) {
				return true
			}
		}
	}
	return false
}

func (t *Table) grant(r *request) {
	o := r.owner
	for _, w := range r.Wanted {
		h := t.holdingOf(o, w.Space)
		// An advisory lock may be released before a later one, so it cannot stand in for that.
		nested := w.Space.Kind != protocol.AdvisoryLock && w.Space.Kind != protocol.AdvisoryPairLock
		if h == nil {
			h = &holding{owner: o, counts: map[keyInMode]int{}}
			t.holdings[w.Space] = append(t.holdings[w.Space], h)
		} else if nested && h.covers(w) {
			continue
		}
		if w.All {
			w.Keys = nil
		}
		g := &grant{Wanted: w, mark: r.Mark, holding: h}
		h.add(g)
		if r.Lasting {
			o.lasting = append(o.lasting, g)
		} else {
			o.grants = append(o.grants, g)
		}
	}
	r.answer(nil, nil)
}

func (t *Table) withdraw(o *owner) {
	t.queue = without(t.queue, o.waiting)
	o.waiting = nil
	t.freed = true
}

// releaseFrom releases the locks of an owner's transaction from a mark on.
func (t *Table) releaseFrom(o *owner, mark uint64) {
	for n := len(o.grants); n > 0 && o.grants[n-1].mark >= mark; n-- {
		t.release(o.grants[n-1])
		o.grants = slices.Delete(o.grants, n-1, n)
	}
}

// releaseMarked releases the grants that have a mark, and returns the others.
func (t *Table) releaseMarked(grants []*grant, mark uint64) []*grant {
	from, _ := slices.BinarySearchFunc(grants, mark, func(g *grant, mark uint64) int { return cmp.Compare(g.mark, mark) })
	to := from
	for ; to < len(grants) && grants[to].mark == mark; to++ {
		t.release(grants[to])
	}
	return slices.Delete(grants, from, to)
}

func (t *Table) release(g *grant) {
	t.freed = true
	h := g.holding
	h.remove(g)
	if len(h.indexed)+len(h.listed) > 0 {
		return
	}
	t.holdings[g.Space] = without(t.holdings[g.Space], h)
	if len(t.holdings[g.Space]) == 0 {
		delete(t.holdings, g.Space)
	}
}
