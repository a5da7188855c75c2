package frontend

import (
	"github.com/freshet-db/freshet/db/frontend/ddl"
	"github.com/freshet-db/freshet/db/frontend/feed"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func (p *Portal) isSubscriptionCursor() bool { return p.feed != nil && !p.feed.IsTail() }

func (ps *portals) eachFeed(visit func(*feed.Feed)) {
	for _, p := range ps.open {
		if p.feed != nil {
			visit(p.feed)
		}
	}
}

// Answered says that the client has asked for its results so far, and so has the rows that it has fetched.
func (s *Session) Answered() {
	s.portals.eachFeed((*feed.Feed).Settle)
	s.holdings.endParsing()
	s.statements.countShapes()
}

// addFeedCursor completes a portal as a cursor on a feed, which it closes if the name is taken.
func (ps *portals) addFeedCursor(cursor *Portal, declaration *query.Statement, f *feed.Feed) error {
	cursor.feed = f
	cursor.result = f.Result()
	cursor.Statement = &query.Statement{Source: declaration.Source, Columns: cursor.result.Columns}
	err := ps.add(cursor)
	if err != nil {
		f.Close()
	}
	return err
}

// beforeFeed makes sure that the session's catalog is the committed one, which is all that a feed can follow.
func (s *Session) beforeFeed() error {
	if t := s.caller.Txn; t.Explicit && !t.Draft.Empty() {
		return sqlerr.New(sqlerr.ActiveTransaction, "cannot follow changes inside a transaction block that has run DDL").
			WithHint("Commit first.")
	}
	return s.transactions.commitEarlier()
}

// declareSubscriptionCursor opens a cursor that belongs to the session, and not to its transaction.
// It takes the place of any subscription cursor of that name.
func (s *Session) declareSubscriptionCursor(st *query.Statement, n *parse.DeclareSubscriptionCursor) error {
	if err := s.beforeFeed(); err != nil {
		return err
	}
	f, err := feed.OpenSubscription(s.caller, n)
	if err != nil {
		return err
	}
	s.portals.closeWhere(func(p *Portal) bool { return p.name == n.Cursor && p.isSubscriptionCursor() })
	cursor := &Portal{name: n.Cursor, held: true}
	err = s.portals.addFeedCursor(cursor, st, f)
	cursor.serial = 0 // no rollback closes it
	return err
}

func (s *Session) tail(n *parse.Tail) (*result.Result, error) {
	f, err := s.openTail(n)
	if err != nil {
		return nil, err
	}
	return f.Result(), nil
}

func (s *Session) copyTail(n *parse.CopyTail) (*result.Result, error) {
	statement := n.Node.GetCopyStmt()
	if statement.Filename != "" || statement.IsProgram {
		return nil, errCopyOnServer
	}
	r, err := s.tail(n.Tail)
	if err != nil {
		return nil, err
	}
	rows, err := s.copier.unload(statement, r)
	return result.Done(result.CountedTag("COPY", rows), err)
}

// declareTail opens a cursor, which outside a transaction block lasts as if WITH HOLD.
func (s *Session) declareTail(st *query.Statement, n *parse.DeclareTail) error {
	f, err := s.openTail(n.Tail)
	if err != nil {
		return err
	}
	cursor := &Portal{name: n.Cursor, Binary: result.Formats{n.Binary}, held: n.Hold || !s.caller.Txn.Explicit}
	return s.portals.addFeedCursor(cursor, st, f)
}

// openTail creates the transient relation of a TAIL, and returns its feed. The relation is dropped
// once the feed is closed.
func (s *Session) openTail(n *parse.Tail) (f *feed.Feed, err error) {
	if err := s.beforeFeed(); err != nil {
		return nil, err
	}
	change, err := s.definer.send(ddl.Tail(n))
	if err != nil {
		return nil, err
	}
	release := s.caller.Cluster.Claim(change.Created.ID)
	if len(change.Jobs) > 0 {
		err = awaitCreation(s.caller, change.Created)
	}
	if err == nil {
		f, err = feed.OpenTail(s.caller, n, change.Created, release)
	}
	if err != nil {
		release()
	}
	return f, err
}
