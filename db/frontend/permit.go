package frontend

// Privileges are enforced at three gates, each of which refuses what it has no rule for unless the
// user is a superuser: permit sees every statement, guardedCatalog every name that a query uses,
// and authorize every change of the catalog. Package system guards its own relations.

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// containedConnectors reach neither the server's files and credentials nor its network.
var containedConnectors = []string{"blackhole", "datagen", "nexmark", webhookConnector, catalog.TableConnector}

func denied(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied "+format, args...)
}

// permit refuses a statement that is for superusers, before it can touch anything.
func (s *Session) permit(statement parse.Statement) error {
	if s.settings.who.current() == catalog.RootID && s.settings.who.login == catalog.RootID || hasRules(statement) {
		return nil
	}
	return s.inLatestScope(func(sc *scope) error {
		if sc.Rights.Super {
			return nil
		}
		return denied("to run %s", leadingWords(statement)).
			WithDetail("Only a superuser may run this statement, or use a connector that reaches files or the network.")
	})
}

// hasRules reports whether a statement needs no privilege, or is checked as it runs.
func hasRules(statement parse.Statement) bool {
	switch n := statement.(type) {
	case nil, *parse.Flush, *parse.Wait, *parse.ShowJobs, *parse.CancelJobs, *parse.ShowObjects, *parse.ShowCreate, *parse.Describe,
		*parse.CreateMaterializedView, *parse.CreateIndex, *parse.Drop, *parse.Comment, *parse.AlterFragments,
		*parse.CreateUser, *parse.AlterUser, *parse.DropUser, *parse.Grant, *parse.GrantRole, *parse.AlterOwner, *parse.SetSecret,
		*parse.CreateSubscription, *parse.DeclareSubscriptionCursor, *parse.Tail, *parse.CopyTail, *parse.DeclareTail, *parse.FetchWithin, *parse.ShowCursors:
		return true
	case *parse.CreateTable:
		return isContained(n.With)
	case *parse.CreateSink:
		return (n.Into != nil || n.With[connectorOption] != "") && isContained(n.With)
	case *parse.Explain:
		return hasRules(n.Statement)
	case *parse.Alter:
		switch n.Action.(type) {
		case parse.Rename, parse.RenameColumn, parse.Swap, parse.SetSchema, parse.SetOptions, parse.AddColumn, parse.DropColumn,
			parse.AlterWatermark, parse.SetJobOption, parse.SetPaused, parse.SetRetention, parse.DropConnector:
			return true
		}
	}
	switch node(statement).GetNode().(type) {
	case *pg.Node_SelectStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_TruncateStmt, *pg.Node_CopyStmt,
		*pg.Node_TransactionStmt, *pg.Node_VariableSetStmt, *pg.Node_VariableShowStmt, *pg.Node_DiscardStmt, *pg.Node_UnlistenStmt,
		*pg.Node_DeclareCursorStmt, *pg.Node_FetchStmt, *pg.Node_ClosePortalStmt,
		*pg.Node_PrepareStmt, *pg.Node_ExecuteStmt, *pg.Node_DeallocateStmt,
		*pg.Node_ViewStmt, *pg.Node_CreateFunctionStmt, *pg.Node_CreateSchemaStmt, *pg.Node_CreatedbStmt, *pg.Node_DropdbStmt, *pg.Node_DropStmt:
		return true
	}
	return false
}

func isContained(with parse.Options) bool {
	name, ok := with[connectorOption]
	return !ok || slices.Contains(containedConnectors, strings.ToLower(name))
}

// require fails unless the user has a privilege on an object. A relation that the statement
// creates will go on needing it.
func (sc *scope) require(id catalog.ID, privilege catalog.Privileges) error {
	if need := (catalog.Need{Object: id, Privilege: privilege}); !slices.Contains(sc.needs, need) && id >= catalog.FirstUserID {
		sc.needs = append(sc.needs, need)
	}
	return sc.check(id, privilege)
}

func (sc *scope) check(id catalog.ID, privilege catalog.Privileges) error {
	if !sc.Rights.Has(id, privilege) {
		return denied("for %s", sc.describe(id))
	}
	return nil
}

// requireRead fails unless the user may read a relation, and its owner what it is made from.
func (sc *scope) requireRead(r *catalog.Relation) error {
	if err := sc.require(r.ID, catalog.Select); err != nil {
		return err
	}
	return sc.checkNotLapsed(sc.Rights.Catalog, r)
}

func (sc *scope) checkNotLapsed(c *catalog.Catalog, r *catalog.Relation) error {
	if len(c.Users) == 1 {
		return nil
	}
	if id := access.Lapsed(c, r.ID); id != 0 {
		return denied("for %s", sc.describe(id)).WithDetail("%q is made from it, by an owner who may no longer use it.", r.Name)
	}
	return nil
}

func (sc *scope) requireOwner(id catalog.ID) error {
	if !sc.Rights.Owns(id) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "must be owner of %s", sc.describe(id))
	}
	return nil
}

// requireUse checks what a query or object depends on, but for relations, which were checked by name.
func (sc *scope) requireUse(dependencies []catalog.ID) error {
	for _, id := range dependencies {
		if all, _ := access.Applicable(sc.Catalog, id); all&catalog.Select == 0 {
			if err := sc.require(id, all); err != nil {
				return err
			}
		}
	}
	return nil
}
