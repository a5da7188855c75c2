package journal

import (
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

const (
	// leaseLength is how long the leader answers reads after it last knew that it was not fenced.
	leaseLength = 400 * time.Millisecond
	// leaseWait is how long a successor writes nothing. The margin covers the drift of both clocks.
	leaseWait = leaseLength + leaseLength/20
	// On a metered store the lease is kept for leaseKeptFor after a statement, so that the next need not
	// wait for a renewal. That takes three reads a second, and a dozen cost as much as one entry.
	leaseKeptFor = 10 * time.Second
)

// Lease is the time during which no other leader can acknowledge anything, so that this one may
// answer reads from memory. It is safe for concurrent use. The zero value is not held.
type Lease struct {
	// until is the monotonic time at which it ends.
	until atomic.Int64
}

// Held reports whether the lease still runs.
func (l *Lease) Held(e env.Env) bool { return e.Monotonic() < l.end() }

// Revoke ends the lease now.
func (l *Lease) Revoke() { l.until.Store(0) }

func (l *Lease) end() time.Duration { return time.Duration(l.until.Load()) }

func (l *Lease) extendTo(moment time.Duration) { l.until.Store(int64(max(moment, l.end()))) }

// WhenLeading calls then once it is sure that no other leader had acknowledged anything before this call.
func (j *Journal) WhenLeading(then func()) {
	j.keepLease()
	if j.lease.Held(j.env) {
		then()
	} else {
		j.awaitingLease = append(j.awaitingLease, then)
	}
}

func (j *Journal) keepLease() {
	if j.pace.options.Metered {
		j.keepLeaseUntil = j.host.Now() + leaseKeptFor
	}
}

// renewalDue reports whether to check the log now. An entry in flight will renew the lease, and while
// one is, a check could not tell where a fence would be.
func (j *Journal) renewalDue() bool {
	if j.renewing || len(j.flights) > 0 {
		return false
	}
	if len(j.awaitingLease) > 0 {
		return true
	}
	ahead := min(j.pace.roundTrip*3/2, leaseLength/2)
	return !j.readOnly && j.host.Now() < j.keepLeaseUntil && j.host.Due(j.lease.end()-ahead)
}

// renewLease checks in the background that nobody has written past this leader.
func (j *Journal) renewLease() {
	began := j.env.Monotonic()
	readers := j.awaitingLease
	j.awaitingLease = nil
	j.renewing = true
	j.host.Background("meta renew lease", func() func() {
		if err := j.untilSettled(j.host.Done(), "renew the lease", j.log.Verify); err != nil {
			j.host.Done().Fire(err)
			return func() {}
		}
		return func() {
			j.renewing = false
			j.extendLease(began)
			j.answerReaders(readers)
		}
	})
}

// extendLease follows a durable entry or a check of the log. Either shows that the leader was not yet
// fenced when it began, so the lease runs anew from that moment.
func (j *Journal) extendLease(began time.Duration) {
	if !j.readOnly {
		j.lease.extendTo(began + leaseLength)
	}
}

// answerReaders calls those who asked before such an entry or check began. They need no lease, however long
// it took. Those who have asked since are called if the lease runs.
func (j *Journal) answerReaders(earlier []func()) {
	callAll(earlier)
	if later := j.awaitingLease; len(later) > 0 && j.lease.Held(j.env) {
		j.awaitingLease = nil
		callAll(later)
	}
}
