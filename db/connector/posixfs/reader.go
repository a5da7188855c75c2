package posixfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	// MaxLineBytes is the longest line that is decoded. A longer one is rejected, keeping keptBytes of it.
	MaxLineBytes = 16 << 20
	keptBytes    = 64 << 10
	// readBytes is small enough that what was read is still in the processor's cache when decoded.
	readBytes = 256 << 10
	// maxBatchBytes ends a batch of long lines early.
	maxBatchBytes = 16 << 20
)

var (
	byteOrderMark = []byte("\uFEFF")
	errTooLong    = fmt.Errorf("the line is longer than %d bytes; only its start is kept", MaxLineBytes)
)

type reader struct {
	name    string
	file    env.File
	decoder Decoder
	// offset is where the next line starts. Unread, which lies in buffer, is the bytes from there
	// to filled, less the middle of a line that is too long.
	offset, filled int64
	buffer, unread []byte
	// lines has where each row of the last batch starts and ends.
	lines [][2]int64
}

func (r *reader) Read(split connector.Split, maxRows int) (*connector.Batch, error) {
	if split.End < r.filled {
		return nil, r.shrank()
	}
	r.lines = r.lines[:0]
	start, batch := r.offset, &connector.Batch{}
	for rows := 0; rows < maxRows && r.offset-start < maxBatchBytes; {
		offset := r.offset
		line, ok, err := r.nextLine(split)
		if err != nil {
			return nil, err
		} else if !ok {
			break
		}
		if offset == 0 {
			line = bytes.TrimPrefix(line, byteOrderMark)
		}
		switch {
		case r.offset-offset > MaxLineBytes:
			line, err = line[:min(len(line), keptBytes)], errTooLong
		case len(line) == 0 || line[0] <= ' ' && len(bytes.Trim(line, " \t\r")) == 0:
			continue
		default:
			err = r.decoder.Add(line)
		}
		if rows++; err != nil {
			payload := slices.Clone(bytes.TrimSuffix(line, []byte("\r")))
			batch.Rejected = append(batch.Rejected, connector.Rejected{Offset: offset, Payload: payload, Reason: err.Error()})
		} else {
			r.lines = append(r.lines, [2]int64{offset, r.offset})
		}
	}
	if r.offset == start {
		return nil, nil
	}
	batch.Chunk, batch.Offset = r.decoder.Take(), r.offset
	return batch, nil
}

func (r *reader) Message(row int) (int64, []byte, error) {
	line := r.lines[row]
	payload := make([]byte, line[1]-line[0])
	if n, err := r.file.ReadAt(payload, line[0]); n < len(payload) {
		return 0, nil, fileError(r.name, err)
	}
	return line[0], bytes.TrimRight(payload, "\r\n"), nil
}

// nextLine returns a line without its newline, valid until the next call, if there is a whole one.
func (r *reader) nextLine(split connector.Split) (line []byte, ok bool, err error) {
	for searched := 0; ; {
		if i := bytes.IndexByte(r.unread[searched:], '\n'); i >= 0 {
			line, r.unread = r.unread[:searched+i], r.unread[searched+i+1:]
			break
		}
		if r.filled == split.End {
			if len(r.unread) == 0 || !split.Settled {
				return nil, false, nil
			}
			line, r.unread = r.unread, nil
			break
		}
		if r.filled-r.offset > MaxLineBytes {
			r.unread = r.unread[:keptBytes]
		}
		searched = len(r.unread)
		if err := r.fill(split.End); err != nil {
			return nil, false, err
		}
	}
	r.offset = r.filled - int64(len(r.unread))
	return line, true, nil
}

func (r *reader) fill(end int64) error {
	kept, wanted := len(r.unread), int(min(end-r.filled, readBytes))
	r.buffer = slices.Grow(append(r.buffer[:0], r.unread...), wanted)[:kept+wanted]
	n, err := r.file.ReadAt(r.buffer[kept:], r.filled)
	r.unread, r.filled = r.buffer[:kept+n], r.filled+int64(n)
	switch {
	case n == wanted:
		return nil
	case errors.Is(err, io.EOF):
		return r.shrank()
	}
	return fileError(r.name, err)
}

func (r *reader) shrank() error {
	return sqlerr.New(sqlerr.IOError, "file %q has shrunk since it was read", r.name).
		WithHint("A source's files may only grow. Give new contents a new name, and remove this file.")
}

func (r *reader) Close() { _ = r.file.Close() }
