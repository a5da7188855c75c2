package storage

import "errors"

// lastingDamage is how many reads in a row must find the same damage for it to count as stored.
const lastingDamage = 10

// A DamageWatch tells an object that is damaged in the bucket from one that was corrupted in transit.
type DamageWatch struct {
	last    string
	repeats int
}

// Lasts takes the outcome of each attempt at a read. It reports whether the same damage has been found so
// often that the reader should give up.
func (w *DamageWatch) Lasts(err error) bool {
	if !errors.Is(err, ErrDamaged) || err.Error() != w.last {
		*w = DamageWatch{}
	}
	if errors.Is(err, ErrDamaged) {
		w.last = err.Error()
		w.repeats++
	}
	return w.repeats >= lastingDamage
}

// Check verifies every checksum of a blob, given the whole of its object unless it is inline.
func (b Blob) Check(object []byte) error {
	switch {
	case b.Format == 0 && b.Size == 0:
		return nil // the part of a change log from an actor that had none
	case b.Object == "":
		return b.verify(b.Format, b.Inline)
	case b.Offset+b.Size > int64(len(object)):
		return damaged(b.Object, "it is too short")
	case b.Format != formatTable:
		return b.verify(b.Format, object[b.Offset:][:b.Size])
	}
	alone := &Store{bucket: &MemoryBucket{objects: map[string][]byte{b.Object: object}}}
	whole := window{0, object[b.Offset:][:b.Size]}
	t, err := openTable(&tableFile{store: alone, blob: b}, whole, nil)
	if err != nil {
		return err
	}
	defer t.release()
	// Pebble is not told of the filter, and so leaves it out.
	if offset, size := t.filterRange(); size > blockTrailerBytes {
		if block := whole.slice(offset, size); block == nil || !checksumMatches(block) {
			return damaged(b.Object, "checksum mismatch in a filter")
		}
	}
	return tableError(&b, t.reader.ValidateBlockChecksums())
}
