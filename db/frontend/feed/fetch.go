package feed

import (
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// maxFetchBytes ends a FETCH early. Its rows are kept until the client has them.
	maxFetchBytes = 16 << 20
	// catchUpLimit is how long a FETCH that is not to wait for new changes waits for the relation to
	// show writes that were acknowledged before it.
	catchUpLimit = 5 * time.Second
)

// Fetch runs a FETCH or MOVE. The timeout may be nil. Its rows are the feed's again if it fails, and so are
// any that the client leaves unread. Until Settle, GiveBack takes back the others too.
func (f *Feed) Fetch(n *pg.FetchStmt, timeout *time.Duration, columns []types.Field, formats result.Formats) (*result.Result, error) {
	f.beforeReading()
	defer f.recount()
	g := &gathering{feed: f, wanted: n.HowMany}
	if err := g.gather(timeout); err != nil && (g.rows == 0 || f.caller.Cancel.Err() != nil) {
		f.returned = slices.Concat(g.chunks, f.returned)
		return nil, err
	}
	f.loan.chunks = append(f.loan.chunks, g.chunks...)
	f.loan.bytes += g.bytes
	if n.Ismove {
		return result.Done(result.CountedTag("MOVE", g.rows), nil)
	}
	f.loan.lastRows = g.rows
	f.loan.last = &result.Result{
		Tag:     "FETCH",
		Counted: true,
		Columns: columns,
		Formats: formats,
		Ctx:     f.ctx,
		Rows:    result.Chunks(g.chunks...),
	}
	return f.loan.last, nil
}

// A gathering is the rows that one FETCH has taken from a feed.
type gathering struct {
	feed         *Feed
	chunks       []*types.Chunk
	rows, wanted int64
	bytes        int
}

func (g *gathering) full() bool { return g.rows == g.wanted || g.bytes >= maxFetchBytes }

// gather takes the rows that are ready, and waits for more as the cursor's dialect says. A TAIL waits for its
// first row or, given a timeout, for all of that. A subscription cursor waits only if it has a timeout and no
// row yet.
func (g *gathering) gather(timeout *time.Duration) error {
	clock := g.feed.caller.Env.Monotonic
	began := clock()
	err := g.takeReady()
	switch {
	case err != nil || g.full():
		return err
	case timeout == nil && g.feed.IsTail():
		if g.rows == 0 {
			_, err = g.take(env.Forever)
		}
	case timeout == nil || *timeout == 0:
		g.catchUp()
	case g.feed.IsTail():
		for took := true; took && err == nil && !g.full() && clock() < began+*timeout; {
			took, err = g.take(max(began+*timeout-clock(), 0))
		}
	case g.rows == 0:
		_, err = g.take(*timeout)
	}
	if err != nil {
		return err
	}
	return g.takeReady()
}

func (g *gathering) takeReady() (err error) {
	for took := true; took && err == nil && !g.full(); {
		took, err = g.take(0)
	}
	return err
}

// take takes the feed's next rows, if any come in time, and gives back those beyond what is wanted.
func (g *gathering) take(patience time.Duration) (took bool, err error) {
	if err := g.feed.caller.Cancel.Err(); err != nil {
		return false, err
	}
	if err := g.feed.reserve(g.bytes); err != nil {
		return false, err
	}
	c, err := g.feed.await(patience)
	if c == nil {
		return false, err
	}
	if room := g.wanted - g.rows; room < int64(c.Rows) {
		g.feed.returned = slices.Insert(g.feed.returned, 0, result.SliceRows(c, int(room), c.Rows))
		c = result.SliceRows(c, 0, int(room))
	}
	g.chunks = append(g.chunks, c)
	g.rows = g.rows + int64(c.Rows)
	g.bytes = g.bytes + c.SizeBytes()
	return true, nil
}

// catchUp gives the relation a while to show the writes that have been acknowledged. One that is
// paused or far behind only leaves the FETCH with fewer rows.
func (g *gathering) catchUp() {
	s := g.feed.caller
	limited, stop := scope.WithTimeout(s.Env, s.Cancel, catchUpLimit, scope.ErrTimeout)
	defer stop()
	if latest, err := snapshot.Take(limited, s.Cluster); err == nil {
		defer latest.Release()
		_ = latest.Await(limited, []catalog.ID{g.feed.relation.ID}, false)
	}
}
