package feed

import (
	"time"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/types"
)

// A TAIL reports progress this often, and sooner after rows, whose reader may be waiting for it.
const progressInterval, progressAfterRows = time.Second, 50 * time.Millisecond

// tailProgress decides when a TAIL reports progress. A quiet cluster cuts no epochs, so when a report is due
// and there is nothing new to say, it asks for an epoch. A nil tailProgress never reports.
type tailProgress struct {
	caller *scope.Caller
	form   *tailRows
	// reported is the newest timestamp that has been reported, or that a row has had.
	reported int64
	dueAt    time.Duration
	// asked says that an epoch has been asked for, and is to be reported as soon as it arrives.
	asked bool
}

// noteRows records that rows of an epoch have been sent, and brings the next report forward.
func (p *tailProgress) noteRows(epoch state.Epoch) {
	if p != nil {
		p.reported = millis(epoch)
		p.dueAt = min(p.dueAt, p.caller.Env.Monotonic()+progressAfterRows)
	}
}

// report returns a row, if one is due, given that all changes through an epoch have been sent.
func (p *tailProgress) report(frontier state.Epoch) *types.Chunk {
	if p == nil {
		return nil
	}
	now := p.caller.Env.Monotonic()
	timestamp := millis(frontier + 1)
	switch due := now >= p.dueAt; {
	case timestamp > p.reported && (due || p.asked):
		p.reported = timestamp
		p.dueAt = now + progressInterval
		p.asked = false
		return p.form.progressed(timestamp)
	case due && p.asked:
		p.dueAt = now + progressInterval
		p.caller.Cluster.Pulse()
	case due:
		p.dueAt = now + progressAfterRows
		p.asked = true
		p.caller.Cluster.Pulse()
	}
	return nil
}

// untilDue returns how long the TAIL may wait before it calls report again.
func (p *tailProgress) untilDue() time.Duration {
	if p == nil {
		return env.Forever
	}
	return max(p.dueAt-p.caller.Env.Monotonic(), 0)
}
