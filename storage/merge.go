package storage

import "bytes"

// merger yields every entry of several runs: by key, then topmost run first, then newest first.
type merger struct {
	store *Store
	epoch Epoch // SSTs that are wholly later are skipped
	how   access
	runs  []runCursor
	heap  []*runCursor // those not at their end
	ahead *prefetcher
}

// runCursor is a position in a run. At the start of an SST it knows its key without opening it.
type runCursor struct {
	run     *Run
	depth   int // in the stack
	index   int // of the SST
	cursor  cursor
	key     []byte
	current *entry // nil at the unopened start of an SST
}

func newMerger(s *Store, stack []*Run, epoch Epoch, how access) *merger {
	m := &merger{store: s, epoch: epoch, how: how, runs: make([]runCursor, len(stack))}
	for depth, run := range stack {
		m.runs[depth] = runCursor{run: run, depth: depth}
	}
	if s.IsRemote() {
		m.ahead = &prefetcher{store: s, stack: stack, epoch: epoch, how: how, upcoming: everything}
	}
	return m
}

func everything() []KeyRange { return []KeyRange{{}} }

// seek moves to key. forward promises that no entry at or after key has been stepped over, so that a run which
// is already at or past key can stay where it is.
func (m *merger) seek(key []byte, forward bool) error {
	m.heap = m.heap[:0]
	for i := range m.runs {
		r := &m.runs[i]
		if !forward || !r.ended() && bytes.Compare(r.key, key) < 0 {
			if err := m.seekRun(r, key); err != nil {
				return err
			}
		}
		if !r.ended() {
			m.heap = append(m.heap, r)
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.siftDown(i)
	}
	return nil
}

// peek returns the current entry, or nil if there is none below upper.
func (m *merger) peek(upper []byte) (*entry, error) {
	if len(m.heap) == 0 || upper != nil && bytes.Compare(m.heap[0].key, upper) >= 0 {
		return nil, nil
	}
	r := m.heap[0]
	if r.current == nil {
		if err := m.seekInSST(r, r.key); err != nil {
			return nil, err
		}
	}
	return r.current, nil
}

// next steps over the entry that peek returned.
func (m *merger) next() error {
	r := m.heap[0]
	e, err := r.cursor.next()
	if err != nil {
		return err
	}
	if e != nil {
		r.current, r.key = e, e.key
	} else {
		m.enter(r, r.index+1)
		if r.ended() {
			last := len(m.heap) - 1
			m.heap[0], m.heap = m.heap[last], m.heap[:last]
		}
	}
	m.siftDown(0)
	return nil
}

func (m *merger) close() {
	m.heap = nil
	m.ahead.close()
	for i := range m.runs {
		m.runs[i].closeSST()
	}
}

func (m *merger) seekRun(r *runCursor, key []byte) error {
	m.enter(r, r.run.find(key))
	if r.ended() || bytes.Compare(r.key, key) >= 0 {
		return nil
	}
	return m.seekInSST(r, key)
}

// enter moves to the start of the first SST from index on that matters at the merger's epoch.
func (m *merger) enter(r *runCursor, index int) {
	for index < len(r.run.SSTs) && r.run.SSTs[index].MinEpoch > m.epoch {
		index++
	}
	if index != r.index {
		r.closeSST()
	}
	r.index, r.current = index, nil
	if !r.ended() {
		r.key = r.run.SSTs[index].Smallest
	}
}

// seekInSST moves to a key within the range of r's SST.
func (m *merger) seekInSST(r *runCursor, key []byte) (err error) {
	sst := &r.run.SSTs[r.index]
	if r.cursor == nil {
		r.cursor, err = m.store.openCursor(sst, m.how, supply{m.ahead, r.depth, r.index})
		if err != nil {
			return err
		}
	}
	r.current, err = r.cursor.seek(key)
	if err != nil {
		return err
	} else if r.current == nil {
		return damaged(sst.Blob.Object, "an SST ends before its largest key")
	}
	r.key = r.current.key
	return nil
}

func (m *merger) siftDown(i int) {
	for h := m.heap; 2*i+1 < len(h); {
		child := 2*i + 1
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		if h[i].before(h[child]) {
			return
		}
		h[i], h[child] = h[child], h[i]
		i = child
	}
}

func (r *runCursor) before(other *runCursor) bool {
	order := bytes.Compare(r.key, other.key)
	return order < 0 || order == 0 && r.depth < other.depth
}

func (r *runCursor) ended() bool { return r.index == len(r.run.SSTs) }

func (r *runCursor) closeSST() {
	if r.cursor != nil {
		r.cursor.close()
		r.cursor = nil
	}
}
