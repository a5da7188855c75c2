package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// A Map is a sorted multimap of byte strings that only grows. Of the entries with one key, the newest comes
// first. The latest are in memory, and the others in sorted runs on disk, which are merged when there are many.
//
// One task uses it. An error leaves it whole, though the entry that was being added may be in it.
type Map struct {
	space *Space
	// data has the entries in memory as a run encodes them, oldest first, and entries has where each begins.
	data    []byte
	entries []memoryEntry
	// byKey has the offsets in data of each key's entries. It is nil until the first lookup, since a map
	// that only sorts needs none.
	byKey map[string][]int
	// runs are oldest first. filter has their keys, from the first lookup among them on.
	runs   []*run
	filter filter
}

type memoryEntry struct {
	// head is the first bytes of the key, which settle most comparisons.
	head   uint64
	offset int
}

const (
	// entryOverheadBytes and indexedOverheadBytes are what an entry costs besides its data, without byKey and with it.
	entryOverheadBytes   = 24
	indexedOverheadBytes = 128
	// A merge takes this many runs of one level. A lookup may read every run, while a sort reads each only once.
	runsPerLookupMerge = 4
	runsPerSortMerge   = 48
)

// NewMap returns an empty map.
func (s *Space) NewMap() *Map { return &Map{space: s} }

// Add adds an entry. It copies the key and the value.
func (m *Map) Add(key, value []byte) error {
	var head [8]byte
	copy(head[:], key)
	m.entries = append(m.entries, memoryEntry{binary.BigEndian.Uint64(head[:]), len(m.data)})
	overhead := entryOverheadBytes
	if m.byKey != nil {
		m.byKey[string(key)] = append(m.byKey[string(key)], len(m.data))
		overhead = indexedOverheadBytes
	}
	m.data = appendEntry(m.data, key, value)
	if !m.space.Full(len(m.data) + overhead*len(m.entries)) {
		return nil
	}
	return m.Spill()
}

// Find visits the entries with a key. A nil map has none.
func (m *Map) Find(key []byte, visit EntryVisitor) error {
	if m.Empty() {
		return nil
	}
	if err := m.prepareLookups(); err != nil {
		return err
	}
	for _, offset := range slices.Backward(m.byKey[string(key)]) {
		_, value, _ := cutEntry(m.data[offset:])
		if more, err := visit(key, value); !more || err != nil {
			return err
		}
	}
	if len(m.runs) == 0 || !m.filter.mayHave(key) {
		return nil
	}
	for _, r := range slices.Backward(m.runs) {
		if more, err := r.find(key, visit); !more || err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether a key has an entry.
func (m *Map) Has(key []byte) (found bool, err error) {
	err = m.Find(key, func(_, _ []byte) (bool, error) {
		found = true
		return false, nil
	})
	return found, err
}

// Take adds a key to a map that serves as a set, and reports whether it was free.
func (m *Map) Take(key []byte) (wasFree bool, err error) {
	if taken, err := m.Has(key); taken || err != nil {
		return false, err
	}
	return true, m.Add(key, nil)
}

// Empty reports whether the map has no entries.
func (m *Map) Empty() bool { return m == nil || len(m.entries)+len(m.runs) == 0 }

func (m *Map) prepareLookups() error {
	if m.byKey == nil {
		m.byKey = map[string][]int{}
		for rest := m.data; len(rest) > 0; {
			offset := len(m.data) - len(rest)
			var key []byte
			key, _, rest = cutEntry(rest)
			m.byKey[string(key)] = append(m.byKey[string(key)], offset)
		}
	}
	if m.filter != nil || len(m.runs) == 0 {
		return nil
	}
	var keys int
	for _, r := range m.runs {
		keys += r.entries
	}
	// It has room for the map to grow several times over, and is then made anew.
	made := newFilter(min(8*keys, m.space.pieceBytes))
	err := mergeRuns(m.runs, nil, func(key, _ []byte) (bool, error) {
		made.add(key)
		return true, nil
	})
	if err == nil {
		m.filter = made
	}
	return err
}

// An EntryVisitor is given entries in order, and says whether it wants more. It may keep their bytes, but not change
// them, and must not add to their map.
type EntryVisitor func(key, value []byte) (more bool, err error)

// Scan visits the entries from a key on, in order.
func (m *Map) Scan(from []byte, visit EntryVisitor) error {
	if len(m.runs) == 0 {
		return m.scanMemory(from, visit)
	}
	if err := m.Spill(); err != nil {
		return err
	}
	return mergeRuns(m.runs, from, visit)
}

func (m *Map) scanMemory(from []byte, visit EntryVisitor) error {
	keyOf := func(e memoryEntry) []byte {
		key, _, _ := cutEntry(m.data[e.offset:])
		return key
	}
	slices.SortFunc(m.entries, func(a, b memoryEntry) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return cmp.Or(bytes.Compare(keyOf(a), keyOf(b)), cmp.Compare(b.offset, a.offset))
	})
	first, _ := slices.BinarySearchFunc(m.entries, from, func(e memoryEntry, from []byte) int { return bytes.Compare(keyOf(e), from) })
	for _, e := range m.entries[first:] {
		key, value, _ := cutEntry(m.data[e.offset:])
		if more, err := visit(key, value); !more || err != nil {
			return err
		}
	}
	return nil
}

// Spill moves the entries in memory to disk.
func (m *Map) Spill() error {
	if len(m.entries) == 0 {
		return nil
	}
	if err := m.writeMemory(); err != nil {
		return err
	}
	perMerge := runsPerSortMerge
	if m.filter != nil {
		perMerge = runsPerLookupMerge
	}
	for {
		first := len(m.runs) - 1
		for first > 0 && m.runs[first-1].level == m.runs[first].level {
			first--
		}
		if len(m.runs)-first < perMerge {
			return nil
		}
		if err := m.mergeFrom(first); err != nil {
			return err
		}
	}
}

func (m *Map) writeMemory() error {
	r, err := writeRun(m.space, int64(len(m.data)), func(add EntryVisitor) error {
		return m.scanMemory(nil, func(key, value []byte) (bool, error) {
			m.filter.add(key)
			return add(key, value)
		})
	})
	if err != nil {
		return err
	}
	if len(m.runs) == 0 {
		m.space.env.Probe("spill.map")
		m.space.maps = append(m.space.maps, m)
	}
	m.runs = append(m.runs, r)
	m.data, m.entries = nil, nil // callers may have kept values
	clear(m.byKey)
	return nil
}

// mergeFrom puts one run in the place of the newest ones.
func (m *Map) mergeFrom(first int) error {
	inputs := m.runs[first:]
	var sizeBytes int64
	for _, r := range inputs {
		sizeBytes += r.sizeBytes
	}
	merged, err := writeRun(m.space, sizeBytes, func(add EntryVisitor) error { return mergeRuns(inputs, nil, add) })
	if err != nil {
		return err
	}
	m.space.env.Probe("spill.map_merge")
	merged.level = inputs[0].level + 1
	for _, r := range inputs {
		r.close()
	}
	m.runs = append(slices.Delete(m.runs, first, len(m.runs)), merged)
	if filterBytes := 8 * len(m.filter); filterBytes < 4*merged.entries && filterBytes < m.space.pieceBytes/2 {
		m.filter = nil
	}
	return nil
}

// Close frees the map's files. It does nothing on nil.
func (m *Map) Close() {
	if m != nil && m.space.forget(m) {
		m.closeRuns()
	}
}

// Retire is Close for a map that the present statement, or a reader that its space holds, may still use.
func (m *Map) Retire() {
	if m != nil && m.space.forget(m) {
		m.space.retired = append(m.space.retired, m)
	}
}

func (m *Map) closeRuns() {
	for _, r := range m.runs {
		r.close()
	}
	*m = Map{space: m.space}
}
