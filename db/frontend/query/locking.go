package query

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/advisory"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var (
	lockModes = map[pg.LockClauseStrength]protocol.LockMode{
		pg.LockClauseStrength_LCS_FORKEYSHARE:    protocol.ForKeyShare,
		pg.LockClauseStrength_LCS_FORSHARE:       protocol.ForShare,
		pg.LockClauseStrength_LCS_FORNOKEYUPDATE: protocol.ForNoKeyUpdate,
		pg.LockClauseStrength_LCS_FORUPDATE:      protocol.ForUpdate,
	}
	lockPolicies = map[pg.LockWaitPolicy]rowlock.Policy{
		pg.LockWaitPolicy_LockWaitBlock: rowlock.Wait,
		pg.LockWaitPolicy_LockWaitError: rowlock.NoWait,
		pg.LockWaitPolicy_LockWaitSkip:  rowlock.SkipLocked,
	}

	errTooManyLockedRows = sqlerr.New(sqlerr.ProgramLimitExceeded, "a query that locks rows may return at most %d of them", maxLockedRows).
				WithHint("LOCK the table instead.")
)

// maxLockedRows bounds a locking query, which keeps the key of each row in memory.
const maxLockedRows = 8 << 20

// prepareToLock readies the execution of a statement that writes or locks rows, and so may be run more than once.
func (r *Execution) prepareToLock() error {
	sc := r.scope
	var clauses []*rowlock.Clause
	for _, lock := range r.Plan.Bound.RowLocks {
		if sc.RowLocks == nil {
			return sqlerr.Unsupported("locking rows in this statement")
		}
		if err := sc.Caller.CheckMayChange(lock.Table, "SELECT with a locking clause"); err != nil {
			return err
		}
		if err := checkMayLock(sc, lock); err != nil {
			return err
		}
		clauses = append(clauses, &rowlock.Clause{
			Table:  lock.Table,
			Mode:   lockModes[lock.Clause.Strength],
			Policy: lockPolicies[lock.Clause.WaitPolicy],
		})
	}
	if len(clauses) > 0 {
		sc.RowLocks.BeginRun(clauses)
	}
	others := r.Ctx.Session
	r.Ctx.Session = func(call *expr.Expr, args []types.Datum) (types.Datum, error) {
		if advisory.OutlivesTransaction(call.Name) {
			return types.Null, sqlerr.Unsupported("%s() in a statement that writes or locks rows", call.Name)
		}
		isLocking := call.Name == bind.LockRow || call.Name == bind.RowIsFree
		if !isLocking || uint64(args[0].Int) >= uint64(len(clauses)) {
			return others(call, args)
		}
		clause := clauses[args[0].Int]
		key := keyHash(call.Args[1:], args[1:])
		if call.Name == bind.RowIsFree {
			return types.BoolDatum(!clause.Skips(key)), nil
		}
		clause.Add(key)
		return types.BoolDatum(true), nil
	}
	return nil
}

func checkMayLock(sc *scope.Scope, lock bind.RowLock) error {
	if lock.View != nil {
		return sc.CheckThroughView(lock.View, lock.Table, catalog.Update)
	}
	return sc.Check(lock.Table.ID, catalog.Update)
}

// keyHash returns the hash by which the leader knows a row.
func keyHash(columns []*expr.Expr, values []types.Datum) uint64 {
	vectors := make([]*types.Vector, len(values))
	for i, value := range values {
		vectors[i] = types.Repeat(columns[i].Type, value, 1)
	}
	return types.Hash(nil, vectors, 1)[0]
}

// lockResult reads all the rows of a locking query, and returns them once it holds their locks.
func (r *Execution) lockResult(rows types.Reader, lone bool) (types.Reader, error) {
	caller := r.scope.Caller
	var chunks spill.List
	count := 0
	err := result.ForEach(rows, func(c *types.Chunk) error {
		count += c.Rows
		if count > maxLockedRows {
			return errTooManyLockedRows
		}
		return cmp.Or(chunks.Add(r.scope.Space(), c), caller.Cancel.Err())
	})
	if err != nil {
		return nil, err
	}
	reads, err := r.scope.RowLocks.Take(nil, r.From.ReadAt())
	if err == nil && !lone && caller.Isolation() == txn.ReadCommitted {
		// A connector takes no locks, so the commit checks that the rows have stayed as they were read.
		err = caller.Txn.Buffer([]client.Write{{Table: r.Plan.Bound.RowLocks[0].Table, Reads: reads}}, nil)
	}
	if err != nil {
		return nil, err
	}
	return r.scope.Space().Hold(chunks.Read(nil)), nil
}
