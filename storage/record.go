package storage

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// Entries and snapshots of the commit log are both records:
//
//	| "FRSH" | version u32 | number u64 | nonce u64 | payload | xxh3 of all before, u64 |
//
// Integers are little-endian. Every version keeps the magic, the version and the checksum where
// they are, so that a newer record can be told from a damaged one.
const (
	recordMagic       = "FRSH"
	recordVersion     = 1
	recordHeaderBytes = 24
	checksumBytes     = 8
)

// A series is the common prefix of numbered objects.
type series string

const (
	logEntries   series = "log/"
	logSnapshots series = "snapshot/"
)

func (s series) name(number uint64) string { return fmt.Sprintf("%s%020d", s, number) }

// list returns the numbers from first on, in ascending order.
func (s series) list(bucket Bucket, first uint64) ([]uint64, error) {
	after := ""
	if first > 0 {
		after = s.name(first - 1)
	}
	names, err := bucket.List(string(s), after)
	var numbers []uint64
	for _, name := range names {
		if number, err := strconv.ParseUint(strings.TrimPrefix(name, string(s)), 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// read returns the payload of a record, which is never nil.
func (s series) read(bucket Bucket, number uint64) ([]byte, error) {
	record, err := bucket.Get(s.name(number))
	if err != nil {
		return nil, err
	}
	return s.decode(number, record)
}

func (s series) decode(number uint64, record []byte) ([]byte, error) {
	name := s.name(number)
	end := len(record) - checksumBytes
	switch {
	case end < 8 || string(record[:4]) != recordMagic:
		return nil, damaged(name, "it is not a record of the commit log")
	case binary.LittleEndian.Uint64(record[end:]) != xxh3.Hash(record[:end]):
		return nil, damaged(name, "checksum mismatch")
	case binary.LittleEndian.Uint32(record[4:]) > recordVersion:
		return nil, objectError(name, ErrNewerFormat)
	case end < recordHeaderBytes || binary.LittleEndian.Uint64(record[8:]) != number:
		return nil, damaged(name, "it holds another record")
	}
	return record[recordHeaderBytes:end:end], nil
}

func encodeRecord(number, nonce uint64, payload []byte) []byte {
	record := append(make([]byte, 0, recordHeaderBytes+len(payload)+checksumBytes), recordMagic...)
	record = binary.LittleEndian.AppendUint32(record, recordVersion)
	record = binary.LittleEndian.AppendUint64(record, number)
	record = binary.LittleEndian.AppendUint64(record, nonce)
	record = append(record, payload...)
	return binary.LittleEndian.AppendUint64(record, xxh3.Hash(record))
}
