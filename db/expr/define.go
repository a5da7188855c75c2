package expr

// A family file registers its functions, operators, casts and set-returning functions from init:
//
//	define("initcap(text) text", fn1(initcap), total)
//	define("+(date, int4) date", fn2(addDays))
//	define("-(interval) interval", fn1(negateSpan))
//	define("concat(any...) text", datums(concat), total, seesNulls)
//	define("array_append(anyarray, anyelement) anyarray", datums(appendElement), seesNulls)
//	defineCast("date", "timestamptz", Implicit, fn1(midnight), zoned)
//	defineSet("jsonb_each(jsonb) (key text, value jsonb)", eachPair)
//
// A signature is a name, its parameters and its result, in the type names of signature.go, where
// "text[]" is an array and a last "text..." takes one or more arguments. The pseudo-types are:
//
//	anyelement, anyarray   one element type, the common type of all such arguments
//	any                    any type, left as it is; an unknown literal becomes text
//	anynonarray, record    as any, but no array, or only a struct
//
// A function is immutable, is NULL when any argument is, and may fail, unless its traits say
// otherwise. Its kernel usually comes from a per-value Go function through a helper of lift.go.
// What a signature cannot say, such as a result type that depends on the arguments, takes a resolver.

import (
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// traits are the ways in which a function departs from the default.
type traits uint8

const (
	// total functions never fail, so the planner may move them freely.
	total traits = 1 << iota
	// seesNulls functions are called with NULL arguments too.
	seesNulls
	// zoned functions read Context.Zone.
	zoned
	// stable functions read other parts of the Context that are fixed within a statement.
	stable
	// volatile functions may give another result on each call.
	volatile
	// waits marks a function that takes time on each row. It is never folded, yet allowed in views.
	waits
	// asksSession functions are answered by Context.Session.
	asksSession
)

func (t traits) has(other traits) bool { return t&other != 0 }

func (t traits) volatility() Volatility {
	switch {
	case t.has(volatile):
		return Volatile
	case t.has(stable):
		return Stable
	case t.has(zoned | waits):
		return Zoned
	default:
		return Immutable
	}
}

func combine(all []traits) (combined traits) {
	for _, t := range all {
		combined |= t
	}
	return combined
}

// overload is one signature of a function or operator. It has either a kernel or a generator.
type overload struct {
	signature
	traits
	kernel    kernel
	generator generator
}

// generator starts a set-returning function on one input row. It must find every error here,
// since a failed row yields nothing. A nil cursor is the empty set.
type generator func(c *call, args []types.Datum) (cursor, error)

// cursor appends the next row to the function's result columns, or reports that there is none.
type cursor func(out []*types.Vector) bool

// resolver builds the call of a name itself, or returns nil and nil to leave it to the overloads.
// A call that it builds must still fit an overload, which supplies the kernel.
type resolver func(args []*Expr) (*Expr, error)

// conversion is a cast between two kinds.
type conversion struct {
	how Coercion
	traits
	// kernel is nil where the values stay as they are.
	kernel kernel
}

var (
	overloads   = map[string][]*overload{}
	resolvers   = map[string][]resolver{}
	safeCalls   = map[string]func(*Expr) bool{}
	conversions = map[[2]types.Kind]conversion{}
)

// define registers a scalar function or an operator.
func define(text string, k kernel, t ...traits) {
	addOverload(&overload{signature: parseSignature(text), traits: combine(t), kernel: k})
}

// defineSet registers a set-returning function. Its result is a type, named columns in
// parentheses, or "record" for the fields of the struct type that its resolver gives the call.
func defineSet(text string, g generator, t ...traits) {
	addOverload(&overload{signature: parseSignature(text), traits: combine(t), generator: g})
}

func addOverload(o *overload) {
	if slices.ContainsFunc(overloads[o.name], o.sameParameters) {
		panic("expr: an overload of " + o.name + " is defined twice")
	}
	overloads[o.name] = append(overloads[o.name], o)
}

// defineResolver registers a resolver, which Call tries before the name's overloads.
func defineResolver(name string, r resolver) { resolvers[name] = append(resolvers[name], r) }

// defineAlias makes a name resolve as another does.
func defineAlias(alias, name string) {
	defineResolver(alias, func(args []*Expr) (*Expr, error) {
		e, err := Call(name, args...)
		if sqlerr.Is(err, sqlerr.UndefinedFunction) {
			return nil, nil
		}
		return e, err
	})
}

// defineSafeWhen tells CanFail which calls of a name cannot fail after all, given their constants.
func defineSafeWhen(name string, safe func(call *Expr) bool) { safeCalls[name] = safe }

// defineCast registers a cast between two kinds, allowed from how upwards. Casts to and from text,
// between arrays and between structs exist already, and type modifiers are applied afterwards.
func defineCast(from, to string, how Coercion, k kernel, t ...traits) {
	key := [2]types.Kind{parseParameter(from).Kind, parseParameter(to).Kind}
	conversions[key] = conversion{how: how, traits: combine(t), kernel: k}
}

// newCall returns a call whose arguments already fit an overload.
func newCall(name string, result types.Type, args ...*Expr) *Expr {
	return &Expr{Op: OpCall, Type: result, Name: name, Args: args}
}
