package compute

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/meta/protocol"
)

// activity is what an actor is doing.
type activity uint8

const (
	idle activity = iota
	busy
	blocked
	activities
)

// A meter counts what one actor has done since the last heartbeat. It is safe for concurrent use.
type meter struct {
	mu              sync.Mutex
	doing           activity
	since           time.Duration
	spent           [activities]time.Duration
	rowsIn, rowsOut int
	memoryBytes     int64
}

func (m *meter) begin(next activity, now time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle(now)
	m.doing = next
}

func (m *meter) settle(now time.Duration) {
	m.spent[m.doing] += max(now-m.since, 0)
	m.since = max(m.since, now)
}

func (m *meter) count(in, out int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rowsIn += in
	m.rowsOut += out
}

func (m *meter) setMemory(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.memoryBytes = bytes
}

// read returns the rates since the last call.
func (m *meter) read(now time.Duration) protocol.Load {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle(now)
	seconds := max(m.spent[idle]+m.spent[busy]+m.spent[blocked], time.Millisecond).Seconds()
	load := protocol.Load{
		RowsIn: float64(m.rowsIn) / seconds, RowsOut: float64(m.rowsOut) / seconds,
		Busy: m.spent[busy].Seconds() / seconds, Blocked: m.spent[blocked].Seconds() / seconds, MemoryBytes: m.memoryBytes,
	}
	m.spent, m.rowsIn, m.rowsOut = [activities]time.Duration{}, 0, 0
	return load
}

// Loads implements follow.Worker. It leaves out the actors that have nothing to tell.
func (d *directions) Loads() (loads []protocol.ActorLoad) {
	d.mu.Lock()
	runs := slices.SortedFunc(maps.Values(d.runs), func(a, b *run) int { return cmp.Compare(a.id.Number, b.id.Number) })
	d.mu.Unlock()
	now := d.env.Monotonic()
	for _, r := range runs {
		for _, a := range r.actors {
			if load := a.meter.read(now); load != (protocol.Load{}) {
				loads = append(loads, protocol.ActorLoad{Run: r.id, Fragment: a.fragment, Actor: a.index, Load: load})
			}
		}
	}
	return loads
}
