package meta

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/storage"
)

const (
	sweepInterval = 3 * time.Second
	// While much of the store is garbage, sweeps come sooner, as far as listing it is cheap.
	busySweepInterval = 200 * time.Millisecond
	waitPerListing    = 50
	// idleSweepInterval catches the uploads of dead sessions when nothing else changes.
	idleSweepInterval = 5 * time.Minute
	// reconnectGrace lets a previous leader's readers say what they hold before anything is deleted.
	reconnectGrace = 5 * time.Second
)

// The collector deletes data objects by mark and sweep. An object goes once no state that is
// current, proposed or held refers to it, and no session can still commit it.
type collector struct {
	sweeping  bool
	nextSweep time.Duration
	// listedAt is the log index when the last listing began, and seen is what it found.
	listedAt uint64
	seen     map[string]lifetime
	// settled says that the last sweep left no garbage and no upload in doubt.
	settled bool
	// dead counts the objects that it found unused.
	dead int
	pins []pin
}

// A lifetime bounds the log indexes of the states that refer to an object: after born, and
// before died unless that is 0.
type lifetime struct{ born, died uint64 }

func (l *leader) sweepIfDue() {
	c := &l.collector
	moment := c.nextSweep
	if c.settled && c.listedAt == l.durable.Index {
		moment += idleSweepInterval
	}
	if c.sweeping || !l.due(moment) {
		return
	}
	c.sweeping = true
	index := l.durable.Index
	l.background("meta list objects", func() func() {
		began := l.env.Monotonic()
		names, err := l.bucket.List(protocol.DataPrefix, "")
		listing := l.env.Monotonic() - began
		if l.env.Fault("collection.stall_after_listing") {
			env.WaitAny(l.env, sweepInterval, &l.done)
		}
		pins, pinsErr := l.bucket.List(protocol.PinPrefix, "")
		return func() {
			var garbage []string
			c.dead = 0
			c.settled = err == nil && pinsErr == nil
			if c.settled {
				garbage = l.notePins(pins)
				garbage, c.listedAt = append(garbage, l.findGarbage(names)...), index
			}
			interval := sweepInterval
			if 8*c.dead > len(names) {
				interval = min(max(waitPerListing*listing, busySweepInterval), sweepInterval)
			}
			l.background("meta delete objects", func() func() {
				l.deleteObjects(garbage)
				return func() { c.sweeping, c.nextSweep = false, l.now+interval }
			})
		}
	})
}

func (l *leader) findGarbage(names []string) (garbage []string) {
	c := &l.collector
	live := l.liveObjects()
	seen := make(map[string]lifetime, len(names))
	for _, name := range names {
		life, known := c.seen[name]
		if !known {
			life.born = c.listedAt
		}
		if !live[name] {
			c.settled = false
			if !l.mayYetCommit(name) {
				if life.died == 0 {
					life.died = l.durable.Index
				}
				c.dead++
				if !l.held(life) {
					garbage = append(garbage, name)
				}
			}
		}
		seen[name] = life
	}
	c.seen = seen
	return garbage
}

func (l *leader) liveObjects() map[string]bool {
	live := map[string]bool{}
	mark := func(blob storage.Blob) { live[blob.Object] = true }
	for _, s := range []*state.State{l.durable, l.journal.inFlight, l.head} {
		if s != nil {
			s.Blobs(mark)
		}
	}
	for _, r := range l.runs.all {
		r.reportedBlobs(mark)
	}
	return live
}

// mayYetCommit reports whether an object is still its uploader's, or is not ours to judge.
func (l *leader) mayYetCommit(name string) bool {
	id, n, ok := protocol.ParseObjectName(name)
	if !ok || id.Term > l.head.Leader.Term {
		return true
	}
	return slices.ContainsFunc(l.sessions.all, func(s *session) bool {
		return s.id == id && (n >= s.beat.NextUpload || slices.Contains(s.beat.Uploading, n))
	})
}

// held reports whether any session or backup may be reading a state from an object's lifetime.
func (l *leader) held(life lifetime) bool {
	within := func(index uint64) bool { return life.born < index && index < life.died }
	pinned := slices.ContainsFunc(l.collector.pins, func(p pin) bool { return within(p.index) })
	return pinned || slices.ContainsFunc(l.sessions.all, func(s *session) bool {
		return s.Role.ReadsState() && (s.beat.Index < life.died || slices.ContainsFunc(s.beat.Held, within))
	})
}

// deleteObjects runs in the background. The next sweep finds again whatever it fails to delete.
func (l *leader) deleteObjects(names []string) {
	for _, name := range names {
		if l.done.Err() != nil {
			break
		}
		if l.env.Fault("collection.skip_object") {
			continue
		}
		l.env.Probe("meta.collected")
		if err := l.bucket.Delete(name); err != nil {
			l.env.Log().Warn("cannot delete an object", "object", name, "error", err)
		}
	}
}
