package opstate

import (
	"math/bits"

	"github.com/zeebo/xxh3"
)

// keyFilter is a Bloom filter that grows: it may claim a key that it was never given, and never
// denies one that it was. Past largestFilterBlocks it gives up its memory and claims every key.
type keyFilter struct {
	// Each layer is four times the size of the one before, and wrongly claims one key in 1,000 when full.
	layers [][]filterBlock
	// room is how many more keys the last layer can take.
	room      int
	saturated bool
}

// A key sets one bit in each word of one block, which is a cache line.
type filterBlock [8]uint64

const (
	keysPerFilterBlock   = 32
	smallestFilterBlocks = 8
	largestFilterBlocks  = 1 << 19
)

func blockOf(layer []filterBlock, hash uint64) *filterBlock { return &layer[hash&uint64(len(layer)-1)] }

// filterBits spreads a hash over a block. Its bits are remixed, as its lowest have picked the block.
func filterBits(hash uint64) (block filterBlock) {
	hash = bits.RotateLeft64(hash, 32) * 0x9e3779b97f4a7c15
	for i := range block {
		block[i] = 1 << (hash >> (58 - 6*i) & 63)
	}
	return block
}

func (f *keyFilter) mayHave(key []byte) bool {
	if len(f.layers) == 0 {
		return f.saturated
	}
	hash := xxh3.Hash(key)
	wanted := filterBits(hash)
	for _, layer := range f.layers {
		var missing uint64
		for i, word := range blockOf(layer, hash) {
			missing |= wanted[i] &^ word
		}
		if missing == 0 {
			return true
		}
	}
	return false
}

// add records a key. The first layer is made to hold the expected number, so that there are few.
func (f *keyFilter) add(key []byte, expected int) {
	if f.mayHave(key) {
		return
	}
	if f.room == 0 {
		powerOfTwo := 1 << bits.Len(uint(expected/keysPerFilterBlock))
		blocks := min(max(smallestFilterBlocks, powerOfTwo), largestFilterBlocks)
		if n := len(f.layers); n > 0 {
			if len(f.layers[n-1]) == largestFilterBlocks {
				*f = keyFilter{saturated: true}
				return
			}
			blocks = min(4*len(f.layers[n-1]), largestFilterBlocks)
		}
		f.layers = append(f.layers, make([]filterBlock, blocks))
		f.room = blocks * keysPerFilterBlock
	}
	hash := xxh3.Hash(key)
	block := blockOf(f.layers[len(f.layers)-1], hash)
	for i, bit := range filterBits(hash) {
		block[i] |= bit
	}
	f.room--
}

func (f *keyFilter) memoryBytes() (total int64) {
	for _, layer := range f.layers {
		total += 64 * int64(len(layer))
	}
	return total
}
