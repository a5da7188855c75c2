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

// marshal encodes a message as CBOR. Messages are never stored: package codec serves what is.
// It panics on a type that CBOR cannot hold.
func marshal[T any](value T) []byte { return must(encoding.Marshal(value)) }

// unmarshal decodes what marshal wrote.
func unmarshal[T any](data []byte) (T, error) {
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
