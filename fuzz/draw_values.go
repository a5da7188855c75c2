package fuzz

import (
	"fmt"
	"slices"
	"strings"
)

// valueGen draws types, literals and other small pieces of SQL, and fills in templates.
type valueGen struct {
	dice *dice

	// palette is the few types that most columns and expressions take, so that they can be compared and joined.
	palette []sqlType
	// wildPercent is how often a value is one at the edge of its type.
	wildPercent int
}

// kin returns t or, now and then, another type that it can be compared with.
func (g *valueGen) kin(t sqlType) sqlType {
	for _, family := range [][]sqlType{families["number"], {date, timestamp, timestamptz}, {text, varchar, char}} {
		if slices.Contains(family, t) && g.dice.chance(25) {
			return pick(g.dice, family...)
		}
	}
	return t
}

func (g *valueGen) valueText(t sqlType) string {
	values := pools[t].tame
	if g.dice.chance(g.wildPercent) {
		values = pools[t].wild
	}
	return pick(g.dice, strings.Split(values, "|")...)
}

// literal draws a value that is not NULL.
func (g *valueGen) literal(t sqlType) *node {
	value := g.valueText(t)
	if t == boolean || t == int4 && value[0] != '-' {
		return word(value)
	}
	return word(fmt.Sprintf("%s::%s", quoted(value), t.sql()))
}

func (g *valueGen) value(t sqlType, nullPercent int) *node {
	if g.dice.chance(nullPercent) {
		return null(t)
	}
	return g.literal(t)
}

func (g *valueGen) constant(name string) *node {
	return g.dice.word(strings.Split(constants[name], "¦")...)
}

func (g *valueGen) direction() *node {
	return g.dice.word("", "", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST")
}

func (g *valueGen) typeIn(s scope) sqlType {
	switch {
	case len(s.columns) > 0 && g.dice.chance(80):
		return pick(g.dice, s.columns...).typ
	case g.dice.chance(75):
		return pick(g.dice, g.palette...)
	}
	return pick(g.dice, allTypes...)
}

func (g *valueGen) typeAmong(ts []sqlType, s scope) sqlType {
	if present := ofType(s.columns, ts...); len(present) > 0 && g.dice.chance(80) {
		return pick(g.dice, present...).typ
	}
	return pick(g.dice, ts...)
}

func (g *valueGen) types() []sqlType {
	ts := make([]sqlType, g.dice.between(1, 4))
	for i := range ts {
		ts[i] = g.typeIn(scope{})
		if g.dice.chance(12) {
			ts[i] = pick(g.dice, int8, int8, numeric, boolean)
		}
	}
	return ts
}

// template draws one with its alternatives settled, preferring one that can use the scope's columns.
func (g *valueGen) template(from templates, t sqlType, s scope) (chosen string) {
	const tries = 4
	for range tries {
		chosen = alternatives.ReplaceAllStringFunc(pick(g.dice, from[t]...), func(match string) string {
			return pick(g.dice, strings.Split(match[2:len(match)-2], ";")...)
		})
		fits := func(c column) bool {
			return strings.Contains(chosen, "$"+string(c.typ)) || c.typ == t && strings.Contains(chosen, "$T")
		}
		if strings.Contains(chosen, "$U") || strings.Contains(chosen, "$number") || slices.ContainsFunc(s.columns, fits) {
			break
		}
	}
	return chosen
}

// expand fills a template in. It also returns the arguments that have the result's type.
func (g *valueGen) expand(template string, result sqlType, s scope, argument func(sqlType) *node) (expanded *node, alike []*node) {
	expanded = &node{}
	other := g.typeIn(s)
	end := 0
	for _, at := range placeholder.FindAllStringIndex(template, -1) {
		expanded.parts = append(expanded.parts, word(template[end:at[0]]))
		end = at[1]
		name := template[at[0]+1 : at[1]]
		t := sqlType(name)
		switch {
		case constants[name] != "":
			expanded.parts = append(expanded.parts, g.constant(name))
			continue
		case name == "T":
			t = result
		case name == "U":
			t = other
		case families[name] != nil:
			t = g.typeAmong(families[name], s)
		}
		arg := argument(t)
		expanded.parts = append(expanded.parts, arg)
		if t == result {
			alike = append(alike, arg)
		}
	}
	expanded.parts = append(expanded.parts, word(template[end:]))
	return expanded, alike
}
