package upgrade_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/freshet-db/freshet/db/codec"
)

// TestKeptValuesEncodeToTheSameBytes decodes all that the kept stores have in CBOR, and encodes it
// again. The bytes must be the same, but for fields that have been added since. The kept stores set
// every field, so this fails for any change to a stored name, number or encoding.
func TestKeptValuesEncodeToTheSameBytes(t *testing.T) {
	counts := map[root]int{}
	for _, kept := range keptStores(t) {
		for _, value := range kept.storedValues(t) {
			counts[value.root]++
			if value.root == viewRoot {
				// The first release wrote a view's fields in their Go order. No reader depends on the order.
				value.data = withSortedFields(t, value.data)
			}
			again := codec.Encode(value.decode(t).Interface())
			if !bytes.Equal(withoutAddedFields(t, again, value.data), value.data) {
				t.Fatalf("%s has a value of the root %q that encodes differently:\n%s", kept.name(), value.root.name, firstDifference(t, value.data, again))
			}
		}
	}
	for _, r := range allRoots {
		if counts[r] == 0 {
			t.Errorf("no kept store has a value of the root %q", r.name)
		}
	}
}

func withSortedFields(t *testing.T, data []byte) []byte {
	generic, err := codec.Decode[any](data)
	check(t, err)
	return codec.Encode(generic)
}

// The major types of CBOR that hold other values.
const (
	cborArray = 4
	cborMap   = 5
)

func majorType(data []byte) byte { return data[0] >> 5 }

// withoutAddedFields returns a new encoding less the fields, at any depth, that the old one lacks.
func withoutAddedFields(t *testing.T, newer, older cbor.RawMessage) cbor.RawMessage {
	if bytes.Equal(newer, older) || majorType(newer) != majorType(older) {
		return newer
	}
	switch majorType(newer) {
	case cborArray:
		elements, oldElements := split[[]cbor.RawMessage](t, newer), split[[]cbor.RawMessage](t, older)
		for i := range min(len(elements), len(oldElements)) {
			elements[i] = withoutAddedFields(t, elements[i], oldElements[i])
		}
		return codec.Encode(elements)
	case cborMap:
		fields, oldFields := split[rawFields](t, newer), split[rawFields](t, older)
		for name, value := range fields {
			if oldValue, had := oldFields[name]; had {
				fields[name] = withoutAddedFields(t, value, oldValue)
			} else {
				delete(fields, name)
			}
		}
		return codec.Encode(fields)
	}
	return newer
}

// rawFields is a struct whose values are still encoded. A key is a string or a uint64.
type rawFields = map[any]cbor.RawMessage

// split decodes the top level of an array or a map.
func split[T []cbor.RawMessage | rawFields](t *testing.T, data []byte) T {
	parts, err := codec.Decode[T](data)
	check(t, err)
	return parts
}

// firstDifference shows two encodings around the place where they part.
func firstDifference(t *testing.T, older, newer []byte) string {
	newer = withoutAddedFields(t, newer, older)
	at := 0
	for at < min(len(older), len(newer)) && older[at] == newer[at] {
		at++
	}
	around := func(data []byte) []byte { return data[max(at-60, 0):min(at+60, len(data))] }
	return fmt.Sprintf("was %q\nnow %q", around(older), around(newer))
}

func TestOnlyAddedFieldsAreOverlooked(t *testing.T) {
	type fields = map[string]int
	older := codec.Encode([]fields{{"Epoch": 1}})
	for name, c := range map[string]struct {
		newer []fields
		same  bool
	}{
		"an added field":   {[]fields{{"Epoch": 1, "Added": 0}}, true},
		"a renamed field":  {[]fields{{"Time": 1}}, false},
		"another value":    {[]fields{{"Epoch": 2, "Added": 0}}, false},
		"an added element": {[]fields{{"Epoch": 1}, {}}, false},
	} {
		if same := bytes.Equal(withoutAddedFields(t, codec.Encode(c.newer), older), older); same != c.same {
			t.Errorf("%s: taken for the same: %t", name, same)
		}
	}
}
