package types

import (
	"bytes"
	"strconv"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// MaxValueBytes bounds one value. The text of a small value can be vastly longer, so whatever
// appends text may stop short once its buffer is longer than this, and the caller must refuse that buffer.
const MaxValueBytes = 256 << 20

var (
	// ErrRowTooLong refuses a row whose text is longer than MaxValueBytes.
	ErrRowTooLong = sqlerr.New(sqlerr.ProgramLimitExceeded, "a row is too long to send").WithDetail("Its text may take %d MiB.", MaxValueBytes>>20)
	// ErrArrayTooLong refuses more elements than MaxArrayLength.
	ErrArrayTooLong = sqlerr.New(sqlerr.ProgramLimitExceeded, "array size exceeds the maximum allowed (%d)", MaxArrayLength)
)

func overlong(text []byte) bool { return len(text) > MaxValueBytes }

// zeroCount counts the zeros that the exponents of the numbers in one value stand for.
type zeroCount int

const (
	// freeZeros covers every float.
	freeZeros = 400
	maxZeros  = 10_000_000
)

func (n *zeroCount) add(number []byte) error {
	if e := bytes.LastIndexAny(number, "eE"); e >= 0 {
		exponent, _ := strconv.Atoi(string(bytes.TrimSpace(number[e+1:]))) // the number's parser reports a bad one
		if exponent > freeZeros && exponent <= MaxDecimalDigits {
			*n += zeroCount(exponent)
		}
	}
	if *n > maxZeros {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the exponents in one value stand for more than %d digits", maxZeros)
	}
	return nil
}

// quotablePrefix returns no more of a text than it takes for its JSON form to be overlong.
func quotablePrefix(text []byte) []byte {
	const escapeBytes = len(`\u0000`)
	if len(text) <= MaxValueBytes/escapeBytes {
		return text
	}
	size := 0
	for i, c := range text {
		switch {
		case size > MaxValueBytes:
			return text[:i]
		case c < ' ' && bytes.IndexByte([]byte("\b\f\n\r\t"), c) < 0:
			size += escapeBytes
		default:
			size++
		}
	}
	return text
}
