package ingest

import (
	"testing"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
)

func TestTheSlowestFeedDoesNotWaitForItself(t *testing.T) {
	for position, waits := range map[int64]bool{10: false, 11: true} { //determinism:unordered each case stands alone
		// The feed had read all that there was, up to 50, and then a slower split got new rows.
		feed := &sourceTime{env: env.Real(nil), previousPosition: 50, position: position}
		feed.advance(1, []protocol.SourceTime{{Node: 1, Pace: 10, ClockMicros: 1}})
		slow := &split{readable: true, watermark: position}
		slow.listed.End = 1
		feed.report(1, []*split{slow}, true, false)
		if feed.isAhead() != waits {
			t.Errorf("at %d with a pace of 10, waiting is %v", position, feed.isAhead())
		}
	}
}
