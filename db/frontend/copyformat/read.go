package copyformat

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
)

var errRowTooLong = sqlerr.New(sqlerr.ProgramLimitExceeded, "a row of COPY data exceeds the limit of %d bytes", maxRowBytes)

func malformed(format string, args ...any) error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}

// Reader splits COPY data into rows.
type Reader struct {
	format            *Format
	in                *bufio.Reader
	started, inHeader bool
	// Line counts the rows read, the header among them.
	Line int
	// Listed says that the statement names its columns, so that a header cannot put them in another order.
	Listed bool
	// If a header has reordered the columns, places has each one's field, and columnAt each field's column.
	places, columnAt []int
	ordered          [][]byte

	// line is the row as it was sent. fields point into it or, if they had to be decoded, into data.
	line   []byte
	data   []byte
	fields [][]byte
}

// NewReader returns a reader of data in this format.
func (f *Format) NewReader(in io.Reader) *Reader {
	return &Reader{format: f, in: bufio.NewReaderSize(in, 64<<10), data: make([]byte, 0, 256)}
}

// Next returns a field for each column, nil for NULL, valid until the next call. At the end it
// returns io.EOF, having consumed all the input.
func (r *Reader) Next() ([][]byte, error) {
	err := r.start()
	if err == nil {
		err = r.readRow()
	}
	if errors.Is(err, io.EOF) {
		if _, err := io.Copy(io.Discard, r.in); err != nil {
			return nil, err
		}
	}
	switch columns := r.format.columns; {
	case err != nil:
		return nil, err
	case len(r.fields) < len(columns):
		return nil, malformed("missing data for column %q", columns[len(r.fields)])
	case len(columns) == 0 && len(r.line) == 0:
		return nil, nil
	case len(r.fields) > len(columns):
		return nil, malformed("extra data after last expected column")
	}
	return r.inOrder(), nil
}

func (r *Reader) start() error {
	if r.started {
		return nil
	}
	r.started = true
	switch f := r.format; {
	case f.Kind == Binary:
		return r.readBinaryHeader()
	case !f.header:
		return nil
	}
	r.inHeader = true
	if err := r.readRow(); err != nil {
		return err
	}
	r.inHeader = false
	return r.takeHeader()
}

func (r *Reader) readRow() error {
	r.Line++
	r.line = r.line[:0]
	r.data = r.data[:0]
	r.fields = r.fields[:0]
	if r.format.Kind == Binary {
		return r.readBinaryRow()
	}
	if err := r.startLine(); err != nil {
		return err
	}
	if string(bytes.TrimRight(r.line, "\r\n")) == endMarker {
		return io.EOF
	}
	if r.splitPlain() {
		return nil
	}
	for at := 0; len(r.fields) <= len(r.format.columns) || r.inHeader; at++ {
		var err error
		if r.format.Kind == CSV {
			at, err = r.csvField(at)
		} else {
			at, err = r.textField(at)
		}
		if err != nil || r.endsAt(at) {
			r.line = r.line[:at]
			return err
		}
	}
	return nil
}

// startLine reads the first line of a row. It drops a byte-order mark that starts the data, and passes
// over empty lines, unless there is only one column: an empty line is then a row.
func (r *Reader) startLine() error {
	for ; ; r.Line++ {
		r.line = r.line[:0]
		if err := r.extendLine(); err != nil {
			return err
		}
		if r.Line == 1 {
			r.line = bytes.TrimPrefix(r.line, []byte("\uFEFF"))
			if len(r.line) == 0 {
				continue
			}
		}
		if len(r.format.columns) < 2 || !r.endsAt(0) {
			return nil
		}
	}
}

// splitPlain is the fast way with a line that has no escape, quote or carriage return.
func (r *Reader) splitPlain() bool {
	f := r.format
	special := byte('\\')
	if f.Kind == CSV {
		special = f.quote
	}
	if bytes.IndexByte(r.line, special) >= 0 || bytes.IndexByte(r.line, '\r') >= 0 {
		return false
	}
	r.line = bytes.TrimSuffix(r.line, []byte{'\n'})
	for rest, more := r.line, true; more && (len(r.fields) <= len(f.columns) || r.inHeader); {
		field := rest
		end := bytes.IndexByte(rest, f.delimiter)
		more = end >= 0
		if more {
			field = rest[:end:end]
			rest = rest[end+1:]
		}
		if column := r.nextColumn(); string(field) == f.null && (f.Kind != CSV || column >= len(f.columns) || !f.forceNotNull[column]) {
			field = nil
		}
		r.fields = append(r.fields, field)
	}
	return true
}

// extendLine adds the input up to and including the next newline. It returns io.EOF if there is none left.
func (r *Reader) extendLine() error {
	before := len(r.line)
	for {
		part, err := r.in.ReadSlice('\n')
		r.line = append(r.line, part...)
		switch {
		case len(r.line) > maxRowBytes:
			return errRowTooLong
		case errors.Is(err, io.EOF) && len(r.line) > before:
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

func (r *Reader) endsAt(at int) bool {
	rest := r.line[at:]
	return len(rest) == 0 || len(rest) <= 2 && (string(rest) == "\n" || string(rest) == "\r\n")
}

func (r *Reader) endField(start int, null bool) {
	if null {
		r.fields = append(r.fields, nil)
	} else {
		r.fields = append(r.fields, r.data[start:len(r.data):len(r.data)])
	}
}

// textField reads the field that starts at an offset, and returns where it ends.
func (r *Reader) textField(from int) (int, error) {
	at, start := from, len(r.data)
	for !r.endsAt(at) && r.line[at] != r.format.delimiter {
		b := r.line[at]
		at++
		switch {
		case b == '\r':
			return at, malformed("literal carriage return found in data")
		case b == '\\' && at < len(r.line):
			if r.line[at] == '\n' {
				if err := r.extendLine(); err != nil && !errors.Is(err, io.EOF) {
					return at, err
				}
			}
			var used int
			b, used = unescape(r.line[at:])
			at += used
		}
		r.data = append(r.data, b)
	}
	r.endField(start, string(r.line[from:at]) == r.format.null)
	return at, nil
}

// unescape reads what follows a backslash.
func unescape(text []byte) (b byte, used int) {
	if i := strings.IndexByte(letters, text[0]); i >= 0 {
		return controls[i], 1
	}
	base, first := 8, 0
	if text[0] == 'x' {
		base, first = 16, 1
	}
	for used = first; used < min(len(text), 3); used++ {
		digit := strings.IndexByte("0123456789abcdefABCDEF", text[used])
		if digit >= 16 {
			digit -= 6
		}
		if digit < 0 || digit >= base {
			break
		}
		b = b*byte(base) + byte(digit)
	}
	if used == first {
		return text[0], 1
	}
	return b, used
}

// csvField is textField for CSV.
func (r *Reader) csvField(at int) (int, error) {
	f := r.format
	start := len(r.data)
	quoted := false
	for !r.endsAt(at) && r.line[at] != f.delimiter {
		switch b := r.line[at]; b {
		case f.quote:
			var err error
			at, err = r.quotedPart(at + 1)
			if err != nil {
				return at, err
			}
			quoted = true
		case '\r':
			return at, malformed("unquoted carriage return found in data")
		default:
			r.data = append(r.data, b)
			at++
		}
	}
	null := string(r.data[start:]) == f.null
	if column := r.nextColumn(); column < len(f.columns) {
		null = null && (quoted && f.forceNull[column] || !quoted && !f.forceNotNull[column])
	}
	r.endField(start, null)
	return at, nil
}

// quotedPart reads up to and including a closing quote, over as many lines as it takes.
func (r *Reader) quotedPart(at int) (int, error) {
	for f := r.format; ; at++ {
		if at == len(r.line) {
			if err := r.extendLine(); errors.Is(err, io.EOF) {
				return at, malformed("unterminated CSV quoted field")
			} else if err != nil {
				return at, err
			}
		}
		if r.line[at] == f.escape && at+1 < len(r.line) && (r.line[at+1] == f.quote || r.line[at+1] == f.escape) {
			at++
		} else if r.line[at] == f.quote {
			return at + 1, nil
		}
		r.data = append(r.data, r.line[at])
	}
}
