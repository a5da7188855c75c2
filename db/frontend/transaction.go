package frontend

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// transaction is a block from BEGIN, or the implicit transaction of a simple query or of the
// messages up to a Sync.
type transaction struct {
	explicit, failed bool
	startMicros      int64
	// settings are those that a commit leaves in force: SET LOCAL does not touch them.
	settings *sessionSettings
	// start is what ROLLBACK returns to.
	start      savepoint
	savepoints []savepoint

	// snapshots are pinned, oldest first. The first read takes one. DDL adds another, which serves
	// only the statements that the older ones cannot.
	snapshots []*snapshot
	// basis is the oldest snapshot that a guarded write has read.
	basis *snapshot
	writeBuffer
}

type savepoint struct {
	name            string
	writes, portals int
	inForce, kept   *sessionSettings
}

// untouched reports whether the transaction is implicit and has neither read nor written.
func (t *transaction) untouched() bool {
	return !t.explicit && len(t.snapshots) == 0 && len(t.writes) == 0
}

func (t *transaction) forgetData() {
	for _, pinned := range t.snapshots {
		pinned.release()
	}
	t.snapshots, t.basis, t.writeBuffer = nil, nil, writeBuffer{}
}

// begin opens an implicit transaction, unless one is open.
func (s *Session) begin() {
	if s.txn == nil {
		s.txn = &transaction{startMicros: s.env.Now().UnixMicro(), settings: s.settings}
		s.txn.start = s.mark("")
	}
}

func (s *Session) mark(name string) savepoint {
	return savepoint{name: name, writes: len(s.txn.writes), portals: s.portalsOpened, inForce: s.settings, kept: s.txn.settings}
}

func (s *Session) restore(to savepoint) {
	s.closePortals(func(p *Portal) bool { return p.serial > to.portals })
	s.txn.truncate(to.writes)
	s.settings, s.txn.settings, s.txn.failed = to.inForce, to.kept, false
}

func (s *Session) end() {
	s.closePortals(func(p *Portal) bool { return !p.held })
	s.txn.forgetData()
	s.settings, s.txn = s.txn.settings, nil
}

func (s *Session) rollback() {
	if s.txn != nil {
		s.restore(s.txn.start)
		s.end()
	}
}

// commit ends the transaction, whether or not its writes go through.
func (s *Session) commit() error {
	if s.txn == nil {
		return nil
	}
	if err := s.commitBuffered(); err != nil {
		s.rollback()
		return err
	}
	s.end()
	return nil
}

func (s *Session) commitBuffered() error {
	if s.txn.unfit != nil {
		return s.txn.unfit
	}
	writes := s.txn.merged()
	if err := s.commitWrites(s.txn.basis, writes); err != nil {
		return err
	}
	s.flushImplicitly(writes)
	return nil
}

// commitEarlier commits what an implicit transaction has done so far, ahead of DDL or FLUSH.
func (s *Session) commitEarlier() error {
	if s.txn.explicit {
		return nil
	}
	if err := s.commitBuffered(); err != nil {
		return err
	}
	s.txn.forgetData()
	s.txn.start.inForce, s.txn.start.kept = s.txn.settings, s.txn.settings
	return nil
}

func (s *Session) checkNotFailed(st *Statement) error {
	switch node(st.parsed).GetTransactionStmt().GetKind() {
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return nil
	}
	if s.txn.failed && (st.parsed != nil || st.Columns != nil) {
		return sqlerr.New(sqlerr.InFailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
	}
	return nil
}

func (s *Session) checkWritable(command string) error {
	if s.settings.is(settings.TransactionIsReadOnly) {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}

func (s *Session) runTransaction(n *pg.TransactionStmt) (*result, error) {
	switch n.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN:
		return done("BEGIN", s.beginBlock(n.Options))
	case pg.TransactionStmtKind_TRANS_STMT_START:
		return done("START TRANSACTION", s.beginBlock(n.Options))
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return s.endBlock(n.Kind == pg.TransactionStmtKind_TRANS_STMT_COMMIT && !s.txn.failed, n.Chain)
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT, pg.TransactionStmtKind_TRANS_STMT_RELEASE, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return s.runSavepoint(n)
	}
	return nil, sqlerr.Unsupported("two-phase commit")
}

func (s *Session) beginBlock(modes []*pg.Node) error {
	if s.txn.explicit {
		s.warn(sqlerr.New(sqlerr.ActiveTransaction, "there is already a transaction in progress"))
	}
	if err := s.setModes(modes, "", true); err != nil {
		return err
	}
	s.txn.explicit = true
	return nil
}

func (s *Session) endBlock(commit, chain bool) (*result, error) {
	if !s.txn.explicit {
		none := sqlerr.New(sqlerr.NoActiveTransaction, "there is no transaction in progress")
		if chain {
			return nil, none
		}
		s.warn(none)
	}
	modes, tag := s.settings, "COMMIT"
	if !commit {
		tag = "ROLLBACK"
		s.rollback()
	} else if err := s.commit(); err != nil {
		return nil, err
	}
	if chain {
		s.begin()
		s.txn.explicit = true
		for _, name := range []string{settings.TransactionIsolation, settings.TransactionIsReadOnly} {
			if err := s.assign(name, modes.get(name), true); err != nil {
				return nil, err
			}
		}
	}
	return done(tag, nil)
}

func (s *Session) runSavepoint(n *pg.TransactionStmt) (*result, error) {
	t := s.txn
	if !t.explicit {
		return nil, sqlerr.New(sqlerr.NoActiveTransaction, "savepoints can only be used in transaction blocks")
	}
	if n.Kind == pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT {
		t.savepoints = append(t.savepoints, s.mark(n.SavepointName))
		return done("SAVEPOINT", nil)
	}
	for i, point := range slices.Backward(t.savepoints) {
		if point.name != n.SavepointName {
			continue
		}
		if n.Kind == pg.TransactionStmtKind_TRANS_STMT_RELEASE {
			t.savepoints = t.savepoints[:i]
			return done("RELEASE", nil)
		}
		t.savepoints = t.savepoints[:i+1]
		s.restore(point)
		return done("ROLLBACK", nil)
	}
	return nil, sqlerr.New(sqlerr.InvalidSavepoint, "savepoint %q does not exist", n.SavepointName)
}
