package feed

import (
	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/scope"
)

// permit is the right of whoever opened a feed to go on reading it. It is checked again whenever the catalog
// changes: unlike a cursor on a query, a feed goes on to rows written after a REVOKE.
type permit struct {
	who scope.Identity
	// version is that of the last catalog that was looked at.
	version uint64
	// refusal is the result of the last check. It stays after the subscriber has been dropped, since the
	// feed may still hold rows that it refused to give.
	refusal error
}

// check returns why the feed may not be read, or nil. It is given this node's catalog, which is as new as any
// row that the node can read.
func (p *permit) check(c *catalog.Catalog, subscriber *catalog.Relation) error {
	if c.Version > p.version && c.Relation(subscriber.ID) != nil {
		p.version = c.Version
		p.refusal = p.judge(c, subscriber)
	}
	return p.refusal
}

func (p *permit) judge(c *catalog.Catalog, subscriber *catalog.Relation) error {
	if err := p.who.Check(c); err != nil {
		return err
	}
	if !access.Of(c, p.who.Current()).Has(subscriber.ID, catalog.Select) || access.Lapsed(c, subscriber.ID) != 0 {
		return scope.Denied("for the changes that this cursor or TAIL follows").
			WithDetail("A privilege has been revoked since it began.")
	}
	return nil
}
