package frontend

import (
	"cmp"
	"maps"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// sessionSettings is an immutable set of a session's values, so a rollback is an assignment.
type sessionSettings struct {
	values map[string]string
	// The rest is derived from values.
	who                identity
	database           catalog.ID
	zone               *time.Location
	searchPath         []string
	timeout, idleLimit time.Duration
}

// transactionDefault names the setting that supplies a transaction's own, or returns "".
func transactionDefault(name string) string {
	switch name {
	case settings.TransactionIsolation:
		return settings.DefaultIsolation
	case settings.TransactionIsReadOnly:
		return settings.DefaultReadOnly
	}
	return ""
}

func startupSettings(c *catalog.Catalog, user *catalog.User, database string, asked []Parameter) (*sessionSettings, error) {
	v := &sessionSettings{values: map[string]string{}, who: identity{login: user.ID, session: user.ID}}
	for _, setting := range settings.All {
		if setting.Scope != settings.SystemScope && transactionDefault(setting.Name) == "" {
			value := systemValue(c, setting)
			switch setting.Name {
			case settings.CurrentDatabase:
				value = database
			case settings.SessionAuthorization:
				value = user.Name
			case settings.IsSuperuser:
				continue
			}
			if err := v.put(c, setting.Name, value); err != nil {
				return nil, err
			}
		}
	}
	for _, p := range asked {
		setting, value, err := parseSessionSetting(p.Name, p.Value)
		if err == nil {
			err = v.put(c, cmp.Or(transactionDefault(setting.Name), setting.Name), value)
		}
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}

func systemValue(c *catalog.Catalog, setting *settings.Setting) string {
	if value, ok := c.Settings[setting.Name]; ok {
		return value
	}
	return setting.Default
}

func sessionSetting(name string) (*settings.Setting, error) {
	if custom := settings.Custom(name); custom != nil {
		return custom, nil
	}
	setting, err := settings.Find(name)
	if err == nil && setting.Scope == settings.SystemScope {
		err = sqlerr.New(sqlerr.CannotChangeParameter, "parameter %q cannot be changed for one session", name).
			WithHint("Use ALTER SYSTEM SET.")
	}
	return setting, err
}

func parseSessionSetting(name, value string) (*settings.Setting, string, error) {
	setting, err := sessionSetting(name)
	if err == nil {
		value, err = setting.Parse(value)
	}
	return setting, value, err
}

// put stores a checked value in settings that are not yet shared.
func (v *sessionSettings) put(c *catalog.Catalog, name, value string) (err error) {
	v.values[name] = value
	switch name {
	case settings.CurrentDatabase:
		database := c.FindDatabase(value)
		if database == nil {
			return errNoDatabase(value)
		}
		v.database, err = database.ID, v.checkConnect(c, database)
	case settings.Role, settings.SessionAuthorization:
		err = v.become(c, name, value)
	case settings.TimeZone:
		v.zone, err = types.LoadZone(value)
	case settings.SearchPath:
		v.searchPath, _ = settings.SplitNames(value, ',')
	case settings.StatementTimeout:
		v.timeout, _ = settings.ParseDuration(value)
	case settings.IdleInTransaction:
		v.idleLimit, _ = settings.ParseDuration(value)
	}
	return err
}

func errNoDatabase(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", name)
}

func (v *sessionSettings) with(c *catalog.Catalog, name, value string) (*sessionSettings, error) {
	next := *v
	next.values = maps.Clone(v.values)
	return &next, next.put(c, name, value)
}

func (v *sessionSettings) get(name string) string {
	if value, ok := v.values[name]; ok {
		return value
	}
	return v.values[transactionDefault(name)]
}

func (v *sessionSettings) is(name string) bool {
	value := v.get(name)
	return value == "true" || value == "on"
}

// ChangedParameters returns the reported settings that have changed since it was last called.
func (s *Session) ChangedParameters() (changed []Parameter) {
	if s.reported == s.settings {
		return nil
	}
	for _, setting := range settings.All {
		value := s.settings.get(setting.Name)
		if setting.Reported && (s.reported == nil || s.reported.get(setting.Name) != value) {
			changed = append(changed, Parameter{setting.Name, value})
		}
	}
	s.reported = s.settings
	return changed
}

// setting returns the value that SHOW gives.
func (s *Session) setting(c *catalog.Catalog, name string) (string, error) {
	if custom := settings.Custom(name); custom != nil {
		if value, ok := s.settings.values[custom.Name]; ok {
			return value, nil
		}
	}
	setting, err := settings.Find(name)
	switch {
	case err != nil:
		return "", err
	case setting.Scope == settings.SystemScope:
		return systemValue(c, setting), nil
	}
	return s.settings.get(setting.Name), nil
}

// set changes a setting for the session, or if local until the transaction ends.
func (s *Session) set(name, value string, local bool) error {
	setting, value, err := parseSessionSetting(name, value)
	if err != nil {
		return err
	}
	return s.assign(setting.Name, value, local)
}

func (s *Session) reset(name string, local bool) error {
	setting, err := sessionSetting(name)
	if err != nil {
		return err
	}
	if setting.Scope == settings.FixedScope {
		return s.set(name, setting.Default, local)
	}
	return s.assign(setting.Name, s.initial.get(setting.Name), local)
}

// resetAll leaves the session in its database.
func (s *Session) resetAll() {
	next := *s.initial
	next.values = maps.Clone(next.values)
	next.database, next.values[settings.CurrentDatabase] = s.settings.database, s.settings.get(settings.CurrentDatabase)
	s.txn.settings = &next
	inForce := next
	inForce.values = maps.Clone(next.values)
	for _, name := range []string{settings.TransactionIsolation, settings.TransactionIsReadOnly} {
		inForce.values[name] = s.settings.get(name)
	}
	s.settings = &inForce
}

func (s *Session) assign(name, value string, local bool) error {
	c := s.cluster.Catalog()
	if name == settings.CurrentDatabase && s.txn.explicit {
		return sqlerr.New(sqlerr.ActiveTransaction, "cannot switch databases inside a transaction block")
	}
	if name == settings.CurrentDatabase || name == settings.Role || name == settings.SessionAuthorization {
		var err error
		c, err = s.latestCatalog(s.cancel)
		if err != nil {
			return err
		}
	}
	if name == settings.TransactionIsReadOnly && value == "off" && s.settings.is(name) && len(s.txn.snapshots) > 0 {
		return sqlerr.New(sqlerr.ActiveTransaction, "transaction read-write mode must be set before any query")
	}
	inForce, err := s.settings.with(c, name, value)
	if err != nil {
		return err
	}
	s.settings = inForce
	if !local && transactionDefault(name) == "" {
		lasting, err := s.txn.settings.with(c, name, value)
		if err != nil {
			return err
		}
		s.txn.settings = lasting
	}
	return nil
}
