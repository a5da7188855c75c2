package admission

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/meta/term"
)

const (
	// transientLease is how long a transient relation outlives the last heartbeat that claimed it.
	transientLease = 30 * time.Second
	// leaseCheckInterval is how often those leases are looked over.
	leaseCheckInterval = 2 * time.Second
)

// transientLeases finds the transient relations, each of which serves one TAIL, whose frontend has
// gone without releasing them.
type transientLeases struct {
	claimedAt map[catalog.ID]time.Duration
	checkedAt time.Duration
}

// expired renews the leases that frontends claim, and returns the relations whose leases have run out.
func (t *transientLeases) expired(host term.Host) []catalog.ID {
	now := host.Now()
	if now < t.checkedAt+leaseCheckInterval {
		return nil
	}
	var expired []catalog.ID
	claimedAt := map[catalog.ID]time.Duration{}
	frontends := host.Sessions().WithRole(protocol.Frontend)
	for _, r := range host.Head().Catalog.Relations {
		if !r.IsTransient() {
			continue
		}
		claims := func(s *term.Session) bool { return slices.Contains(s.Heartbeat.Transients, r.ID) }
		at, known := t.claimedAt[r.ID]
		if !known || slices.ContainsFunc(frontends, claims) {
			at = now
		}
		claimedAt[r.ID] = at
		if now > at+transientLease {
			expired = append(expired, r.ID)
		}
	}
	t.claimedAt = claimedAt
	t.checkedAt = now
	return expired
}

// DropTransient drops a relation if it exists and is transient.
func (g *Gate) DropTransient(id catalog.ID) {
	if r := g.host.Head().Catalog.Relation(id); r != nil && r.IsTransient() {
		g.drop(id)
	}
}
