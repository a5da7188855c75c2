package expr

import (
	"cmp"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// SQL/JSON paths are given as text, and compiled to functions from a scope to a sequence of items.

func init() {
	for _, more := range []string{"", ", jsonb", ", jsonb, bool"} {
		parameters := "(jsonb, text" + more + ") "
		define("jsonb_path_exists"+parameters+"bool", datums(jsonPathExists))
		define("jsonb_path_match"+parameters+"bool", datums(jsonPathMatch))
		define("jsonb_path_query_array"+parameters+"jsonb", datums(jsonPathArray))
		define("jsonb_path_query_first"+parameters+"jsonb", datums(jsonPathFirst))
		defineSet("jsonb_path_query"+parameters+"jsonb", jsonPathQuery)
	}
	define("@?(jsonb, text) bool", datums(jsonPathExists))
	define("@@(jsonb, text) bool", datums(jsonPathMatch))
}

const maxPathItems = 1 << 22

type jsonPath struct {
	strict bool
	values pathValues
}

// pathScope is one evaluation of a path.
type pathScope struct {
	call                     *call
	root, current, variables types.JSON
	// last is the last index of the array being subscripted.
	last   int
	strict bool
	// lenient says that a value of the wrong shape yields nothing, where it would be an error.
	lenient bool
	steps   int
	// fatal is an error that nothing suppresses.
	fatal error
}

type pathValues func(s *pathScope) ([]types.JSON, error)

type pathPredicate func(s *pathScope) pathTruth

type pathTruth int8

const (
	pathFalse pathTruth = iota - 1
	pathUnknown
	pathTrue
)

func pathTruthOf(b bool) pathTruth { return pathTruth(2*bit(b) - 1) }

func (s *pathScope) misfit(code sqlerr.Code, message string) error {
	if s.lenient {
		return nil
	}
	return &sqlerr.Error{Code: code, Message: message}
}

// check bounds a sequence, and notices a cancellation.
func (s *pathScope) check(items []types.JSON) error {
	s.steps++
	if s.steps%rowsBetweenChecks == 0 && s.fatal == nil {
		s.fatal = s.call.abort(s.call.ctx.interrupted())
	}
	if len(items) > maxPathItems {
		s.fatal = sqlerr.New(sqlerr.ProgramLimitExceeded, "jsonpath yields more than %d items", maxPathItems)
	}
	return s.fatal
}

// then applies a step to each item. With an error it also returns the results that came before.
func (v pathValues) then(step pathStep) pathValues {
	return func(s *pathScope) (out []types.JSON, err error) {
		items, earlier := v(s)
		for _, item := range items {
			out, err = step(s, out, item)
			if cmp.Or(err, s.check(out)) != nil {
				return out, cmp.Or(err, s.fatal)
			}
		}
		return out, earlier
	}
}

// unwrapped replaces each array by its elements, in lax mode.
func (v pathValues) unwrapped() pathValues {
	return v.then(func(s *pathScope, out []types.JSON, item types.JSON) ([]types.JSON, error) {
		if s.strict || item.Kind() != types.JSONArray {
			return append(out, item), nil
		}
		return appendJSONValues(out, item), nil
	})
}

// leniently spares the steps after v errors of shape, until the enclosing operand ends.
func (v pathValues) leniently() pathValues {
	return func(s *pathScope) ([]types.JSON, error) {
		items, err := v(s)
		s.lenient = true
		return items, err
	}
}

// operand evaluates one operand of a predicate.
func (v pathValues) operand(s *pathScope) ([]types.JSON, error) {
	defer func(outer bool) { s.lenient = outer }(s.lenient)
	return v(s)
}

func constantPath(j types.JSON) pathValues {
	return func(*pathScope) ([]types.JSON, error) { return []types.JSON{j}, nil }
}

func pathVariable(name string) pathValues {
	return func(s *pathScope) ([]types.JSON, error) {
		if value := s.variables.Field([]byte(name)); value != nil {
			return []types.JSON{value}, nil
		}
		s.fatal = cmp.Or[error](s.fatal, sqlerr.New(sqlerr.UndefinedObject, "could not find jsonpath variable %q", name))
		return nil, s.fatal
	}
}

func (p pathPredicate) asValues() pathValues {
	return func(s *pathScope) ([]types.JSON, error) {
		return []types.JSON{{byte([...]types.JSONKind{types.JSONFalse, types.JSONNull, types.JSONTrue}[1+p(s)])}}, nil
	}
}

// connectPredicates is OR where true decides, and AND where false does.
func connectPredicates(left, right pathPredicate, decisive pathTruth) pathPredicate {
	return func(s *pathScope) pathTruth {
		if first := left(s); first != decisive {
			return decisive * max(decisive*first, decisive*right(s))
		}
		return decisive
	}
}

func (s *pathScope) exists(items []types.JSON, err error) pathTruth {
	if err != nil && (s.strict || len(items) == 0) {
		return pathUnknown
	}
	return pathTruthOf(len(items) > 0)
}

func pathExists(v pathValues) pathPredicate {
	return func(s *pathScope) pathTruth { return s.exists(v.operand(s)) }
}

// somePair is true if any pair of items passes the test. In strict mode one unknown pair makes it unknown.
func somePair(left, right pathValues, test pathTest) pathPredicate {
	left, right = left.unwrapped(), right.unwrapped()
	return func(s *pathScope) pathTruth {
		lefts, leftErr := left.operand(s)
		rights, rightErr := right.operand(s)
		result := pathFalse
		for _, a := range lefts {
			for _, b := range rights {
				truth := test(a, b)
				if truth == pathUnknown && s.strict || s.check(nil) != nil {
					return pathUnknown
				}
				result = max(result, truth)
			}
		}
		if leftErr != nil || rightErr != nil {
			return pathUnknown
		}
		return result
	}
}

// pathOutcome is what a path yielded before it ended, and the error that ended it.
type pathOutcome struct {
	items  []types.JSON
	exists pathTruth
	err    error
	silent bool
}

// runJSONPath takes the target, the path, the variables, and whether errors in the data are silent,
// as they always are for the operators.
func runJSONPath(c *call, args []types.Datum) pathOutcome {
	path, err := prepared(c, asString(args[1].Bytes), compileJSONPath)
	variables := jsonNull
	if err == nil && len(args) > 2 {
		variables = args[2].Bytes
		err = expectJSON(variables, types.JSONObject, c.expr.Name)
	}
	if err != nil {
		return pathOutcome{err: err}
	}
	s := &pathScope{call: c, root: args[0].Bytes, variables: variables, strict: path.strict, lenient: !path.strict}
	items, err := path.values(s)
	if s.fatal != nil {
		return pathOutcome{err: s.fatal}
	}
	return pathOutcome{items, s.exists(items, err), err, isOperator(c.expr.Name) || len(args) > 3 && args[3].Int != 0}
}

// failure returns the error to report, if any.
func (o pathOutcome) failure() error {
	if o.silent {
		return nil
	}
	return o.err
}

func jsonPathExists(c *call, args []types.Datum) (bool, error) {
	o := runJSONPath(c, args)
	if o.exists == pathUnknown {
		return false, cmp.Or(o.failure(), errNull)
	}
	return o.exists == pathTrue, nil
}

func jsonPathMatch(c *call, args []types.Datum) (bool, error) {
	o := runJSONPath(c, args)
	switch sole := len(o.items) == 1; {
	case sole && (o.items[0].Kind() == types.JSONTrue || o.items[0].Kind() == types.JSONFalse):
		return o.items[0].Kind() == types.JSONTrue, o.failure()
	case o.err == nil && (!sole || o.items[0].Kind() != types.JSONNull):
		o.err = sqlerr.New(pathSingletonRequired, "single boolean result is expected")
	}
	return false, cmp.Or(o.failure(), errNull)
}

func jsonPathArray(c *call, args []types.Datum) ([]byte, error) {
	o := runJSONPath(c, args)
	var size int64
	for _, item := range o.items {
		size += int64(len(item))
	}
	if err := cmp.Or(o.failure(), c.reserve(size)); err != nil {
		return nil, err
	}
	return c.jsonContainer(types.JSONArray, tabulate(len(o.items), func(i int) types.JSONItem { return types.JSONItem{Value: o.items[i]} }))
}

func jsonPathFirst(c *call, args []types.Datum) ([]byte, error) {
	o := runJSONPath(c, args)
	if len(o.items) == 0 {
		return nil, cmp.Or(o.failure(), errNull)
	}
	return o.items[0], o.failure()
}

func jsonPathQuery(c *call, args []types.Datum) (cursor, error) {
	o := runJSONPath(c, args)
	return eachOf(tabulate(len(o.items), func(i int) types.Datum { return types.Datum{Bytes: o.items[i]} })), o.failure()
}
