package compute

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// activity is what an actor is doing.
type activity uint8

const (
	idle activity = iota
	busy
	blocked
	activities
)

// meterWindow is the number of heartbeats that rates are taken over.
const meterWindow = 4

// A meter counts what one actor has lately done. It is safe for concurrent use.
type meter struct {
	mu    sync.Mutex
	doing activity
	since time.Duration
	// sample is what has happened since the last heartbeat, and recent what did before, newest first.
	sample
	recent      [meterWindow]sample
	memoryBytes int64
}

type sample struct {
	spent   [activities]time.Duration
	rowsIn  map[int]int // by leaf
	rowsOut int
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

func (m *meter) countIn(leaf, rows int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rowsIn == nil {
		m.rowsIn = map[int]int{}
	}
	m.rowsIn[leaf] += rows
}

func (m *meter) countOut(rows int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rowsOut += rows
}

func (m *meter) setMemory(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.memoryBytes = bytes
}

// read ends a sample, and returns the rates over the window.
func (m *meter) read(now time.Duration, leaves []*plan.Node) protocol.Load {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle(now)
	copy(m.recent[1:], m.recent[:])
	m.recent[0], m.sample = m.sample, sample{}
	var elapsed time.Duration
	for _, s := range m.recent {
		elapsed += s.spent[idle] + s.spent[busy] + s.spent[blocked]
	}
	seconds := max(elapsed, time.Millisecond).Seconds()
	load := protocol.Load{MemoryBytes: m.memoryBytes}
	for _, s := range m.recent {
		load.RowsOut += float64(s.rowsOut) / seconds
		load.Busy += s.spent[busy].Seconds() / seconds
		load.Blocked += s.spent[blocked].Seconds() / seconds
		for _, leaf := range leaves {
			rate := float64(s.rowsIn[leaf.ID]) / seconds
			load.RowsIn += rate
			if rate == 0 || leaf.Exchange != nil {
				continue
			}
			load.RowsRead += rate
			if load.LeafRows == nil {
				load.LeafRows = map[int]float64{}
			}
			load.LeafRows[leaf.ID] += rate
		}
	}
	return load
}

// Loads implements replica.Worker. It leaves out the actors that have nothing to tell.
func (d *directions) Loads() (loads []protocol.ActorLoad) {
	d.mu.Lock()
	runs := slices.SortedFunc(maps.Values(d.runs), func(a, b *run) int { return cmp.Compare(a.id.Number, b.id.Number) })
	d.mu.Unlock()
	now := d.env.Monotonic()
	for _, r := range runs {
		for _, a := range r.actors {
			if load := a.meter.read(now, a.leaves); load.RowsIn+load.RowsOut+load.Busy+load.Blocked > 0 || load.MemoryBytes > 0 {
				loads = append(loads, protocol.ActorLoad{Run: r.id, Fragment: a.fragment, Actor: a.index, Load: load})
			}
		}
	}
	return loads
}
