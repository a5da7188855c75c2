package types

import (
	"bytes"
	"time"
)

// The array types of PostgreSQL's catalogs. They are subscripted from 0, and written with spaces.
var (
	Int2Vector = Type{Kind: KindArray, Alias: 22, Elem: &Int16}
	OidVector  = Type{Kind: KindArray, Alias: 30, Elem: &Oid}
)

// IsVector reports whether t is Int2Vector or OidVector.
func (t Type) IsVector() bool { return t.Kind == KindArray && t.Alias != 0 }

func appendVectorText(dst []byte, t Type, encoded []byte) []byte {
	for i, d := range Members(t, encoded) {
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = AppendText(dst, *t.Elem, d, time.UTC)
	}
	return dst
}

func parseVector(t Type, text []byte) ([]byte, error) {
	var values []Datum
	for word := range bytes.FieldsSeq(text) {
		value, err := ParseText(*t.Elem, word, time.UTC)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return AppendMembers(nil, t, values), nil
}
