package expr

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/types"
)

// pseudo says which types a parameter takes, when that is more than one.
type pseudo uint8

const (
	concrete pseudo = iota
	anyType
	anyNonArray
	anyStruct
	anyElement
	anyArray
)

// parameter is a declared type or pseudo-type.
type parameter struct {
	types.Type
	pseudo pseudo
}

var pseudoNames = map[string]pseudo{
	"any": anyType, "anynonarray": anyNonArray, "record": anyStruct, "anyelement": anyElement, "anyarray": anyArray,
}

var typeNames = map[string]types.Type{
	"bool": types.Bool, "int2": types.Int16, "int4": types.Int32, "int8": types.Int64,
	"float4": types.Float32, "float8": types.Float64, "numeric": types.Numeric,
	"text": types.Text, "varchar": types.Varchar, "name": types.Name, "char": types.Char, "bpchar": types.Bpchar,
	"oid": types.Oid, "regclass": types.Regclass, "regtype": types.Regtype, "bytea": types.Bytea,
	"date": types.Date, "time": types.Time, "timestamp": types.Timestamp, "timestamptz": types.Timestamptz,
	"interval": types.Interval, "uuid": types.UUID, "jsonb": types.Jsonb, "json": types.Json,
	"regproc": types.Regproc, "regnamespace": types.Regnamespace, "regrole": types.Regrole,
}

// signature is a parsed declaration; define.go gives the syntax.
type signature struct {
	name     string
	params   []parameter
	variadic bool
	// results has one entry, except for a set-returning function with several columns.
	results []parameter
	// columns names the results, or is nil.
	columns []string
}

func parseSignature(text string) signature {
	name, rest, _ := strings.Cut(text, "(")
	params, result, _ := strings.Cut(rest, ") ")
	s := signature{name: name}
	params, s.variadic = strings.CutSuffix(params, "...")
	if params != "" {
		for param := range strings.SplitSeq(params, ",") {
			s.params = append(s.params, parseParameter(strings.TrimSpace(param)))
		}
	}
	for column := range strings.SplitSeq(strings.Trim(result, "()"), ",") {
		words := strings.Fields(column)
		s.results = append(s.results, parseParameter(words[len(words)-1]))
		if len(words) == 2 {
			s.columns = append(s.columns, words[0])
		}
	}
	return s
}

func parseParameter(name string) parameter {
	if p, ok := pseudoNames[name]; ok {
		return parameter{pseudo: p}
	}
	if elem, ok := strings.CutSuffix(name, "[]"); ok {
		return parameter{Type: types.ArrayOf(parseParameter(elem).Type)}
	}
	t, ok := typeNames[name]
	if !ok {
		panic("expr: a signature names the unknown type " + name)
	}
	return parameter{Type: t}
}

func (s *signature) takes(count int) bool {
	return count == len(s.params) || s.variadic && count > len(s.params)
}

func (s *signature) param(i int) parameter { return s.params[min(i, len(s.params)-1)] }

func (s *signature) sameParameters(o *overload) bool {
	return s.variadic == o.variadic && slices.EqualFunc(s.params, o.params, func(a, b parameter) bool {
		return a.pseudo == b.pseudo && sameType(a.Type, b.Type)
	})
}

// admits reports whether an argument of type t fits p with no conversion.
func (p parameter) admits(t types.Type) bool {
	switch p.pseudo {
	case concrete:
		return p.SameValues(t)
	case anyNonArray:
		return t.Kind != types.KindArray
	case anyStruct:
		return t.Kind == types.KindStruct
	case anyArray:
		return t.Kind == types.KindArray
	default:
		return true
	}
}

// resolved returns p's type once the element type is known.
func (p parameter) resolved(elem types.Type) types.Type {
	switch p.pseudo {
	case anyElement:
		return elem
	case anyArray:
		return types.ArrayOf(elem)
	default:
		return p.Type
	}
}

// resultType returns the type of a call. Several columns make a struct.
func (s *signature) resultType(elem types.Type) types.Type {
	if len(s.results) == 1 {
		return s.results[0].resolved(elem)
	}
	fields := make([]types.Field, len(s.results))
	for i, result := range s.results {
		fields[i] = types.Field{Name: s.columns[i], Type: result.resolved(elem)}
	}
	return types.StructOf(fields...)
}

// elementOf returns the element type that an argument of type t implies, if it implies one.
func (p parameter) elementOf(t types.Type) (types.Type, bool) {
	if p.pseudo == anyArray && t.Kind == types.KindArray {
		return *t.Elem, true
	}
	return t, p.pseudo == anyElement && t.Kind != types.KindUnknown
}

// fit scores how closely argument types match with no conversion, or returns -1 if they do not.
func (s *signature) fit(args []types.Type) int {
	if !s.takes(len(args)) {
		return -1
	}
	score, bound, first := 0, false, types.Unknown
	for i, t := range args {
		p := s.param(i)
		if !p.admits(t) {
			return -1
		}
		if elem, ok := p.elementOf(t); ok {
			if bound && !first.SameValues(elem) {
				return -1
			}
			bound, first = true, elem
		}
		if p.pseudo == concrete {
			score += 2 + int(bit(p.Alias == t.Alias)) + int(bit(p.Alias == t.Alias || p.Alias == 0))
		} else if p.pseudo != anyType {
			score++
		}
	}
	return score
}

// exactOverload returns the overload that best fits the types as they are, or nil.
func exactOverload(name string, args []types.Type) (best *overload) {
	bestScore := -1
	for _, o := range overloads[name] {
		if score := o.fit(args); score > bestScore {
			best, bestScore = o, score
		}
	}
	return best
}

// overload returns what a resolved OpCall calls, or nil.
func (e *Expr) overload() *overload { return exactOverload(e.Name, typesOf(e.Args)) }

func typesOf(exprs []*Expr) []types.Type {
	all := make([]types.Type, len(exprs))
	for i, e := range exprs {
		all[i] = e.Type
	}
	return all
}

// sameType reports whether two types agree in every respect.
func sameType(a, b types.Type) bool {
	if a.Kind != b.Kind || a.Alias != b.Alias || a.Modifier != b.Modifier {
		return false
	}
	if a.Kind == types.KindArray {
		return sameType(*a.Elem, *b.Elem)
	}
	return slices.EqualFunc(a.Fields, b.Fields, func(f, g types.Field) bool { return f.Name == g.Name && sameType(f.Type, g.Type) })
}
