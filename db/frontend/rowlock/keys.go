package rowlock

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
)

// The leader is told only so many keys of one table by one transaction. A statement that would go past that
// leaves its keys unlisted, and locks all the rows. The grant has the keys that others wrote while it ran, and
// only if one of those is its own must it run again.

// statementOverheadKeys is what a statement's keys count for beyond their number.
const statementOverheadKeys = 3

// Keys is a set of hashes of any size. The zero value is empty.
type Keys struct {
	hashes  []uint64
	spilled spill.List
	// spilledKeys counts those on disk, where some may be twice.
	spilledKeys int
}

// Add adds some hashes.
func (k *Keys) Add(space *spill.Space, hashes []uint64) error {
	k.hashes = append(k.hashes, hashes...)
	if !space.Full(8 * len(k.hashes)) {
		return nil
	}
	k.compact()
	if !space.Full(16 * len(k.hashes)) {
		return nil
	}
	numbers := types.NewVector(types.Int64, len(k.hashes))
	for _, hash := range k.hashes {
		numbers.Ints = append(numbers.Ints, int64(hash))
	}
	k.spilled.Chunks = []*types.Chunk{{Rows: len(k.hashes), Columns: []*types.Vector{numbers}}}
	k.spilledKeys += len(k.hashes)
	k.hashes = nil
	return k.spilled.Spill(space)
}

// AddRows adds the keys of some whole rows.
func (k *Keys) AddRows(space *spill.Space, table *catalog.Relation, rows *types.Chunk) error {
	return k.Add(space, types.Hash(nil, rows.Select(table.Layout.KeyColumns()), rows.Rows))
}

// Empty reports whether nothing has been added.
func (k *Keys) Empty() bool { return len(k.hashes)+k.spilledKeys == 0 }

func (k *Keys) compact() {
	slices.Sort(k.hashes)
	k.hashes = slices.Compact(k.hashes)
}

func (k *Keys) eachSpilled(visit func(hash uint64)) error {
	return k.spilled.Each(func(c *types.Chunk) error {
		for _, number := range c.Columns[0].Ints {
			visit(uint64(number))
		}
		return nil
	})
}

// Sorted returns all the hashes.
func (k *Keys) Sorted() ([]uint64, error) {
	err := k.eachSpilled(func(hash uint64) { k.hashes = append(k.hashes, hash) })
	k.spilled, k.spilledKeys = spill.List{}, 0
	k.compact()
	return slices.Clip(k.hashes), err
}

// meets reports whether the set has one of some sorted hashes.
func (k *Keys) meets(sorted []uint64) (met bool, err error) {
	k.compact()
	met = protocol.Intersect(k.hashes, sorted)
	err = k.eachSpilled(func(hash uint64) {
		_, found := slices.BinarySearch(sorted, hash)
		met = met || found
	})
	return met, err
}

// A Tally counts the keys that a transaction has listed in each space. The zero value is empty.
type Tally []spaceCount

type spaceCount struct {
	space protocol.LockSpace
	keys  int
}

func (t Tally) find(space protocol.LockSpace) int {
	return slices.IndexFunc(t, func(count spaceCount) bool { return count.space == space })
}

func (t *Tally) add(wanted []protocol.Wanted) {
	for _, w := range wanted {
		if w.Space.Kind != protocol.RowLock || len(w.Keys) == 0 {
			continue
		}
		i := t.find(w.Space)
		if i < 0 {
			i = len(*t)
			*t = append(*t, spaceCount{space: w.Space})
		}
		(*t)[i].keys += len(w.Keys) + statementOverheadKeys
	}
}

// unlistedKeys is a set that the leader has not been told.
type unlistedKeys struct {
	space protocol.LockSpace
	keys  *Keys
}

// Describe returns some keys of the present run as the leader is to know them.
func (s *Statement) Describe(space protocol.LockSpace, keys *Keys, guarded bool) (described protocol.Keys, err error) {
	described = protocol.Keys{Table: space.Of, Salt: space.Salt, Guarded: guarded}
	keys.compact()
	count := len(keys.hashes) + keys.spilledKeys
	if i := s.Listed.find(space); i >= 0 {
		count += (*s.Listed)[i].keys
	}
	if keys.Empty() || count <= s.MaxListed {
		described.Hashes, err = keys.Sorted()
		return described, err
	}
	described.Unlisted = true
	s.unlisted = append(s.unlisted, unlistedKeys{space, keys})
	return described, nil
}

// meetsUnlisted reports whether one of the keys that others have written is among the run's unlisted ones.
func (s *Statement) meetsUnlisted(written []protocol.Keys) (bool, error) {
	for _, own := range s.unlisted {
		var others Keys
		for _, keys := range written {
			if keys.Space() == own.space {
				others.hashes = append(others.hashes, keys.Hashes...)
			}
		}
		if others.Empty() {
			continue
		}
		others.compact()
		if met, err := own.keys.meets(others.hashes); met || err != nil {
			return met, err
		}
	}
	return false, nil
}

// OfWrite returns the row locks that a write needs: on its rows, and on the keys that they take in unique indexes.
// It decides whether the write is Unlisted.
func (s *Statement) OfWrite(space *spill.Space, w *client.Write) (wanted []protocol.Wanted, err error) {
	mode := protocol.ForNoKeyUpdate
	keys := &Keys{}
	err = w.Rows().Each(func(c *types.Chunk) error {
		if w.ChangesKeys || changesKeys(c) {
			mode = protocol.ForUpdate
		}
		if protocol.HasFreshKeys(w.Table, c) {
			return nil
		}
		return keys.AddRows(space, w.Table, c)
	})
	if err != nil {
		return nil, err
	}
	rows, err := s.Describe(protocol.LockSpace{Of: w.Table.ID}, keys, w.Guarded)
	w.Unlisted = rows.Unlisted
	if !rows.Empty() {
		wanted = append(wanted, rows.Want(mode))
	}
	for _, claim := range w.Claims {
		if !claim.Empty() {
			wanted = append(wanted, claim.Want(protocol.ForUpdate))
		}
	}
	return wanted, err
}

// changesKeys reports whether a chunk inserts or deletes a row.
func changesKeys(c *types.Chunk) bool {
	return c.Ops == nil || slices.Contains(c.Ops, types.Insert) || slices.Contains(c.Ops, types.Delete)
}
