package storage

import (
	"bytes"
	"slices"
)

// KeyRange is the keys from Lower up to but excluding Upper. A nil Upper is no bound.
type KeyRange struct {
	Lower, Upper []byte
	// Limit, if positive, is the most keys that are wanted from the start of the range.
	Limit int
}

// GetAll returns the value of each key at an epoch, or nil for a key that has none. A value that is empty is not
// nil. The keys may be in any order and may repeat. The values are the caller's.
func (s *Store) GetAll(t *Tree, keys [][]byte, epoch Epoch) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		value, found, err := s.Get(t, key, epoch)
		if err != nil {
			return nil, err
		}
		if found {
			values[i] = append([]byte{}, value...)
		}
	}
	return values, nil
}

// ScanAll visits the keys of each range at an epoch, in order, until visit returns false for that range or its
// limit is reached. It takes one range at a time, by rising Lower, and tells visit its index. Ranges may overlap.
// The key and value are valid only during the call.
func (s *Store) ScanAll(t *Tree, ranges []KeyRange, epoch Epoch, visit func(index int, key, value []byte) bool) error {
	order := make([]int, len(ranges))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return bytes.Compare(ranges[a].Lower, ranges[b].Lower) })
	entries := s.NewIterator(t, epoch)
	defer entries.Close()
	for _, index := range order {
		wanted := ranges[index]
		entries.SetUpperBound(wanted.Upper)
		entries.SeekGE(wanted.Lower)
		for seen := 1; entries.Valid() && visit(index, entries.Key(), entries.Value()) && seen != wanted.Limit; seen++ {
			entries.Next()
		}
	}
	return entries.Err()
}
