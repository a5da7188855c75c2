package opstate

import "github.com/freshet-db/freshet/db/stream/dense"

// Blobs is an array of byte strings, all empty at first. A string that Get has returned stays
// valid, whatever is set later. The zero value is ready for use.
type Blobs struct {
	arena     Arena
	spans     []blobSpan
	liveBytes int64
}

type blobSpan struct {
	at   Address
	size int
}

// slackBytes is the garbage that is never worth collecting.
const slackBytes = 16 << 10

// Get returns string i, or nil if it is empty.
func (b *Blobs) Get(i int32) []byte {
	if int(i) >= len(b.spans) || b.spans[i].size == 0 {
		return nil
	}
	span := b.spans[i]
	return b.arena.From(span.at)[:span.size:span.size]
}

// Set copies a value to string i.
func (b *Blobs) Set(i int32, value []byte) {
	b.spans = dense.Extend(b.spans, int(i)+1, blobSpan{})
	span := blobSpan{size: len(value)}
	if span.size > 0 {
		var room []byte
		span.at, room = b.arena.Allocate(span.size)
		copy(room, value)
	}
	b.liveBytes += int64(span.size - b.spans[i].size)
	b.spans[i] = span
	// The work of compacting is paid for by the garbage made since it was last done.
	if b.arena.bytes > 3*b.liveBytes+int64(len(b.spans))+slackBytes {
		b.compact()
	}
}

func (b *Blobs) compact() {
	var fresh Arena
	for i, span := range b.spans {
		if span.size > 0 {
			at, room := fresh.Allocate(span.size)
			copy(room, b.arena.From(span.at))
			b.spans[i].at = at
		}
	}
	b.arena = fresh
}

// Retain keeps only the given strings, renumbered in that order.
func (b *Blobs) Retain(kept []int32) {
	var fresh Blobs
	for i, old := range kept {
		if value := b.Get(old); value != nil {
			fresh.Set(int32(i), value)
		}
	}
	*b = fresh
}

// MemoryBytes returns the counted size, garbage included.
func (b *Blobs) MemoryBytes() int64 { return b.arena.bytes + 16*int64(cap(b.spans)) }
