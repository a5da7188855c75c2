package admission

import (
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/locks"
	"github.com/freshet-db/freshet/db/meta/term"
)

// A transaction's locks pass on as soon as it is admitted, so that writers of one row share a log entry
// instead of taking one each. The next holder must see that transaction. So its grant either carries
// all that is admitted and not yet durable, or waits until that is durable.
//
// The holder commits only in this term, and so after those transactions in the log. If they are lost, so is it.

// maxAdmittedBytes bounds the rows that a grant carries.
const maxAdmittedBytes = 64 << 10

// undurable has the transactions that are admitted and not yet durable, oldest first.
type undurable struct {
	// transactions is shared with replies, so it is only appended to and cut at the front.
	transactions []protocol.Admitted
	// released has the locks that each of them has passed on.
	released [][]protocol.Wanted
}

func (u *undurable) add(transaction protocol.Admitted) {
	u.transactions = append(u.transactions, transaction)
	u.released = append(u.released, nil)
}

// forgetThrough drops the transactions that a durable state has.
func (u *undurable) forgetThrough(durable state.Position) {
	for len(u.transactions) > 0 && !durable.Before(u.transactions[0].At) {
		u.transactions = u.transactions[1:]
		u.released = u.released[1:]
	}
}

// heldAny reports whether one of the transactions held a lock that was in the way of a request.
func (u *undurable) heldAny(wanted []protocol.Wanted) bool {
	return slices.ContainsFunc(u.released, func(released []protocol.Wanted) bool { return locks.AnyCollide(released, wanted) })
}

// fitInReply reports whether the transactions' rows are few, need no object to be read, and go on top of the stored ones.
func (u *undurable) fitInReply() bool {
	var bytes int64
	for _, transaction := range u.transactions {
		for _, write := range transaction.Writes {
			bytes += write.Rows.Size
			if write.Rows.Object != "" || write.Truncates || bytes > maxAdmittedBytes {
				return false
			}
		}
	}
	return true
}

// handOver releases the locks of the transaction that has just been proposed.
func (g *Gate) handOver(from *term.Session, write *protocol.Write) {
	const nobody = 0
	alone := false
	for _, w := range write.Writes {
		if g.locks.Blocks(from, nobody, protocol.WantTable(w.Table, protocol.RowExclusive)) {
			g.writtenAlone[w.Table] = g.host.Head().Job(w.Table).LastWrite
			alone = true
		}
	}
	if !alone {
		g.undurable.released[len(g.undurable.released)-1] = g.locks.Committed(from, write.Owner, write.LastMark)
		return
	}
	g.Cut() // or statements that begin after the commit would seem to have read before it
	g.host.WhenDurable(func() { g.locks.Committed(from, write.Owner, write.LastMark) })
}

// answerGrant sends a grant once its owner can see all that the locks' earlier holders wrote.
func (g *Gate) answerGrant(to *term.Session, lock *protocol.Lock, reply protocol.Reply) {
	durable := g.host.Durable()
	g.undurable.forgetThrough(durable.Position())
	if !lock.Settle && !reply.Stale && reply.Written == nil && !g.undurable.heldAny(lock.Wanted) {
		to.Reply(reply)
		return
	}
	sameCatalog := g.host.Head().Catalog == durable.Catalog
	if lock.Settle || lock.Pinned || !sameCatalog || len(g.undurable.transactions) == 0 || !g.undurable.fitInReply() {
		g.host.WhenDurable(func() { to.Reply(reply) })
		return
	}
	g.env.Probe("meta.early_handover")
	reply.Admitted = slices.Clip(g.undurable.transactions)
	to.Reply(reply)
}
