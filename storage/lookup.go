package storage

import (
	"bytes"
	"sort"
)

// Get returns a key's value at an epoch. The value is the caller's.
func (s *Store) Get(t *Tree, key []byte, epoch Epoch) (value []byte, found bool, err error) {
	l := s.NewLookup(t, [][]byte{key}, epoch)
	defer l.Close()
	return l.Get(0)
}

// A Lookup reads many keys of a tree at one epoch. Whatever they need from the bucket is fetched concurrently, and
// only a bounded part of that is held at a time. It must be closed, and is not safe for concurrent use.
type Lookup struct {
	store *Store
	tree  *Tree
	keys  [][]byte
	epoch Epoch
	runs  []lookupRun
	ahead *prefetcher
}

// lookupRun is what a Lookup keeps of the SST that it last used in a run.
type lookupRun struct {
	sst    *SST
	cursor cursor
	filter filter
	// filterSought says that filter has been looked for. It may still be nil.
	filterSought bool
}

// NewLookup prepares to read sorted keys, which it keeps.
func (s *Store) NewLookup(t *Tree, keys [][]byte, epoch Epoch) *Lookup {
	l := &Lookup{store: s, tree: t, keys: keys, epoch: epoch, runs: make([]lookupRun, t.Runs())}
	if s.IsRemote() {
		l.ahead = &prefetcher{store: s, stack: t.value().Stack, epoch: epoch, how: accessPoint, upcoming: l.upcoming}
	}
	return l
}

func (l *Lookup) upcoming() []KeyRange {
	keys := l.keys[l.ahead.position:]
	ranges := make([]KeyRange, min(len(keys), maxPlannedRanges))
	for i := range ranges {
		ranges[i].Lower = keys[i]
	}
	return ranges
}

// Get returns the value of the key with an index, which is best no lower than in the last call.
// The value is the caller's, and is not nil if it is found.
func (l *Lookup) Get(index int) (value []byte, found bool, err error) {
	if err := l.tree.checkReadable(l.epoch); err != nil {
		return nil, false, err
	}
	l.ahead.moveTo(index)
	key := l.keys[index]
	for depth, run := range l.tree.value().Stack {
		i := run.find(key)
		if i == len(run.SSTs) || run.SSTs[i].MinEpoch > l.epoch || bytes.Compare(run.SSTs[i].Smallest, key) > 0 {
			continue
		}
		e, err := l.getFrom(&run.SSTs[i], supply{l.ahead, depth, i}, index)
		if err != nil || e != nil && e.deleted {
			return nil, false, err
		} else if e != nil {
			return append([]byte{}, e.value...), true, nil
		}
	}
	return nil, false, nil
}

// getFrom returns an SST's newest version of a key that is no later than the epoch, or nil.
func (l *Lookup) getFrom(sst *SST, from supply, index int) (*entry, error) {
	r := &l.runs[from.run]
	if r.sst != sst {
		r.close()
		r.sst = sst
	}
	if !r.filterSought && sst.Blob.Format == formatTable && l.ahead.finding(from.run) == unknown {
		if err := l.seekFilter(r, from, index); err != nil {
			return nil, err
		}
	}
	if l.ahead.finding(from.run) == absent || !r.filter.mayHave(l.keys[index]) {
		return nil, nil
	}
	if r.cursor == nil {
		opened, err := l.store.openCursor(sst, accessPoint, from)
		if err != nil {
			return nil, err
		}
		r.cursor = opened
	}
	return seekVersion(r.cursor, l.keys[index], l.epoch)
}

// seekFilter finds the filter of a run's SST, unless that leads to a plan, which tells what the filter would.
func (l *Lookup) seekFilter(r *lookupRun, from supply, index int) error {
	r.filter, r.filterSought = l.store.cached(l.store.filters, &r.sst.Blob)
	if r.filterSought {
		return nil
	}
	rest := l.keys[index:]
	lookups := sort.Search(len(rest), func(i int) bool { return bytes.Compare(rest[i], r.sst.Largest) > 0 })
	c, opened := r.cursor.(*tableCursor)
	if !opened {
		var err error
		c, err = l.store.openTableCursor(r.sst, accessPoint, from, lookups)
		if err != nil {
			return err
		}
		r.cursor = c
	}
	if l.ahead != nil && l.store.wouldFetchFilter(c, lookups) {
		l.ahead.prepare()
	}
	if l.ahead.finding(from.run) != unknown {
		return nil
	}
	var err error
	r.filter, err = l.store.loadFilter(c, lookups)
	r.filterSought = err == nil
	return err
}

// Close releases the lookup's SSTs. It may be called again.
func (l *Lookup) Close() {
	l.ahead.close()
	for i := range l.runs {
		l.runs[i].close()
	}
}

func (r *lookupRun) close() {
	if r.cursor != nil {
		r.cursor.close()
	}
	*r = lookupRun{}
}

// seekVersion moves to the newest version of a key that is no later than epoch. It returns nil if there is none.
func seekVersion(c cursor, key []byte, epoch Epoch) (*entry, error) {
	e, err := c.seek(key)
	for ; e != nil && bytes.Equal(e.key, key); e, err = c.next() {
		if e.epoch <= epoch {
			return e, nil
		}
	}
	return nil, err
}
