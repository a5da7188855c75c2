package ingest

import (
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/sql/plan"
)

const (
	// throttlePoll is how often an actor that is held back looks again at its limit or its turn.
	throttlePoll = 20 * time.Millisecond
	// burst is how much unused allowance a throttle saves up.
	burst = 100 * time.Millisecond
)

// Throttles applies a job's rate limits to its actors on one node. It is safe for concurrent use.
type Throttles struct {
	// backfill covers snapshots and sources during the backfill, and source covers sources afterwards.
	backfill throttle
	source   throttle
}

// NewThrottles gives the node at an address its part of each limit. The addresses are those of
// each actor of each fragment.
func NewThrottles(job *plan.Job, addresses [][]string, local string) *Throttles {
	localFraction := func(covered func(*plan.Node) bool) float64 {
		var here, all float64
		for number, fragment := range job.Fragments {
			fragment.Root.Walk(func(node *plan.Node) {
				if !covered(node) {
					return
				}
				for _, address := range addresses[number] {
					all++
					if address == local {
						here++
					}
				}
			})
		}
		return here / max(all, 1)
	}
	t := &Throttles{}
	t.backfill.fraction = localFraction(func(node *plan.Node) bool { return node.Scan != nil || node.Source != nil })
	t.source.fraction = localFraction(func(node *plan.Node) bool { return node.Source != nil })
	return t
}

// A throttle is a token bucket for one node's part of a limit in rows a second. The limit is passed
// with each call, since ALTER may change it. A nil one is no limit.
type throttle struct {
	mu sync.Mutex
	// fraction is how many of the feeds that the limit covers are on this node.
	fraction float64
	tokens   float64
	filledAt time.Duration
}

// allow returns how many rows, up to most, may be read now. Call spend with those that were.
func (t *throttle) allow(limit *int, now time.Duration, most int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	elapsed := now - t.filledAt
	if t.filledAt == 0 {
		elapsed = 0
	}
	t.filledAt = now
	if limit == nil {
		t.tokens = 0
		return most
	}
	rate := float64(*limit) * t.fraction
	t.tokens = min(t.tokens+rate*elapsed.Seconds(), 1+rate*burst.Seconds())
	if rate == 0 {
		return 0
	}
	return max(min(int(t.tokens), most), 0)
}

// spend may leave the bucket in debt, as when one message holds many rows.
func (t *throttle) spend(limit *int, rows int) {
	if limit != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.tokens -= float64(rows)
	}
}
