package harness

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
)

// diskCache stands in for a machine's disk cache, and outlives its processes. The real one checks
// what it returns; this one does not, so that the store's own checksums are put to the test.
// It implements storage.RangeCache.
type diskCache map[string][]cachedRange

type cachedRange struct {
	offset int64
	data   []byte
}

func (d diskCache) Get(object string, offset int64, size int) []byte {
	for _, r := range d[object] {
		if r.offset == offset && len(r.data) == size {
			return bytes.Clone(r.data)
		}
	}
	return nil
}

func (d diskCache) Put(object string, offset int64, data []byte) {
	if len(data) > 0 {
		d[object] = append(d[object], cachedRange{offset, bytes.Clone(data)})
	}
}

func (d diskCache) Forget(object string) { delete(d, object) }

// damage flips a bit in each range of a few objects.
func (d diskCache) damage(random *rand.Rand) {
	objects := slices.Sorted(maps.Keys(d))
	for _, i := range random.Perm(len(objects))[:min(len(objects), 8)] {
		for _, r := range d[objects[i]] {
			r.data[random.IntN(len(r.data))] ^= 1 << random.IntN(8)
		}
	}
}

// ClearCache deletes the machine's disk cache.
func (m *Machine) ClearCache() { clear(m.cache) }
