package diskcache

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
)

// A file is a sequence of records, each with one span of its object:
//
//	record  | from (8) | to (8) | checksum (8) | page | page | ... |
//	page    | 4 KiB of the span, or the rest of it | checksum (8) |
//
// A page's checksum is seeded by the file's name and the page's offset in the object. So a page that passes is the
// right one, whatever has happened to the file, and nothing needs to be synced.

const (
	checksumBytes = 8
	headerBytes   = 16 + checksumBytes
	pageBytes     = 4 << 10
	// stepBytes is how much of a span is read or written at a time.
	stepBytes = 64 * pageBytes
	// headerOffset stands for a header's offset in its seed.
	headerOffset = -1
)

var errDamaged = errors.New("checksum mismatch")

type record struct {
	span
	// position is that of its header in the file.
	position int64
}

// withChecksums returns the size of the pages that hold some bytes.
func withChecksums(bytes int64) int64 { return bytes + (bytes+pageBytes-1)/pageBytes*checksumBytes }

func (r record) storedBytes() int64 { return headerBytes + withChecksums(r.to-r.from) }

// positionOf returns where the page starts whose first byte has an offset in the object.
func (r record) positionOf(offset int64) int64 {
	return r.position + headerBytes + withChecksums(offset-r.from)
}

// A sealer makes and verifies the checksums of one file.
type sealer uint64

func sealerOf(name string) sealer { return sealer(xxh3.HashString(name)) }

func (s sealer) append(dst, data []byte, offset int64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, data...), xxh3.HashSeed(data, uint64(s)^uint64(offset)))
}

func (s sealer) open(sealed []byte, offset int64) ([]byte, error) {
	data := sealed[:len(sealed)-checksumBytes]
	if xxh3.HashSeed(data, uint64(s)^uint64(offset)) != binary.LittleEndian.Uint64(sealed[len(data):]) {
		return nil, errDamaged
	}
	return data, nil
}

func withFile(open func(name string) (File, error), name string, use func(File) error) error {
	file, err := open(name)
	if err == nil {
		err = errors.Join(use(file), file.Close())
	}
	if err != nil {
		return fmt.Errorf("file %s: %w", name, err)
	}
	return nil
}

// writeRecords takes the records' bytes from data, which starts at an offset of the object.
func writeRecords(disk Disk, name string, records []record, data []byte, offset int64) error {
	seal := sealerOf(name)
	buffer := make([]byte, 0, headerBytes+withChecksums(min(int64(len(data)), stepBytes)))
	return withFile(disk.OpenToWrite, name, func(file File) error {
		for _, r := range records {
			header := binary.LittleEndian.AppendUint64(nil, uint64(r.from))
			header = binary.LittleEndian.AppendUint64(header, uint64(r.to))
			buffer = seal.append(buffer, header, headerOffset)
			position := r.position
			for at := r.from; at < r.to; at += pageBytes {
				end := min(at+pageBytes, r.to)
				buffer = seal.append(buffer, data[at-offset:end-offset], at)
				if len(buffer) < stepBytes && end < r.to {
					continue
				}
				if _, err := file.WriteAt(buffer, position); err != nil {
					return err
				}
				position += int64(len(buffer))
				buffer = buffer[:0]
			}
		}
		return nil
	})
}

// readRecords lists the records of a file.
func readRecords(disk Disk, name string, size int64) (records []record, err error) {
	seal := sealerOf(name)
	err = withFile(disk.Open, name, func(file File) error {
		sealed := make([]byte, headerBytes)
		for position := int64(0); position < size; {
			if _, err := file.ReadAt(sealed, position); err != nil {
				return err
			}
			header, err := seal.open(sealed, headerOffset)
			if err != nil {
				return err
			}
			r := record{span{int64(binary.LittleEndian.Uint64(header)), int64(binary.LittleEndian.Uint64(header[8:]))}, position}
			if r.from < 0 || r.to <= r.from || r.to-r.from > size || position+r.storedBytes() > size {
				return errors.New("it ends within a record")
			}
			records = append(records, r)
			position += r.storedBytes()
		}
		return nil
	})
	return records, err
}

// readPieces fills data, which starts at an offset of the object.
func readPieces(disk Disk, name string, found pieces, data []byte, offset int64) error {
	seal := sealerOf(name)
	buffer := make([]byte, withChecksums(min(int64(len(data))+2*pageBytes, stepBytes)))
	return withFile(disk.Open, name, func(file File) error {
		for _, p := range found {
			// These are the bounds of the pages that hold the piece.
			at := p.from - (p.from-p.in.from)%pageBytes
			end := min(at+(p.to-at+pageBytes-1)/pageBytes*pageBytes, p.in.to)
			for at < end {
				pages := buffer[:withChecksums(min(end-at, stepBytes))]
				if _, err := file.ReadAt(pages, p.in.positionOf(at)); err != nil {
					return err
				}
				for len(pages) > 0 {
					size := min(len(pages), pageBytes+checksumBytes)
					page, err := seal.open(pages[:size], at)
					if err != nil {
						return err
					}
					first := max(at, p.from)
					copy(data[first-offset:p.to-offset], page[first-at:])
					pages = pages[size:]
					at += int64(len(page))
				}
			}
		}
		return nil
	})
}
