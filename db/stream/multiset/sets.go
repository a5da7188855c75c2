// Package multiset keeps a sorted multiset of rows for each entry of an operator's cache. A set may be
// far larger than memory: a change, a seek by key and a seek by position each read a few pages of it.
//
// Rows are in the order of their sort keys, then of their encodings, so the order depends on nothing
// but the contents. Rows with equal sort keys are peers. A row's position is the number of rows before it.
// A set shows two versions, as it is and as it was at the last flush, so that an operator can emit the
// difference between its results over the two.
//
// A small set is flat: one page, which is loaded whole. A set that outgrows a page becomes a B+tree,
// and stays one until it is empty. Its inner pages count the rows below each child. Pages are read
// when they are needed, and evicted one by one. stored.go draws both layouts.
//
// The cycle of use is that of package opstate, and so is the rule that makes reads right: a page stays
// in memory until the last checkpoint that wrote it has committed. After an error, discard the Sets.
package multiset

import (
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
)

// Host is the part of stream.Host that sets use.
type Host interface {
	opstate.Host
	// ChunkRows scales the size of a page.
	ChunkRows() int
	Probe(name string)
}

// Options are what only some operators need.
type Options struct {
	// Summarizer, if set, gives each page of a tree a summary of the rows below it.
	Summarizer Summarizer
	// RowTime and Expiry are set if rows expire one by one, and not with their cache entry. Sizes
	// and positions may then count rows that have expired, and cursors may show them.
	RowTime func(row []byte) int64
	Expiry  *opstate.Expiry
	// KeepsFlat, if set, is asked before Load makes a tree of a set that was stored flat. If it agrees,
	// the set is left as it is, and not loaded.
	KeepsFlat func(id int32) bool
}

// Version picks one of a set's two states. It indexes a Pair.
type Version int

// The versions: as of the last flush, and with the changes since.
const (
	Flushed Version = iota
	Current
)

// A Pair is a position, or a number of rows, in each Version.
type Pair [2]int64

// Plus adds by version.
func (p Pair) Plus(q Pair) Pair { return Pair{p[Flushed] + q[Flushed], p[Current] + q[Current]} }

func (p Pair) negated() Pair { return Pair{-p[Flushed], -p[Current]} }

// Sets holds the multisets of a cache's entries, stored in one table.
type Sets struct {
	pager *pager
	// roots has each entry's top page: nil if the set is empty, and unread before Load.
	roots []*page
}

// A pager makes, reads, writes and counts the pages of all the sets.
type pager struct {
	host    Host
	cache   *opstate.Cache
	table   opstate.Backing
	options Options
	// pageItems is the most items of a flat set or an inner page, and leafItems the most of a leaf.
	pageItems, leafItems int

	pageBytes int64
	// shape rises whenever an item moves or leaves memory, which tells cursors to find their rows again.
	shape uint64
	// clock rises with each use of a tree, to order pages for eviction.
	clock uint64
	// partial is set once any page has been left in storage.
	partial bool
	walk    walk

	// serial is the last one given to a stored row or a page.
	serial     uint32
	key, value []byte
}

// unread stands for a set that has not been loaded. It is never changed.
var unread = &page{}

const (
	leastPageItems = 4
	mostPageItems  = 128
	// mostPageBytes limits a page that has more than leastPageItems.
	mostPageBytes = 64 << 10
)

// New returns the sets of a cache's entries.
func New(host Host, cache *opstate.Cache, table opstate.Backing, options Options) *Sets {
	pageItems := min(max(host.ChunkRows()/8, leastPageItems), mostPageItems)
	return &Sets{pager: &pager{
		host: host, cache: cache, table: table, options: options,
		pageItems: pageItems, leafItems: max(pageItems/2, leastPageItems),
	}}
}

// Grow gives a set to each new entry of the cache. It must follow each Find.
func (s *Sets) Grow() {
	first := len(s.roots)
	s.roots = dense.Extend(s.roots, s.pager.cache.Len(), nil)
	for id := first; id < len(s.roots); id++ {
		if s.pager.cache.MayHold(s.pager.table, int32(id)) {
			s.roots[id] = unread
		}
	}
}

// MarkEmpty stands in for Load where the caller knows that nothing is stored.
func (s *Sets) MarkEmpty(id int32) {
	if s.roots[id] == unread {
		s.roots[id] = nil
	}
}

// Size returns the number of rows in a version of a set, or 0 if it is not loaded.
func (s *Sets) Size(id int32, v Version) int64 {
	if root := s.roots[id]; root != nil {
		return root.total[v]
	}
	return 0
}

// IsTree reports whether a loaded set has pages.
func (s *Sets) IsTree(id int32) bool { return s.roots[id] != nil && s.roots[id].node != nil }

// MayReadPages reports whether a walk over a loaded set may have to read from storage.
func (s *Sets) MayReadPages(id int32) bool { return s.IsTree(id) && s.pager.partial }

// Add changes the number of copies of a row, and marks the cache entry dirty.
func (s *Sets) Add(id int32, sortKey, row []byte, weight int64) error {
	return s.add(id, place{sortKey: sortKey, row: row}, weight, nil)
}

// AddMatched is Add that also sets the row's number of matches, which is a join's to interpret.
func (s *Sets) AddMatched(id int32, sortKey, row []byte, weight, matches int64) error {
	return s.add(id, place{sortKey: sortKey, row: row}, weight, &matches)
}

func (s *Sets) add(id int32, at place, weight int64, matches *int64) error {
	s.pager.cache.MarkDirty(id)
	leaf, err := s.leafToChange(id, at)
	if err != nil {
		return err
	}
	i, found := leaf.search(at)
	if !found {
		invariant.Check(weight > 0, "multiset: retracted a row that was never inserted")
		s.pager.insertItem(leaf, i, at, item{})
	}
	it := &leaf.items[i]
	it.copies[Current] += weight
	it.changed = true
	if matches != nil {
		it.matches = *matches
	}
	invariant.Check(it.copies[Current] >= 0, "multiset: retracted a row more often than it was inserted")
	leaf.addToTotals(Pair{Current: weight})
	leaf.touch()
	switch {
	case it.copies == Pair{}: // it came and went since the last flush
		s.pager.removeItem(leaf, i)
	case !found:
		s.splitIfFull(id, leaf, i)
	}
	return nil
}

// leafToChange returns the leaf in which a place lies. It gives an empty set a page.
func (s *Sets) leafToChange(id int32, at place) (*page, error) {
	if s.roots[id] == nil {
		s.roots[id] = newFlatPage(len(at.sortKey) + len(at.row))
	}
	return s.descend(id, at, s.pager.readPage)
}

// descend returns the leaf in which a place lies, and calls read for the pages on the way that are not loaded.
func (s *Sets) descend(id int32, at place, read func(id int32, p *page) error) (*page, error) {
	p := s.roots[id]
	invariant.Check(p != unread, "multiset: a set was used before it was loaded")
	for p.node != nil {
		if !p.loaded {
			if err := read(id, p); err != nil {
				return nil, err
			}
		}
		s.pager.use(p)
		if p.isLeaf() {
			break
		}
		p = p.children[p.childFor(at)]
	}
	return p, nil
}

func (g *pager) use(p *page) {
	g.clock++
	p.usedAt = g.clock
}
