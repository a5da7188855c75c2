package storage

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// Batch collects one checkpoint's writes to a table. The last write to a key wins.
// The zero value is empty. It is not safe for concurrent use.
type Batch struct {
	// arena holds the writes in order: | key size u32 | value size u32, or deletion | key | value |
	arena  []byte
	writes int
}

const (
	writeHeaderBytes = 8
	deletion         = math.MaxUint32
)

// Put sets a key's value. It copies both.
func (b *Batch) Put(key, value []byte) { b.add(key, value, uint32(len(value))) }

// Delete removes a key.
func (b *Batch) Delete(key []byte) { b.add(key, nil, deletion) }

// Len returns the number of writes, overwritten ones included.
func (b *Batch) Len() int { return b.writes }

// SizeBytes returns the memory that the writes take.
func (b *Batch) SizeBytes() int { return len(b.arena) }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { b.arena, b.writes = b.arena[:0], 0 }

func (b *Batch) add(key, value []byte, valueSize uint32) {
	b.arena = reserve(b.arena, writeHeaderBytes+len(key)+len(value))
	b.arena = binary.LittleEndian.AppendUint32(b.arena, uint32(len(key)))
	b.arena = binary.LittleEndian.AppendUint32(b.arena, valueSize)
	b.arena = append(append(b.arena, key...), value...)
	b.writes++
}

// reserve makes room for n more bytes. It doubles, where append would copy a large slice far more often.
func reserve(buffer []byte, n int) []byte {
	if cap(buffer)-len(buffer) >= n {
		return buffer
	}
	return slices.Grow(buffer, max(n, len(buffer)))
}

func (b *Batch) keyAt(at int) []byte {
	return b.arena[at+writeHeaderBytes:][:binary.LittleEndian.Uint32(b.arena[at:])]
}

func (b *Batch) entryAt(at int) entry {
	key := b.keyAt(at)
	size := binary.LittleEndian.Uint32(b.arena[at+4:])
	if size == deletion {
		return entry{key: key, deleted: true}
	}
	return entry{key: key, value: b.arena[at+writeHeaderBytes+len(key):][:size]}
}

// sortItem stands for one write while sorting, so that most steps never touch the arena.
type sortItem struct {
	// word is seven bytes of the key, padded with zeros, then how many bytes were left, at most 8.
	word uint64
	at   int // in the arena, or overwritten
}

const (
	wordKeyBytes       = 7
	overwritten        = -1
	insertionSortItems = 24
)

// sorted returns the surviving writes in key order.
func (b *Batch) sorted() []sortItem {
	items := make([]sortItem, b.writes)
	at := 0
	for i := range items {
		items[i].at = at
		e := b.entryAt(at)
		at += writeHeaderBytes + len(e.key) + len(e.value)
	}
	b.sortFrom(0, items, make([]sortItem, len(items)))
	return slices.DeleteFunc(items, func(item sortItem) bool { return item.at == overwritten })
}

// sortFrom sorts items whose keys agree on their first depth bytes, and marks the overwritten ones.
func (b *Batch) sortFrom(depth int, items, scratch []sortItem) {
	for i := range items {
		items[i].word = keyWord(b.keyAt(items[i].at)[depth:])
	}
	sortWords(items, scratch)
	for len(items) > 1 {
		same := 1
		for same < len(items) && items[same].word == items[0].word {
			same++
		}
		if same > 1 && byte(items[0].word) > wordKeyBytes {
			b.sortFrom(depth+wordKeyBytes, items[:same], scratch)
		} else {
			for i := range same - 1 {
				items[i].at = overwritten
			}
		}
		items = items[same:]
	}
}

func keyWord(rest []byte) uint64 {
	if len(rest) > wordKeyBytes {
		return binary.BigEndian.Uint64(rest)&^0xff | (wordKeyBytes + 1)
	}
	var padded [8]byte
	copy(padded[:], rest)
	return binary.BigEndian.Uint64(padded[:]) | uint64(len(rest))
}

// sortWords is a stable radix sort, most significant digit first, that skips the bits all words share.
func sortWords(items, scratch []sortItem) {
	if len(items) <= insertionSortItems {
		insertionSort(items)
		return
	}
	var differing uint64
	for _, item := range items {
		differing |= item.word ^ items[0].word
	}
	if differing == 0 {
		return
	}
	shift := max(bits.Len64(differing)-8, 0)
	var next [256]int
	for _, item := range items {
		next[byte(item.word>>shift)]++
	}
	total := 0
	for digit, count := range &next {
		next[digit] = total
		total += count
	}
	for _, item := range items {
		digit := byte(item.word >> shift)
		scratch[next[digit]] = item
		next[digit]++
	}
	copy(items, scratch)
	start := 0
	for _, end := range &next {
		if end-start > 1 {
			sortWords(items[start:end], scratch)
		}
		start = end
	}
}

func insertionSort(items []sortItem) {
	for i, item := range items {
		for ; i > 0 && items[i-1].word > item.word; i-- {
			items[i] = items[i-1]
		}
		items[i] = item
	}
}
