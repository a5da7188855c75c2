package frontend

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sqlerr"
)

var errAdvisoryLocksLost = sqlerr.New(sqlerr.AdminShutdown, "terminating connection because its advisory locks were lost").
	WithDetail("The cluster changed its meta leader, or this frontend lost touch with it.")

// endIfLocksLost ends the connection of a session whose own locks are gone, as the loss of a PostgreSQL
// server would. Its client has no other way to learn that another may now hold them.
func (s *Session) endIfLocksLost() error {
	if !s.caller.Locks.LostLasting() {
		return nil
	}
	s.caller.Env.Probe("frontend: a session ends with its advisory locks")
	s.activity.roster.Interrupt(protocol.Interrupt{ProcessID: s.activity.processID, Terminate: true})
	return errAdvisoryLocksLost
}

// lockTables runs LOCK.
func lockTables(caller *scope.Caller, n *pg.LockStmt, lone bool) error {
	if lone {
		return sqlerr.New(sqlerr.NoActiveTransaction, "LOCK TABLE can only be used in transaction blocks")
	}
	mode := protocol.LockMode(n.Mode)
	for _, name := range n.Relations {
		var table *catalog.Relation
		err := caller.InScope(func(sc *scope.Scope) (err error) {
			table, err = sc.Names.Find(syntax.NameOf(name.GetRangeVar()))
			if err != nil {
				return err
			}
			return checkMayLock(sc, table, mode)
		})
		if err != nil {
			return err
		}
		wanted := protocol.WantTable(table.ID, mode)
		wanted.NoWait = n.Nowait
		reply, err := caller.Lock(protocol.Lock{Mark: caller.Locks.Mark(), Wanted: []protocol.Wanted{wanted}, Settle: true})
		if err != nil {
			return err
		}
		if reply.Busy != nil {
			return sqlerr.New(sqlerr.LockNotAvailable, "could not obtain lock on relation %q", table.Name)
		}
	}
	return nil
}

// checkMayLock lets a user take the modes that the statements which they may run would take, and weaker ones.
func checkMayLock(sc *scope.Scope, table *catalog.Relation, mode protocol.LockMode) error {
	switch {
	case table.Kind != catalog.Table && table.Kind != catalog.View && table.Kind != catalog.System:
		return sqlerr.New(sqlerr.WrongObjectType, "cannot lock relation %q", table.Name)
	case table.Kind != catalog.Table && mode != protocol.AccessShare:
		return sqlerr.Unsupported("locking a view or a system relation in a mode other than ACCESS SHARE")
	case table.Kind == catalog.System:
		return nil
	}
	enough := []catalog.Privileges{catalog.Delete, catalog.Truncate}
	if mode <= protocol.RowExclusive {
		enough = append(enough, catalog.Insert)
	}
	if mode == protocol.AccessShare {
		enough = append(enough, catalog.Select)
	}
	if slices.ContainsFunc(enough, func(p catalog.Privileges) bool { return sc.Rights.Has(table.ID, p) }) {
		return nil
	}
	return sc.Check(table.ID, catalog.Update)
}
