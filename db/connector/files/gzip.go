package files

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
)

// A gzipReader reads the lines of a compressed file. It first unpacks the whole once, so that no
// row is taken from a file that is cut short or fails its checksum.
type gzipReader struct {
	// lines reads the unpacked contents, and has the offset.
	lines  *lineReader
	packed env.File
	// view is the unpacked contents, once the file has been checked.
	view *unpacked
	// end is the split's End when the file was checked, and length the size of its contents then.
	end, length int64
	// finished says that all of those have been read.
	finished bool
}

func (r *gzipReader) Message(row int) (connector.Message, error) { return r.lines.Message(row) }
func (r *gzipReader) Close()                                     { r.lines.Close() }

func (r *gzipReader) Read(split connector.Split, maxRows int) (*connector.Batch, error) {
	if !split.Settled || split.End == r.lines.offset || r.finished && split.End == r.end {
		return nil, nil
	}
	if split.End != r.end {
		if err := r.check(split.End); err != nil {
			return nil, err
		}
	}
	r.view.keepFrom = r.lines.offset
	batch, err := r.lines.Read(connector.Split{End: r.length, Settled: true}, maxRows)
	r.finished = err == nil && r.lines.offset == r.length
	if r.finished {
		if batch == nil {
			batch = &connector.Batch{Chunk: r.lines.decoder.Take()}
		}
		batch.Offset = r.end // a listing knows only this end, and not the length
	}
	return batch, err
}

// check unpacks the file as it is at a new end, and points the line reader at its contents.
func (r *gzipReader) check(end int64) (err error) {
	if end < max(r.lines.offset, r.end, connector.Uncounted) {
		return errChanged(r.lines.name)
	}
	if r.lines.offset >= connector.Uncounted { // more has been appended to a file that was read to its end
		r.lines.offset, err = r.measure(r.lines.offset)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return errChanged(r.lines.name)
		}
		r.lines.filled = r.lines.offset
	}
	if err == nil {
		r.length, err = r.measure(end)
	}
	if err != nil {
		return fileError(r.lines.name, fmt.Errorf("it is not a whole gzip file: %w", err))
	}
	r.end = end
	r.view = &unpacked{File: r.packed, size: end - connector.Uncounted}
	r.lines.file = r.view
	return nil
}

// measure returns the unpacked length of the file as it was when it had some end.
func (r *gzipReader) measure(end int64) (int64, error) {
	stream, err := unpack(r.packed, end-connector.Uncounted)
	if err != nil {
		return 0, err
	}
	return io.Copy(io.Discard, stream)
}

func unpack(file env.File, size int64) (*gzip.Reader, error) {
	return gzip.NewReader(bufio.NewReaderSize(io.NewSectionReader(file, 0, size), readBytes))
}

// unpacked is an env.File of a compressed file's contents. A gzip stream only goes forward, so it holds
// recent bytes, and unpacks again from the start if it is asked for earlier ones.
type unpacked struct {
	env.File
	size   int64
	stream *gzip.Reader
	// held is the bytes from start on. Those before keepFrom will not be asked for again.
	held            []byte
	start, keepFrom int64
}

func (u *unpacked) ReadAt(into []byte, offset int64) (n int, err error) {
	if u.stream == nil || offset < u.start {
		u.stream, err = unpack(u.File, u.size)
		if err != nil {
			return 0, err
		}
		u.held, u.start = u.held[:0], 0
	}
	if from := max(min(u.keepFrom, offset), offset-2*maxBatchBytes); from > u.start {
		dropped := min(from-u.start, int64(len(u.held)))
		if _, err := io.CopyN(io.Discard, u.stream, from-u.start-dropped); err != nil {
			return 0, err
		}
		u.held = u.held[dropped:]
		u.start = from
	}
	if had, needed := len(u.held), int(offset-u.start)+len(into); needed > had {
		u.held = slices.Grow(u.held, needed-had)[:needed]
		if _, err := io.ReadFull(u.stream, u.held[had:]); err != nil {
			u.stream = nil
			return 0, err
		}
	}
	return copy(into, u.held[offset-u.start:]), nil
}
