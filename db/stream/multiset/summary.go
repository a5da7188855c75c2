package multiset

import (
	"github.com/freshet-db/freshet/db/stream/dense"
)

// A Summarizer sums up runs of rows, so that a question about a long run need not read it. Summaries are stored
// with their pages: one that an earlier release wrote must stay readable. The results are the caller's.
type Summarizer interface {
	// OfRows sums up consecutive rows, of which there is at least one.
	OfRows(rows []Entry) ([]byte, error)
	// Merge sums up consecutive runs, given their summaries.
	Merge(summaries [][]byte) ([]byte, error)
}

// Summarize brings the summaries of a set's changed pages up to date.
func (s *Sets) Summarize(id int32) error {
	root := s.roots[id]
	if s.pager.options.Summarizer == nil || root == nil || root.node == nil || root.total[Current] == 0 {
		return nil
	}
	_, err := s.summaryOf(root, Current)
	return err
}

// summaryOf takes a page of a tree that has rows in the version. Only a touched page can lack a summary.
func (s *Sets) summaryOf(p *page, v Version) (summary []byte, err error) {
	if p.summaries[v] != nil {
		return p.summaries[v], nil
	}
	if p.isLeaf() {
		summary, err = s.pager.options.Summarizer.OfRows(p.entries(v))
	} else {
		summary, err = s.mergeChildren(p, v)
	}
	p.summaries[v] = append([]byte{}, summary...)
	return p.summaries[v], err
}

func (p *page) entries(v Version) []Entry {
	rows := make([]Entry, 0, len(p.items))
	for i := range p.items {
		if copies := p.items[i].copies[v]; copies > 0 {
			at := p.place(i)
			rows = append(rows, Entry{SortKey: at.sortKey, Row: at.row, Copies: copies})
		}
	}
	return rows
}

func (s *Sets) mergeChildren(p *page, v Version) ([]byte, error) {
	parts := make([][]byte, 0, len(p.children))
	for _, child := range p.children {
		if child.total[v] > 0 {
			part, err := s.summaryOf(child, v)
			if err != nil {
				return nil, err
			}
			parts = append(parts, part)
		}
	}
	return s.pager.options.Summarizer.Merge(parts)
}

// Summary returns that of a whole version of a set, or nil if it has no rows.
func (s *Sets) Summary(id int32, v Version) ([]byte, error) {
	switch root := s.roots[id]; {
	case s.Size(id, v) == 0:
		return nil, nil
	case root.node == nil:
		return s.pager.options.Summarizer.OfRows(root.entries(v))
	default:
		return s.summaryOf(root, v)
	}
}

// A Reader takes a span of a set in consecutive pieces. It may read the set, but not change it.
type Reader struct {
	// Summary is offered each page that lies wholly within the span. If it declines, it is offered the page's parts.
	Summary func(summary []byte, rows dense.Span) (taken bool, err error)
	// Rows is given what no summary has covered: at most one leaf's rows at a time.
	Rows func(rows dense.Span) error
}

// Cover hands a span to a reader in as few pieces as the reader allows. It reads no leaf itself.
func (s *Sets) Cover(id int32, v Version, within dense.Span, to Reader) error {
	if root := s.roots[id]; root != nil {
		return s.cover(id, v, root, 0, within, to)
	}
	return nil
}

func (s *Sets) cover(id int32, v Version, p *page, start int64, within dense.Span, to Reader) error {
	all := dense.Between(start, start+p.total[v])
	wanted := all.Intersect(within)
	if wanted.Len() == 0 {
		return nil
	}
	if wanted == all && p.node != nil {
		summary, err := s.summaryOf(p, v)
		if err != nil {
			return err
		}
		if taken, err := to.Summary(summary, all); taken || err != nil {
			return err
		}
	}
	if p.isLeaf() {
		return to.Rows(wanted)
	}
	if !p.loaded {
		if err := s.pager.readPage(id, p); err != nil {
			return err
		}
	}
	s.pager.use(p)
	for i := 0; i < len(p.items) && start < within.End; i++ {
		end := start + p.items[i].copies[v]
		if end > within.Start {
			if err := s.cover(id, v, p.children[i], start, within, to); err != nil {
				return err
			}
		}
		start = end
	}
	return nil
}
