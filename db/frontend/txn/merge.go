package txn

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/types"
)

// A joiner makes one write of several to the same table. It copies small chunks into larger ones.
type joiner struct {
	buffered
	// open is the chunk that small ones are being copied into.
	open *types.Chunk
}

func newJoiner(w buffered) *joiner {
	first := client.Write{Table: w.Table, Guarded: w.Guarded, Unlisted: w.Unlisted, Watermark: w.Watermark, Truncates: w.Truncates}
	return &joiner{buffered: buffered{first, w.position}}
}

// takes reports whether a write's rows are committed as the joiner's are.
func (j *joiner) takes(w client.Write) bool {
	return !j.Truncates && !w.Truncates && j.Table == w.Table && j.Guarded == w.Guarded && j.Unlisted == w.Unlisted
}

// addRows adds a write's rows and its claims. If the write has spilled, so must the joiner's rows have.
func (j *joiner) addRows(w client.Write) {
	j.Spilled = append(j.Spilled, w.Spilled...)
	j.Claims = append(j.Claims, w.Claims...)
	for _, c := range w.Chunks {
		if c.Rows >= types.ChunkRows/2 || c.SizeBytes() >= joinedChunkBytes {
			j.Chunks = append(j.Chunks, c)
			j.open = nil
			continue
		}
		if j.open == nil || j.open.Rows+c.Rows > types.ChunkRows || j.open.SizeBytes() >= joinedChunkBytes {
			j.open = types.NewChunk(w.Table.Types(), c.Rows)
			j.Chunks = append(j.Chunks, j.open)
		}
		for row := range c.Rows {
			j.open.AppendFrom(c.Op(row), c, row)
		}
	}
}

// joinedChunkBytes is the size from which a chunk of wide rows is not joined with others.
const joinedChunkBytes = 1 << 20

// Merged returns the writes to commit, with the small chunks of consecutive statements joined.
func (b *WriteBuffer) Merged() (merged []client.Write) {
	var joiners []*joiner
	for _, w := range b.writes {
		if !w.HasRows() && !w.Truncates || !OutlastsCommit(w.Write) {
			continue
		}
		if w.Truncates {
			joiners = slices.DeleteFunc(joiners, func(j *joiner) bool { return j.Table.ID == w.Table.ID })
		}
		if n := len(joiners); n == 0 || !joiners[n-1].takes(w.Write) || w.Spilled != nil {
			joiners = append(joiners, newJoiner(w))
		}
		joiners[len(joiners)-1].addRows(w.Write)
	}
	for _, j := range joiners {
		merged = append(merged, j.Write)
	}
	if len(merged) > 0 {
		for _, w := range b.writes {
			merged[0].Reads = append(merged[0].Reads, w.Reads...)
			merged[0].Marks = append(merged[0].Marks, w.Marks...)
		}
	}
	return merged
}

// spill moves all the rows to disk. Between two savepoints it joins each table's writes, so that what stays
// in memory does not grow with the number of statements.
func (b *WriteBuffer) spill() error {
	// An overlay cannot take in a part of a write.
	for _, table := range b.overlaid() {
		if err := b.catchUp(table); err != nil {
			return err
		}
	}
	var writes []buffered
	rest := b.writes
	for _, end := range append(slices.Clip(b.savepoints), b.length) {
		n := b.find(end) - (len(b.writes) - len(rest))
		joined, err := b.spillJoined(rest[:n])
		if err != nil {
			return err
		}
		writes, rest = append(writes, joined...), rest[n:]
	}
	b.writes, b.cost = writes, 0
	for _, table := range b.overlaid() {
		x := b.overlays[table]
		x.starts = slices.DeleteFunc(x.starts, func(start writeStart) bool {
			i := b.find(start.position)
			return i == len(writes) || writes[i].position != start.position
		})
	}
	return nil
}

func (b *WriteBuffer) spillJoined(writes []buffered) (joined []buffered, err error) {
	var joiners []*joiner
	last := map[catalog.ID]*joiner{}
	for _, w := range writes {
		j := last[w.Table.ID]
		joins := j != nil && !w.Truncates && (!w.HasRows() || j.HasRows() && j.takes(w.Write) && sameWatermark(j.Watermark, w.Watermark))
		if !joins {
			j = newJoiner(w)
			joiners, last[w.Table.ID] = append(joiners, j), j
		}
		if w.Spilled != nil {
			if err := b.spillRows(j); err != nil {
				return nil, err
			}
		}
		j.addRows(w.Write)
		j.Reads, j.Marks = append(j.Reads, w.Reads...), append(j.Marks, w.Marks...)
	}
	for _, j := range joiners {
		if err := b.spillRows(j); err != nil {
			return nil, err
		}
		j.dropRepeats()
		joined = append(joined, j.buffered)
	}
	return joined, nil
}

func sameWatermark(a, b *int64) bool { return a == b || a != nil && b != nil && *a == *b }

func (b *WriteBuffer) spillRows(j *joiner) error {
	rows := j.Rows()
	err := rows.Spill(b.Space)
	j.Spilled, j.Chunks, j.open = rows.Blocks, nil, nil
	return err
}

// dropRepeats keeps only the first of the claims, marks and reads that list no keys and are alike. Of reads, that is
// the earliest.
func (j *joiner) dropRepeats() {
	type kind struct {
		space             protocol.LockSpace
		unlisted, guarded bool
	}
	seen := map[kind]bool{}
	isRepeat := func(keys protocol.Keys) bool {
		if len(keys.Hashes) > 0 {
			return false
		}
		k := kind{keys.Space(), keys.Unlisted, keys.Guarded}
		repeat := seen[k]
		seen[k] = true
		return repeat
	}
	j.Claims = slices.DeleteFunc(j.Claims, isRepeat)
	clear(seen)
	j.Marks = slices.DeleteFunc(j.Marks, isRepeat)
	clear(seen)
	j.Reads = slices.DeleteFunc(j.Reads, func(read client.Read) bool { return isRepeat(read.Keys) })
}
