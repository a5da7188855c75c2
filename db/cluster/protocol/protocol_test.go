package protocol

import (
	"reflect"
	"strings"
	"testing"
)

// CBOR flattens embedded structs, and silently leaves out the fields whose names then collide.
func TestNoFieldIsLostOnTheWireOrInTheLog(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	var flatten func(outer, inner reflect.Type, names map[string]bool)
	flatten = func(outer, inner reflect.Type, names map[string]bool) {
		for field := range inner.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("cbor"), ",")
			if field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct {
				flatten(outer, field.Type, names)
			} else if field.IsExported() && name != "-" {
				if names[field.Name] {
					t.Errorf("%v has two fields named %s", outer, field.Name)
				}
				names[field.Name] = true
				visit(field.Type)
			}
		}
	}
	visit = func(of reflect.Type) {
		if seen[of] {
			return
		}
		seen[of] = true
		switch of.Kind() {
		case reflect.Struct:
			flatten(of, of, map[string]bool{})
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			visit(of.Elem())
		}
	}
	visit(reflect.TypeFor[ToMeta]())
	visit(reflect.TypeFor[FromMeta]())
}
