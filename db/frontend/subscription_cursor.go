package frontend

import (
	"fmt"

	"github.com/freshet-db/freshet/db/catalog"
	snapshots "github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const microsPerMilli = 1000

func millis(epoch state.Epoch) int64 { return int64(epoch / microsPerMilli) }

var opNames = [...]types.Datum{
	types.Insert: types.TextDatum("Insert"), types.Delete: types.TextDatum("Delete"),
	types.UpdateDelete: types.TextDatum("UpdateDelete"), types.UpdateInsert: types.TextDatum("UpdateInsert"),
}

// declareSubscriptionCursor opens a cursor that belongs to the session, in the place of any of that name.
func (s *Session) declareSubscriptionCursor(st *Statement, n *parse.DeclareSubscriptionCursor) error {
	if err := s.commitEarlier(); err != nil {
		return err
	}
	// The newest epoch is then the present, and has every write that was acknowledged.
	if err := s.cluster.CutEpoch(s.cancel); err != nil {
		return err
	}
	var f *feed
	err := s.inLatestScope(func(sc *scope) (err error) {
		f, err = sc.openSubscription(n)
		return err
	})
	if err != nil {
		return err
	}
	s.closePortals(func(p *Portal) bool { return p.name == n.Cursor && p.feed != nil && !p.feed.isTail() })
	cursor := &Portal{name: n.Cursor, held: true}
	err = s.addFeedCursor(cursor, st, f)
	cursor.serial = 0 // no rollback closes it
	return err
}

func (sc *scope) openSubscription(n *parse.DeclareSubscriptionCursor) (*feed, error) {
	subscription, err := sc.findAs(parse.Subscription, n.Subscription)
	if err == nil {
		err = sc.requireRead(subscription)
	}
	if err != nil {
		return nil, err
	}
	form := &subscriptionRows{relation: subscription.Feed.Of, tokens: n.Tokens}
	f := sc.newFeed(subscription, form)
	from, err := sc.cursorStart(subscription, n)
	if err == nil && n.Start == parse.Full {
		err = f.readContents(sc)
		from = snapshots.After(sc.snapshot.Epoch())
	}
	if err != nil {
		return nil, err
	}
	form.start = from
	f.follow(from)
	return f, nil
}

func (sc *scope) cursorStart(subscription *catalog.Relation, n *parse.DeclareSubscriptionCursor) (from snapshots.Position, err error) {
	current, relation := sc.snapshot.State(), sc.Catalog.Relation(subscription.Feed.Of)
	history, kept := current.Job(relation.ID).History, state.Epoch(subscription.Feed.RetentionMicros)
	oldest := max(max(current.Epoch, kept)-kept, history.Floor)
	switch n.Start {
	case parse.SinceBegin:
		return snapshots.After(max(oldest, history.Since(subscription.ID))), nil
	case parse.SinceMillis:
		if n.Millis > max(millis(current.Epoch), sc.session.env.Now().UnixMilli()) {
			return from, sqlerr.New(sqlerr.InvalidParameterValue, "SINCE %d is in the future", n.Millis).
				WithHint("Give a Unix time in milliseconds, such as a row's rw_timestamp.")
		}
		from = snapshots.After(state.Epoch(max(n.Millis*microsPerMilli-1, 0)))
	case parse.AfterToken:
		from, err = parseResumeToken(n.Token, relation, current.Epoch)
		if err != nil {
			return from, err
		}
	default:
		return snapshots.After(current.Epoch), nil
	}
	if from.After < oldest {
		return from, snapshots.ErrChangesGone(relation, from.After)
	}
	return from, nil
}

// resumeTokenFormat has the relation, then the position after a row, with Through relative to After.
const resumeTokenFormat = "%x-%x-%x-%x"

func resumeToken(relation catalog.ID, p snapshots.Position) string {
	return fmt.Sprintf(resumeTokenFormat, uint32(relation), uint64(p.After), uint64(p.Through-p.After), p.Rows)
}

func parseResumeToken(token string, relation *catalog.Relation, present state.Epoch) (p snapshots.Position, err error) {
	var id catalog.ID
	var length state.Epoch
	_, err = fmt.Sscanf(token, resumeTokenFormat, &id, &p.After, &length, &p.Rows)
	p.Through = p.After + length
	if err != nil || resumeToken(relation.ID, p) != token || p.After > p.Through || p.Through > present || p.Rows < 0 || length == 0 && p.Rows > 0 {
		return p, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a resume token of %q", token, relation.Name).
			WithHint("Give the resume_token of the last row that was handled.")
	}
	return p, nil
}

// subscriptionRows is the feedForm of a subscription cursor.
type subscriptionRows struct {
	relation catalog.ID
	tokens   bool
	start    snapshots.Position
}

func (r *subscriptionRows) columns(own []types.Field) []types.Field {
	all := append(own, types.Field{Name: "op", Type: types.Varchar}, types.Field{Name: "rw_timestamp", Type: types.Int64})
	if r.tokens {
		all = append(all, types.Field{Name: "resume_token", Type: types.Varchar})
	}
	return all
}

// contents gives only the last row a token: what a relation once held cannot be read again from its middle.
func (r *subscriptionRows) contents(c *types.Chunk, last bool) (*types.Chunk, error) {
	return r.rows(c, types.Null, func(row int) types.Datum {
		if last && row == c.Rows-1 {
			return types.TextDatum(resumeToken(r.relation, r.start))
		}
		return types.Null
	}), nil
}

func (r *subscriptionRows) changes(c snapshots.Changes) (*types.Chunk, error) {
	after := c.From
	return r.rows(c.Chunk, types.IntDatum(millis(c.From.Through)), func(row int) types.Datum {
		after.Rows = c.From.Rows + int64(row) + 1
		return types.TextDatum(resumeToken(r.relation, after))
	}), nil
}

func (r *subscriptionRows) rows(c *types.Chunk, timestamp types.Datum, token func(row int) types.Datum) *types.Chunk {
	ops := types.NewVector(types.Varchar, c.Rows)
	for row := range c.Rows {
		ops.Append(opNames[c.Op(row)])
	}
	columns := append(c.Columns[:len(c.Columns):len(c.Columns)], ops, types.Repeat(types.Int64, timestamp, c.Rows))
	if r.tokens {
		tokens := types.NewVector(types.Varchar, c.Rows)
		for row := range c.Rows {
			tokens.Append(token(row))
		}
		columns = append(columns, tokens)
	}
	return &types.Chunk{Rows: c.Rows, Columns: columns}
}
