package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A locking query calls these with the position of a RowLock and the key of a row. Whoever runs it answers them.
const (
	// RowIsFree is false for a row that SKIP LOCKED is to pass over.
	RowIsFree = "freshet_row_is_free"
	// LockRow is called for each row that is left after LIMIT.
	LockRow = "freshet_lock_row"
)

// RowLock is FOR UPDATE, or one of its kin, on one table.
type RowLock struct {
	Table  *catalog.Relation
	Clause *pg.LockingClause
}

// lockRows binds the locking clauses of a SELECT. It returns conditions to apply before and after its LIMIT.
func (b *binder) lockRows(ranges []*rangeVar, n *pg.SelectStmt) (free, locked *expr.Expr) {
	for _, node := range n.LockingClause {
		clause := node.GetLockingClause()
		if len(clause.LockedRels) == 0 && slices.ContainsFunc(n.FromClause, hidesTables) {
			panic(unsupported(nowhere, "locking the rows of a subquery or of a join with an alias").hint("Name the tables to lock with OF."))
		}
		for _, r := range lockedRanges(ranges, clause) {
			switch {
			case r.stored == nil || r.stored.Kind == catalog.View:
				panic(unsupported(nowhere, "locking the rows of %q, which is not a table,", r.name))
			case r.stored.Kind != catalog.Table:
				panic(errorAt(nowhere, sqlerr.WrongObjectType, "cannot lock rows in %q, which is not a table", r.stored.Name))
			case r.nullableSide != nil:
				panic(unsupported(nowhere, "locking rows on the nullable side of an outer join"))
			}
			args := append([]*expr.Expr{bigint(int64(len(b.rowLocks)))}, b.readAll(r.key)...)
			b.rowLocks = append(b.rowLocks, RowLock{Table: r.stored, Clause: clause})
			locked = both(locked, expr.NewCall(LockRow, types.Bool, args...))
			if clause.WaitPolicy == pg.LockWaitPolicy_LockWaitSkip {
				free = both(free, expr.NewCall(RowIsFree, types.Bool, args...))
			}
		}
	}
	return free, locked
}

func both(first, second *expr.Expr) *expr.Expr {
	if first == nil {
		return second
	}
	return expr.And(first, second)
}

// lockedRanges returns the items of FROM that a clause names, or else all the relations among them.
func lockedRanges(ranges []*rangeVar, clause *pg.LockingClause) []*rangeVar {
	if len(clause.LockedRels) == 0 {
		return slices.DeleteFunc(slices.Clone(ranges), func(r *rangeVar) bool { return r.stored == nil })
	}
	return mapped(clause.LockedRels, func(node *pg.Node) *rangeVar {
		name := node.GetRangeVar()
		if name.Schemaname != "" {
			panic(errorAt(name.Location, sqlerr.SyntaxError, "a locking clause must specify unqualified relation names"))
		}
		i := slices.IndexFunc(ranges, func(r *rangeVar) bool { return r.name == name.Relname })
		if i < 0 {
			panic(errorAt(name.Location, sqlerr.UndefinedTable, "relation %q in locking clause not found in FROM clause", name.Relname))
		}
		return ranges[i]
	})
}

// hidesTables reports whether an item of FROM may read tables that the query cannot name.
func hidesTables(n *pg.Node) bool {
	if j := n.GetJoinExpr(); j != nil {
		return j.Alias != nil || hidesTables(j.Larg) || hidesTables(j.Rarg)
	}
	return n.GetRangeSubselect() != nil
}
