package multiset

import (
	"bytes"
	"slices"
	"unsafe"
)

// A page is a sorted run of items. In a flat set or a leaf, an item is a distinct row. In an inner
// page, it is a child and the least place that belongs to that child. The first child's place is empty.
type page struct {
	items []item
	// data holds the items' bytes. It is only appended to or replaced, so slices of it stay valid.
	data []byte
	// total counts the rows in and below the page.
	total Pair
	// node is nil in a flat set.
	*node
	// touched says that the page needs flushing. Then so does its parent.
	touched bool
	// counted is this page's part of pager.pageBytes, in words.
	counted uint32
}

// node is what a page has if it is part of a tree. A loaded inner page has a page for each child, even if
// that child's items are only in storage.
type node struct {
	id       pageID
	parent   *page
	children []*page
	// index is the page's place among its parent's children.
	index         int
	inner, loaded bool
	// latest is at least the time of every row below, if rows expire one by one.
	latest int64
	// summaries are by version, and nil until they are computed.
	summaries [2][]byte
	// usedAt is a reading of pager.clock, and writtenAt the last checkpoint that wrote the page or one below it.
	usedAt, writtenAt uint64
}

type item struct {
	// The sort key and then the row lie in the page's data.
	offset         int
	keyBytes, size uint32
	// copies counts the row, or the rows below the child.
	copies  Pair
	matches int64
	// If the item is stored, a flat set's key ends with storedAt and serial. In a tree, serial is the slot.
	storedAt        uint64
	serial          uint32
	stored, changed bool
}

// A place is a point in the order of a set. If pastPeers is set, it lies after all rows with its sort key.
type place struct {
	sortKey, row []byte
	pastPeers    bool
}

func (a place) compare(b place) int {
	switch order := bytes.Compare(a.sortKey, b.sortKey); {
	case order != 0:
		return order
	case a.pastPeers:
		return 1
	}
	return bytes.Compare(a.row, b.row)
}

// separator returns a short place that is above low and at most high.
func separator(low, high place) place {
	distinguishing := func(low, high []byte) []byte {
		shared := 0
		for shared < len(low) && low[shared] == high[shared] {
			shared++
		}
		return high[:shared+1]
	}
	if bytes.Equal(low.sortKey, high.sortKey) {
		return place{sortKey: high.sortKey, row: distinguishing(low.row, high.row)}
	}
	return place{sortKey: distinguishing(low.sortKey, high.sortKey)}
}

// newFlatPage returns a page for a set whose first row has so many bytes. Most sets never have another, so if that
// is short, the page and its room are one allocation.
func newFlatPage(rowBytes int) *page {
	const roomBytes = 40
	if rowBytes > roomBytes {
		return &page{}
	}
	p := new(struct {
		page
		firstItem [1]item
		room      [roomBytes]byte
	})
	p.items, p.data = p.firstItem[:0], p.room[:0]
	return &p.page
}

func (p *page) isLeaf() bool { return p.node == nil || !p.inner }

func (p *page) isRoot() bool { return p.node == nil || p.parent == nil }

func (p *page) isLoaded() bool { return p.node == nil || p.loaded }

func (p *page) placeOf(it *item) place {
	split, end := it.offset+int(it.keyBytes), it.offset+int(it.size)
	return place{sortKey: p.data[it.offset:split:split], row: p.data[split:end:end]}
}

func (p *page) place(i int) place { return p.placeOf(&p.items[i]) }

// search returns the first item that is at or after a place, and whether it is at it.
func (p *page) search(at place) (index int, found bool) {
	low, high := 0, len(p.items)
	for low < high {
		middle := (low + high) / 2
		switch order := at.compare(p.place(middle)); {
		case order == 0:
			return middle, true
		case order > 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

// childFor returns the child of an inner page to which a place belongs.
func (p *page) childFor(at place) int {
	i, found := p.search(at)
	if found {
		return i
	}
	return i - 1
}

// itemAt returns the item that covers a position within the page, and the position within that item.
// Past the last row, the index is the number of items.
func (p *page) itemAt(v Version, position int64) (index int, rest int64) {
	for ; index < len(p.items) && position >= p.items[index].copies[v]; index++ {
		position -= p.items[index].copies[v]
	}
	return index, position
}

// addToTotals records, in a page and in those above it, that it has gained rows.
func (p *page) addToTotals(rows Pair) {
	p.total = p.total.Plus(rows)
	for ; !p.isRoot(); p = p.parent {
		p.parent.total = p.parent.total.Plus(rows)
		p.parent.items[p.index].copies = p.total
	}
}

// touch marks a page and those above it as changed.
func (p *page) touch() {
	for p.touched = true; p.node != nil; p = p.parent {
		p.summaries[Current] = nil
		if p.parent == nil {
			return
		}
		p.parent.touched = true
		p.parent.items[p.index].changed = true
	}
}

func (p *page) sumOfItems() (total Pair) {
	for i := range p.items {
		total = total.Plus(p.items[i].copies)
	}
	return total
}

func (p *page) liveBytes() (total int) {
	for i := range p.items {
		total += int(p.items[i].size)
	}
	return total
}

// repack copies the bytes of the items to new data with some room to spare.
func (p *page) repack(spare int) {
	data := make([]byte, 0, p.liveBytes()+spare)
	for i := range p.items {
		it := &p.items[i]
		data = append(data, p.data[it.offset:it.offset+int(it.size)]...)
		it.offset = len(data) - int(it.size)
	}
	p.data = data
}

// insertItem puts an item with a copy of a place's bytes at an index. It leaves the totals to the caller.
func (g *pager) insertItem(p *page, index int, at place, it item) {
	size := len(at.sortKey) + len(at.row)
	if len(p.data)+size > cap(p.data) {
		// A page of few rows gets room for two more, since replacing its row is common.
		live := p.liveBytes()
		p.repack(size + max(live/2, min(live, size)))
	}
	it.offset = len(p.data)
	it.keyBytes = uint32(len(at.sortKey))
	it.size = uint32(size)
	p.data = append(append(p.data, at.sortKey...), at.row...)
	if n := len(p.items); n == cap(p.items) {
		p.items = append(make([]item, 0, n+n/2+1), p.items...)
	}
	p.items = slices.Insert(p.items, index, it)
	g.shape++
	g.recount(p)
}

func (g *pager) removeItem(p *page, index int) {
	p.items = slices.Delete(p.items, index, index+1)
	g.shape++
}

// numberChildren tells the children of an inner page where they are.
func (p *page) numberChildren() {
	for i, child := range p.children {
		child.parent = p
		child.index = i
	}
}

// openFirstChild gives the first child of an inner page all places before the second.
func (p *page) openFirstChild() {
	if first := &p.items[0]; first.size > 0 {
		first.keyBytes, first.size = 0, 0
		first.changed = true
	}
}

const (
	wordBytes = 8
	itemBytes = int64(unsafe.Sizeof(item{}))
)

// recount brings pager.pageBytes up to date with one page.
func (g *pager) recount(p *page) {
	size := int(unsafe.Sizeof(*p)) + cap(p.items)*int(itemBytes) + cap(p.data)
	if p.node != nil {
		size += int(unsafe.Sizeof(*p.node)) + wordBytes*cap(p.children) + cap(p.summaries[Flushed])
	}
	words := uint32(size / wordBytes)
	g.pageBytes += wordBytes * (int64(words) - int64(p.counted))
	p.counted = words
}
