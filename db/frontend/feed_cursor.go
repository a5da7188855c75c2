package frontend

import (
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	snapshots "github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// maxFetchBytes ends a FETCH early. Its rows are kept until all have been sent.
	maxFetchBytes = 16 << 20
	// catchUpLimit is how long a FETCH that is not to wait for new changes waits for the relation to
	// show writes that were acknowledged before it.
	catchUpLimit = 5 * time.Second
)

// addFeedCursor completes a portal as a cursor on a feed, which it closes if the name is taken.
func (s *Session) addFeedCursor(cursor *Portal, declaration *Statement, f *feed) error {
	cursor.feed, cursor.result = f, f.result()
	cursor.Statement = &Statement{Source: declaration.Source, Columns: cursor.result.columns}
	err := s.addPortal(cursor)
	if err != nil {
		f.Close()
	}
	return err
}

// fetchFeed gathers its rows before it sends any. If it fails or is cancelled, the cursor has them again.
func (s *Session) fetchFeed(cursor *Portal, n *pg.FetchStmt, timeout *time.Duration) (*result, error) {
	if n.Direction != pg.FetchDirection_FETCH_FORWARD || n.HowMany < 0 {
		return nil, errForwardOnly
	}
	g := &gathering{feed: cursor.feed, wanted: n.HowMany}
	if err := g.gather(timeout); err != nil && (g.rows == 0 || s.cancel.Err() != nil) {
		g.giveBack()
		return nil, err
	}
	if n.Ismove {
		return done(countedTag("MOVE", g.rows), nil)
	}
	return &result{
		tag: "FETCH", counted: true, columns: cursor.Statement.Columns, formats: cursor.Binary, ctx: g.ctx,
		rows: &chunkList{g.chunks}, undo: g.giveBack,
	}, nil
}

// A gathering is the rows that one FETCH has taken from a feed.
type gathering struct {
	*feed
	chunks       []*types.Chunk
	rows, wanted int64
	bytes        int
}

func (g *gathering) full() bool { return g.rows == g.wanted || g.bytes >= maxFetchBytes }

func (g *gathering) giveBack() { g.returned, g.chunks = slices.Concat(g.chunks, g.returned), nil }

// gather waits as the cursor's own dialect does: a TAIL for its first row or all of a timeout, and a
// subscription only if it has a timeout and no row.
func (g *gathering) gather(timeout *time.Duration) error {
	clock := g.session.env.Monotonic
	began := clock()
	err := g.takeReady()
	switch {
	case err != nil || g.full():
		return err
	case timeout == nil && g.isTail():
		if g.rows == 0 {
			_, err = g.take(env.Forever)
		}
	case timeout == nil || *timeout == 0:
		g.catchUp()
	case g.isTail():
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

func (g *gathering) take(patience time.Duration) (took bool, err error) {
	if err := g.session.cancel.Err(); err != nil {
		return false, err
	}
	c, err := g.await(patience)
	if c == nil {
		return false, err
	}
	if room := g.wanted - g.rows; room < int64(c.Rows) {
		g.returned = slices.Insert(g.returned, 0, sliceRows(c, int(room), c.Rows))
		c = sliceRows(c, 0, int(room))
	}
	g.chunks, g.rows, g.bytes = append(g.chunks, c), g.rows+int64(c.Rows), g.bytes+c.SizeBytes()
	return true, nil
}

// catchUp gives the relation a while to show the writes that have been acknowledged. One that is
// paused or far behind only leaves the FETCH with fewer rows.
func (g *gathering) catchUp() {
	s := g.session
	limited, stop := withTimeout(s.env, s.cancel, catchUpLimit, errTimeout)
	defer stop()
	if latest, err := snapshots.Take(limited, s.cluster); err == nil {
		defer latest.Release()
		_ = latest.Await(limited, []catalog.ID{g.relation.ID}, false)
	}
}

func (s *Session) fetchWithin(n *parse.FetchWithin) (*result, error) {
	timeout, err := parseDuration("timeout", n.Timeout, 0)
	if err != nil {
		return nil, err
	}
	return s.fetch(n.Node.GetFetchStmt(), &timeout)
}

func cursorColumns(n *parse.ShowCursors) []types.Field {
	if n.Subscription {
		return textColumns("Name", "Subscription")
	}
	return textColumns("Name", "Statement")
}

// showCursors lists the session's subscription cursors, or its other ones.
func (s *Session) showCursors(n *parse.ShowCursors) *result {
	var rows [][]string
	for _, p := range s.portals {
		switch subscribed := p.feed != nil && !p.feed.isTail(); {
		case subscribed && n.Subscription:
			subscription := p.feed.subscriber
			if current := s.cluster.Catalog().Relation(subscription.ID); current != nil {
				subscription = current
			}
			rows = append(rows, []string{p.name, subscription.Name})
		case !subscribed && !n.Subscription && p.result != nil && p.Statement.parsed == nil:
			rows = append(rows, []string{p.name, p.Statement.Source})
		}
	}
	return textResult("SHOW", cursorColumns(n), rows)
}
