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
//	| "FRSH" | version u32 | number u64 | nonce u64 | term u64 | confirmed u64 | payload | xxh3 of all before, u64 |
//
// Integers are little-endian. Version 1 lacks term and confirmed. Every version keeps the magic, the version
// and the checksum where they are, so that a newer record can be told from a damaged one.
const (
	recordMagic        = "FRSH"
	recordVersion      = 2
	recordHeaderBytes  = 40
	firstVersionHeader = 24
	checksumBytes      = 8
)

const (
	entryPrefix    = "log/"
	snapshotPrefix = "snapshot/"
)

// A record is the contents of an entry or a snapshot.
type record struct {
	number uint64
	// nonce tells apart the entries of two writers that are otherwise equal.
	nonce uint64
	// term is the number of the first entry of the writer of entry number. It is 0 in version 1, and in a
	// snapshot that begins a log.
	term uint64
	// confirmed says that every entry up to that number existed before this one was written.
	confirmed uint64
	// payload is never nil in a record that has been read.
	payload []byte
}

// A place is where an entry is stored: under its number, and the term of the entry before it.
type place struct{ term, number uint64 }

func (p place) name() string {
	if p.term == 0 {
		return fmt.Sprintf("%s%020d", entryPrefix, p.number)
	}
	return fmt.Sprintf("%s%020d-%020d", entryPrefix, p.term, p.number)
}

func snapshotName(number uint64) string { return fmt.Sprintf("%s%020d", snapshotPrefix, number) }

// listEntries returns the places of the entries whose names follow one. Within a term, numbers ascend.
func listEntries(bucket Bucket, after string) ([]place, error) {
	names, err := bucket.List(entryPrefix, after)
	var places []place
	for _, name := range names {
		termText, numberText, hasTerm := strings.Cut(strings.TrimPrefix(name, entryPrefix), "-")
		if !hasTerm {
			termText, numberText = "0", termText
		}
		term, termErr := strconv.ParseUint(termText, 10, 64)
		number, numberErr := strconv.ParseUint(numberText, 10, 64)
		if termErr == nil && numberErr == nil {
			places = append(places, place{term, number})
		}
	}
	return places, err
}

// listSnapshots returns the numbers of the snapshots from first on, in ascending order.
func listSnapshots(bucket Bucket, first uint64) ([]uint64, error) {
	after := ""
	if first > 0 {
		after = snapshotName(first - 1)
	}
	names, err := bucket.List(snapshotPrefix, after)
	var numbers []uint64
	for _, name := range names {
		if number, err := strconv.ParseUint(strings.TrimPrefix(name, snapshotPrefix), 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func readRecord(bucket Bucket, name string, number uint64) (record, error) {
	data, err := bucket.Get(name)
	if err != nil {
		return record{}, err
	}
	return decodeRecord(name, number, data)
}

func decodeRecord(name string, number uint64, data []byte) (record, error) {
	end := len(data) - checksumBytes
	if end < 8 || string(data[:4]) != recordMagic {
		return record{}, damaged(name, "it is not a record of the commit log")
	}
	field := func(offset int) uint64 { return binary.LittleEndian.Uint64(data[offset:]) }
	version := binary.LittleEndian.Uint32(data[4:])
	header := recordHeaderBytes
	if version == 1 {
		header = firstVersionHeader
	}
	switch {
	case field(end) != xxh3.Hash(data[:end]):
		return record{}, damaged(name, "checksum mismatch")
	case version > recordVersion:
		return record{}, objectError(name, ErrNewerFormat)
	case end < header || field(8) != number:
		return record{}, damaged(name, "it holds another record")
	}
	r := record{number: number, nonce: field(16), confirmed: number - 1, payload: data[header:end:end]}
	if version > 1 {
		r.term = field(24)
		r.confirmed = field(32)
	}
	return r, nil
}

func (r record) encode() []byte {
	data := append(make([]byte, 0, recordHeaderBytes+len(r.payload)+checksumBytes), recordMagic...)
	data = binary.LittleEndian.AppendUint32(data, recordVersion)
	for _, field := range []uint64{r.number, r.nonce, r.term, r.confirmed} {
		data = binary.LittleEndian.AppendUint64(data, field)
	}
	data = append(data, r.payload...)
	return binary.LittleEndian.AppendUint64(data, xxh3.Hash(data))
}
