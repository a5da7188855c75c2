package json

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/expr/jsonpath"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
)

// The functions and operators that run a SQL/JSON path.

func defineJSONPaths() {
	definePathFunctions("", "jsonpath")
	definePathFunctions("_tz", "jsonpath", expr.ReadsZone, expr.ReadsStatement)
	definePathFunctions("", "text") // only for the first release's plans, since resolvePath converts text
	for _, path := range []string{"jsonpath", "text"} {
		expr.Define("@?(jsonb, "+path+") bool", expr.LiftDatums(jsonPathExists))
		expr.Define("@@(jsonb, "+path+") bool", expr.LiftDatums(jsonPathMatch))
	}
	for name := range strings.FieldsSeq("exists match query query_array query_first") {
		expr.DefineResolver("jsonb_path_"+name, resolvePath("jsonb_path_"+name))
	}
	expr.DefineResolver("@?", resolvePath("@?"))
	expr.DefineResolver("@@", resolvePath("@@"))
	expr.DefineAlias("jsonb_path_exists_opr", "@?")
	expr.DefineAlias("jsonb_path_match_opr", "@@")
}

func definePathFunctions(suffix, pathType string, traits ...expr.Traits) {
	for _, more := range []string{"", ", jsonb", ", jsonb, bool"} {
		parameters := suffix + "(jsonb, " + pathType + more + ") "
		expr.Define("jsonb_path_exists"+parameters+"bool", expr.LiftDatums(jsonPathExists), traits...)
		expr.Define("jsonb_path_match"+parameters+"bool", expr.LiftDatums(jsonPathMatch), traits...)
		expr.Define("jsonb_path_query_array"+parameters+"jsonb", expr.LiftDatums(jsonPathArray), traits...)
		expr.Define("jsonb_path_query_first"+parameters+"jsonb", expr.LiftDatums(jsonPathFirst), traits...)
		expr.DefineSet("jsonb_path_query"+parameters+"jsonb", jsonPathQuery, traits...)
	}
}

// resolvePath makes the second argument a jsonpath. Unlike PostgreSQL it takes text too, as the first release did.
func resolvePath(name string) expr.Resolver {
	return func(args []*expr.Expr) (_ *expr.Expr, err error) {
		if len(args) < 2 || args[1].Type.Kind != types.KindText && args[1].Type.Kind != types.KindUnknown ||
			!expr.CanCast(args[0].Type, types.Jsonb, expr.Implicit) {
			return nil, nil
		}
		args = slices.Clone(args)
		args[1], err = expr.Cast(args[1], types.Jsonpath, expr.Explicit)
		if err != nil {
			return nil, err
		}
		return expr.ResolveOverload(name, args)
	}
}

// pathOutcome is the result of a path, and whether the call suppresses its error.
type pathOutcome struct {
	jsonpath.Result
	silent bool
}

// runJSONPath takes the target, the path, and perhaps the variables and the flag "silent", which
// suppresses errors that the data causes. The operators are always silent.
func runJSONPath(c *expr.CallSite, args []types.Datum) pathOutcome {
	compile := jsonpath.Compile
	if c.Args[1].Type.Kind == types.KindText {
		compile = jsonpath.CompileFormer
	}
	path, err := expr.Prepared(c, string(args[1].Bytes), compile)
	setting := jsonpath.Setting{Watcher: c}
	if strings.HasSuffix(c.Expr.Name, "_tz") {
		setting.Zone = cmp.Or(c.Context.Zone, time.UTC)
		setting.NowMicros = c.Context.NowMicros
	}
	if err == nil && len(args) > 2 {
		setting.Variables = args[2].Bytes
		err = expectJSON(setting.Variables, jsonb.Object, c.Expr.Name)
	}
	if err != nil {
		return pathOutcome{Result: jsonpath.Result{Err: err}}
	}
	result, err := path.Run(args[0].Bytes, setting)
	if err != nil {
		return pathOutcome{Result: jsonpath.Result{Err: err}}
	}
	silent := expr.IsOperator(c.Expr.Name) || len(args) > 3 && args[3].Int != 0
	return pathOutcome{result, silent}
}

// failure returns the error to report, if any.
func (o pathOutcome) failure() error {
	if o.silent {
		return nil
	}
	return o.Err
}

func jsonPathExists(c *expr.CallSite, args []types.Datum) (bool, error) {
	o := runJSONPath(c, args)
	if o.Exists == jsonpath.Unknown {
		return false, cmp.Or(o.failure(), expr.ErrNull)
	}
	return o.Exists == jsonpath.True, nil
}

func jsonPathMatch(c *expr.CallSite, args []types.Datum) (bool, error) {
	o := runJSONPath(c, args)
	switch sole := len(o.Items) == 1; {
	case sole && (o.Items[0].Kind() == jsonb.True || o.Items[0].Kind() == jsonb.False):
		return o.Items[0].Kind() == jsonb.True, o.failure()
	case o.Err == nil && (!sole || o.Items[0].Kind() != jsonb.Null):
		o.Err = jsonpath.ErrNotBoolean
	}
	return false, cmp.Or(o.failure(), expr.ErrNull)
}

func jsonPathArray(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	o := runJSONPath(c, args)
	var size int64
	for _, item := range o.Items {
		size += int64(len(item))
	}
	if err := cmp.Or(o.failure(), c.Reserve(size)); err != nil {
		return nil, err
	}
	items := make([]jsonb.Item, len(o.Items))
	for i, value := range o.Items {
		items[i].Value = value
	}
	return jsonContainer(c, jsonb.Array, items)
}

func jsonPathFirst(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	o := runJSONPath(c, args)
	if len(o.Items) == 0 {
		return nil, cmp.Or(o.failure(), expr.ErrNull)
	}
	return o.Items[0], o.failure()
}

func jsonPathQuery(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
	o := runJSONPath(c, args)
	return eachOf(o.Items, func(out []*types.Vector, item jsonb.Value) { out[0].AppendBytes(item) }), o.failure()
}
