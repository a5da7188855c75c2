package frontend

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// variables changes a session's settings. Those in force are the caller's.
type variables struct {
	caller *scope.Caller
	// initial is what RESET returns to.
	initial *scope.Settings
	// lasting is what stays in force if the transaction commits. SET LOCAL does not touch it.
	lasting *scope.Settings
	// reported is what the client has been told.
	reported *scope.Settings
}

// startupSettings returns the settings of a new session, with those that its client asks for.
func startupSettings(c *catalog.Catalog, user *catalog.User, startup Startup) (*scope.Settings, error) {
	values, err := scope.NewSettings(c, user, cmp.Or(startup.Database, startup.User))
	if err != nil {
		return nil, err
	}
	for _, p := range startup.Settings {
		setting, value, err := scope.ParseSetting(p.Name, p.Value)
		if err != nil {
			return nil, err
		}
		// There is no transaction yet, so a transaction's mode sets the default.
		name := cmp.Or(scope.TransactionDefault(setting.Name), setting.Name)
		values, err = values.With(c, name, value)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// changed returns the reported settings that have changed since it was last called.
func (v *variables) changed() (changed []Parameter) {
	current := v.caller.Settings
	if v.reported == current {
		return nil
	}
	for _, setting := range settings.All {
		value := current.Get(setting.Name)
		if setting.Reported && (v.reported == nil || v.reported.Get(setting.Name) != value) {
			changed = append(changed, Parameter{setting.Name, value})
		}
	}
	v.reported = current
	return changed
}

// run runs SET or RESET.
func (v *variables) run(n *pg.VariableSetStmt, lone bool) (*result.Result, error) {
	if lone && (n.IsLocal || n.Name == "TRANSACTION") {
		v.caller.Warn(sqlerr.New(sqlerr.NoActiveTransaction,
			"SET LOCAL and SET TRANSACTION can only be used in transaction blocks"))
	}
	switch n.Kind {
	case pg.VariableSetKind_VAR_SET_VALUE:
		value, err := syntax.SettingValue(n)
		if err != nil {
			return nil, err
		}
		return result.Done("SET", v.set(n.Name, value, n.IsLocal))
	case pg.VariableSetKind_VAR_SET_DEFAULT:
		return result.Done("SET", v.reset(n.Name, n.IsLocal))
	case pg.VariableSetKind_VAR_RESET:
		return result.Done("RESET", v.reset(n.Name, false))
	case pg.VariableSetKind_VAR_RESET_ALL:
		v.resetAll()
		return result.Done("RESET", nil)
	case pg.VariableSetKind_VAR_SET_CURRENT:
		return result.Done("SET", v.set(n.Name, v.caller.Settings.Get(n.Name), n.IsLocal))
	}
	switch n.Name {
	case "TRANSACTION":
		return result.Done("SET", v.setModes(n.Args, "", true))
	case "SESSION CHARACTERISTICS":
		return result.Done("SET", v.setModes(n.Args, "default_", false))
	}
	return nil, sqlerr.Unsupported("SET %s", n.Name)
}

// setModes applies the isolation level and access mode of BEGIN or SET TRANSACTION.
func (v *variables) setModes(modes []*pg.Node, prefix string, local bool) error {
	for _, mode := range modes {
		option := mode.GetDefElem()
		if err := v.set(prefix+option.Defname, syntax.Literal(option.Arg), local); err != nil {
			return err
		}
	}
	return nil
}

// set changes a setting for the session, or if local until the transaction ends.
func (v *variables) set(name, value string, local bool) error {
	setting, value, err := scope.ParseSetting(name, value)
	if err != nil {
		return err
	}
	return v.assign(setting.Name, value, local)
}

func (v *variables) reset(name string, local bool) error {
	setting, err := scope.FindSetting(name)
	if err != nil {
		return err
	}
	if setting.Scope == settings.FixedScope {
		return v.set(name, setting.Default, local)
	}
	return v.assign(setting.Name, v.initial.Get(setting.Name), local)
}

// resetAll leaves the session in its database, and the transaction in its modes.
func (v *variables) resetAll() {
	v.lasting = v.initial.WithDatabaseOf(v.caller.Settings)
	v.caller.Settings = v.lasting.WithModesOf(v.caller.Settings)
}

// assign gives a setting a value that has been checked.
func (v *variables) assign(name, value string, local bool) error {
	c := v.caller.Cluster.Catalog()
	if name == settings.CurrentDatabase && v.caller.Txn.Explicit {
		return sqlerr.New(sqlerr.ActiveTransaction, "cannot switch databases inside a transaction block")
	}
	if name == settings.CurrentDatabase || name == settings.Role || name == settings.SessionAuthorization {
		var err error
		c, err = scope.LatestCatalog(v.caller.Cluster, v.caller.Cancel)
		if err == nil {
			c, err = v.caller.Drafted(c)
		}
		if err != nil {
			return err
		}
	}
	hasRead := v.caller.Txn.Isolation != txn.Undecided
	if name == settings.TransactionIsolation && value != v.caller.Settings.Get(name) && hasRead {
		return sqlerr.New(sqlerr.ActiveTransaction, "SET TRANSACTION ISOLATION LEVEL must be called before any query")
	}
	if name == settings.TransactionIsReadOnly && value == "off" && v.caller.Settings.Is(name) && hasRead {
		return sqlerr.New(sqlerr.ActiveTransaction, "transaction read-write mode must be set before any query")
	}
	inForce, err := v.caller.Settings.With(c, name, value)
	if err != nil {
		return err
	}
	v.caller.Settings = inForce
	if !local && scope.TransactionDefault(name) == "" {
		lasting, err := v.lasting.With(c, name, value)
		if err != nil {
			return err
		}
		v.lasting = lasting
	}
	return nil
}
