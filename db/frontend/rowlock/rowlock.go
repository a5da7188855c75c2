// Package rowlock takes the row locks of one statement.
//
// A statement first runs on its snapshot with no locks, and so learns which rows it needs. It then asks
// the leader for all of those at once. If one of them has been written since the snapshot, as is usual
// after a wait, the statement runs again on a new snapshot while it holds them. If it then needs
// other rows, it trades the locks that it has for those.
package rowlock

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// starvedAfter is the number of stale runs after which a statement locks all the rows of its tables for the next.
const starvedAfter = 4

// ErrStale tells a statement to run again on a new snapshot. It holds its locks meanwhile.
var ErrStale = errors.New("a row was written between the statement's snapshot and its lock")

// Session waits for the leader's answer to a request for locks.
type Session interface {
	Lock(protocol.Lock) (*protocol.Reply, error)
}

// Statement is one statement's locks, which last over all its runs.
type Statement struct {
	// PlannedOn is the version of the committed catalog that the present run began with.
	PlannedOn uint64
	// Pinned says that the transaction keeps its snapshot, and with it its catalog.
	Pinned bool
	// Listed is the transaction's, and may reach MaxListed in each space.
	Listed    *Tally
	MaxListed int

	owner   *client.Locks
	session Session
	clauses []*Clause
	// held is what was last granted, under mark.
	held      []protocol.Wanted
	mark      uint64
	staleRuns int
	// unlisted has the sets of the present run that Describe has left unlisted. None of their keys was written
	// between the run's snapshot and grantedAt.
	unlisted  []unlistedKeys
	grantedAt state.Position
}

// New returns a statement that holds nothing.
func New(owner *client.Locks, session Session) *Statement {
	return &Statement{owner: owner, session: session}
}

// Restart forgets the keys of the last run, before another begins.
func (s *Statement) Restart() { s.unlisted = nil }

// Take waits for the locks of a run's writes and of its clauses. The run's snapshot is at readAt.
// It returns the keys that must stay unwritten until the transaction commits.
func (s *Statement) Take(ofWrites []protocol.Wanted, readAt state.Position) ([]client.Read, error) {
	var wanted []protocol.Wanted
	// askers has the clause behind each of the first locks.
	var askers []*Clause
	for _, c := range s.clauses {
		for _, w := range c.wanted() {
			wanted = append(wanted, w)
			askers = append(askers, c)
		}
	}
	wanted = append(wanted, ofWrites...)
	if s.holds(wanted) {
		return s.granted(wanted, readAt), nil
	}
	// Rows may keep arriving and changing under a wide statement, which would then never catch up.
	widen := s.staleRuns >= starvedAfter && !slices.ContainsFunc(wanted, func(w protocol.Wanted) bool { return w.NoWait })
	if widen {
		s.staleRuns = 0
		for i, w := range wanted {
			wanted[i].All = w.Space.Kind == protocol.RowLock
		}
	}
	lock := protocol.Lock{Mark: s.owner.Mark(), Replaces: s.mark, Wanted: wanted, ReadAt: readAt, Settle: widen}
	lock.PlannedOn = s.PlannedOn
	lock.Pinned = s.Pinned
	s.mark = lock.Mark
	s.held = nil
	reply, err := s.session.Lock(lock)
	if err != nil {
		return nil, err
	}
	if reply.Busy != nil {
		return nil, askers[reply.Busy.Wanted].refused(reply.Busy)
	}
	s.held = wanted
	s.grantedAt = reply.GrantedAt
	overtaken, err := s.meetsUnlisted(reply.Written)
	if err != nil {
		return nil, err
	}
	if reply.Stale || overtaken || widen {
		s.staleRuns++
		return nil, ErrStale
	}
	return s.granted(wanted, readAt), nil
}

// holds reports whether the last grant has all that is wanted, and is not one of whole tables.
func (s *Statement) holds(wanted []protocol.Wanted) bool {
	return !slices.ContainsFunc(s.held, func(held protocol.Wanted) bool { return held.All }) && Covers(s.held, wanted)
}

// Covers reports whether each wanted lock is part of one that was granted in the same mode.
func Covers(granted, wanted []protocol.Wanted) bool {
	for _, w := range wanted {
		covers := func(held protocol.Wanted) bool {
			return held.Space == w.Space && held.Mode == w.Mode && !w.Unlisted && isSubset(w.Keys, held.Keys)
		}
		if !slices.ContainsFunc(granted, covers) {
			return false
		}
	}
	return true
}

func isSubset(keys, sorted []uint64) bool {
	return !slices.ContainsFunc(keys, func(key uint64) bool {
		_, found := slices.BinarySearch(sorted, key)
		return !found
	})
}

// granted counts a run's locks. It returns their guarded rows, but for those whose mode lets others update them.
func (s *Statement) granted(wanted []protocol.Wanted, readAt state.Position) (reads []client.Read) {
	s.Listed.add(wanted)
	for _, w := range wanted {
		if w.Guarded && w.Space.Kind == protocol.RowLock && w.Mode != protocol.ForKeyShare {
			reads = append(reads, s.ReadOf(w.Rows(), readAt))
		}
	}
	return reads
}

// ReadOf returns the guard for some keys whose lock has been taken, by a run whose snapshot is at readAt.
func (s *Statement) ReadOf(keys protocol.Keys, readAt state.Position) client.Read {
	if keys.Unlisted {
		readAt = s.grantedAt
	}
	return client.Read{Keys: keys, At: readAt}
}
