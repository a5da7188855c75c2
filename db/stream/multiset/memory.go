package multiset

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/stream/dense"
)

// MemoryBytes returns the counted size, without the cache's.
func (s *Sets) MemoryBytes() int64 { return s.pager.pageBytes + wordBytes*int64(cap(s.roots)) }

// unload leaves a page's items in storage only.
func (g *pager) unload(p *page) {
	for _, child := range p.children {
		g.forget(child)
	}
	p.items, p.data, p.children = nil, nil, nil
	p.loaded = false
	g.partial = true
	g.shape++
	g.recount(p)
}

// forget takes a page that is being dropped, and all below it, out of the count.
func (g *pager) forget(p *page) {
	if p.node != nil {
		for _, child := range p.children {
			g.forget(child)
		}
		p.loaded = false
	}
	g.pageBytes -= wordBytes * int64(p.counted)
	p.counted = 0
	g.shape++
}

// canUnload reports whether a read of a tree's page would give what is in memory.
func (g *pager) canUnload(p *page) bool {
	return p.loaded && !p.touched && p.writtenAt <= g.host.Committed()
}

// FollowShrink takes the results of Cache.Shrink, and drops the sets of the entries that have gone.
// Then it evicts about the given share of the remaining trees' leaves, least recently used first.
func (s *Sets) FollowShrink(kept []int32, shrunk bool, share float64) {
	s.pager.walk = walk{}
	if shrunk {
		staying := dense.Pick(s.roots, kept)
		for _, id := range kept {
			s.roots[id] = nil
		}
		for _, root := range s.roots {
			if root != nil && root != unread {
				s.pager.forget(root)
			}
		}
		s.roots = staying
	}
	if share > 0 {
		s.evictPages(share)
	}
}

func (s *Sets) evictPages(share float64) {
	var stamps []uint64
	leaves := 0
	s.eachLoadedPage(func(p *page) {
		if p.isLeaf() {
			leaves++
			if s.pager.canUnload(p) {
				stamps = append(stamps, p.usedAt)
			}
		}
	})
	cutoff := uint64(math.MaxUint64)
	if wanted := int(math.Ceil(share * float64(leaves))); wanted < len(stamps) {
		slices.Sort(stamps)
		cutoff = stamps[wanted]
	}
	s.eachLoadedPage(func(p *page) {
		if p.usedAt < cutoff && s.pager.canUnload(p) && !slices.ContainsFunc(p.children, (*page).isLoaded) {
			s.pager.host.Probe("multiset.page_evicted")
			s.pager.unload(p)
		}
	})
}

// eachLoadedPage visits the loaded pages of all trees, children before their parents.
func (s *Sets) eachLoadedPage(visit func(p *page)) {
	var descend func(p *page)
	descend = func(p *page) {
		if p.loaded {
			for _, child := range p.children {
				descend(child)
			}
			visit(p)
		}
	}
	for _, root := range s.roots {
		if root != nil && root.node != nil {
			descend(root)
		}
	}
}

// DropExpired takes rows that have expired from memory, if they expire one by one. It must directly follow a flush.
// A tree keeps those that share a page with a live row until that page is next written.
func (s *Sets) DropExpired() {
	if s.pager.options.RowTime == nil {
		return
	}
	neededFrom := s.pager.options.Expiry.NeededFrom()
	for id, root := range s.roots {
		if root == nil || root == unread {
			continue
		}
		if root.node == nil {
			root.items = slices.DeleteFunc(root.items, func(it item) bool { return s.pager.options.RowTime(root.placeOf(&it).row) < neededFrom })
			root.total = root.sumOfItems()
		}
		if root.total[Current] == 0 || s.pager.hasExpired(root) {
			s.dropSet(int32(id))
		}
	}
	s.pager.shape++
	s.eachLoadedPage(func(p *page) {
		if s.pager.hasExpired(p) && s.pager.canUnload(p) {
			s.pager.unload(p)
		}
	})
}

// A walk is the leaves that cursors have read since the last flush. Only so many of them stay in memory,
// so that a cursor can cross a set of any size.
type walk struct {
	leaves []walkedLeaf
	bytes  int
	// batch is how many leaves were last read at once, from first to last. The largest had leafBytes.
	batch, leafBytes int
	first, last      *page
}

type walkedLeaf struct {
	*page
	bytes int
}

// leastWalkedLeaves stay however wide their rows are, so that a few cursors do not evict each other's.
const leastWalkedLeaves = 8

// mostWalkedBytes limits the rows of a walk's leaves. One batch may bring a quarter as much.
func (g *pager) mostWalkedBytes() int { return 2 * g.pageItems * mostPageBytes }

// trimWalk evicts the oldest leaves of a walk that is too long.
func (g *pager) trimWalk() {
	w := &g.walk
	for len(w.leaves) > 4*g.pageItems || len(w.leaves) > leastWalkedLeaves && w.bytes > g.mostWalkedBytes() {
		oldest := w.leaves[0]
		w.leaves = w.leaves[1:]
		w.bytes -= oldest.bytes
		if g.canUnload(oldest.page) {
			g.unload(oldest.page)
		}
	}
}

// readForCursor loads a page. If the cursors are moving from leaf to leaf, it reads ahead, further each time.
func (g *pager) readForCursor(id int32, p *page) error {
	if p.inner || p.parent == nil {
		return g.readPage(id, p)
	}
	g.trimWalk()
	w := &g.walk
	siblings := p.parent.children
	ahead := min(2*w.batch, g.leafItems, 1+g.mostWalkedBytes()/4/(w.leafBytes+1))
	switch {
	case p.index > 0 && siblings[p.index-1] == w.last:
		siblings = siblings[p.index:min(p.index+ahead, len(siblings))]
	case p.index+1 < len(siblings) && siblings[p.index+1] == w.first:
		siblings = siblings[max(p.index+1-ahead, 0) : p.index+1]
	default:
		siblings = siblings[p.index : p.index+1]
	}
	w.batch = len(siblings)
	w.first, w.last = siblings[0], siblings[len(siblings)-1]
	var wanted []pageOfSet
	for _, leaf := range siblings {
		if !leaf.loaded && !leaf.inner {
			wanted = append(wanted, pageOfSet{id, leaf})
		}
	}
	err := g.readPages(wanted, math.MaxInt64)
	w.leafBytes = 0
	for _, read := range wanted {
		bytes := cap(read.page.data)
		w.leaves = append(w.leaves, walkedLeaf{read.page, bytes})
		w.bytes += bytes
		w.leafBytes = max(w.leafBytes, bytes)
	}
	return err
}
