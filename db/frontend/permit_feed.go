package frontend

import (
	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
)

// A feedPermit is the right of whoever opened a feed to go on reading it. A cursor on a query
// has only rows from before any REVOKE, but a feed has later ones.
type feedPermit struct {
	who identity
	// version is that of the last catalog that was looked at.
	version uint64
	// refusal is the last verdict. It stands once the subscriber is gone, since rows may have been held back.
	refusal error
}

// check goes by this node's catalog, which is as new as any row that it can read.
func (p *feedPermit) check(c *catalog.Catalog, subscriber *catalog.Relation) error {
	if c.Version > p.version && c.Relation(subscriber.ID) != nil {
		p.version, p.refusal = c.Version, p.judge(c, subscriber)
	}
	return p.refusal
}

func (p *feedPermit) judge(c *catalog.Catalog, subscriber *catalog.Relation) error {
	if err := p.who.check(c); err != nil {
		return err
	}
	if !access.Of(c, p.who.current()).Has(subscriber.ID, catalog.Select) || access.Lapsed(c, subscriber.ID) != 0 {
		return denied("for the changes that this cursor or TAIL follows").WithDetail("A privilege has been revoked since it began.")
	}
	return nil
}
