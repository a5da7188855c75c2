package copyformat

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// Control characters, and the letters that stand for them after a backslash.
const (
	controls = "\b\f\n\r\t\v"
	letters  = "bfnrtv"
)

// AppendHeader appends what comes before the rows, if anything.
func (f *Format) AppendHeader(dst []byte) []byte {
	if f.Kind == Binary {
		return append(append(dst, signature...), 0, 0, 0, 0, 0, 0, 0, 0)
	}
	if !f.header {
		return dst
	}
	names := make([][]byte, len(f.columns))
	for i, name := range f.columns {
		names[i] = []byte(name)
	}
	unforced := *f
	unforced.forceQuote = make([]bool, len(names))
	return unforced.AppendRow(dst, names)
}

// AppendTrailer appends what comes after the rows, if anything.
func (f *Format) AppendTrailer(dst []byte) []byte {
	if f.Kind == Binary {
		return append(dst, 0xff, 0xff)
	}
	return dst
}

// AppendRow appends a row. A nil field is NULL.
func (f *Format) AppendRow(dst []byte, fields [][]byte) []byte {
	if f.Kind == Binary {
		return appendBinaryRow(dst, fields)
	}
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, f.delimiter)
		}
		switch {
		case field == nil:
			dst = append(dst, f.null...)
		case f.Kind == Text:
			dst = f.appendEscaped(dst, field)
		case f.forceQuote[i] || f.needsQuotes(field):
			dst = f.appendQuoted(dst, field)
		default:
			dst = append(dst, field...)
		}
	}
	return append(dst, '\n')
}

func appendBinaryRow(dst []byte, fields [][]byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(fields)))
	for _, field := range fields {
		length := int32(len(field))
		if field == nil {
			length = -1
		}
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(length)), field...)
	}
	return dst
}

func (f *Format) appendEscaped(dst, field []byte) []byte {
	for _, b := range field {
		switch {
		case b < ' ' && strings.IndexByte(controls, b) >= 0:
			dst = append(dst, '\\', letters[strings.IndexByte(controls, b)])
		case b == '\\' || b == f.delimiter:
			dst = append(dst, '\\', b)
		default:
			dst = append(dst, b)
		}
	}
	return dst
}

func (f *Format) needsQuotes(field []byte) bool {
	return string(field) == f.null || len(f.columns) == 1 && string(field) == endMarker ||
		bytes.IndexByte(field, f.delimiter) >= 0 || bytes.IndexByte(field, f.quote) >= 0 || bytes.ContainsAny(field, "\r\n")
}

func (f *Format) appendQuoted(dst, field []byte) []byte {
	dst = append(dst, f.quote)
	for _, b := range field {
		if b == f.quote || b == f.escape {
			dst = append(dst, f.escape)
		}
		dst = append(dst, b)
	}
	return append(dst, f.quote)
}
