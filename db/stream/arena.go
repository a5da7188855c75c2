package stream

// arena hands out bytes from pages that hold no pointers. It frees nothing: its owner copies
// what is live to a new arena, and slices into the old one stay valid.
type arena struct {
	pages [][]byte
	bytes int64
}

// address locates bytes in an arena: the page counted from 1, then the offset. Zero is nowhere.
type address uint64

const (
	smallestPageBytes = 1 << 10
	largestPageBytes  = 1 << 20
)

func (a *arena) allocate(size int) (address, []byte) {
	last := len(a.pages) - 1
	if last < 0 || len(a.pages[last])+size > cap(a.pages[last]) {
		pageBytes := max(size, int(min(max(a.bytes/2, smallestPageBytes), largestPageBytes)))
		a.pages = append(a.pages, make([]byte, 0, pageBytes))
		a.bytes += int64(pageBytes)
		last++
	}
	offset := len(a.pages[last])
	a.pages[last] = a.pages[last][:offset+size]
	return address(last+1)<<32 | address(offset), a.pages[last][offset:]
}

// from returns the bytes from an address to the end of its page.
func (a *arena) from(at address) []byte { return a.pages[at>>32-1][uint32(at):] }

// blobs is an array of byte strings, all empty at first. A string that was read stays valid.
type blobs struct {
	arena     arena
	spans     []blobSpan
	liveBytes int64
}

type blobSpan struct {
	at   address
	size int
}

// slackBytes is the garbage that is never worth collecting.
const slackBytes = 16 << 10

func (b *blobs) get(i int32) []byte {
	if int(i) >= len(b.spans) || b.spans[i].size == 0 {
		return nil
	}
	span := b.spans[i]
	return b.arena.from(span.at)[:span.size:span.size]
}

func (b *blobs) set(i int32, value []byte) { b.setJoined(i, value, nil) }

// setJoined sets string i to head followed by tail.
func (b *blobs) setJoined(i int32, head, tail []byte) {
	b.spans = extend(b.spans, int(i)+1, blobSpan{})
	span := blobSpan{size: len(head) + len(tail)}
	if span.size > 0 {
		var room []byte
		span.at, room = b.arena.allocate(span.size)
		copy(room[copy(room, head):], tail)
	}
	b.liveBytes += int64(span.size - b.spans[i].size)
	b.spans[i] = span
	// The work of compacting is paid for by the garbage made since it was last done.
	if b.arena.bytes > 3*b.liveBytes+int64(len(b.spans))+slackBytes {
		b.compact()
	}
}

func (b *blobs) compact() {
	var fresh arena
	for i, span := range b.spans {
		if span.size > 0 {
			at, room := fresh.allocate(span.size)
			copy(room, b.arena.from(span.at))
			b.spans[i].at = at
		}
	}
	b.arena = fresh
}

// retain keeps only the given strings, renumbered in that order.
func (b *blobs) retain(kept []int32) {
	var fresh blobs
	for i, old := range kept {
		if value := b.get(old); value != nil {
			fresh.set(int32(i), value)
		}
	}
	*b = fresh
}

func (b *blobs) memoryBytes() int64 { return b.arena.bytes + 16*int64(cap(b.spans)) }
