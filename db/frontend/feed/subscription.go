package feed

import (
	"fmt"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const microsPerMilli = 1000

func millis(epoch state.Epoch) int64 { return int64(epoch / microsPerMilli) }

var opNames = [...]types.Datum{
	types.Insert:       types.TextDatum("Insert"),
	types.Delete:       types.TextDatum("Delete"),
	types.UpdateDelete: types.TextDatum("UpdateDelete"),
	types.UpdateInsert: types.TextDatum("UpdateInsert"),
}

func openSubscription(sc *scope.Scope, n *parse.DeclareSubscriptionCursor) (*Feed, error) {
	subscription, err := sc.Names.FindAs(parse.Subscription, n.Subscription)
	if err == nil {
		err = sc.RequireRead(subscription)
	}
	if err != nil {
		return nil, err
	}
	form := &subscriptionRows{relation: subscription.Feed.Of, tokens: n.Tokens}
	f := newFeed(sc, subscription, form)
	from, err := cursorStart(sc, subscription, n)
	if err == nil && n.Start == parse.Full {
		err = f.readContents(sc)
		from = snapshot.After(sc.Snapshot.Epoch())
	}
	if err != nil {
		return nil, err
	}
	form.start = from
	f.follow(from)
	return f, nil
}

// cursorStart returns the position after which a cursor reads. It must lie within the subscription's
// retention.
func cursorStart(sc *scope.Scope, subscription *catalog.Relation, n *parse.DeclareSubscriptionCursor) (from snapshot.Position, err error) {
	current := sc.Snapshot.State()
	relation := sc.Catalog.Relation(subscription.Feed.Of)
	history := current.Job(relation.ID).History
	kept := state.Epoch(subscription.Feed.RetentionMicros)
	retainedFrom := max(current.Epoch, kept) - kept // epochs are unsigned
	oldest := max(retainedFrom, history.Floor)
	switch n.Start {
	case parse.SinceBegin:
		return snapshot.After(max(oldest, history.Since(subscription.ID))), nil
	case parse.SinceMillis:
		if n.Millis > max(millis(current.Epoch), sc.Caller.Env.Now().UnixMilli()) {
			return from, sqlerr.New(sqlerr.InvalidParameterValue, "SINCE %d is in the future", n.Millis).
				WithHint("Give a Unix time in milliseconds, such as a row's rw_timestamp.")
		}
		from = snapshot.After(state.Epoch(max(n.Millis*microsPerMilli-1, 0)))
	case parse.AfterToken:
		from, err = parseResumeToken(n.Token, relation, current.Epoch)
		if err != nil {
			return from, err
		}
	default:
		return snapshot.After(current.Epoch), nil
	}
	if from.After < oldest {
		return from, snapshot.ErrChangesGone(relation, from.After)
	}
	return from, nil
}

// resumeTokenFormat has the relation's id and then the position after a row: After, Through - After, and Rows.
const resumeTokenFormat = "%x-%x-%x-%x"

func resumeToken(relation catalog.ID, p snapshot.Position) string {
	return fmt.Sprintf(resumeTokenFormat, uint32(relation), uint64(p.After), uint64(p.Through-p.After), p.Rows)
}

func parseResumeToken(token string, relation *catalog.Relation, present state.Epoch) (p snapshot.Position, err error) {
	var id catalog.ID
	var length state.Epoch
	_, err = fmt.Sscanf(token, resumeTokenFormat, &id, &p.After, &length, &p.Rows)
	p.Through = p.After + length
	// Writing the token again checks its relation, and that nothing follows it.
	wellFormed := err == nil && resumeToken(relation.ID, p) == token
	inHistory := p.After <= p.Through && p.Through <= present
	rowsPossible := p.Rows == 0 || p.Rows > 0 && length > 0
	if !wellFormed || !inHistory || !rowsPossible {
		return p, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a resume token of %q", token, relation.Name).
			WithHint("Give the resume_token of the last row that was handled.")
	}
	return p, nil
}

// subscriptionRows is the rowFormat of a subscription cursor.
type subscriptionRows struct {
	relation catalog.ID
	tokens   bool
	start    snapshot.Position
}

func (r *subscriptionRows) columns(own []types.Field) []types.Field {
	all := append(own, types.Field{Name: "op", Type: types.Varchar}, types.Field{Name: "rw_timestamp", Type: types.Int64})
	if r.tokens {
		all = append(all, types.Field{Name: "resume_token", Type: types.Varchar})
	}
	return all
}

// contents gives only the last row a resume token, since the contents of a past moment cannot be read again
// from the middle.
func (r *subscriptionRows) contents(c *types.Chunk, last bool) (*types.Chunk, error) {
	return r.rows(c, types.Null, func(row int) types.Datum {
		if last && row == c.Rows-1 {
			return types.TextDatum(resumeToken(r.relation, r.start))
		}
		return types.Null
	}), nil
}

func (r *subscriptionRows) changes(c snapshot.Changes) (*types.Chunk, error) {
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

// OpenSubscription returns the feed of a subscription cursor.
func OpenSubscription(caller *scope.Caller, n *parse.DeclareSubscriptionCursor) (f *Feed, err error) {
	// After the cut, the newest epoch is the present, and has every write that was acknowledged.
	if err := caller.Cluster.CutEpoch(caller.Cancel); err != nil {
		return nil, err
	}
	err = caller.InLatestScope(func(sc *scope.Scope) (err error) {
		f, err = openSubscription(sc, n)
		return err
	})
	return f, err
}
