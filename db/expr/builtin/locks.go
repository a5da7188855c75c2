package builtin

import "github.com/freshet-db/freshet/db/expr"

// defineLockFunctions registers the functions that take locks, which Context.Session answers.
func defineLockFunctions() {
	define := func(signature string, t expr.Traits) {
		expr.Define(signature, expr.LiftDatums(askSession), t, expr.Nondeterministic, expr.AsksSession)
	}
	for _, key := range []string{"(int8)", "(int4, int4)", "_shared(int8)", "_shared(int4, int4)"} {
		for _, name := range []string{"advisory_lock", "advisory_xact_lock"} {
			define("pg_"+name+key+" text", 0)
			define("pg_try_"+name+key+" bool", 0)
		}
		define("pg_advisory_unlock"+key+" bool", 0)
	}
	define("pg_advisory_unlock_all() text", 0)
	// The binder calls these for FOR UPDATE and its kin.
	define("freshet_row_is_free(int8, any...) bool", expr.SeesNulls)
	define("freshet_lock_row(int8, any...) bool", expr.SeesNulls)
}
