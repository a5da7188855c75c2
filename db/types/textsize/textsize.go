// Package textsize tells how long the text of a value can be, so that memory is reserved before it is written.
//
// A text can be vastly longer than its value: 1e100000 has as many digits, and each level of a nested row doubles
// the quotes within it.
package textsize

import (
	"bytes"

	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
)

const (
	// scalarBytes covers the text of any value of a fixed size, but for a numeric's digits.
	scalarBytes = 40
	// A value of up to smallBytes whose type nests no deeper than shallow has a text of a few megabytes at most.
	smallBytes = 512
	shallow    = 8
)

// Form is a way to write values.
type Form uint8

// The forms.
const (
	Plain Form = iota
	JSON
	PrettyJSON
)

// Of returns about the most that the text of a value takes, up to types.MaxValueBytes. It returns 0, at little
// cost, for a value whose text cannot be very long.
func Of(form Form, t types.Type, d types.Datum) int {
	if len(d.Bytes) <= smallBytes && (len(d.Bytes) == 0 || depth(&t) <= shallow) {
		return 0
	}
	return min(measure(form, t, d).bytes, types.MaxValueBytes)
}

func depth(t *types.Type) (levels int) {
	if t.Kind == types.KindArray {
		return 1 + depth(t.Elem)
	}
	for i := range t.Fields {
		levels = max(levels, 1+depth(&t.Fields[i].Type))
	}
	return levels
}

// size is that of a text, and how many quotes and backslashes it has, which an enclosing value escapes.
type size struct{ bytes, quotes int }

func measure(form Form, t types.Type, d types.Datum) size {
	switch {
	case d.Null:
		return size{bytes: len("NULL")}
	case t.Kind == types.KindArray || t.Kind == types.KindStruct:
		return measureMembers(form, t, d.Bytes)
	case t.Kind == types.KindJsonb:
		written := measureJSON(form, d.Bytes, 0)
		return size{written, written / 2}
	case t.Kind == types.KindBytea:
		return size{2*len(d.Bytes) + 2, 1}
	case t.Layout() == types.LayoutDecimal:
		return size{bytes: digits(d.Decimal)}
	case t.IsInteger():
		return size{bytes: scalarBytes / 4}
	case t.Layout() != types.LayoutBytes:
		return size{bytes: scalarBytes}
	case form != Plain:
		return size{bytes: quotedBytes(d.Bytes)}
	}
	return size{len(d.Bytes), bytes.Count(d.Bytes, []byte(`"`)) + bytes.Count(d.Bytes, []byte(`\`))}
}

func measureMembers(form Form, t types.Type, encoded []byte) (total size) {
	for i, member := range types.Members(t, encoded) {
		var of types.Field
		if t.Kind == types.KindArray {
			of.Type = *t.Elem
		} else {
			of = t.Fields[i]
		}
		inner := measure(form, of.Type, member)
		total.bytes += inner.bytes + len(`"",`)
		switch {
		case form != Plain:
			total.bytes += len(of.Name)
		case t.IsNested(): // the rows of an array are not quoted
			total.quotes += inner.quotes
		case of.Type.Layout() == types.LayoutBytes:
			total.bytes += inner.quotes
			total.quotes += 2*inner.quotes + 2
		}
		if total.bytes > types.MaxValueBytes {
			return size{types.MaxValueBytes, 0}
		}
	}
	return total
}

func measureJSON(form Form, j jsonb.Value, level int) (total int) {
	const indentBytes = 4
	switch j.Kind() {
	case jsonb.String:
		return quotedBytes(j.Text())
	case jsonb.Number:
		return digits(j.Number())
	}
	for key, value := range j.Items() {
		total += quotedBytes(key) + measureJSON(form, value, level+1) + len(", ")
		if form == PrettyJSON {
			total += indentBytes * (level + 1)
		}
	}
	return total + len("false")
}

func digits(d types.Decimal) int { return max(d.Digits(), 1) + d.Scale() + len("-.") }

// quotedBytes returns the most that a text takes as a JSON string.
func quotedBytes(text []byte) int {
	total := len(text) + len(`""`)
	for _, b := range text {
		if b < ' ' {
			total += len(`u0000`)
		} else if b == '"' || b == '\\' {
			total++
		}
	}
	return total
}
