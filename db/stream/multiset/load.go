package multiset

import (
	"cmp"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
)

// Load reads, in one batch, those of some sets that are not in memory: a flat set's rows, or a tree's header.
// It must precede any other use of a set.
//
// A set that was stored flat, though it is larger than a page, is read whole and becomes a tree. That marks
// its cache entry dirty.
func (s *Sets) Load(ids ...int32) error {
	var loads []setLoad
	var ranges []opstate.Range
	for _, id := range ids {
		if s.roots[id] == unread {
			s.roots[id] = nil
			within := opstate.PrefixRange(s.pager.cache.Prefix(id))
			within.Limit = s.pager.pageItems + 1
			ranges = append(ranges, within)
			loads = append(loads, setLoad{sets: s, id: id, within: within})
		}
	}
	if len(loads) == 0 {
		return nil
	}
	err := s.pager.table.ScanAll(ranges, func(i int, key, value []byte) bool { return loads[i].take(key, value) })
	for i := 0; i < len(loads) && err == nil; i++ {
		err = loads[i].finish()
	}
	return err
}

// A setLoad reads the entries under one set's prefix.
type setLoad struct {
	sets   *Sets
	id     int32
	within opstate.Range
	// resumeAt is set once as many entries as the range's limit have been taken.
	taken    int
	resumeAt []byte
	err      error
}

// take reports whether more entries are wanted.
func (l *setLoad) take(key, value []byte) bool {
	s := l.sets
	suffix := key[len(l.within.Lower):]
	fields := opstate.FieldReader{Rest: value}
	switch ofTree := len(value) > 0 && value[0] == 0; {
	case ofTree && len(suffix) == 0:
		fields.Number()
		s.roots[l.id] = s.pager.readChild(&fields)
		l.err = fields.Err
		return false
	case !ofTree:
		l.err = l.takeRow(key, suffix, &fields)
	}
	if s.roots[l.id] == unread { // see KeepsFlat
		return false
	}
	l.taken++
	if l.taken == l.within.Limit {
		l.resumeAt = append(slices.Clone(key), 0)
	}
	return l.err == nil
}

func (l *setLoad) takeRow(key, suffix []byte, fields *opstate.FieldReader) error {
	s := l.sets
	it := readRowCounts(fields)
	if len(suffix) < idBytes {
		fields.Fail()
	}
	if fields.Err != nil {
		return fields.Err
	}
	at := place{sortKey: suffix[:len(suffix)-idBytes], row: fields.Rest}
	storedAs := decodeID(suffix[len(at.sortKey):])
	it.storedAt, it.serial = storedAs.checkpoint, storedAs.serial
	leaf, err := s.leafToChange(l.id, at)
	if err != nil {
		return err
	}
	if leaf.node != nil {
		s.pager.table.Delete(key)
		it.stored, it.changed = false, true
		leaf.touch()
	}
	index, _ := leaf.search(at)
	s.pager.insertItem(leaf, index, at, it)
	leaf.addToTotals(it.copies)
	if keeps := s.pager.options.KeepsFlat; keeps != nil && leaf.node == nil && s.pager.isFull(leaf) && keeps(l.id) {
		s.pager.forget(leaf)
		s.roots[l.id] = unread
		return nil
	}
	s.splitIfFull(l.id, leaf, index)
	return nil
}

// finish reads what the batch's limit left out.
func (l *setLoad) finish() error {
	if l.err != nil || l.resumeAt == nil {
		return l.err
	}
	err := l.sets.pager.table.Scan(l.resumeAt, l.within.Upper, l.take)
	return cmp.Or(err, l.err)
}

// Prefetch reads the pages in which some rows lie, or would lie, in one batch for each level of the trees.
func (s *Sets) Prefetch(n int, sought func(i int) (id int32, sortKey, row []byte)) error {
	return s.prefetch(n, math.MaxInt64, func(i int) (int32, *page) {
		id, sortKey, row := sought(i)
		p := s.roots[id]
		for p != nil && p.isLoaded() && !p.isLeaf() {
			p = p.children[p.childFor(place{sortKey: sortKey, row: row})]
		}
		return id, p
	})
}

// PrefetchPositions is Prefetch for the rows at some positions of the current version.
func (s *Sets) PrefetchPositions(n int, sought func(i int) (id int32, position int64)) error {
	return s.PrefetchPositionsUpTo(math.MaxInt64, n, sought)
}

// PrefetchPositionsUpTo gives up once the pages that it has read take about so many bytes.
func (s *Sets) PrefetchPositionsUpTo(mostBytes int64, n int, sought func(i int) (id int32, position int64)) error {
	return s.prefetch(n, mostBytes, func(i int) (int32, *page) {
		id, position := sought(i)
		p := s.roots[id]
		for p != nil && p.isLoaded() && !p.isLeaf() {
			var index int
			index, position = p.itemAt(Current, position)
			p = p.children[min(index, len(p.children)-1)]
		}
		return id, p
	})
}

// PrefetchAround is Prefetch for the rows that lie a distance before and after each change to some sets.
func (s *Sets) PrefetchAround(ids []int32, distance int64) error {
	var sets []int32
	var positions []int64
	for _, id := range ids {
		if !s.MayReadPages(id) {
			continue
		}
		reached := int64(0)
		err := s.VisitChanges(id, func(c Change) error {
			if at := c.At[Current]; at >= reached {
				sets = append(sets, id, id)
				positions = append(positions, max(at-distance, 0), at+distance)
				reached = at + distance
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return s.PrefetchPositions(len(sets), func(i int) (int32, int64) { return sets[i], positions[i] })
}

// prefetch takes a function that descends as far as pages are loaded.
func (s *Sets) prefetch(n int, mostBytes int64, deepest func(i int) (id int32, p *page)) error {
	before := s.pager.pageBytes
	for room := mostBytes; s.pager.partial && room > 0; room = mostBytes - max(s.pager.pageBytes-before, 0) {
		var wanted []pageOfSet
		for i := range n {
			if id, p := deepest(i); p != nil && !p.isLoaded() {
				wanted = append(wanted, pageOfSet{id, p})
			}
		}
		if len(wanted) == 0 {
			break
		}
		if err := s.pager.readPages(wanted, room); err != nil {
			return err
		}
	}
	return nil
}

type pageOfSet struct {
	set  int32
	page *page
}

func (g *pager) readPage(id int32, p *page) error {
	return g.readPages([]pageOfSet{{id, p}}, math.MaxInt64)
}

// readPages loads pages of trees in one batch. The list may repeat a page. Once so many bytes have been taken,
// the pages that have not been begun are left in storage.
func (g *pager) readPages(wanted []pageOfSet, room int64) error {
	g.host.Probe("multiset.page_read")
	var pages []*page
	var ranges []opstate.Range
	for _, w := range wanted {
		if !w.page.loaded {
			w.page.loaded = true
			g.key = g.appendPagePrefix(g.key[:0], w.set, w.page)
			ranges = append(ranges, opstate.PrefixRange(g.key))
			pages = append(pages, w.page)
		}
	}
	var fields opstate.FieldReader
	err := g.table.ScanAll(ranges, func(i int, key, value []byte) bool {
		if room <= 0 && len(pages[i].items) == 0 {
			pages[i].loaded = false
			return false
		}
		room -= int64(len(value)) + itemBytes
		fields.Rest = value
		g.takeItem(pages[i], key[len(key)-1], &fields)
		return fields.Err == nil
	})
	err = cmp.Or(err, fields.Err)
	for i := 0; i < len(pages) && err == nil; i++ {
		if pages[i].loaded {
			err = g.arrange(pages[i])
		}
	}
	return err
}

// takeItem appends a stored item to a page that is being read.
func (g *pager) takeItem(p *page, slot byte, fields *opstate.FieldReader) {
	var it item
	fields.Number()
	if p.inner {
		child := g.readChild(fields)
		p.children = append(p.children, child)
		it = item{copies: child.total, stored: true}
	} else {
		it = readRowCounts(fields)
	}
	it.serial = uint32(slot)
	sortKey := fields.Bytes()
	it.offset = len(p.data)
	it.keyBytes = uint32(len(sortKey))
	it.size = uint32(len(sortKey) + len(fields.Rest))
	if p.items == nil {
		p.items = make([]item, 0, g.leafItems*3/4)
		p.data = make([]byte, 0, min(cap(p.items)*int(it.size), mostPageBytes))
	}
	p.data = append(append(p.data, sortKey...), fields.Rest...)
	p.items = append(p.items, it)
}

// arrange sorts the items of a page that has just been read, and checks them against its parent's count.
func (g *pager) arrange(p *page) error {
	order := dense.Sequence[int32](len(p.items))
	slices.SortFunc(order, func(i, j int32) int { return p.place(int(i)).compare(p.place(int(j))) })
	p.items = dense.Pick(p.items, order)
	switch {
	case p.inner && len(p.items) == 0: // all below it has expired
		p.inner = false
		p.id = g.newPageID()
	case p.inner:
		p.children = dense.Pick(p.children, order)
		p.numberChildren()
		p.openFirstChild()
	}
	g.use(p)
	g.recount(p)
	gained := p.sumOfItems().Plus(p.total.negated())
	if gained != (Pair{}) && g.options.RowTime == nil {
		return sqlerr.New(sqlerr.DataCorrupted, "a page of an operator's stored state does not have the rows that its parent counts")
	}
	p.addToTotals(gained)
	return nil
}
