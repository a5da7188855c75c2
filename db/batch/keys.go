package batch

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/types"
)

// absent is the number of a key that is not in a keySet, and of no row.
const absent = -1

// A keySet numbers distinct keys in the order in which it first sees them.
type keySet struct {
	keys *types.Vector
	// A slot is 0, or the low half of a key's hash above its number plus one.
	slots []uint64
	// encoded is scratch space for a chunk's keys.
	encoded *types.Vector
}

func newKeySet() *keySet {
	return &keySet{keys: types.NewVector(types.Bytea, 0), slots: make([]uint64, 16), encoded: types.NewVector(types.Bytea, 0)}
}

func (s *keySet) size() int      { return s.keys.Len() }
func (s *keySet) sizeBytes() int { return s.keys.SizeBytes() + s.encoded.SizeBytes() + 8*len(s.slots) }

// add returns each row's number, and the rows whose keys are new.
func (s *keySet) add(columns []*types.Vector, rows int) (numbers, fresh []int32) {
	types.EncodeKeys(s.encoded, columns, nil, rows)
	numbers = make([]int32, rows)
	for row := range numbers {
		key := s.encoded.Bytes(row)
		hash := uint32(xxh3.Hash(key))
		slot, number := s.find(key, hash)
		if number == absent {
			number = int32(s.size())
			fresh = append(fresh, int32(row))
			s.slots[slot] = uint64(hash)<<32 | uint64(number+1)
			s.keys.AppendBytes(key)
			if 2*s.size() > len(s.slots) {
				s.grow()
			}
		}
		numbers[row] = number
	}
	return numbers, fresh
}

// lookUp returns each row's number, or absent.
func (s *keySet) lookUp(columns []*types.Vector, rows int) []int32 {
	types.EncodeKeys(s.encoded, columns, nil, rows)
	numbers := make([]int32, rows)
	for row := range numbers {
		key := s.encoded.Bytes(row)
		_, numbers[row] = s.find(key, uint32(xxh3.Hash(key)))
	}
	return numbers
}

// find returns a key's slot and number, or else the free slot where it belongs and absent.
func (s *keySet) find(key []byte, hash uint32) (slot int, number int32) {
	mask := len(s.slots) - 1
	for slot = int(hash) & mask; s.slots[slot] != 0; slot = (slot + 1) & mask {
		number = int32(s.slots[slot]) - 1
		if uint32(s.slots[slot]>>32) == hash && bytes.Equal(s.keys.Bytes(int(number)), key) {
			return slot, number
		}
	}
	return slot, absent
}

func (s *keySet) grow() {
	old := s.slots
	s.slots = make([]uint64, 2*len(old))
	mask := len(s.slots) - 1
	for _, entry := range old {
		if entry != 0 {
			slot := int(entry>>32) & mask
			for s.slots[slot] != 0 {
				slot = (slot + 1) & mask
			}
			s.slots[slot] = entry
		}
	}
}

// absentRows returns the rows that lookUp did not find.
func absentRows(numbers []int32) (rows []int32) {
	for row, number := range numbers {
		if number == absent {
			rows = append(rows, int32(row))
		}
	}
	return rows
}
