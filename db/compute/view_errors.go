package compute

import (
	"encoding/binary"
	"maps"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/types"
)

// viewErrors keeps one actor's counts in the job's ErrorTable. A row may be retracted through
// another actor than it came by, so only the sum of an error's counts has a meaning.
//
//	the actor's first vnode | fragment (2) | error, encoded with no Count  ->  count, as a varint
type viewErrors struct {
	host  *host
	table *table
	// unstored has the counts that reads of the table do not show yet, by error with no Count.
	unstored map[types.ErrorRow]*errorCount
	// changed lists the errors whose count may have changed since the last flush.
	changed []types.ErrorRow
	// addedBytes is about the memory that those take, and will take to write.
	addedBytes int64
}

type errorCount struct {
	// count is as last written, and change is what the next flush adds to it.
	count, change int64
	// writtenIn is the checkpoint that last wrote count, or 0 if count has yet to be read.
	writtenIn uint64
}

func newViewErrors(h *host) viewErrors {
	return viewErrors{host: h, table: h.table(state.ErrorTable), unstored: map[types.ErrorRow]*errorCount{}}
}

func (v *viewErrors) add(row types.ErrorRow) {
	change := row.Count
	v.host.building.errors += change
	row.Count = 0
	entry := v.unstored[row]
	if entry == nil {
		entry = &errorCount{}
		v.unstored[row] = entry
	}
	if entry.change == 0 {
		v.changed = append(v.changed, row)
		v.addedBytes += 256 + 3*int64(len(row.Expression)+len(row.Message))
	}
	entry.change += change
}

// flush writes the changed counts, and forgets those that the table now shows.
func (v *viewErrors) flush() error {
	keys := make([][]byte, len(v.changed))
	for i, row := range v.changed {
		keys[i] = v.keyOf(row)
	}
	stored, err := v.table.GetAll(keys)
	if err != nil {
		return err
	}
	for i, row := range v.changed {
		v.write(keys[i], stored[i], v.unstored[row])
	}
	v.changed, v.addedBytes = nil, 0
	committed := v.host.Committed()
	maps.DeleteFunc(v.unstored, func(_ types.ErrorRow, entry *errorCount) bool { return entry.writtenIn <= committed })
	return nil
}

func (v *viewErrors) keyOf(row types.ErrorRow) []byte {
	place := v.host.place
	key := []byte{byte(types.FirstVNode(place.Index, place.Count))}
	key = binary.BigEndian.AppendUint16(key, uint16(place.Fragment))
	return append(key, codec.Encode(row)...)
}

// write takes what the table shows for a key, which counts only if no later write is known.
func (v *viewErrors) write(key, stored []byte, entry *errorCount) {
	if entry.change == 0 {
		return
	}
	if entry.writtenIn == 0 {
		entry.count, _ = binary.Varint(stored)
	}
	entry.count += entry.change
	entry.change = 0
	entry.writtenIn = v.host.Checkpoint()
	if entry.count == 0 {
		v.table.Delete(key)
	} else {
		v.table.Put(key, binary.AppendVarint(nil, entry.count))
	}
}
