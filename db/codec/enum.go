package codec

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/freshet-db/freshet/storage"
)

// Enum is a stored unsigned integer type whose values are named constants, or sets of them.
type Enum interface {
	// Known reports whether this build gives the value a meaning.
	Known() bool
}

// checkEnums refuses a decoded value that holds an unknown Enum anywhere.
func checkEnums(v reflect.Value) error {
	switch v.Kind() {
	case reflect.Pointer:
		return checkEnums(v.Elem())
	case reflect.Struct:
		return checkEach(v.NumField(), v.Field)
	case reflect.Slice, reflect.Array:
		if v.Type().Elem() != reflect.TypeFor[byte]() {
			return checkEach(v.Len(), v.Index)
		}
	case reflect.Map:
		for key, value := range v.Seq2() { //determinism:unordered any unknown value gives the same refusal
			if err := cmp.Or(checkEnums(key), checkEnums(value)); err != nil {
				return err
			}
		}
	case reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		if !v.CanInterface() {
			return nil // an unexported field is not stored
		}
		if enum, ok := reflect.TypeAssert[Enum](v); ok && !enum.Known() {
			return fmt.Errorf("%w: it has a %s that this version does not know", storage.ErrNewerFormat, v.Type())
		}
	}
	return nil
}

func checkEach(count int, part func(int) reflect.Value) error {
	for i := range count {
		if err := checkEnums(part(i)); err != nil {
			return err
		}
	}
	return nil
}
