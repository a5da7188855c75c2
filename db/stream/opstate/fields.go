package opstate

import (
	"encoding/binary"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// AppendNumber adds a field to a state value: a number, as a uvarint.
func AppendNumber(dst []byte, n int64) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendString adds a field to a state value: a byte string, behind its length.
func AppendString(dst, s []byte) []byte { return append(AppendNumber(dst, int64(len(s))), s...) }

// A FieldReader takes fields from the front of Rest. After a malformed one it yields zeros, and Err is set.
type FieldReader struct {
	Rest []byte
	Err  error
}

// Number reverses AppendNumber.
func (r *FieldReader) Number() int64 {
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.Rest = r.Rest[size:]
	return int64(n)
}

// Bytes reverses AppendString. The result is a part of the value.
func (r *FieldReader) Bytes() []byte {
	size := r.Number()
	if size < 0 || size > int64(len(r.Rest)) {
		r.Fail()
		return nil
	}
	s := r.Rest[:size]
	r.Rest = r.Rest[size:]
	return s
}

// Fail marks the value as malformed.
func (r *FieldReader) Fail() {
	r.Rest = nil
	r.Err = sqlerr.New(sqlerr.DataCorrupted, "an operator's stored state is malformed")
}
