package locks

import (
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
)

// A request for all of a table's rows needs a moment at which nobody holds any. Transactions that first lock
// something else pass those who wait, and if they overlap, that moment never comes. So they give way to it.

func (r *request) wantsAll() bool {
	return slices.ContainsFunc(r.Wanted, func(w protocol.Wanted) bool { return w.All })
}

// aheadOf returns those of some earlier requests that an owner may not pass.
func (t *Table) aheadOf(o *owner, earlier []*request) (ahead []*request) {
	if !o.holdsAny() {
		return earlier
	}
	for _, r := range earlier {
		if r.wantsAll() && t.movesWithout(r, o, map[*owner]bool{}) {
			ahead = append(ahead, r)
		}
	}
	return ahead
}

// movesWithout reports whether a request waits for holders, and all of those can go on while an owner waits.
func (t *Table) movesWithout(r *request, waiter *owner, seen map[*owner]bool) bool {
	blocked := false
	for _, w := range r.Wanted {
		for _, holder := range t.blockers(r.owner, w) {
			blocked = true
			if holder == waiter {
				return false
			}
			if holder.waiting == nil || seen[holder] {
				continue
			}
			seen[holder] = true
			if !t.movesWithout(holder.waiting, waiter, seen) {
				return false
			}
		}
	}
	return blocked
}
