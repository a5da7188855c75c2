package diskcache

import (
	"slices"
	"sort"
)

// A span is the bytes of an object from one offset up to but excluding another.
type span struct{ from, to int64 }

// A piece is a span that is read from a record. It is all of the record, unless two were written that overlap.
type piece struct {
	span
	in record
}

// pieces are sorted and disjoint.
type pieces []piece

// after returns the index of the first piece that ends after an offset.
func (p pieces) after(offset int64) int {
	return sort.Search(len(p), func(i int) bool { return p[i].to > offset })
}

// covering returns the pieces of a span, cut to it, or nil if it has a gap.
func (p pieces) covering(wanted span) (found pieces) {
	for i := p.after(wanted.from); wanted.from < wanted.to; i++ {
		if i == len(p) || p[i].from > wanted.from {
			return nil
		}
		found = append(found, piece{span{wanted.from, min(wanted.to, p[i].to)}, p[i].in})
		wanted.from = p[i].to
	}
	return found
}

// gapsIn returns the parts of a span that no piece has.
func (p pieces) gapsIn(wanted span) (gaps []span) {
	for i := p.after(wanted.from); i < len(p) && p[i].from < wanted.to; i++ {
		if wanted.from < p[i].from {
			gaps = append(gaps, span{wanted.from, p[i].from})
		}
		wanted.from = p[i].to
	}
	if wanted.from < wanted.to {
		gaps = append(gaps, wanted)
	}
	return gaps
}

// with adds what is new in a record.
func (p pieces) with(r record) pieces {
	for _, gap := range p.gapsIn(r.span) {
		p = slices.Insert(p, p.after(gap.from), piece{gap, r})
	}
	return p
}
