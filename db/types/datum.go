package types

// Datum is one value of a type known from context. It serves constants and cold paths;
// hot paths work on vectors. Only the field of the type's Layout is meaningful.
type Datum struct {
	Null    bool    `cbor:"Null,omitempty"`
	Int     int64   `cbor:"Int,omitempty"`
	Float   float64 `cbor:"Float"` // never omitted: -0 must survive
	Decimal Decimal `cbor:"Decimal,omitzero"`
	Span    Span    `cbor:"Span,omitzero"`
	Bytes   []byte  `cbor:"Bytes,omitempty"`
}

// Null is SQL's NULL, of any type.
var Null = Datum{Null: true}

// IntDatum returns a value of a LayoutInt type.
func IntDatum(v int64) Datum { return Datum{Int: v} }

// TextDatum returns a text value.
func TextDatum(s string) Datum { return Datum{Bytes: []byte(s)} }

// BoolDatum returns a boolean value.
func BoolDatum(b bool) Datum {
	if b {
		return Datum{Int: 1}
	}
	return Datum{}
}

// Bit returns a boolean as vectors hold it: 1 for true and 0 for false. It compiles without a branch.
func Bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
