package ingest

import (
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/eventtime"
)

// clocks is an environment whose two clocks a test sets.
type clocks struct {
	env.Env
	wall    time.Time
	elapsed time.Duration
}

func (c *clocks) Now() time.Time           { return c.wall }
func (c *clocks) Monotonic() time.Duration { return c.elapsed }

type actorOfNewStore struct{ Actor }

func (actorOfNewStore) State() *state.State { return state.New() }

func TestASplitBecomesIdleThoughTheClockIsSetBack(t *testing.T) {
	c := &clocks{wall: time.Unix(1e9, 0)}
	feed := &sourceTime{env: c, actor: actorOfNewStore{}, backlog: backlog{stage: state.PastBacklog}, clause: new(eventtime.Clause), idleTimeout: time.Minute}
	quiet := []*split{{heardMicros: c.wall.UnixMicro(), watermark: 7}}
	if held := feed.report(1, quiet, true, false).Held; held != 7 {
		t.Fatalf("a split that has just grown holds the watermark at %d", held)
	}
	c.wall = c.wall.Add(-time.Hour)
	c.elapsed = time.Minute
	if !feed.hasNews() || feed.report(1, quiet, true, false).Held == 7 {
		t.Error("it still holds the watermark a minute later")
	}
}

func TestTheSlowestFeedDoesNotWaitForItself(t *testing.T) {
	for position, waits := range map[int64]bool{10: false, 11: true} { //determinism:unordered each case stands alone
		// The feed had read all that there was, up to 50, and then a slower split got new rows.
		feed := &sourceTime{env: new(clocks), actor: actorOfNewStore{}, backlog: backlog{stage: state.PastBacklog}, previousPosition: 50, position: position}
		feed.advance(1, []protocol.SourceTime{{Node: 1, Pace: 10, Stage: state.PastBacklog}})
		slow := &split{readable: true, watermark: position}
		slow.listed.End = 1
		feed.report(1, []*split{slow}, true, false)
		if feed.isAhead() != waits {
			t.Errorf("at %d with a pace of 10, waiting is %v", position, feed.isAhead())
		}
	}
}
