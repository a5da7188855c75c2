package opstate

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// A KeyIndex numbers byte strings from 0 in order of arrival. It is an open-addressing hash table
// without pointers or deletion: its owner drops keys by building a new one. The zero value is empty.
type KeyIndex struct {
	// A slot holds the upper half of a key's hash, then its number plus one; zero is free.
	slots    []uint64
	keys     []indexKey
	longKeys Arena
	hashes   []uint64
	// fetched keeps the compiler from dropping the loads of prefetch.
	fetched uint64
}

// indexKey holds a short key in place, to save a cache miss, and else its address and length.
type indexKey struct {
	size  uint8
	bytes [inlineKeyBytes]byte
}

const (
	inlineKeyBytes = 31
	longKey        = 255
	lowerHalf      = 1<<32 - 1
)

// Len returns the number of keys.
func (x *KeyIndex) Len() int { return len(x.keys) }

// Key returns the key with a number. The caller may keep it, but must not change it.
func (x *KeyIndex) Key(id int32) []byte {
	k := &x.keys[id]
	if k.size != longKey {
		return k.bytes[:k.size]
	}
	at := Address(binary.LittleEndian.Uint64(k.bytes[:]))
	return x.longKeys.From(at)[:binary.LittleEndian.Uint32(k.bytes[8:])]
}

// NumberAll overwrites ids with the number of each key, adding those that are new.
func (x *KeyIndex) NumberAll(ids []int32, keys *types.Vector, rows int) []int32 {
	x.hashes = dense.Resize(x.hashes, rows)
	ids = dense.Resize(ids, rows)
	for row := range rows {
		x.hashes[row] = xxh3.Hash(keys.Bytes(row))
	}
	for row, hash := range x.hashes {
		if row%prefetchRows == 0 && len(x.slots) > cachedSlots {
			x.prefetch(x.hashes[row:min(row+prefetchRows, rows)])
		}
		ids[row] = x.numberHashed(keys.Bytes(row), hash)
	}
	return ids
}

const (
	prefetchRows = 128
	// cachedSlots is the size up to which a table stays in the processor's caches.
	cachedSlots = 1 << 14
)

// prefetch loads what looking up some hashes will. Loads that do not depend on each other miss
// the cache together, where the look-ups would miss it one by one.
func (x *KeyIndex) prefetch(hashes []uint64) {
	var slots [prefetchRows]uint64
	mask := uint64(len(x.slots) - 1)
	for i, hash := range hashes {
		slots[i] = x.slots[hash>>32&mask]
	}
	for i, hash := range hashes {
		if slot := slots[i]; slot != 0 && slot>>32 == hash>>32 {
			x.fetched += uint64(x.keys[slot&lowerHalf-1].size)
		}
	}
}

// Number returns the number of a key, adding it if it is new.
func (x *KeyIndex) Number(key []byte) int32 { return x.numberHashed(key, xxh3.Hash(key)) }

func (x *KeyIndex) numberHashed(key []byte, hash uint64) int32 {
	if 2*len(x.keys) >= len(x.slots) {
		x.grow()
	}
	tag := hash >> 32
	mask := uint64(len(x.slots) - 1)
	for i := tag & mask; ; i = (i + 1) & mask {
		slot := x.slots[i]
		if slot == 0 {
			x.add(key)
			x.slots[i] = tag<<32 | uint64(len(x.keys))
			return int32(len(x.keys) - 1)
		}
		if id := int32(slot&lowerHalf) - 1; slot>>32 == tag && bytes.Equal(x.Key(id), key) {
			return id
		}
	}
}

func (x *KeyIndex) has(key []byte) bool {
	tag := xxh3.Hash(key) >> 32
	mask := uint64(len(x.slots) - 1)
	for i := tag & mask; len(x.slots) > 0 && x.slots[i] != 0; i = (i + 1) & mask {
		if slot := x.slots[i]; slot>>32 == tag && bytes.Equal(x.Key(int32(slot&lowerHalf)-1), key) {
			return true
		}
	}
	return false
}

func (x *KeyIndex) add(key []byte) {
	k := indexKey{size: uint8(len(key))}
	if len(key) <= inlineKeyBytes {
		copy(k.bytes[:], key)
	} else {
		at, room := x.longKeys.Allocate(len(key))
		copy(room, key)
		k.size = longKey
		binary.LittleEndian.PutUint64(k.bytes[:], uint64(at))
		binary.LittleEndian.PutUint32(k.bytes[8:], uint32(len(key)))
	}
	x.keys = dense.Extend(x.keys, len(x.keys)+1, k)
}

func (x *KeyIndex) grow() {
	slots := make([]uint64, max(2*len(x.slots), 16))
	mask := uint64(len(slots) - 1)
	for _, slot := range x.slots {
		if slot == 0 {
			continue
		}
		i := slot >> 32 & mask
		for slots[i] != 0 {
			i = (i + 1) & mask
		}
		slots[i] = slot
	}
	x.slots = slots
}

// MemoryBytes returns the counted size.
func (x *KeyIndex) MemoryBytes() int64 {
	return 8*int64(len(x.slots)) + (inlineKeyBytes+1)*int64(cap(x.keys)) + x.longKeys.bytes
}
