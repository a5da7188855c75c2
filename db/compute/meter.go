package compute

import (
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
	// blocked is waiting for an exchange's credit.
	blocked
	// activities is their number.
	activities
)

// meterWindow is the number of heartbeats that rates are taken over.
const meterWindow = 4

// A meter counts what one actor has lately done. It is safe for concurrent use.
type meter struct {
	mu    sync.Mutex
	doing activity
	since time.Duration
	// current is what has happened since the last heartbeat, and recent what did before, newest first.
	current     sample
	recent      [meterWindow]sample
	memoryBytes int64
}

type sample struct {
	spent   [activities]time.Duration
	rowsIn  map[int]int // by leaf
	rowsOut int
}

// begin notes that the actor turns to another activity.
func (m *meter) begin(next activity, now time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accrue(now)
	m.doing = next
}

// accrue charges the time up to now to the present activity.
func (m *meter) accrue(now time.Duration) {
	m.current.spent[m.doing] += max(now-m.since, 0)
	m.since = max(m.since, now)
}

func (m *meter) countIn(leaf, rows int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current.rowsIn == nil {
		m.current.rowsIn = map[int]int{}
	}
	m.current.rowsIn[leaf] += rows
}

func (m *meter) countOut(rows int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current.rowsOut += rows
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
	m.accrue(now)
	copy(m.recent[1:], m.recent[:])
	m.recent[0] = m.current
	m.current = sample{}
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
