package compute

import (
	"sync"
	"time"
)

const (
	// throttlePoll is how often an actor that is held back looks again at its limit or its turn.
	throttlePoll = 20 * time.Millisecond
	// burst is how much unused allowance a throttle saves up.
	burst = 100 * time.Millisecond
)

// A throttle is a token bucket for one node's share of a job's rows per second.
type throttle struct {
	mu sync.Mutex
	// share is this node's fraction of the actors that the limit covers.
	share    float64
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
	rate := float64(*limit) * t.share
	t.tokens = min(t.tokens+rate*elapsed.Seconds(), 1+rate*burst.Seconds())
	if rate == 0 {
		return 0
	}
	return max(min(int(t.tokens), most), 0)
}

func (t *throttle) spend(limit *int, rows int) {
	if limit != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.tokens -= float64(rows)
	}
}
