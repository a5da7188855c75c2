package joinstate

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/db/stream/opstate"
)

const (
	// firstLoadedParts is how many parts of each key the first batch of a load asks for.
	firstLoadedParts = 32
	// Once a load has taken crowdedLoadBytes, keys count as large at a crowdedShare'th of the usual size.
	crowdedLoadBytes = 32 << 20
	crowdedShare     = 64
)

// A chainLoad reads one key's stored rows into its chain.
type chainLoad struct {
	id int32
	// before is the chain as it was, and bytes what the load has added to the arena.
	before rowChain
	bytes  int64
	// parts counts those that the present batch has given.
	parts int
}

// logRange returns the range of the parts that a key was given from one checkpoint up to another.
func logRange(prefix []byte, from, before uint64) opstate.Range {
	return opstate.Range{
		Lower: binary.BigEndian.AppendUint64(slices.Clip(prefix), from),
		Upper: binary.BigEndian.AppendUint64(slices.Clip(prefix), before),
	}
}

// Load reads the rows of small keys. It gives up on a key once that proves to be large.
func (l *rowLog) Load(ids []int32) error {
	var loads []*chainLoad
	var ranges []opstate.Range
	for _, id := range ids {
		if chain := &l.chains[id]; chain.unloadedBefore != 0 {
			loads = append(loads, &chainLoad{id: id, before: *chain})
			ranges = append(ranges, logRange(l.Cache.Prefix(id), 0, chain.unloadedBefore))
			ranges[len(ranges)-1].Limit = firstLoadedParts
			chain.unloadedBefore = 0
		}
	}
	start := l.arena.MemoryBytes()
	for len(loads) > 0 {
		var laterLoads []*chainLoad
		var laterRanges []opstate.Range
		var partErr error
		err := l.Table.ScanAll(ranges, func(i int, key, part []byte) bool {
			load := loads[i]
			partErr = cmp.Or(partErr, l.take(load, part))
			if l.enlargeIfOver(load, l.arena.MemoryBytes()-start > crowdedLoadBytes) {
				return false
			}
			if load.parts == ranges[i].Limit {
				load.parts = 0
				laterLoads = append(laterLoads, load)
				laterRanges = append(laterRanges, opstate.Range{Lower: append(slices.Clone(key), 0), Upper: ranges[i].Upper, Limit: 8 * ranges[i].Limit})
			}
			return partErr == nil
		})
		if err := cmp.Or(err, partErr); err != nil {
			return err
		}
		loads, ranges = laterLoads, laterRanges
	}
	return nil
}

func (l *rowLog) take(load *chainLoad, part []byte) error {
	chain := &l.chains[load.id]
	load.parts++
	return eachLogged(part, func(row []byte) error {
		chain.written = link(&l.arena, chain.written, row)
		chain.count(row, 1)
		load.bytes += int64(recordHeaderBytes + len(row))
		return nil
	})
}

// enlargeIfOver undoes the load of a key that has passed the limit, and reports whether it has.
func (l *rowLog) enlargeIfOver(load *chainLoad, crowded bool) bool {
	limit := l.largeSize()
	if crowded {
		limit /= crowdedShare
	}
	if int64(l.chains[load.id].size) <= limit {
		return false
	}
	l.chains[load.id] = load.before
	l.abandonedBytes += load.bytes
	l.enlarge(load.id)
	return true
}

// ReadAhead has nothing to do: a small key is loaded whole, and the scan of a large one reads ahead by itself.
func (l *rowLog) ReadAhead([]int32) error { return nil }
