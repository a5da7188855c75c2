package storage

import (
	"cmp"
	"slices"
)

// Sizes of reads are counted in blocks, so that they shrink with Options.BlockBytes.
const (
	// maxGapBlocks is the longest stretch that is read only to save a request.
	maxGapBlocks = 8
	// A long extent is cut into requests of between these sizes.
	minRequestBlocks = 8
	maxRequestBlocks = 256
	// A queue starts by fetching startBlocks, and headBlocks more for each of its extents.
	startBlocks = 32
	headBlocks  = 2
	// growth is how many more bytes a queue may fetch ahead for each that has been used.
	growth = 4

	// maxReaderRequests and maxStoreRequests bound the requests made ahead of need by one reader and by all.
	maxReaderRequests = 64
	maxStoreRequests  = 256
)

// An extent is the bytes of an object from one offset up to but excluding another.
type extent struct {
	// part orders the extents of a queue before their offsets do. Those of one part have the same object.
	part     int
	object   string
	from, to int64
}

func (e extent) size() int64 { return e.to - e.from }

func (e extent) endsBy(part int, offset int64) bool {
	return e.part < part || e.part == part && e.to <= offset
}

func (e extent) holds(part int, offset int64) bool {
	return e.part == part && e.from <= offset && offset < e.to
}

// A fetch is a request that runs in a task of its own.
type fetch struct {
	extent
	wait func()
	data []byte // may be read after wait, and is nil if the request failed
}

// A fetchQueue fetches extents ahead of a reader who will use them in order, and may skip some. It is only an aid:
// whatever it does not have, or failed to get, the reader fetches itself. It is not safe for concurrent use.
type fetchQueue struct {
	store   *Store
	started []*fetch
	waiting []extent
	// heldBytes is the size of what is started. It stays near allowedBytes, which grows to maxBytes as the
	// reader proves to use what was fetched.
	heldBytes, allowedBytes, maxBytes int64
	maxRequests                       int
}

// startQueues starts a queue for each list of extents. They share one reader's allowance by their sizes.
func (s *Store) startQueues(lists ...[]extent) []fetchQueue {
	budget := s.options.readAheadBytes()
	block := int64(s.options.BlockBytes)
	count := 0
	for _, extents := range lists {
		count += len(extents)
	}
	// Gaps add at most a few budgets' worth of bytes, and so a few round trips.
	maxGap := min(maxGapBlocks*block, growth*budget/int64(max(count, 1)))

	queues := make([]fetchQueue, len(lists))
	var allBytes, allRequests int64
	for i, extents := range lists {
		q := &queues[i]
		*q = fetchQueue{store: s, allowedBytes: startBlocks * block}
		q.add(extents, maxGap)
		bytes, requests := q.measure()
		allBytes += bytes
		allRequests += requests
	}
	for i := range queues {
		q := &queues[i]
		bytes, requests := q.measure()
		q.maxBytes = int64(float64(budget) * float64(bytes) / float64(max(allBytes, 1)))
		q.maxRequests = int(maxReaderRequests * requests / max(allRequests, 1))
		q.startMore()
	}
	return queues
}

// add puts the extents in order, and joins those that are at most maxGap apart.
func (q *fetchQueue) add(extents []extent, maxGap int64) {
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Or(cmp.Compare(a.part, b.part), cmp.Compare(a.from, b.from)) })
	head := headBlocks * int64(q.store.options.BlockBytes)
	for _, e := range extents {
		q.allowedBytes += min(e.size(), head)
		last := len(q.waiting) - 1
		if last < 0 || q.waiting[last].part != e.part || e.from > q.waiting[last].to+maxGap {
			q.waiting = append(q.waiting, e)
			continue
		}
		q.allowedBytes += max(e.from-q.waiting[last].to, 0)
		q.waiting[last].to = max(q.waiting[last].to, e.to)
	}
}

// measure returns the size of the waiting extents, and the least number of requests that they take.
func (q *fetchQueue) measure() (bytes, requests int64) {
	for _, e := range q.waiting {
		bytes += e.size()
		requests += 1 + e.size()/q.store.options.maxRequestBytes()
	}
	return bytes, requests
}

// read fills p from an offset of a part, and reports whether the queue had all of those bytes.
// It gives up whatever lies before them.
func (q *fetchQueue) read(p []byte, part int, offset int64) bool {
	for len(p) > 0 {
		q.skipTo(part, offset)
		q.startMore()
		if len(q.started) == 0 || !q.started[0].holds(part, offset) {
			return false
		}
		first := q.started[0]
		first.wait()
		if first.data == nil {
			return false
		}
		n := copy(p, first.data[offset-first.from:])
		p = p[n:]
		offset += int64(n)
		q.allowedBytes += growth * int64(n)
	}
	return true
}

func (q *fetchQueue) skipTo(part int, offset int64) {
	for len(q.started) > 0 && q.started[0].endsBy(part, offset) {
		q.hold(-q.started[0].size())
		q.started[0] = nil
		q.started = q.started[1:]
	}
	for len(q.waiting) > 0 && q.waiting[0].endsBy(part, offset) {
		q.waiting = q.waiting[1:]
	}
	if len(q.waiting) > 0 && q.waiting[0].holds(part, offset) {
		q.waiting[0].from = offset
	}
}

// startMore starts as many requests as the limits allow, and two whatever they are: one to use and one to follow it.
func (q *fetchQueue) startMore() {
	options := &q.store.options
	for len(q.waiting) > 0 && (len(q.started) < 2 || q.hasRoom()) {
		size := min(max(q.window()/growth, minRequestBlocks*int64(options.BlockBytes)), options.maxRequestBytes())
		next := q.waiting[0]
		if next.size() <= size {
			q.waiting = q.waiting[1:]
		} else {
			next.to = next.from + size
			q.waiting[0].from = next.to
		}
		if len(q.started) > 0 {
			options.Tasks.Probe("storage.overlapped_read")
		}
		q.hold(next.size())
		q.started = append(q.started, q.store.startFetch(next))
	}
}

func (q *fetchQueue) window() int64 { return min(q.allowedBytes, q.maxBytes) }

func (q *fetchQueue) hasRoom() bool {
	s := q.store
	if len(q.started) >= q.maxRequests || q.heldBytes >= q.window() || s.aheadRequests.Load() >= maxStoreRequests {
		return false
	}
	// A reader may always use a little, so that idle ones, which keep what they have fetched, do not stall it.
	return s.aheadBytes.Load() < s.options.CacheBytes/2 || q.heldBytes < q.maxBytes/8
}

func (q *fetchQueue) hold(bytes int64) {
	q.heldBytes += bytes
	q.store.aheadBytes.Add(bytes)
}

// close gives up everything. It does not wait for the requests under way.
func (q *fetchQueue) close() {
	q.hold(-q.heldBytes)
	q.started, q.waiting = nil, nil
}

func (s *Store) startFetch(e extent) *fetch {
	f := &fetch{extent: e}
	s.aheadRequests.Add(1)
	f.wait = s.options.Tasks.Start(func() {
		defer s.aheadRequests.Add(-1)
		if data, err := s.bucket.ReadAt(e.object, e.from, int(e.size())); err == nil {
			f.data = data
		}
	})
	return f
}
