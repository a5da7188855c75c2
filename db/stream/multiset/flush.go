package multiset

import (
	"slices"

	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/opstate"
)

// Flush writes a set's changes, and makes its current version the flushed one. If there is a Summarizer,
// Summarize must come first.
func (s *Sets) Flush(id int32) {
	root := s.roots[id]
	if root == nil || root == unread {
		return
	}
	touched := root.touched
	if touched {
		s.pager.flushPage(id, root)
		s.pager.shape++
	}
	switch {
	case root.total[Current] == 0 || s.pager.hasExpired(root):
		s.dropSet(id)
	case touched && root.node != nil:
		s.writeHeader(id)
	}
}

// dropSet forgets a set whose rows have all been deleted or have expired.
func (s *Sets) dropSet(id int32) {
	if s.roots[id].node != nil {
		s.pager.table.Delete(s.pager.cache.Prefix(id))
	}
	s.pager.forget(s.roots[id])
	s.roots[id] = nil
}

// writeHeader first takes away the levels at the top that have only one child.
func (s *Sets) writeHeader(id int32) {
	root := s.roots[id]
	for len(root.children) == 1 {
		s.pager.deleteItem(id, root, &root.items[0])
		only := root.children[0]
		only.parent = nil
		root.children = nil
		s.pager.forget(root)
		root = only
	}
	s.roots[id] = root
	s.pager.value = appendChild(append(s.pager.value[:0], 0), root)
	s.pager.table.Put(s.pager.cache.Prefix(id), s.pager.value, min(s.pager.cache.TimeOf(id), root.latest))
}

func (g *pager) flushPage(id int32, p *page) {
	if !p.isLeaf() {
		for i := range p.items {
			if p.items[i].changed && p.children[i].touched {
				g.flushPage(id, p.children[i])
				p.items[i].copies = p.children[i].total
			}
		}
	}
	g.dropEmptyItems(id, p)
	g.writeItems(id, p)
	p.total = p.sumOfItems()
	p.touched = false
	if len(p.items) > 0 && cap(p.items) > 4*len(p.items) {
		p.items = slices.Clone(p.items)
	}
	if cap(p.data) > 4*p.liveBytes()+64 {
		p.repack(0)
	}
	if p.node != nil {
		summarized := g.options.Summarizer == nil || p.summaries[Current] != nil || len(p.items) == 0
		invariant.Check(summarized, "multiset: a page was flushed before it was summarized")
		p.summaries[Flushed] = p.summaries[Current]
		p.writtenAt = g.host.Checkpoint()
	}
	g.recount(p)
}

// dropEmptyItems deletes the items that have no rows left. In a tree it also deletes those that have expired:
// left to vanish by themselves, they could be read back into a page whose bounds have moved.
func (g *pager) dropEmptyItems(id int32, p *page) {
	kept := 0
	for i := range p.items {
		it := &p.items[i]
		if it.copies[Current] == 0 || g.itemHasExpired(p, i) {
			g.deleteItem(id, p, it)
			if !p.isLeaf() {
				g.forget(p.children[i])
			}
			continue
		}
		if kept < i {
			p.items[kept] = *it
			if !p.isLeaf() {
				p.children[kept] = p.children[i]
			}
		}
		kept++
	}
	if kept == len(p.items) {
		return
	}
	p.items = p.items[:kept]
	if !p.isLeaf() {
		p.children = slices.Delete(p.children, kept, len(p.children))
		p.numberChildren()
		if kept > 0 {
			p.openFirstChild()
		}
	}
}

func (g *pager) writeItems(id int32, p *page) {
	var taken [slots]bool
	if p.node != nil {
		for i := range p.items {
			if it := &p.items[i]; it.stored {
				taken[it.serial] = true
			}
		}
	}
	slot := uint32(0)
	for i := range p.items {
		it := &p.items[i]
		if !it.changed {
			continue
		}
		switch {
		case it.stored:
		case p.node == nil:
			unique := g.newPageID()
			it.storedAt, it.serial = unique.checkpoint, unique.serial
		default:
			for taken[slot] {
				slot++
			}
			taken[slot] = true
			it.serial = slot
		}
		time := g.timeOfItem(p, i)
		if p.node != nil {
			p.latest = max(p.latest, time)
		}
		g.value = appendItem(g.value[:0], p, i)
		g.table.Put(g.keyOf(id, p, it), g.value, min(g.cache.TimeOf(id), time))
		it.copies[Flushed] = it.copies[Current]
		it.stored, it.changed = true, false
	}
}

func (g *pager) timeOfItem(p *page, index int) int64 {
	switch {
	case g.options.RowTime == nil:
		return opstate.Endless
	case p.isLeaf():
		return g.options.RowTime(p.place(index).row)
	}
	return p.children[index].latest
}

func (g *pager) itemHasExpired(p *page, index int) bool {
	return g.options.RowTime != nil && p.node != nil && g.timeOfItem(p, index) < g.options.Expiry.NeededFrom()
}

// hasExpired reports whether all rows below a flushed page of a tree have.
func (g *pager) hasExpired(p *page) bool {
	return g.options.RowTime != nil && p.node != nil && p.latest < g.options.Expiry.NeededFrom()
}
