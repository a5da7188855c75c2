package agg

import (
	"encoding/binary"
	"math/big"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A stored state is a run of signed varints, length-prefixed byte strings and datums.

var errDamagedState = sqlerr.New(sqlerr.DataCorrupted, "the stored state of an aggregate is damaged")

func appendInts(dst []byte, values ...int64) []byte {
	for _, v := range values {
		dst = binary.AppendVarint(dst, v)
	}
	return dst
}

func appendBytes(dst, b []byte) []byte { return append(appendInts(dst, int64(len(b))), b...) }

func appendBig(dst []byte, v *big.Int) []byte {
	return appendBytes(appendInts(dst, int64(v.Sign())), v.Bytes())
}

// stateReader reads a stored state. Once it meets damage it yields only zeros, and finish reports it.
type stateReader struct {
	data    []byte
	damaged bool
}

func (r *stateReader) fail() {
	r.data = nil
	r.damaged = true
}

func (r *stateReader) int() int64 {
	v, n := binary.Varint(r.data)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[n:]
	return v
}

// length reads a count of things that each take at least a byte.
func (r *stateReader) length() int {
	n := r.int()
	if n < 0 || n > int64(len(r.data)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *stateReader) bytes() []byte {
	n := r.length()
	b := r.data[:n]
	r.data = r.data[n:]
	return b
}

func (r *stateReader) big() *big.Int {
	sign := r.int()
	v := new(big.Int).SetBytes(r.bytes())
	if sign < 0 {
		v.Neg(v)
	}
	return v
}

func (r *stateReader) datum(t types.Type) types.Datum {
	d, rest, err := types.DecodeDatum(r.data, t)
	r.data = rest
	if err != nil {
		r.fail()
		return types.Null
	}
	return d
}

func (r *stateReader) finish() ([]byte, error) {
	if r.damaged {
		return nil, errDamagedState
	}
	return r.data, nil
}
