package feed

import (
	"slices"

	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/types"
)

// maxLoanBytes bounds what is kept of many FETCHes that a client has sent together.
const maxLoanBytes = 4 * maxFetchBytes

// A loan is the rows that FETCHes have taken from a feed, and that the client may yet miss. Most drivers drop all
// the results of a request if any of its statements fails, and some read only the first rows of a portal.
type loan struct {
	chunks []*types.Chunk
	bytes  int
	// last, unless nil, is the result of the latest FETCH. It was given the last lastRows of the chunks' rows.
	last     *result.Result
	lastRows int64
}

// split returns the loan's rows that have been sent, and those that have not.
func (l *loan) split() (sent, unsent []*types.Chunk) {
	if l.last == nil {
		return l.chunks, nil
	}
	left := int(l.lastRows - l.last.Position())
	end := len(l.chunks)
	for ; left > 0 && left >= l.chunks[end-1].Rows; end-- {
		left -= l.chunks[end-1].Rows
	}
	if left == 0 {
		return l.chunks[:end], l.chunks[end:]
	}
	c := l.chunks[end-1]
	sent = slices.Concat(l.chunks[:end-1], []*types.Chunk{result.SliceRows(c, 0, c.Rows-left)})
	unsent = slices.Concat([]*types.Chunk{result.SliceRows(c, c.Rows-left, c.Rows)}, l.chunks[end:])
	return sent, unsent
}

// Settle says that the client has the rows that have been sent.
func (f *Feed) Settle() {
	_, unsent := f.loan.split()
	f.loan.chunks = append([]*types.Chunk(nil), unsent...) // a copy, so that the sent ones are freed
	f.loan.bytes = 0
	f.recount()
}

// GiveBack makes the feed give again all the rows that have not been settled.
func (f *Feed) GiveBack() {
	f.loan.last.Close()
	f.returned = slices.Concat(f.loan.chunks, f.returned)
	f.loan = loan{}
}

// beforeReading ends the latest FETCH, so that the rows which it has not sent come next.
func (f *Feed) beforeReading() {
	sent, unsent := f.loan.split()
	f.loan.last.Close()
	f.returned = slices.Insert(f.returned, 0, unsent...)
	f.loan = loan{chunks: sent, bytes: f.loan.bytes}
	if f.loan.bytes > maxLoanBytes {
		f.Settle()
	}
}
