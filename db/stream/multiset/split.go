package multiset

import (
	"math"
	"slices"
)

func (g *pager) isFull(p *page) bool {
	limit := g.pageItems
	if p.node != nil && !p.inner {
		limit = g.leafItems
	}
	if len(p.items) > limit {
		return true
	}
	return len(p.items) > leastPageItems && len(p.data) > mostPageBytes && p.liveBytes() > mostPageBytes
}

// splitIfFull follows the insertion of an item at an index. The page must be touched unless it is flat.
func (s *Sets) splitIfFull(id int32, p *page, index int) {
	for s.pager.isFull(p) {
		if p.node == nil {
			s.pager.becomeTree(id, p)
		}
		if p.parent == nil {
			s.addRootAbove(id, p)
		}
		s.pager.split(id, p, splitPoint(len(p.items), index))
		p, index = p.parent, p.index+1
	}
}

// splitPoint leaves pages nearly full if rows come in order, and halves them otherwise.
func splitPoint(items, inserted int) int {
	few := max(items/8, 2)
	switch inserted {
	case 0:
		return few
	case items - 1:
		return items - few
	}
	return items / 2
}

func (g *pager) newPageID() pageID {
	g.serial++
	return pageID{checkpoint: g.host.Checkpoint(), serial: g.serial}
}

func (g *pager) newNode(inner bool, latest int64) *node {
	return &node{id: g.newPageID(), inner: inner, loaded: true, latest: latest, usedAt: g.clock}
}

// becomeTree makes a flat set a leaf, whose rows will all be stored anew.
func (g *pager) becomeTree(id int32, p *page) {
	g.host.Probe("multiset.paged")
	g.cache.MarkDirty(id)
	g.unstore(id, p, p.items)
	p.node = g.newNode(false, math.MinInt64)
	p.touched = true
}

// unstore deletes items from the place where a page has stored them, because they are about to move.
func (g *pager) unstore(id int32, p *page, items []item) {
	for i := range items {
		g.deleteItem(id, p, &items[i])
		items[i].changed = true
	}
}

func (s *Sets) addRootAbove(id int32, p *page) {
	root := &page{node: s.pager.newNode(true, p.latest), total: p.total, touched: true}
	root.children = []*page{p}
	root.numberChildren()
	s.pager.insertItem(root, 0, place{}, item{copies: p.total, changed: true})
	s.roots[id] = root
}

// split moves the items from an index on to a new page, which follows this one in their parent.
func (g *pager) split(id int32, left *page, index int) {
	boundary := left.place(index)
	if left.isLeaf() {
		boundary = separator(left.place(index-1), boundary)
	}
	g.unstore(id, left, left.items[index:])
	right := &page{node: g.newNode(left.inner, left.latest), items: slices.Clone(left.items[index:]), data: left.data, touched: true}
	left.items = slices.Clone(left.items[:index])
	if left.inner {
		right.children = slices.Clone(left.children[index:])
		left.children = slices.Clone(left.children[:index])
		right.numberChildren()
		right.openFirstChild()
	}
	for _, half := range [2]*page{left, right} {
		half.total = half.sumOfItems()
		half.summaries = [2][]byte{}
		half.repack(0)
		g.recount(half)
	}
	parent := left.parent
	parent.items[left.index].copies = left.total
	parent.children = slices.Insert(parent.children, left.index+1, right)
	parent.numberChildren()
	g.insertItem(parent, right.index, boundary, item{copies: right.total, changed: true})
}
