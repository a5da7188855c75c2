package multiset

import (
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/stream/dense"
)

// A Cursor moves over the distinct rows of one version of a set. Each move reports whether it has found a row.
// If not, Err tells a failed read from the end of the set, and only a seek may follow.
//
// A set may have many cursors, and may be changed while they move. They last until the next FollowShrink.
type Cursor struct {
	sets    *Sets
	id      int32
	version Version
	// leaf is nil if the cursor is at no row. It and index hold only while shape is that of the sets.
	leaf  *page
	index int
	shape uint64

	at              place
	copies, matches int64
	err             error
	// skip is set by Skip.
	skip func(summary []byte) bool
}

// Cursor returns one that is at no row yet.
func (s *Sets) Cursor(id int32, v Version) Cursor { return Cursor{sets: s, id: id, version: v} }

// Err returns the failure, if any, that has stopped the cursor.
func (c *Cursor) Err() error { return c.err }

// SortKey returns that of the cursor's row. The caller may keep it.
func (c *Cursor) SortKey() []byte { return c.at.sortKey }

// Row returns the cursor's row. The caller may keep it.
func (c *Cursor) Row() []byte { return c.at.row }

// Copies returns how many copies the row had when the cursor came to it.
func (c *Cursor) Copies() int64 { return c.copies }

// Matches returns the number that AddMatched or SetMatches gave the row.
func (c *Cursor) Matches() int64 { return c.matches }

// First moves to the first row.
func (c *Cursor) First() bool { return c.SeekPosition(0) }

// Last moves to the last row.
func (c *Cursor) Last() bool {
	root := c.sets.roots[c.id]
	return c.start() && c.read(root) && c.settle(root, len(root.items)-1, -1)
}

// Seek moves to the first row that is at or after the given one. With a nil row, that is the first of its peers.
func (c *Cursor) Seek(sortKey, row []byte) bool { return c.seek(place{sortKey: sortKey, row: row}, 1) }

// SeekBefore moves to the last row that is before the given one.
func (c *Cursor) SeekBefore(sortKey, row []byte) bool {
	return c.seek(place{sortKey: sortKey, row: row}, -1)
}

// SeekPast moves to the first row with a greater sort key.
func (c *Cursor) SeekPast(sortKey []byte) bool {
	return c.seek(place{sortKey: sortKey, pastPeers: true}, 1)
}

// SeekPosition moves to the row that has a copy at a position.
func (c *Cursor) SeekPosition(position int64) bool {
	_, found := c.seekPosition(position)
	return found
}

// seekPosition also returns how many of the row's copies are before the position.
func (c *Cursor) seekPosition(position int64) (before int64, found bool) {
	if !c.start() || position < 0 {
		return 0, false
	}
	for p := c.sets.roots[c.id]; c.read(p); {
		var index int
		index, position = p.itemAt(c.version, position)
		if p.isLeaf() || index == len(p.items) {
			return position, c.settle(p, index, 1)
		}
		p = p.children[index]
	}
	return 0, false
}

// Next moves to the following row.
func (c *Cursor) Next() bool {
	index, found := c.relocate()
	if found {
		index++
	}
	return c.err == nil && c.settle(c.leaf, index, 1)
}

// Prev moves to the preceding row.
func (c *Cursor) Prev() bool {
	index, _ := c.relocate()
	return c.err == nil && c.settle(c.leaf, index-1, -1)
}

// Position returns the number of rows before the cursor's. If the cursor is at no row, that is all of them.
func (c *Cursor) Position() int64 {
	if c.leaf == nil {
		return c.sets.Size(c.id, c.version)
	}
	var position int64
	index, _ := c.relocate()
	for p := c.leaf; p != nil; p, index = p.parent, p.index {
		for i := range index {
			position += p.items[i].copies[c.version]
		}
		if p.isRoot() {
			break
		}
	}
	return position
}

// SetMatches changes the row's number of matches, and marks the cache entry dirty. A failed read shows in Err.
func (c *Cursor) SetMatches(matches int64) {
	if index, found := c.relocate(); found {
		c.matches = matches
		c.leaf.items[index].matches = matches
		c.leaf.items[index].changed = true
		c.leaf.touch()
		c.sets.pager.cache.MarkDirty(c.id)
	}
}

// AddMatches is SetMatches for a change to the number that the row has now, whichever cursor set that.
// It returns the new number.
func (c *Cursor) AddMatches(change int64) int64 {
	if index, found := c.relocate(); found {
		c.SetMatches(c.leaf.items[index].matches + change)
	}
	return c.matches
}

// start begins a seek, and reports whether there is anything to seek in.
func (c *Cursor) start() bool {
	root := c.sets.roots[c.id]
	invariant.Check(root != unread, "multiset: a set was read before it was loaded")
	c.leaf = nil
	return root != nil && c.err == nil
}

func (c *Cursor) read(p *page) bool {
	if p.node == nil {
		return true
	}
	if !p.loaded {
		c.err = c.sets.pager.readForCursor(c.id, p)
	}
	c.sets.pager.use(p)
	return c.err == nil
}

func (c *Cursor) seek(at place, direction int) bool {
	index, _ := c.locate(at)
	if direction < 0 {
		index--
	}
	return c.settle(c.leaf, index, direction)
}

// locate finds the leaf of a place, and returns the first item there that is not before it.
func (c *Cursor) locate(at place) (index int, found bool) {
	if c.start() {
		c.leaf, c.err = c.sets.descend(c.id, at, c.sets.pager.readForCursor)
	}
	if c.leaf == nil {
		return 0, false
	}
	return c.leaf.search(at)
}

// relocate is locate for the cursor's own row.
func (c *Cursor) relocate() (index int, found bool) {
	switch {
	case c.leaf == nil:
		return 0, false
	case c.shape == c.sets.pager.shape:
		return c.index, true
	}
	index, found = c.locate(c.at)
	if found {
		c.index, c.shape = index, c.sets.pager.shape
	}
	return index, found
}

// settle moves to the nearest row in a direction, beginning with an item of a page.
func (c *Cursor) settle(p *page, index, direction int) bool {
	c.leaf = nil
	for p != nil {
		switch {
		case index < 0 || index >= len(p.items):
			if p.isRoot() {
				return false
			}
			p, index = p.parent, p.index+direction
		case p.items[index].copies[c.version] == 0:
			index += direction
		case p.isLeaf():
			it := &p.items[index]
			c.leaf, c.index, c.shape = p, index, c.sets.pager.shape
			c.at, c.copies, c.matches = p.placeOf(it), it.copies[c.version], it.matches
			return true
		case c.skips(p.children[index]):
			index += direction
		default:
			p, index = p.children[index], 0
			if !c.read(p) {
				return false
			}
			if direction < 0 {
				index = len(p.items) - 1
			}
		}
	}
	return false
}

// An Entry is some copies of a row. The caller may keep its bytes.
type Entry struct {
	SortKey, Row []byte
	Copies       int64
}

// Visit calls f, in order, for the rows that have copies within a span of positions, with just those copies.
func (s *Sets) Visit(id int32, v Version, within dense.Span, f func(Entry) error) error {
	left := within.Len()
	if left == 0 {
		return nil
	}
	c := s.Cursor(id, v)
	for before, ok := c.seekPosition(within.Start); ok; before, ok = 0, c.Next() {
		copies := min(c.copies-before, left)
		left -= copies
		if err := f(Entry{SortKey: c.at.sortKey, Row: c.at.row, Copies: copies}); err != nil || left == 0 {
			return err
		}
	}
	return c.err
}

// At returns the row that has a copy at a position, which must exist, with all its copies.
func (s *Sets) At(id int32, v Version, position int64) (Entry, error) {
	c := s.Cursor(id, v)
	found := c.SeekPosition(position)
	invariant.Check(found || c.err != nil, "multiset: a position is past the end of a set")
	return Entry{SortKey: c.at.sortKey, Row: c.at.row, Copies: c.copies}, c.err
}

// PeersStart returns the position of the first row whose sort key is at least the given one.
func (s *Sets) PeersStart(id int32, v Version, sortKey []byte) (int64, error) {
	return s.positionOf(id, v, place{sortKey: sortKey})
}

// PeersEnd returns the position of the first row whose sort key is above the given one.
func (s *Sets) PeersEnd(id int32, v Version, sortKey []byte) (int64, error) {
	return s.positionOf(id, v, place{sortKey: sortKey, pastPeers: true})
}

func (s *Sets) positionOf(id int32, v Version, at place) (int64, error) {
	c := s.Cursor(id, v)
	c.index, _ = c.locate(at)
	c.shape = s.pager.shape
	return c.Position(), c.err
}

// A Change is a row whose number of copies differs between the versions.
type Change struct {
	SortKey, Row []byte
	// At is the position of its first copy, or where that would be.
	At, Copies Pair
}

// VisitChanges calls f, in order, for a set's changes. It reads nothing. f may read the set, but not change it.
func (s *Sets) VisitChanges(id int32, f func(Change) error) error {
	if root := s.roots[id]; root != nil {
		return visitChanges(root, Pair{}, f)
	}
	return nil
}

func visitChanges(p *page, at Pair, f func(Change) error) (err error) {
	if !p.touched {
		return nil
	}
	for i := 0; i < len(p.items) && err == nil; i++ {
		switch it := &p.items[i]; {
		case !it.changed:
		case !p.isLeaf():
			err = visitChanges(p.children[i], at, f)
		case it.copies[Flushed] != it.copies[Current]:
			row := p.placeOf(it)
			err = f(Change{SortKey: row.sortKey, Row: row.row, At: at, Copies: it.copies})
		}
		at = at.Plus(p.items[i].copies)
	}
	return err
}
