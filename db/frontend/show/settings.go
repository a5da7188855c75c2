package show

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/types"
)

// SettingColumns returns the result columns of SHOW of one setting, or of SHOW ALL.
func SettingColumns(n *pg.VariableShowStmt) []types.Field {
	if n.Name == "all" {
		return result.TextColumns("name", "setting", "description")
	}
	if setting, err := settings.Find(n.Name); err == nil {
		return result.TextColumns(setting.Name)
	}
	return result.TextColumns(n.Name)
}

// Settings runs SHOW of one setting, or SHOW ALL.
func Settings(caller *scope.Caller, n *pg.VariableShowStmt) (*result.Result, error) {
	c := caller.Cluster.Catalog()
	if n.Name != "all" {
		value, err := caller.Settings.Show(c, n.Name)
		return result.Text("SHOW", SettingColumns(n), [][]string{{value}}), err
	}
	var rows [][]string
	for _, setting := range settings.All {
		value, err := caller.Settings.Show(c, setting.Name)
		if err != nil {
			return nil, err
		}
		rows = append(rows, []string{setting.Name, value, setting.Summary()})
	}
	return result.Text("SHOW", SettingColumns(n), rows), nil
}
