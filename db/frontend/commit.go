package frontend

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	// starvedAfter is the number of conflicts after which a statement holds back the table's other writers.
	starvedAfter = 3
	// maxDoublings keeps the pause between attempts short, since the table's writers share it.
	maxDoublings = 3
)

var errQueued = errors.New("waited for a turn")

// computeWrites works out a statement's writes, and says which snapshot the guarded ones read.
type computeWrites func(*scope) (writes []client.Write, basis *snapshot, err error)

// write buffers a statement's writes or, if it is alone in its transaction, commits them.
func (s *Session) write(lone bool, compute computeWrites) error {
	if lone {
		return s.writeAlone(compute)
	}
	return s.inScope(func(sc *scope) error {
		writes, basis, err := compute(sc)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(writes, func(w client.Write) bool { return w.Guarded }) {
			s.txn.basis = s.txn.older(s.txn.basis, basis)
		}
		return s.txn.add(writes)
	})
}

// older returns the one of two snapshots that was pinned first. The first may be nil.
func (t *transaction) older(a, b *snapshot) *snapshot {
	if a == nil || slices.Index(t.snapshots, b) < slices.Index(t.snapshots, a) {
		return b
	}
	return a
}

// writeAlone runs a statement until it commits without a conflict.
func (s *Session) writeAlone(compute computeWrites) error {
	place := place{session: s}
	defer place.leave()
	var writes []client.Write
	for conflicts := 0; ; {
		err := s.inLatestScope(func(sc *scope) (err error) {
			var basis *snapshot
			writes, basis, err = compute(sc)
			if err != nil || len(writes) == 0 {
				return err
			}
			if err := place.take(writes[0], conflicts >= starvedAfter); err != nil {
				return err
			}
			return s.commitWrites(basis, writes)
		})
		switch {
		case err == nil:
			place.leave()
			s.flushImplicitly(writes)
			return nil
		case sqlerr.Is(err, sqlerr.SerializationFailure):
			s.env.Probe("frontend: a lone statement retries")
			conflicts++
			if err := s.backOff(conflicts); err != nil {
				return err
			}
		case !errors.Is(err, errQueued):
			return err
		}
	}
}

// backOff parts writers that turns cannot order, such as those of other frontends.
func (s *Session) backOff(conflicts int) error {
	if conflicts == 1 {
		return s.cancel.Err()
	}
	return env.Pause(s.env, s.cancel, env.Backoff(s.env, min(conflicts-2, maxDoublings)))
}

func (s *Session) commitWrites(basis *snapshot, writes []client.Write) error {
	switch {
	case len(writes) == 0:
		return nil
	case s.cancel.Err() != nil:
		return s.cancel.Err()
	case !slices.ContainsFunc(writes, func(w client.Write) bool { return w.Guarded }):
		return s.cluster.Commit(s.cancel, 0, writes)
	}
	return s.cluster.Commit(s.cancel, basis.ReadAt(), writes)
}

// flushImplicitly waits for views to show committed writes, if the session asks for that.
// The writes stand whatever becomes of the wait, so a failure is only a warning.
func (s *Session) flushImplicitly(writes []client.Write) {
	if len(writes) == 0 || !s.settings.is(settings.ImplicitFlush) {
		return
	}
	var tables []catalog.ID
	for _, w := range writes {
		if !slices.Contains(tables, w.Table.ID) {
			tables = append(tables, w.Table.ID)
		}
	}
	if err := s.cluster.Flush(s.cancel, s.settings.database, tables); err != nil {
		s.warn(sqlerr.New(sqlerr.Warning, "stopped waiting for views: %v", err).
			WithDetail("The write has committed, but some views may not show it yet."))
	}
}
