package storage

import "errors"

// lastingDamage is how many reads in a row must find the same damage. Fewer may be the network's.
const lastingDamage = 10

// A DamageWatch tells damage in the bucket from damage on the way from it.
type DamageWatch struct {
	last    string
	repeats int
}

// Lasts takes the outcome of each attempt at a read, and reports whether to give up on it.
func (w *DamageWatch) Lasts(err error) bool {
	if !errors.Is(err, ErrDamaged) || err.Error() != w.last {
		*w = DamageWatch{}
	}
	if errors.Is(err, ErrDamaged) {
		w.last, w.repeats = err.Error(), w.repeats+1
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
	t, err := openTable(&MemoryBucket{objects: map[string][]byte{b.Object: object}}, &b, nil)
	if err != nil {
		return err
	}
	defer t.release()
	return tableError(&b, t.reader.ValidateBlockChecksums())
}
