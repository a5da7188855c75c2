package analytic

import (
	"sort"

	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
)

const (
	old     = multiset.Flushed
	current = multiset.Current
)

// A run is consecutive rows that both versions of a partition have.
type run struct {
	at   multiset.Pair
	rows int64
}

func (r run) end() multiset.Pair { return r.at.Plus(multiset.Pair{r.rows, r.rows}) }

// last returns the positions of the run's last row.
func (r run) last() multiset.Pair { return r.end().Plus(multiset.Pair{-1, -1}) }

func (r run) moved() bool { return r.at[old] != r.at[current] }

func (r run) part(from, to int64) run {
	return run{at: r.at.Plus(multiset.Pair{from, from}), rows: to - from}
}

// spans is a span of positions in each version.
type spans [2]dense.Span

func between(start, end multiset.Pair) spans {
	return spans{dense.Between(start[old], end[old]), dense.Between(start[current], end[current])}
}

func (s spans) starts() multiset.Pair { return multiset.Pair{s[old].Start, s[current].Start} }
func (s spans) ends() multiset.Pair   { return multiset.Pair{s[old].End, s[current].End} }
func (s spans) empty() bool           { return s[old].Len() == 0 && s[current].Len() == 0 }

// A partition is the two versions of the one whose changes are being emitted.
type partition struct {
	window *Window
	sets   *multiset.Sets
	id     int32
	views  [2]view
	// runs are the longest there are, in order.
	runs []run
	// widestRow is the size of the largest row that has been met.
	widestRow int
	// err is the first failure. From then on the views make up what they return, and nothing is emitted.
	err error
}

func (p *partition) open(w *Window, sets *multiset.Sets, id int32) {
	*p = partition{window: w, sets: sets, id: id, runs: p.runs[:0], widestRow: 1}
	for v := range p.views {
		version := multiset.Version(v)
		p.views[v] = view{partition: p, version: version, size: sets.Size(id, version)}
	}
	var start multiset.Pair
	endRun := func(end int64) {
		if end > start[current] {
			p.runs = append(p.runs, run{at: start, rows: end - start[current]})
		}
	}
	p.fail(sets.VisitChanges(id, func(c multiset.Change) error {
		// The copies that both versions have count as the first, and so belong to the run before.
		endRun(c.At[current] + min(c.Copies[old], c.Copies[current]))
		start = c.At.Plus(c.Copies)
		p.widestRow = max(p.widestRow, len(c.Row))
		return nil
	}))
	endRun(p.views[current].size)
}

// close lets go of the rows that were read.
func (p *partition) close() {
	p.views = [2]view{}
	if cap(p.runs) > p.window.ctx.ChunkRows {
		p.runs = nil
	}
}

func (p *partition) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *partition) sizes() multiset.Pair {
	return multiset.Pair{p.views[old].size, p.views[current].size}
}

// each applies a function to a position in each version.
func (p *partition) each(at multiset.Pair, f func(v *view, position int64) int64) multiset.Pair {
	return multiset.Pair{f(&p.views[old], at[old]), f(&p.views[current], at[current])}
}

func agree(numbers multiset.Pair) bool { return numbers[old] == numbers[current] }

// sameRows reports whether two spans are both empty, or are the same part of one run.
func (p *partition) sameRows(s spans) bool {
	if s[old].Len() != s[current].Len() || s.empty() {
		return s.empty()
	}
	i := sort.Search(len(p.runs), func(i int) bool { return p.runs[i].at[old] > s[old].Start }) - 1
	if i < 0 {
		return false
	}
	r := p.runs[i]
	return s[old].End <= r.end()[old] && s[old].Start-r.at[old] == s[current].Start-r.at[current]
}
