package expr

import (
	"slices"
	"strconv"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Coercion is how plainly a conversion was asked for. Each level allows the casts of those before it.
type Coercion uint8

// The levels.
const (
	Implicit Coercion = iota
	Assignment
	Explicit
)

// assignName marks an OpCast that refuses a too-long value.
const assignName = "assign"

// CanCast reports whether a cast exists at that level.
func CanCast(from, to types.Type, how Coercion) bool {
	c, ok := findConversion(from, to)
	return ok && c.how <= how
}

// Cast converts e to a type. An unknown literal is parsed now, unless its value depends on the
// time zone, and an unknown parameter takes the type.
func Cast(e *Expr, to types.Type, how Coercion) (*Expr, error) {
	switch {
	case e.isCall("row") && to.Kind == types.KindStruct && len(e.Args) == len(to.Fields):
		return castArguments(e, to, how, func(i int) types.Type { return to.Fields[i].Type })
	case sameType(e.Type, to):
		return e, nil
	case e.isCall("array") && to.Kind == types.KindArray && (len(e.Args) == 0 || CanCast(e.Type, to, how)):
		return castArguments(e, to, how, func(int) types.Type { return *to.Elem })
	case e.Type.Kind == types.KindUnknown && e.Op == OpParam:
		return Cast(&Expr{Op: OpParam, Type: withoutModifier(to), Index: e.Index}, to, how)
	case e.Type.Kind == types.KindUnknown && e.Op == OpConst:
		return castLiteral(e, to, how)
	case !CanCast(e.Type, to, how):
		return nil, cannotCast(e.Type, to)
	}
	if named := castThroughCatalog(e, to); named != nil {
		return Cast(named, to, how)
	}
	return foldNode(newCast(e, to, how)), nil
}

func cannotCast(from, to types.Type) error {
	return sqlerr.New(sqlerr.CannotCoerce, "cannot cast type %s to %s", withoutModifier(from), withoutModifier(to))
}

func newCast(e *Expr, to types.Type, how Coercion) *Expr {
	cast := &Expr{Op: OpCast, Type: to, Args: []*Expr{e}}
	if how != Explicit && limitsText(to) {
		cast.Name = assignName
	}
	return cast
}

// castArguments casts a row or array constructor by casting what it holds.
func castArguments(e *Expr, to types.Type, how Coercion, typeOf func(i int) types.Type) (*Expr, error) {
	args, err := mapExprs(e.Args, func(i int, arg *Expr) (*Expr, error) { return Cast(arg, typeOf(i), how) })
	if err != nil {
		return nil, err
	}
	return newCall(e.Name, to, args...), nil
}

// probeZone differs from UTC at every instant.
var probeZone = time.FixedZone("", 3600)

func castLiteral(e *Expr, to types.Type, how Coercion) (*Expr, error) {
	if e.Value.Null {
		return Const(types.Null, to), nil
	}
	text, plain := Const(*e.Value, types.Text), to
	if limitsText(to) {
		plain = withoutAnyModifier(to)
	}
	if hasCatalogName(to) {
		if id, err := strconv.ParseUint(string(e.Value.Bytes), 10, 32); err == nil {
			return Const(types.IntDatum(int64(id)), to), nil
		}
		return castThroughCatalog(text, to), nil
	}
	parsed, err := types.ParseText(plain, e.Value.Bytes, time.UTC)
	if err != nil {
		return nil, err
	}
	if dependsOnZone(to) {
		elsewhere, err := types.ParseText(plain, e.Value.Bytes, probeZone)
		if err != nil || types.Compare(plain, parsed, elsewhere) != 0 {
			return newCast(text, to, how), nil
		}
	}
	if !limitsText(to) {
		return Const(parsed, to), nil
	}
	return foldNode(newCast(Const(parsed, plain), to, how)), nil
}

// hasCatalogName reports whether t is an object identifier whose text form is a name.
func hasCatalogName(t types.Type) bool { return isObjectID(t) && t.Alias != types.Oid.Alias }

// castThroughCatalog returns the call that converts between a name and its object identifier, or nil.
func castThroughCatalog(e *Expr, to types.Type) *Expr {
	if hasCatalogName(to) && e.Type.Kind == types.KindText {
		return foldNode(newCall(to.String()+"in", to, e))
	}
	if hasCatalogName(e.Type) && to.Kind == types.KindText {
		return foldNode(newCall(e.Type.String()+"out", types.Text, e))
	}
	return nil
}

// contains reports whether t, or any type inside it, satisfies the test.
func contains(t types.Type, test func(types.Type) bool) bool {
	return test(t) || t.Elem != nil && contains(*t.Elem, test) ||
		slices.ContainsFunc(t.Fields, func(f types.Field) bool { return contains(f.Type, test) })
}

func dependsOnZone(t types.Type) bool {
	return contains(t, func(t types.Type) bool { return t.Kind == types.KindTimestamptz })
}

// limitsText reports whether t declares a length of text anywhere. Only then do explicit casts
// differ from assignments, and so from what ParseText does.
func limitsText(t types.Type) bool {
	return contains(t, func(t types.Type) bool { return t.Kind == types.KindText && t.Modifier != 0 })
}

// withoutAnyModifier is withoutModifier for the fields of structs too.
func withoutAnyModifier(t types.Type) types.Type {
	t.Modifier = 0
	if t.Elem != nil {
		elem := withoutAnyModifier(*t.Elem)
		t.Elem = &elem
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = withoutAnyModifier(f.Type)
	}
	return t
}

// findConversion returns the cast between two types, leaving out the modifier of a scalar target.
func findConversion(from, to types.Type) (conversion, bool) {
	switch {
	case from.Kind == types.KindUnknown:
		c := textInput(to)
		c.how = Implicit
		return c, true
	case from.Kind == to.Kind && (to.Kind == types.KindArray || to.Kind == types.KindStruct):
		return partsConversion(memberTypes(from), memberTypes(to))
	case from.Kind == types.KindText && to.Kind == types.KindText:
		return textConversion(from, to), true
	case isInteger(from) && isObjectID(to) && !isObjectID(from):
		return conversion{kernel: fn1(toObjectID)}, true
	case from.Kind == to.Kind:
		return conversion{traits: total}, true
	}
	if c, ok := conversions[[2]types.Kind{from.Kind, to.Kind}]; ok {
		return c, true
	}
	switch {
	case to.Kind == types.KindText:
		return conversion{how: Assignment, traits: total | zoneTraits(from), kernel: writeText}, true
	case from.Kind == types.KindText:
		return textInput(to), true
	}
	return conversion{}, false
}

func zoneTraits(t types.Type) traits {
	if dependsOnZone(t) {
		return zoned
	}
	return 0
}

func textInput(to types.Type) conversion {
	c := conversion{how: Explicit, traits: zoneTraits(to), kernel: fn1(readText)}
	if to.Alias == types.Regclass.Alias {
		c.how = Implicit
	}
	return c
}

func fieldTypes(t types.Type) []types.Type {
	return tabulate(len(t.Fields), func(i int) types.Type { return t.Fields[i].Type })
}

// partsConversion combines the casts of the elements or fields of a value.
func partsConversion(from, to []types.Type) (conversion, bool) {
	whole := conversion{traits: total}
	if len(from) != len(to) {
		return whole, false
	}
	for i := range from {
		part, ok := findConversion(from[i], to[i])
		if !ok {
			return whole, false
		}
		modified := needsModifier(from[i], to[i])
		if part.kernel != nil || modified || !from[i].SameValues(to[i]) {
			whole.kernel = fn1(castNested)
		}
		if !part.has(total) || modified {
			whole.traits &^= total
		}
		whole.how, whole.traits = max(whole.how, part.how), whole.traits|part.traits&^total
	}
	return whole, true
}

// castTraits returns the traits of an OpCast.
func castTraits(e *Expr) traits {
	c, _ := findConversion(e.Args[0].Type, e.Type)
	if needsModifier(e.Args[0].Type, e.Type) && (e.Type.Kind != types.KindText || e.Name == assignName) {
		return c.traits &^ total
	}
	return c.traits
}
