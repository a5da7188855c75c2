package schema

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

type color uint8

const (
	red  color = 0
	blue color = 1
)

func (c color) Known() bool { return c == red || c == blue }

type renamedColor uint8

const (
	crimson renamedColor = 0
	navy    renamedColor = 1
)

func (c renamedColor) Known() bool { return c == crimson || c == navy }

type counted uint8

const first counted = iota

func (c counted) Known() bool { return c == first }

type unchecked uint8

const _ unchecked = 0

type lamp struct {
	Watts int   `cbor:"Watts"`
	Color color `cbor:"Color,omitempty"`
}

func TestWhichChangesTheSchemaAllows(t *testing.T) {
	recorded, _ := describe([]root{{"lamp", reflect.TypeFor[lamp]()}}, nil)
	for name, c := range map[string]struct {
		changed any
		want    string
	}{
		"Go names": {struct {
			Power int          `cbor:"Watts"`
			Hue   renamedColor `cbor:"Color,omitempty"`
		}{}, ""},
		"an addition": {struct {
			lamp
			Lit bool `cbor:"Lit,omitempty"`
		}{}, ""},
		"a stored name": {struct {
			Watts int   `cbor:"Power"`
			Color color `cbor:"Color,omitempty"`
		}{}, "field schema.lamp Watts is gone"},
		"a type": {struct {
			Watts string `cbor:"Watts"`
			Color color  `cbor:"Color,omitempty"`
		}{}, "field schema.lamp Watts was int, and is string"},
		"an option": {struct {
			Watts int   `cbor:"Watts"`
			Color color `cbor:"Color"`
		}{}, "was schema.color omitempty, and is schema.color"},
		"no tag": {struct {
			lamp
			Lit bool
		}{}, "Lit has no stored name"},
		"iota": {struct {
			lamp
			Count counted `cbor:"Count"`
		}{}, "must have its value written out"},
		"no Known": {struct {
			lamp
			Shape unchecked `cbor:"Shape"`
		}{}, "implement codec.Enum"},
	} {
		current, problems := describe([]root{{"lamp", reflect.TypeOf(c.changed)}}, recorded)
		broken, _ := compare(recorded, current)
		got := strings.Join(slices.Concat(problems, broken), "; ")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("changing %s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestConstantsCannotSwapValues(t *testing.T) {
	recorded := schema{"value color 0": "red", "value color 1": "blue"}
	if broken, _ := compare(recorded, schema{"value color 0": "blue", "value color 1": "red"}); len(broken) != 2 {
		t.Errorf("got %q", broken)
	}
}
