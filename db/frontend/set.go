package frontend

import (
	"maps"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func (s *Session) runSet(n *pg.VariableSetStmt, lone bool) (*result, error) {
	if lone && (n.IsLocal || n.Name == "TRANSACTION") {
		s.warn(sqlerr.New(sqlerr.NoActiveTransaction, "SET LOCAL and SET TRANSACTION can only be used in transaction blocks"))
	}
	switch n.Kind {
	case pg.VariableSetKind_VAR_SET_VALUE:
		value, err := settingValue(n)
		if err != nil {
			return nil, err
		}
		return done("SET", s.set(n.Name, value, n.IsLocal))
	case pg.VariableSetKind_VAR_SET_DEFAULT:
		return done("SET", s.reset(n.Name, n.IsLocal))
	case pg.VariableSetKind_VAR_RESET:
		return done("RESET", s.reset(n.Name, false))
	case pg.VariableSetKind_VAR_RESET_ALL:
		s.resetAll()
		return done("RESET", nil)
	case pg.VariableSetKind_VAR_SET_CURRENT:
		return done("SET", s.set(n.Name, s.settings.get(n.Name), n.IsLocal))
	}
	switch n.Name {
	case "TRANSACTION":
		return done("SET", s.setModes(n.Args, "", true))
	case "SESSION CHARACTERISTICS":
		return done("SET", s.setModes(n.Args, "default_", false))
	}
	return nil, sqlerr.Unsupported("SET %s", n.Name)
}

// setModes applies the isolation level and access mode of BEGIN or SET TRANSACTION.
func (s *Session) setModes(modes []*pg.Node, prefix string, local bool) error {
	for _, mode := range modes {
		option := mode.GetDefElem()
		if err := s.set(prefix+option.Defname, literal(option.Arg), local); err != nil {
			return err
		}
	}
	return nil
}

// literal returns the text of an option's value.
func literal(n *pg.Node) string {
	switch v := n.GetNode().(type) {
	case *pg.Node_String_:
		return v.String_.Sval
	case *pg.Node_Integer:
		return strconv.Itoa(int(v.Integer.Ival))
	case *pg.Node_Float:
		return v.Float.Fval
	case *pg.Node_Boolean:
		return strconv.FormatBool(v.Boolean.Boolval)
	case *pg.Node_AStar:
		return "*"
	case *pg.Node_AConst:
		if c := v.AConst; c.GetIval() != nil {
			return strconv.Itoa(int(c.GetIval().Ival))
		}
		return v.AConst.GetSval().GetSval() + v.AConst.GetFval().GetFval()
	}
	return ""
}

func settingValue(n *pg.VariableSetStmt) (string, error) {
	setting := settings.Custom(n.Name)
	if setting == nil {
		var err error
		setting, err = settings.Find(n.Name)
		if err != nil {
			return "", err
		}
	}
	if len(n.Args) > 1 && !setting.List {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "SET %s takes only one argument", n.Name)
	}
	values := make([]string, len(n.Args))
	for i, arg := range n.Args {
		if interval := arg.GetTypeCast(); interval != nil {
			return zoneOffset(literal(interval.Arg))
		}
		values[i] = literal(arg)
		if setting.Quoted {
			values[i] = parse.QuoteIdent(values[i])
		}
	}
	return strings.Join(values, ", "), nil
}

// zoneOffset turns the value of SET TIME ZONE INTERVAL into hours.
func zoneOffset(interval string) (string, error) {
	if _, err := strconv.Atoi(interval); err == nil {
		return interval, nil
	}
	d, err := types.ParseText(types.Interval, []byte(interval), nil)
	if err == nil && (d.Span.Months != 0 || d.Span.Days != 0) {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "cannot specify months or days in a time zone interval")
	}
	return strconv.FormatFloat(float64(d.Span.Micros)/3600e6, 'f', -1, 64), err
}

func settingColumns(n *pg.VariableShowStmt) []types.Field {
	if n.Name == "all" {
		return textColumns("name", "setting", "description")
	}
	if setting, err := settings.Find(n.Name); err == nil {
		return textColumns(setting.Name)
	}
	return textColumns(n.Name)
}

func (s *Session) showSetting(n *pg.VariableShowStmt) (*result, error) {
	c := s.cluster.Catalog()
	if n.Name != "all" {
		value, err := s.setting(c, n.Name)
		return textResult("SHOW", settingColumns(n), [][]string{{value}}), err
	}
	var rows [][]string
	for _, setting := range settings.All {
		value, err := s.setting(c, setting.Name)
		if err != nil {
			return nil, err
		}
		rows = append(rows, []string{setting.Name, value, setting.Summary()})
	}
	return textResult("SHOW", settingColumns(n), rows), nil
}

func (d *draft) alterSystem(n *pg.VariableSetStmt) error {
	d.change.Settings = map[string]string{}
	if n.Kind == pg.VariableSetKind_VAR_RESET_ALL {
		return nil
	}
	setting, err := settings.Find(n.Name)
	if err != nil {
		return err
	}
	if setting.Name == settings.CurrentDatabase || setting.Name == settings.Role || setting.Name == settings.SessionAuthorization ||
		transactionDefault(setting.Name) != "" {
		return sqlerr.New(sqlerr.CannotChangeParameter, "parameter %q cannot be changed for the system", setting.Name)
	}
	maps.Copy(d.change.Settings, d.Catalog.Settings)
	delete(d.change.Settings, setting.Name)
	if n.Kind != pg.VariableSetKind_VAR_SET_VALUE {
		return nil
	}
	value, err := settingValue(n)
	if err != nil {
		return err
	}
	d.change.Settings[setting.Name], err = setting.Parse(value)
	if err == nil && setting.Scope == settings.SessionScope {
		d.notice("%s changes for sessions that connect from now on", setting.Name)
	}
	return err
}
