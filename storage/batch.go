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
	// pages hold the writes in order, each whole in one page:
	//	| key size u32 | value size u32, or deletion | key | value |
	pages        [][]byte
	writes, size int
}

const (
	writeHeaderBytes = 8
	deletion         = math.MaxUint32
	// A new page is as large as all those before it together, within these bounds. Old pages are never copied.
	minPageBytes = 128
	maxPageBytes = 256 << 10
)

// Put sets a key's value. It copies both.
func (b *Batch) Put(key, value []byte) { b.add(key, value, uint32(len(value))) }

// Delete removes a key.
func (b *Batch) Delete(key []byte) { b.add(key, nil, deletion) }

// Len returns the number of writes, overwritten ones included.
func (b *Batch) Len() int { return b.writes }

// SizeBytes returns the memory that the writes take.
func (b *Batch) SizeBytes() int { return b.size }

// Reset empties the batch.
func (b *Batch) Reset() { *b = Batch{} }

func (b *Batch) add(key, value []byte, valueSize uint32) {
	size := writeHeaderBytes + len(key) + len(value)
	last := len(b.pages) - 1
	if last < 0 || cap(b.pages[last])-len(b.pages[last]) < size {
		b.pages = append(b.pages, make([]byte, 0, max(size, minPageBytes, min(b.size, maxPageBytes))))
		last++
	}
	page := binary.LittleEndian.AppendUint32(b.pages[last], uint32(len(key)))
	page = binary.LittleEndian.AppendUint32(page, valueSize)
	b.pages[last] = append(append(page, key...), value...)
	b.writes++
	b.size += size
}

// position is where a write starts.
type position struct{ page, offset int32 }

// overwritten stands in for the position of a write that a later one replaces.
var overwritten = position{page: -1}

func (b *Batch) keyAt(at position) []byte {
	write := b.pages[at.page][at.offset:]
	return write[writeHeaderBytes:][:binary.LittleEndian.Uint32(write)]
}

func (b *Batch) entryAt(at position) entry {
	write := b.pages[at.page][at.offset:]
	key := b.keyAt(at)
	size := binary.LittleEndian.Uint32(write[4:])
	if size == deletion {
		return entry{key: key, deleted: true}
	}
	return entry{key: key, value: write[writeHeaderBytes+len(key):][:size]}
}

const prefetchWrites = 64

// prefetch touches the first byte of some writes. Sorted writes lie scattered in memory, and this way the
// processor waits for their cache misses all at once, not one after another.
func (b *Batch) prefetch(items []sortItem) (sum byte) {
	for _, item := range items {
		sum += b.pages[item.at.page][item.at.offset]
	}
	return sum
}

// sortItem stands for one write while sorting, so that most steps never touch the pages.
type sortItem struct {
	// word packs the part of the key that is being compared: its next seven bytes, padded with zeros, and then
	// a byte that says how many were left, at most 8. Words thus order as keys do, and "a" differs from
	// "a\x00".
	word uint64
	at   position
}

const (
	wordKeyBytes       = 7
	insertionSortItems = 24
)

// sorted returns the surviving writes in key order.
func (b *Batch) sorted() []sortItem {
	items := make([]sortItem, 0, b.writes)
	for i, page := range b.pages {
		for offset := 0; offset < len(page); {
			at := position{int32(i), int32(offset)}
			items = append(items, sortItem{at: at})
			e := b.entryAt(at)
			offset += writeHeaderBytes + len(e.key) + len(e.value)
		}
	}
	b.sortFrom(0, items, make([]sortItem, len(items)))
	return slices.DeleteFunc(items, func(item sortItem) bool { return item.at == overwritten })
}

// sortFrom sorts items whose keys agree on their first depth bytes. Items with equal words either have longer
// keys, and are sorted by the next seven bytes, or have equal keys. The sort is stable, so of those all but
// the last are overwritten.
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

// keyWord returns the sortItem.word for the rest of a key.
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
