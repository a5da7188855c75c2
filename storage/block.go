package storage

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// An inline SST is a plain block, which costs far less to write and open than a Pebble table:
//
//	block  | entry ... | offset of each entry, u32 ... | entry count u32 |
//	entry  | key size uvarint | value size uvarint | epoch<<1 + deleted, uvarint | key | value |
//
// Fixed-width integers are little-endian. The Blob's checksum covers the whole block.

const blockEntryOverhead = 16 // about what an entry takes beside its key and value

type blockBuilder struct{ entries, offsets []byte }

func (b *blockBuilder) add(e *entry) {
	b.offsets = binary.LittleEndian.AppendUint32(b.offsets, uint32(len(b.entries)))
	version := uint64(e.epoch) << 1
	if e.deleted {
		version++
	}
	b.entries = reserve(b.entries, blockEntryOverhead+len(e.key)+len(e.value))
	b.entries = binary.AppendUvarint(b.entries, uint64(len(e.key)))
	b.entries = binary.AppendUvarint(b.entries, uint64(len(e.value)))
	b.entries = binary.AppendUvarint(b.entries, version)
	b.entries = append(append(b.entries, e.key...), e.value...)
}

// sizeWith estimates the size of the block once e is added.
func (b *blockBuilder) sizeWith(e *entry) int {
	return len(b.entries) + len(b.offsets) + blockEntryOverhead + len(e.key) + len(e.value)
}

// finish returns the block and empties the builder.
func (b *blockBuilder) finish() []byte {
	block := make([]byte, 0, len(b.entries)+len(b.offsets)+4)
	block = append(append(block, b.entries...), b.offsets...)
	block = binary.LittleEndian.AppendUint32(block, uint32(len(b.offsets)/4))
	*b = blockBuilder{}
	return block
}

type blockCursor struct {
	block, offsets []byte
	index          int
	current        entry
}

func openBlockCursor(b *Blob) (cursor, error) {
	if err := b.verify(formatBlock, b.Inline); err != nil {
		return nil, err
	}
	return newBlockCursor(b.Inline), nil
}

func newBlockCursor(block []byte) *blockCursor {
	end := len(block) - 4
	count := int(binary.LittleEndian.Uint32(block[end:]))
	return &blockCursor{block: block, offsets: block[end-4*count : end]}
}

func (c *blockCursor) seek(key []byte) (*entry, error) {
	first := sort.Search(len(c.offsets)/4, func(i int) bool { return bytes.Compare(c.moveTo(i).key, key) >= 0 })
	return c.moveTo(first), nil
}

func (c *blockCursor) next() (*entry, error) { return c.moveTo(c.index + 1), nil }

func (*blockCursor) close() {}

func (c *blockCursor) moveTo(index int) *entry {
	c.index = index
	if 4*index >= len(c.offsets) {
		return nil
	}
	rest := c.block[binary.LittleEndian.Uint32(c.offsets[4*index:]):]
	var header [3]uint64
	for i := range header {
		field, n := binary.Uvarint(rest)
		header[i] = field
		rest = rest[n:]
	}
	keySize := header[0]
	valueSize := header[1]
	version := header[2]
	c.current = entry{
		key:     rest[:keySize:keySize],
		value:   rest[keySize:][:valueSize:valueSize],
		epoch:   Epoch(version >> 1),
		deleted: version&1 == 1,
	}
	return &c.current
}
