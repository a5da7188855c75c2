package types

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// A row's hash decides the vnode under which it is stored, so the function must never change.
// The hash starts at 0, and mix folds in one word for each column:
//
//	int                 the value
//	float               its bits, with one pattern for 0 and -0 and one for all NaNs
//	text, bytea, uuid   the XXH3 of its bytes
//	anything else       the XXH3 of its key
//	NULL                nullWord
const nullWord = 0x6a09e667f3bcc908

func mix(hash, word uint64) uint64 {
	x := hash*0x2545f4914f6cdd1d + word + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Hash returns a hash of each of the first rows, reusing into's memory. Equal values hash alike,
// as do integers of every width.
func Hash(into []uint64, columns []*Vector, rows int) []uint64 {
	into = slices.Grow(into[:0], rows)[:rows]
	hashRows(into, columns, 0)
	return into
}

// VNodesOf returns the vnode of each of the first rows, reusing into's memory: the top byte of its hash.
func VNodesOf(into []VNode, columns []*Vector, rows int) []VNode {
	into = slices.Grow(into[:0], rows)[:rows]
	var buffer [128]uint64
	for first := 0; first < rows; first += len(buffer) {
		hashes := buffer[:min(len(buffer), rows-first)]
		hashRows(hashes, columns, first)
		for i, hash := range hashes {
			into[first+i] = VNode(hash >> 56)
		}
	}
	return into
}

func hashRows(hashes []uint64, columns []*Vector, first int) {
	clear(hashes)
	for _, v := range columns {
		if v.Type.Layout() == LayoutInt && len(v.Nulls) == 0 {
			for i, value := range v.Ints[first : first+len(hashes)] {
				hashes[i] = mix(hashes[i], uint64(value))
			}
		} else {
			hashColumn(hashes, v, first)
		}
	}
}

func hashColumn(hashes []uint64, v *Vector, first int) {
	layout := v.Type.Layout()
	var key []byte
	for i := range hashes {
		var word uint64
		switch row := first + i; {
		case v.IsNull(row):
			word = nullWord
		case layout == LayoutInt:
			word = uint64(v.Ints[row])
		case layout == LayoutFloat:
			word = equalFloatBits(v.Floats[row])
		case layout == LayoutBytes && !v.Type.Kind.composite():
			word = xxh3.Hash(v.Bytes(row))
		default:
			key = AppendKey(key[:0], v, row, Order{})
			word = xxh3.Hash(key)
		}
		hashes[i] = mix(hashes[i], word)
	}
}
