package stream

import "github.com/zeebo/xxh3"

// keyFilter is a Bloom filter that grows: it may claim a key that it was never given, and never
// denies one that it was. Past largestFilterWords it gives up its memory and claims every key.
type keyFilter struct {
	// Each layer is four times the size of the one before. A key sets bits in one word of one.
	layers    [][]uint64
	room      int
	saturated bool
}

const (
	keysPerFilterWord   = 4
	smallestFilterWords = 64
	largestFilterWords  = 1 << 22
)

func filterBits(hash uint64) uint64 {
	return 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63) | 1<<(hash>>40&63) | 1<<(hash>>34&63) | 1<<(hash>>28&63)
}

func filterWord(layer []uint64, hash uint64) *uint64 { return &layer[hash&uint64(len(layer)-1)] }

func (f *keyFilter) mayHave(key []byte) bool {
	if len(f.layers) == 0 {
		return f.saturated
	}
	hash := xxh3.Hash(key)
	bits := filterBits(hash)
	for _, layer := range f.layers {
		if *filterWord(layer, hash)&bits == bits {
			return true
		}
	}
	return false
}

func (f *keyFilter) add(key []byte) {
	if f.mayHave(key) {
		return
	}
	if f.room == 0 {
		words := smallestFilterWords << (2 * len(f.layers))
		if words > largestFilterWords {
			*f = keyFilter{saturated: true}
			return
		}
		f.layers, f.room = append(f.layers, make([]uint64, words)), words*keysPerFilterWord
	}
	hash := xxh3.Hash(key)
	*filterWord(f.layers[len(f.layers)-1], hash) |= filterBits(hash)
	f.room--
}

func (f *keyFilter) memoryBytes() (total int64) {
	for _, layer := range f.layers {
		total += 8 * int64(len(layer))
	}
	return total
}
