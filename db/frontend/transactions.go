package frontend

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/frontend/dml"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// transactions begins and ends a session's transactions. The open one is the caller's Txn.
type transactions struct {
	caller    *scope.Caller
	portals   *portals
	variables *variables
	writer    *dml.Writer
	definer   *definer

	// start is what ROLLBACK returns to.
	start      savepoint
	savepoints []savepoint
}

// savepoint is all that a rollback restores.
type savepoint struct {
	name string
	// writes and portals count those that had been buffered and opened.
	writes, portals  int
	draft            txn.DraftMark
	deferred         txn.Deferred
	inForce, lasting *scope.Settings
	// locks is below the marks of all the locks that were taken later.
	locks      uint64
	listedKeys rowlock.Tally
}

// begin opens an implicit transaction, unless one is open.
func (t *transactions) begin() {
	caller := t.caller
	if caller.Txn != nil {
		caller.Txn.Writes.Space.Sweep()
		return
	}
	caller.Txn = &txn.Transaction{StartMicros: caller.Env.Now().UnixMicro()}
	interrupted := func() error { return caller.Cancel.Err() }
	caller.Txn.Writes.Space = spill.NewSpace(caller.Env, caller.Memory.Writes, caller.Options.PieceBytes, interrupted)
	t.variables.lasting = t.caller.Settings
	t.start = t.mark("")
}

func (t *transactions) mark(name string) savepoint {
	return savepoint{
		name:       name,
		writes:     t.caller.Txn.Writes.Len(),
		portals:    t.portals.opened,
		draft:      t.caller.Txn.Draft.Mark(),
		deferred:   t.caller.Txn.Deferred,
		inForce:    t.caller.Settings,
		lasting:    t.variables.lasting,
		locks:      t.caller.Locks.Mark(),
		listedKeys: slices.Clone(t.caller.Txn.ListedKeys),
	}
}

func (t *transactions) restore(to savepoint) {
	t.portals.closeWhere(func(p *Portal) bool { return p.serial > to.portals })
	t.caller.Txn.Undefine(to.draft)
	t.caller.Txn.Writes.Truncate(to.writes)
	t.caller.Txn.Deferred = to.deferred
	t.caller.Locks.ReleaseFrom(to.locks)
	t.caller.Txn.ListedKeys = slices.Clone(to.listedKeys)
	t.caller.Txn.Failed = false
	t.caller.Settings = to.inForce
	t.variables.lasting = to.lasting
}

// fail marks a block as failed. What it has done since its last savepoint can no longer commit, so nobody need wait for that.
func (t *transactions) fail() {
	t.caller.Txn.Failed = true
	last := t.start
	if n := len(t.savepoints); n > 0 {
		last = t.savepoints[n-1]
	}
	t.caller.Locks.ReleaseFrom(last.locks)
}

func (t *transactions) end() {
	t.caller.Sequences.EndDrafts()
	t.caller.Locks.ReleaseFrom(t.start.locks)
	t.caller.Locks.ForgetAdmitted()
	t.portals.closeWhere(func(p *Portal) bool { return !p.held })
	t.caller.Txn.Reset()
	t.caller.Txn.Writes.Space.Close()
	t.caller.Txn = nil
	t.caller.Settings = t.variables.lasting
	t.savepoints = nil
}

func (t *transactions) rollback() {
	if t.caller.Txn != nil {
		t.restore(t.start)
		t.end()
	}
}

// commit ends the transaction, whether or not its writes go through.
func (t *transactions) commit() error {
	if t.caller.Txn == nil {
		return nil
	}
	if err := t.commitChanges(); err != nil {
		t.rollback()
		return err
	}
	t.end()
	return nil
}

// commitChanges commits the transaction's writes and DDL, and waits for the jobs that the DDL starts. The caller
// then ends or resets the transaction.
func (t *transactions) commitChanges() error {
	defer t.caller.Sequences.EndDrafts()
	if err := t.writer.CheckDeferred(); err != nil {
		return err
	}
	if t.caller.Txn.Draft.Empty() {
		return t.writer.CommitBuffered()
	}
	if err := t.definer.dropAtCommit(); err != nil {
		return err
	}
	created, err := t.definer.commitDraft()
	if err != nil {
		return err
	}
	t.caller.Locks.ReleaseFrom(t.start.locks)
	t.writer.FlushCommitted()
	t.caller.Txn.Reset()
	t.definer.awaitCommitted(created)
	return nil
}

// commitEarlier commits what an implicit transaction has done so far, ahead of FLUSH, WAIT or a feed.
func (t *transactions) commitEarlier() error {
	if t.caller.Txn.Explicit {
		return nil
	}
	if err := t.commitChanges(); err != nil {
		return err
	}
	t.caller.Txn.Reset()
	// What has been set so far has committed too.
	t.start.inForce = t.variables.lasting
	t.start.lasting = t.variables.lasting
	return nil
}

// checkNotFailed refuses all that cannot end a failed transaction block, but for an empty statement.
func checkNotFailed(t *txn.Transaction, st *query.Statement) error {
	switch syntax.Node(st.Parsed).GetTransactionStmt().GetKind() {
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT,
		pg.TransactionStmtKind_TRANS_STMT_ROLLBACK,
		pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return nil
	}
	// A cursor has no parsed statement, but it has columns.
	if t.Failed && (st.Parsed != nil || st.Columns != nil) {
		return sqlerr.New(sqlerr.InFailedTransaction,
			"current transaction is aborted, commands ignored until end of transaction block")
	}
	return nil
}

// run runs BEGIN, COMMIT, ROLLBACK or a statement about savepoints.
func (t *transactions) run(n *pg.TransactionStmt) (*result.Result, error) {
	switch n.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN:
		return result.Done("BEGIN", t.beginBlock(n.Options))
	case pg.TransactionStmtKind_TRANS_STMT_START:
		return result.Done("START TRANSACTION", t.beginBlock(n.Options))
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return t.endBlock(n.Kind == pg.TransactionStmtKind_TRANS_STMT_COMMIT && !t.caller.Txn.Failed, n.Chain)
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT,
		pg.TransactionStmtKind_TRANS_STMT_RELEASE,
		pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return t.runSavepoint(n)
	}
	return nil, sqlerr.Unsupported("two-phase commit")
}

func (t *transactions) beginBlock(modes []*pg.Node) error {
	if t.caller.Txn.Explicit {
		t.caller.Warn(sqlerr.New(sqlerr.ActiveTransaction, "there is already a transaction in progress"))
	}
	if err := t.variables.setModes(modes, "", true); err != nil {
		return err
	}
	t.caller.Txn.Explicit = true
	return nil
}

// endBlock commits or rolls back. With AND CHAIN, it begins another block in the same modes.
func (t *transactions) endBlock(commit, chain bool) (*result.Result, error) {
	if !t.caller.Txn.Explicit {
		none := sqlerr.New(sqlerr.NoActiveTransaction, "there is no transaction in progress")
		if chain {
			return nil, none
		}
		t.caller.Warn(none)
	}
	modes := t.caller.Settings
	tag := "COMMIT"
	if !commit {
		tag = "ROLLBACK"
		t.rollback()
	} else if err := t.commit(); err != nil {
		return nil, err
	}
	if chain {
		t.begin()
		t.caller.Txn.Explicit = true
		for _, name := range settings.TransactionModes {
			if err := t.variables.assign(name, modes.Get(name), true); err != nil {
				return nil, err
			}
		}
	}
	return result.Done(tag, nil)
}

func (t *transactions) runSavepoint(n *pg.TransactionStmt) (*result.Result, error) {
	if !t.caller.Txn.Explicit {
		return nil, sqlerr.New(sqlerr.NoActiveTransaction, "savepoints can only be used in transaction blocks")
	}
	if n.Kind == pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT {
		t.savepoints = append(t.savepoints, t.mark(n.SavepointName))
		t.caller.Txn.Writes.AddSavepoint()
		return result.Done("SAVEPOINT", nil)
	}
	for i, point := range slices.Backward(t.savepoints) {
		if point.name != n.SavepointName {
			continue
		}
		if n.Kind == pg.TransactionStmtKind_TRANS_STMT_RELEASE {
			t.keepSavepoints(i)
			t.caller.Settings = t.caller.Settings.WithReadOnlyOf(point.inForce) // unlike other settings, it ends with the savepoint
			return result.Done("RELEASE", nil)
		}
		t.keepSavepoints(i + 1)
		t.restore(point)
		return result.Done("ROLLBACK", nil)
	}
	return nil, sqlerr.New(sqlerr.InvalidSavepoint, "savepoint %q does not exist", n.SavepointName)
}

// keepSavepoints forgets all but the first n.
func (t *transactions) keepSavepoints(n int) {
	t.savepoints = t.savepoints[:n]
	t.caller.Txn.Writes.KeepSavepoints(n)
}
