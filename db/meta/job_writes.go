package meta

import (
	"slices"

	"github.com/freshet-db/freshet/db/cluster/state"
)

// proposeWrites proposes what a step wrote to tables, as one transaction. It joins the log entry
// that has the step's commit.
func (l *leader) proposeWrites(s *step) {
	transaction := &state.Transaction{Epoch: l.openEpoch()}
	for _, report := range s.reports {
		transaction.Writes = append(transaction.Writes, report.Written.Writes...)
		l.writes.remember(transaction.Epoch, report.Written.Keys)
	}
	transaction.Writes = slices.DeleteFunc(transaction.Writes, func(w state.TableWrite) bool { return l.head.Job(w.Table) == nil })
	if len(transaction.Writes) > 0 {
		l.propose(state.Op{Transaction: transaction})
	}
}
