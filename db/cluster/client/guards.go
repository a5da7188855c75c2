package client

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// Read is some keys that one statement read, which must not have been written since if its transaction is to commit.
type Read struct {
	protocol.Keys
	At state.Position
}

// guardsOf joins the reads of some writes into one guard for each set of keys, so that the leader's work
// does not grow with the number of statements. A key that was read twice keeps its earlier position.
func guardsOf(writes []Write) (guards []protocol.Guard) {
	var reads []Read
	for _, w := range writes {
		reads = append(reads, w.Reads...)
	}
	bySpace := func(a, b Read) int { return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Salt, b.Salt)) }
	slices.SortStableFunc(reads, bySpace)
	for len(reads) > 0 {
		same := 1
		for same < len(reads) && bySpace(reads[0], reads[same]) == 0 {
			same++
		}
		guards = appendGuards(guards, reads[:same])
		reads = reads[same:]
	}
	return guards
}

// appendGuards adds a guard for the listed keys of some reads in one space, and another for the unlisted.
func appendGuards(guards []protocol.Guard, reads []Read) []protocol.Guard {
	type keyRead struct {
		hash uint64
		at   state.Position
	}
	var listed []keyRead
	var unlistedAt []state.Position
	for _, read := range reads {
		if read.Unlisted {
			unlistedAt = append(unlistedAt, read.At)
		}
		for _, hash := range read.Hashes {
			listed = append(listed, keyRead{hash, read.At})
		}
	}
	guard := protocol.Guard{Keys: protocol.Keys{Table: reads[0].Table, Salt: reads[0].Salt}}
	if unlistedAt != nil {
		unlisted := guard
		unlisted.Unlisted = true
		unlisted.ReadAt = []state.Position{slices.MinFunc(unlistedAt, state.Position.Compare)}
		guards = append(guards, unlisted)
	}
	if listed == nil {
		return guards
	}
	slices.SortFunc(listed, func(a, b keyRead) int { return cmp.Or(cmp.Compare(a.hash, b.hash), a.at.Compare(b.at)) })
	for _, key := range slices.CompactFunc(listed, func(a, b keyRead) bool { return a.hash == b.hash }) {
		guard.Hashes = append(guard.Hashes, key.hash)
		guard.ReadAt = append(guard.ReadAt, key.at)
	}
	return append(guards, guard)
}
