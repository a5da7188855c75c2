package ddl

import (
	"maps"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// alterSystem plans ALTER SYSTEM SET or RESET.
func alterSystem(tx *catalogtxn.Txn, n *pg.VariableSetStmt) error {
	if err := tx.RequireAlone("ALTER SYSTEM"); err != nil {
		return err
	}
	values := map[string]string{}
	tx.PutSettings(values)
	if n.Kind == pg.VariableSetKind_VAR_RESET_ALL {
		return nil
	}
	setting, err := settings.Find(n.Name)
	if err != nil {
		return err
	}
	if belongsToSession(setting.Name) {
		return sqlerr.New(sqlerr.CannotChangeParameter, "parameter %q cannot be changed for the system", setting.Name)
	}
	maps.Copy(values, tx.Scope.Catalog.Settings)
	delete(values, setting.Name)
	if n.Kind != pg.VariableSetKind_VAR_SET_VALUE {
		return nil
	}
	value, err := syntax.SettingValue(n)
	if err != nil {
		return err
	}
	values[setting.Name], err = setting.Parse(value)
	if err == nil && setting.Scope == settings.SessionScope {
		tx.Notice("%s changes for sessions that connect from now on", setting.Name)
	}
	return err
}

// belongsToSession reports whether a setting says who or where a session is, or what mode its
// transaction has. Such a setting has no system-wide value.
func belongsToSession(name string) bool {
	switch name {
	case settings.CurrentDatabase, settings.Role, settings.SessionAuthorization:
		return true
	}
	return scope.TransactionDefault(name) != ""
}
