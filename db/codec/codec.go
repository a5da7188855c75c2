// Package codec encodes the structured data that is stored: log entries, snapshots, plain views,
// and a few kinds of rows. The encoding is CBOR.
//
// Every stored field has its stored name in a cbor tag, and every stored constant has its value
// written out, so Go names can change freely. The format only ever gains fields and constants.
// Data that has one which this build lacks comes from a newer release. Skipping it would lose
// whatever it says, so Decode refuses it.
//
// The tests of package upgrade hold the format to these rules.
package codec

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"

	"github.com/freshet-db/freshet/storage"
)

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic}.EncMode())
	decoding = must(cbor.DecOptions{
		MaxNestedLevels:   math.MaxUint16,
		MaxArrayElements:  math.MaxInt32,
		MaxMapPairs:       math.MaxInt32,
		UTF8:              cbor.UTF8DecodeInvalid,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	}.DecMode())
)

// Encode returns the stored form of a value. Equal values give equal bytes.
// It panics on a type that CBOR cannot hold.
func Encode[T any](value T) []byte { return must(encoding.Marshal(value)) }

// Decode reverses Encode. A field or an Enum value that T lacks is storage.ErrNewerFormat, and so is
// a well-formed value that does not fit its field, such as a constant too large for its type.
func Decode[T any](data []byte) (T, error) {
	var value, none T
	err := decoding.Unmarshal(data, &value)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		return none, fmt.Errorf("%w: it has a field that this version does not know", storage.ErrNewerFormat)
	}
	if _, misfit := errors.AsType[*cbor.UnmarshalTypeError](err); misfit {
		return none, fmt.Errorf("%w: %w", storage.ErrNewerFormat, err)
	}
	if err == nil {
		err = checkEnums(reflect.ValueOf(&value))
	}
	if err != nil {
		return none, err
	}
	return value, nil
}

// TooDeep reports whether what Encode returned is nested more deeply than Decode can read.
func TooDeep(data []byte) bool { return decoding.Wellformed(data) != nil }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
