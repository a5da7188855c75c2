package copyformat

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// take appends the next n bytes of input to the row's data, and returns them.
func (r *Reader) take(n int) ([]byte, error) {
	start := len(r.data)
	if n > maxRowBytes-start {
		return nil, errRowTooLong
	}
	r.data = slices.Grow(r.data, n)[:start+n]
	_, err := io.ReadFull(r.in, r.data[start:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = malformed("unexpected EOF in COPY data")
	}
	return r.data[start : start+n : start+n], err
}

func (r *Reader) readBinaryHeader() error {
	header, err := r.take(len(signature) + 8)
	switch {
	case err != nil:
		return err
	case string(header[:len(signature)]) != signature:
		return malformed("COPY file signature not recognized")
	case binary.BigEndian.Uint16(header[len(signature):]) != 0:
		return malformed("unrecognized critical flags in COPY file header")
	}
	_, err = r.take(int(binary.BigEndian.Uint32(header[len(signature)+4:])))
	return err
}

func (r *Reader) readBinaryRow() error {
	if _, err := r.in.Peek(1); err != nil {
		return err
	}
	word, err := r.take(2)
	if err != nil {
		return err
	}
	count := int(int16(binary.BigEndian.Uint16(word)))
	if count == -1 {
		if _, err := r.in.Peek(1); err != nil {
			return err
		}
		return malformed("received copy data after EOF marker")
	}
	if count != len(r.format.columns) {
		return malformed("row field count is %d, expected %d", count, len(r.format.columns))
	}
	for range count {
		field, err := r.readBinaryField()
		if err != nil {
			return err
		}
		r.fields = append(r.fields, field)
	}
	return nil
}

func (r *Reader) readBinaryField() ([]byte, error) {
	word, err := r.take(4)
	if err != nil {
		return nil, err
	}
	switch length := int(int32(binary.BigEndian.Uint32(word))); {
	case length == -1:
		return nil, nil
	case length < 0:
		return nil, malformed("invalid field size")
	default:
		return r.take(length)
	}
}
