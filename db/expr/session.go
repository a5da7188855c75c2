package expr

import (
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// stableSessionFunctions are answered by Context.Session, which never gets a NULL argument for them.
const stableSessionFunctions = `
	current_user() name
	current_role() name
	session_user() name
	user() name
	current_database() name
	current_catalog() name
	current_schema() name
	current_schemas(bool) name[]
	current_setting(text) text
	current_setting(text, bool) text
	version() text
	pg_backend_pid() int4
	pg_postmaster_start_time() timestamptz
	pg_is_in_recovery() bool
	pg_my_temp_schema() oid
	pg_is_other_temp_schema(oid) bool

	regclassin(text) regclass
	regclassout(regclass) text
	regprocin(text) regproc
	regprocout(regproc) text
	regnamespacein(text) regnamespace
	regnamespaceout(regnamespace) text
	regrolein(text) regrole
	regroleout(regrole) text
	to_regclass(text) regclass
	to_regproc(text) regproc
	to_regnamespace(text) regnamespace
	to_regrole(text) regrole

	pg_get_userbyid(oid) name
	pg_table_is_visible(oid) bool
	pg_type_is_visible(oid) bool
	pg_function_is_visible(oid) bool
	pg_collation_is_visible(oid) bool
	pg_conversion_is_visible(oid) bool
	pg_operator_is_visible(oid) bool
	pg_get_expr(text, oid) text
	pg_get_expr(text, oid, bool) text
	pg_get_indexdef(oid) text
	pg_get_indexdef(oid, int4, bool) text
	pg_get_constraintdef(oid) text
	pg_get_constraintdef(oid, bool) text
	pg_get_viewdef(oid) text
	pg_get_viewdef(oid, bool) text
	pg_get_viewdef(oid, int4) text
	pg_get_viewdef(text) text
	pg_get_viewdef(text, bool) text
	pg_get_functiondef(oid) text
	pg_get_function_sqlbody(oid) text
	pg_get_function_arguments(oid) text
	pg_get_function_identity_arguments(oid) text
	pg_get_function_result(oid) text
	pg_get_triggerdef(oid) text
	pg_get_triggerdef(oid, bool) text
	pg_get_ruledef(oid) text
	pg_get_ruledef(oid, bool) text
	pg_get_partkeydef(oid) text
	pg_get_statisticsobjdef_columns(oid) text
	pg_get_serial_sequence(text, text) text
	pg_relation_is_publishable(regclass) bool
	pg_tablespace_location(oid) text
	obj_description(oid) text
	obj_description(oid, name) text
	col_description(oid, int4) text
	shobj_description(oid, name) text

	pg_relation_size(regclass) int8
	pg_relation_size(regclass, text) int8
	pg_table_size(regclass) int8
	pg_indexes_size(regclass) int8
	pg_total_relation_size(regclass) int8
	pg_database_size(name) int8
	pg_database_size(oid) int8`

// volatileSessionFunctions are those that act on a session.
const volatileSessionFunctions = `
	set_config(text, text, bool) text
	pg_cancel_backend(int4) bool
	pg_terminate_backend(int4) bool`

func init() {
	defineSessionFunctions(stableSessionFunctions, stable)
	defineSessionFunctions(volatileSessionFunctions, volatile)
	for _, object := range []string{"table", "any_column", "schema", "database", "function", "sequence", "type"} {
		definePrivilegeTest("has_"+object+"_privilege", "")
	}
	definePrivilegeTest("has_column_privilege", "text, ")
	definePrivilegeTest("has_column_privilege", "int2, ")
	definePrivilegeTest("pg_has_role", "")
}

func defineSessionFunctions(signatures string, t traits) {
	for line := range strings.Lines(signatures) {
		line = strings.TrimSpace(line)
		if line != "" {
			define(line, datums(askSession), t, asksSession)
		}
	}
}

// definePrivilegeTest registers the forms that take an optional user, an object, and a privilege.
func definePrivilegeTest(name, column string) {
	for _, user := range []string{"", "name, ", "oid, "} {
		defineFor([]string{"text", "oid"}, name+"("+user+"T, "+column+"text) bool", datums(askSession), stable, asksSession)
	}
}

func askSession(c *call, args []types.Datum) (types.Datum, error) {
	if c.ctx.Session == nil {
		return types.Null, sqlerr.Unsupported("%s() outside a session", c.expr.Name)
	}
	return c.ctx.Session(c.expr, args)
}

// NeedsSession reports whether evaluating e may call Context.Session. A nil e does not.
func (e *Expr) NeedsSession() (needs bool) {
	e.Walk(func(node *Expr) bool {
		needs = needs || node.traits().has(asksSession) || node.Op == OpCast && node.traits().has(stable)
		return !needs
	})
	return needs
}
