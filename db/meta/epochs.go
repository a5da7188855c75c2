package meta

import (
	"strconv"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
)

const defaultBarrierMillis = 1000

// epochs decides when an epoch ends: at once while every job keeps up or a reader waits, and
// later the further jobs are behind, so that they have fewer and larger steps to take.
type epochs struct {
	lastCut time.Duration
	// awaited is the newest epoch that someone has waited for.
	awaited state.Epoch
	// pulse says that a cut has been asked for, even of an empty epoch.
	pulse bool
}

// openEpoch returns the epoch that a write joins. It follows the wall clock but never goes back.
func (l *leader) openEpoch() state.Epoch {
	if l.head.Open != 0 {
		return l.head.Open
	}
	return max(state.Epoch(max(l.env.Now().UnixMicro(), 0)), l.head.Epoch+1)
}

func (l *leader) cut(ticks []catalog.ID) {
	l.propose(state.Op{Cut: &state.Cut{Epoch: l.openEpoch(), Ticks: ticks}})
	l.epochs.lastCut, l.epochs.pulse = l.now, false
}

// cutIfDue cuts only when the cut can go straight into the log, so that all the writes of one
// entry share an epoch.
func (l *leader) cutIfDue() {
	if !l.journalFree() {
		return
	}
	var ticks []catalog.ID
	for _, r := range l.runs.all {
		if l.wantsTick(r) {
			ticks = append(ticks, r.id.Job)
		}
	}
	open := l.head.Open
	if len(ticks) > 0 || l.epochs.pulse || l.clockWantsEpoch() ||
		open != 0 && (l.epochs.awaited >= open || l.due(l.epochs.lastCut+l.epochLength())) {
		l.cut(ticks)
	}
}

// epochLength is half of how far the slowest job is behind. Only a running table, which all else
// follows, can stretch it to the barrier interval: a backfill or a paused view must not make the
// other views stale.
func (l *leader) epochLength() time.Duration {
	interval := l.barrierInterval()
	length := min(l.head.Lag()/2, interval/4)
	for _, job := range l.head.Jobs {
		if len(job.Writes) > 0 && job.Writes[0].Epoch < l.head.Epoch && l.runs.byJob[job.ID] != nil {
			length = max(length, time.Duration(l.head.Epoch-job.Writes[0].Epoch)*time.Microsecond/2)
		}
	}
	return min(length, interval)
}

func (l *leader) barrierInterval() time.Duration {
	return time.Duration(l.positiveSetting("barrier_interval_ms", defaultBarrierMillis)) * time.Millisecond
}

// positiveSetting returns a system setting, or the fallback if it is unset or not positive.
func (l *leader) positiveSetting(name string, fallback int) int {
	if setting, ok := l.head.Catalog.Settings[name]; ok {
		if n, err := strconv.Atoi(setting); err == nil && n > 0 {
			return n
		}
	}
	return fallback
}
