package codec

import (
	"errors"
	"testing"

	"github.com/freshet-db/freshet/storage"
)

type size uint8

func (s size) Known() bool { return s <= 1 }

type box struct {
	Label string          `cbor:"Name"`
	Inner []*box          `cbor:"Inner,omitempty"`
	Sizes map[string]size `cbor:"Sizes,omitempty"`
}

func TestDecodeRefusesWhatItWouldLose(t *testing.T) {
	type object = map[string]any
	for name, c := range map[string]struct {
		stored object
		want   error
	}{
		"all known":       {object{"Name": "a", "Inner": []any{nil, object{"Sizes": object{"x": 1}}}}, nil},
		"a new field":     {object{"Name": "a", "Weight": 1}, storage.ErrNewerFormat},
		"a nested one":    {object{"Inner": []any{object{"Weight": 1}}}, storage.ErrNewerFormat},
		"the Go name":     {object{"Label": "a"}, storage.ErrNewerFormat},
		"in another case": {object{"name": "a"}, storage.ErrNewerFormat},
		"a new constant":  {object{"Inner": []any{object{"Sizes": object{"x": 2}}}}, storage.ErrNewerFormat},
	} {
		if _, err := Decode[box](Encode(c.stored)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDamageIsNotTakenForANewerFormat(t *testing.T) {
	data := Encode(box{Label: "lamp"})
	if _, err := Decode[box](data[:len(data)-1]); err == nil || errors.Is(err, storage.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}
