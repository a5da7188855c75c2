package locks

import (
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
)

// Status lists the table and advisory locks that are held, and the locks of any kind that are waited for.
// Rows that are locked are too many to list.
func (t *Table) Status() (all []protocol.LockStatus) {
	for _, o := range t.active {
		// A lock that has been taken twice is listed once.
		listed := map[heldLock]bool{}
		for _, g := range slices.Concat(o.grants, o.lasting) {
			if g.Space.Kind == protocol.RowLock {
				continue
			}
			if lock := (heldLock{g.Space, keyInMode{g.Keys[0], g.Mode}}); !listed[lock] {
				listed[lock] = true
				all = append(all, protocol.LockStatus{ProcessID: o.processID, Space: g.Space, Mode: g.Mode, Key: g.Keys[0]})
			}
		}
		if o.waiting != nil {
			all = append(all, t.waitsOf(o.waiting)...)
		}
	}
	return all
}

type heldLock struct {
	space protocol.LockSpace
	keyInMode
}

// waitsOf returns the locks of a waiting request that a holder or an earlier request is in the way of.
func (t *Table) waitsOf(r *request) (waits []protocol.LockStatus) {
	for _, w := range r.Wanted {
		inTheWay := t.blockers(r.owner, w)
		for _, earlier := range t.aheadOf(r.owner, t.queue[:slices.Index(t.queue, r)]) {
			if AnyCollide(earlier.Wanted, []protocol.Wanted{w}) {
				inTheWay = append(inTheWay, earlier.owner)
			}
		}
		if len(inTheWay) == 0 {
			continue
		}
		wait := protocol.LockStatus{ProcessID: r.owner.processID, Space: w.Space, Mode: w.Mode, AskedMicros: r.AskedMicros}
		if w.Space.Kind != protocol.RowLock {
			wait.Key = w.Keys[0]
		}
		for _, other := range inTheWay {
			wait.BlockedBy = append(wait.BlockedBy, other.processID)
		}
		waits = append(waits, wait)
	}
	return waits
}
