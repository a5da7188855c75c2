package storage

import "github.com/zeebo/xxh3"

// Format says how the bytes of a Blob are laid out. A changed layout gets a new number.
type Format uint8

const (
	formatBytes Format = 1 // the caller's own bytes
	formatBlock Format = 2 // sorted entries, drawn in block.go
	formatTable Format = 3 // a Pebble SST, drawn in table.go
)

// Known implements codec.Enum.
func (f Format) Known() bool { return f <= formatTable }

// Blob refers to immutable bytes: a range of an object or, if Object is empty, the Inline bytes themselves.
// Small data is thus stored inside an entry of the commit log, and needs no object of its own.
type Blob struct {
	Object   string `cbor:"1,keyasint,omitempty"`
	Offset   int64  `cbor:"2,keyasint,omitempty"`
	Size     int64  `cbor:"3,keyasint,omitempty"`
	Inline   []byte `cbor:"4,keyasint,omitempty"`
	Checksum uint64 `cbor:"5,keyasint"`
	Format   Format `cbor:"6,keyasint"`
}

func inlineBlob(format Format, data []byte) Blob {
	return Blob{Size: int64(len(data)), Inline: data, Checksum: xxh3.Hash(data), Format: format}
}

// verify checks the bytes that b's checksum covers.
func (b *Blob) verify(format Format, covered []byte) error {
	switch {
	case !b.Format.Known():
		return objectError(b.Object, ErrNewerFormat)
	case b.Format != format:
		return damaged(b.Object, "it holds another kind of data")
	case xxh3.Hash(covered) != b.Checksum:
		return damaged(b.Object, "checksum mismatch")
	}
	return nil
}

// location identifies a Blob that is not inline.
type location struct {
	object string
	offset int64
}

func (b *Blob) location() location { return location{b.Object, b.Offset} }
