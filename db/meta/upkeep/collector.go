package upkeep

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/storage"
)

const (
	sweepInterval = 3 * time.Second
	// meteredSweepInterval is for a store on which a listing costs more than the garbage that it finds.
	meteredSweepInterval = 20 * time.Second
	// While more than one object in busyGarbageShare is garbage, sweeps come sooner. They are still
	// waitPerListing times as far apart as a listing takes, and at least busySweepInterval.
	busyGarbageShare  = 8
	waitPerListing    = 50
	busySweepInterval = 200 * time.Millisecond
	// idleSweepInterval catches the uploads of dead sessions when nothing else changes.
	idleSweepInterval = 5 * time.Minute
	// reconnectGrace lets a previous leader's readers say what they hold before anything is deleted.
	reconnectGrace = 5 * time.Second
	// concurrentDeletes lets deletion keep up with uploads on a slow bucket.
	concurrentDeletes = 16
)

// Collector deletes data objects by mark and sweep. An object goes once no state that is
// current, proposed, held or pinned refers to it, and no session can still commit it.
//
// It does not keep the old states that readers hold. It bounds the log indexes between which each
// object was in use, and spares the object while anyone holds a state from between them.
type Collector struct {
	env    env.Env
	host   Host
	bucket storage.Bucket
	// metered says that each request costs money.
	metered bool

	sweeping  bool
	nextSweep time.Duration
	// listedAt is the log index when the last listing began, and seen is what it found.
	listedAt uint64
	seen     map[string]lifetime
	pins     []pin
	marks    []uploadMark
	// settled says that the last sweep left no garbage, no pin and no upload in doubt.
	settled bool
	// live has the objects that were in use at the last sweep, which was at sweptAt.
	live    map[string]bool
	sweptAt time.Duration
}

// A lifetime bounds the log indexes of the states that refer to an object. They are after born,
// and before died unless that is 0.
type lifetime struct{ born, died uint64 }

func (l lifetime) includes(index uint64) bool { return l.born < index && index < l.died }

// A listing is what the bucket held at the start of a sweep.
type listing struct {
	// index is the durable state's from before the listing began.
	index         uint64
	objects, pins []string
	took          time.Duration
	failed        bool
}

// NewCollector returns the collector of a new term.
func NewCollector(e env.Env, host Host, bucket storage.Bucket, metered bool) *Collector {
	return &Collector{env: e, host: host, bucket: bucket, metered: metered}
}

// BeginTerm puts off the first sweep until the readers of the last term have had time to connect.
func (c *Collector) BeginTerm() { c.nextSweep = c.env.Monotonic() + reconnectGrace }

// Drive starts a sweep if one is due. It is called in each turn of the loop.
func (c *Collector) Drive(runs Runs) {
	index := c.host.Durable().Index
	moment := c.nextSweep
	if c.settled && c.listedAt == index {
		moment += idleSweepInterval
	}
	if c.sweeping || !c.host.Due(moment) {
		return
	}
	if c.metered && c.unlikelyToFindGarbage(runs) {
		c.env.Probe("meta.sweep_skipped")
		c.nextSweep = c.host.Now() + meteredSweepInterval
		c.host.Due(c.nextSweep) // look again then
		return
	}
	c.sweeping = true
	c.host.Background("meta list objects", func() func() {
		listed := c.list(index)
		return func() { c.sweep(listed, runs) }
	})
}

// unlikelyToFindGarbage reports whether the same objects are in use as at a recent sweep that left nothing to do.
// That is so while all writes are small enough to be inline.
func (c *Collector) unlikelyToFindGarbage(runs Runs) bool {
	return c.settled && c.host.Now() < c.sweptAt+idleSweepInterval && maps.Equal(c.live, c.liveObjects(runs))
}

// list runs in the background. It lists the pins last, so that it sees any that was taken meanwhile.
func (c *Collector) list(index uint64) listing {
	began := c.env.Monotonic()
	objects, objectsErr := c.bucket.List(protocol.DataPrefix, "")
	took := c.env.Monotonic() - began
	if c.env.Fault("collection.stall_after_listing") {
		env.WaitAny(c.env, sweepInterval, c.host.Done())
	}
	pins, pinsErr := c.bucket.List(protocol.PinPrefix, "")
	return listing{index: index, objects: objects, pins: pins, took: took, failed: objectsErr != nil || pinsErr != nil}
}

// sweep deletes the garbage in a listing, and then sets the time of the next sweep.
func (c *Collector) sweep(listed listing, runs Runs) {
	var garbage []string
	interval := sweepInterval
	c.settled = !listed.failed
	if !listed.failed {
		expiredPins := c.notePins(listed.pins)
		c.live = c.liveObjects(runs)
		c.sweptAt = c.host.Now()
		objects, dead := c.findGarbage(listed.objects, c.live)
		garbage = append(expiredPins, objects...)
		c.listedAt = listed.index
		c.forgetMarks()
		if busyGarbageShare*dead > len(listed.objects) {
			interval = min(max(waitPerListing*listed.took, busySweepInterval), sweepInterval)
		}
	}
	if c.metered {
		interval = meteredSweepInterval
	}
	c.host.Background("meta delete objects", func() func() {
		c.deleteObjects(garbage)
		return func() {
			c.sweeping = false
			c.nextSweep = c.host.Now() + interval
		}
	})
}

// findGarbage returns the objects that can be deleted. Dead counts those, and the ones that only readers keep.
func (c *Collector) findGarbage(names []string, live map[string]bool) (garbage []string, dead int) {
	seen := make(map[string]lifetime, len(names))
	for _, name := range names {
		life, known := c.seen[name]
		if !known {
			life.born = c.bornAfter(name)
		}
		if !live[name] {
			c.settled = false
			if !c.mayYetCommit(name) {
				life.died = cmp.Or(life.died, c.host.Durable().Index)
				dead++
				if !c.held(life) {
					garbage = append(garbage, name)
				}
			}
		}
		seen[name] = life
	}
	c.seen = seen
	return garbage, dead
}

// liveObjects returns the objects that are committed or on their way into the log.
func (c *Collector) liveObjects(runs Runs) map[string]bool {
	live := map[string]bool{}
	mark := func(blob storage.Blob) { live[blob.Object] = true }
	for _, s := range append(c.host.InFlight(), c.host.Durable(), c.host.Head()) {
		s.Blobs(mark)
	}
	runs.ReportedBlobs(mark)
	delete(live, "") // inline data
	return live
}

// mayYetCommit reports whether an object is still its uploader's. A name that is not a session's,
// or that comes from a later term, is not this leader's to judge.
func (c *Collector) mayYetCommit(name string) bool {
	id, n, ok := protocol.ParseObjectName(name)
	if !ok || id.Term > c.host.Head().Leader.Term {
		return true
	}
	return slices.ContainsFunc(c.host.Sessions(), func(s *term.Session) bool {
		return s.ID == id && (n >= s.Heartbeat.NextUpload || slices.Contains(s.Heartbeat.Uploading, n))
	})
}

// held reports whether any session or backup may be reading a state from an object's lifetime.
func (c *Collector) held(life lifetime) bool {
	pinned := slices.ContainsFunc(c.pins, func(p pin) bool { return life.includes(p.index) })
	return pinned || slices.ContainsFunc(c.host.Sessions(), func(s *term.Session) bool {
		// A replica that is behind may yet take a hold on any state from its own on.
		behind := s.Heartbeat.Index < life.died
		return s.Role.ReadsState() && (behind || slices.ContainsFunc(s.Heartbeat.Held, life.includes))
	})
}

// deleteObjects runs in the background. The next sweep finds again whatever it fails to delete.
func (c *Collector) deleteObjects(names []string) {
	env.ForEach(c.env, "meta delete an object", concurrentDeletes, len(names), func(i int) {
		if c.host.Done().Err() != nil || c.env.Fault("collection.skip_object") {
			return
		}
		c.env.Probe("meta.collected")
		if err := c.bucket.Delete(names[i]); err != nil {
			c.env.Log().Warn("cannot delete an object", "object", names[i], "error", err)
		}
	})
}
