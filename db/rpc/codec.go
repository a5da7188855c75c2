package rpc

import (
	"math"

	"github.com/fxamacker/cbor/v2"
)

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic}.EncMode())
	decoding = must(cbor.DecOptions{
		MaxNestedLevels:  math.MaxUint16,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
		UTF8:             cbor.UTF8DecodeInvalid,
	}.DecMode())
)

// Marshal encodes a control message or a log record as CBOR. Equal values give equal bytes.
// It panics on a type that CBOR cannot hold.
func Marshal[T any](value T) []byte { return must(encoding.Marshal(value)) }

// Unmarshal decodes what Marshal wrote.
func Unmarshal[T any](data []byte) (T, error) {
	var value T
	err := decoding.Unmarshal(data, &value)
	return value, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
