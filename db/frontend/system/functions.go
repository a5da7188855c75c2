package system

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A function gets no NULL argument. The call tells its overloads apart.
type function func(c *Context, call *expr.Expr, args []types.Datum) (types.Datum, error)

var functions = map[string]function{
	"current_user": always(text(catalog.RootUser)),
	"current_role": always(text(catalog.RootUser)),
	"session_user": always(text(catalog.RootUser)),
	"user":         always(text(catalog.RootUser)),

	"current_database": currentDatabase,
	"current_catalog":  currentDatabase,
	"current_schema":   currentSchema,
	"current_schemas":  currentSchemas,
	"current_setting":  currentSetting,
	"set_config":       setConfig,
	"version":          version,

	"pg_backend_pid":           of(func(c *Context) types.Datum { return integer(c.Session.ProcessID()) }),
	"pg_postmaster_start_time": of(func(c *Context) types.Datum { return integer(c.Session.Started().UnixMicro()) }),
	"pg_is_in_recovery":        always(no),
	"pg_my_temp_schema":        always(integer(0)),
	"pg_is_other_temp_schema":  always(no),

	"regclassin":      idOf(relationID, false),
	"regnamespacein":  idOf(schemaID, false),
	"regrolein":       idOf(roleID, false),
	"to_regclass":     idOf(relationID, true),
	"to_regnamespace": idOf(schemaID, true),
	"to_regrole":      idOf(roleID, true),
	"regclassout":     nameOf(relationName),
	"regnamespaceout": nameOf(schemaName),
	"regroleout":      nameOf(roleName),

	"pg_get_userbyid":     userByID,
	"pg_table_is_visible": tableIsVisible,
	"obj_description":     objectDescription,
	"shobj_description":   objectDescription,
	"col_description":     columnDescription,
}

// Call evaluates a function that depends on the session or the catalog.
func (c *Context) Call(call *expr.Expr, args []types.Datum) (types.Datum, error) {
	if f := functions[call.Name]; f != nil {
		return f(c, call, args)
	}
	return null, sqlerr.Unsupported("the function %s", call.Name)
}

func of(value func(*Context) types.Datum) function {
	return func(c *Context, _ *expr.Expr, _ []types.Datum) (types.Datum, error) { return value(c), nil }
}

func always(value types.Datum) function { return of(func(*Context) types.Datum { return value }) }

var (
	currentDatabase = of(func(c *Context) types.Datum { return text(c.Database.Name) })
	currentSchema   = of(func(c *Context) types.Datum {
		if s := c.CurrentSchema(); s != nil {
			return text(s.Name)
		}
		return null
	})
)

func currentSchemas(c *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
	schemas := c.written()
	if implicit := args[0].Int != 0; implicit && !slices.Contains(schemas, pgCatalog) {
		schemas = slices.Insert(schemas, 0, pgCatalog)
	}
	var names []types.Datum
	for _, s := range schemas {
		names = append(names, text(s.Name))
	}
	return types.ArrayDatum(types.Name, names), nil
}

func currentSetting(c *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
	value, err := c.Session.Setting(c.Catalog, string(args[0].Bytes))
	if missingOK := len(args) > 1 && args[1].Int != 0; missingOK && sqlerr.Is(err, sqlerr.UndefinedObject) {
		return null, nil
	}
	return text(value), err
}

func setConfig(c *Context, call *expr.Expr, args []types.Datum) (types.Datum, error) {
	if err := c.Session.Set(string(args[0].Bytes), string(args[1].Bytes), args[2].Int != 0); err != nil {
		return null, err
	}
	return currentSetting(c, call, args[:1])
}

// version starts as PostgreSQL's does, because drivers read the number from it.
func version(c *Context, _ *expr.Expr, _ []types.Datum) (types.Datum, error) {
	postgres, err := c.Session.Setting(c.Catalog, catalog.ServerVersion)
	return text(fmt.Sprintf("PostgreSQL %s (%s)", postgres, strings.TrimSpace("Freshet "+c.Session.ProductVersion()))), err
}
