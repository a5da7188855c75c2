package types

import (
	"bytes"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
)

const spaces = " \t\n\r\v\f"

func appendArrayText(dst []byte, t Type, encoded []byte, zone *time.Location) []byte {
	dst = append(dst, '{')
	for i, d := range Members(t, encoded) {
		if overlong(dst) {
			break
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if d.Null {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		dst = AppendText(dst, *t.Elem, d, zone)
		text := dst[start:]
		if t.Elem.Kind != KindArray && (len(text) == 0 || equalFold(text, "null") || bytes.ContainsAny(text, `{},"\`+spaces)) {
			dst = quoteTail(dst, start, false)
		}
	}
	return append(dst, '}')
}

func appendStructText(dst []byte, t Type, encoded []byte, zone *time.Location) []byte {
	dst = append(dst, '(')
	for i, d := range Members(t, encoded) {
		if overlong(dst) {
			break
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if d.Null {
			continue
		}
		start := len(dst)
		dst = AppendText(dst, t.Fields[i].Type, d, zone)
		if len(dst) == start || bytes.ContainsAny(dst[start:], `(),"\`+spaces) {
			dst = quoteTail(dst, start, true)
		}
	}
	return append(dst, ')')
}

// quoteTail puts dst[start:] in double quotes. A backslash inside is doubled. A quote is doubled too if double
// is set, as in a struct, and otherwise gets a backslash, as in an array.
func quoteTail(dst []byte, start int, double bool) []byte {
	if overlong(dst) {
		return dst
	}
	var buffer [64]byte
	text := append(buffer[:0], dst[start:]...)
	escapes := bytes.Count(text, []byte(`"`)) + bytes.Count(text, []byte(`\`))
	dst = append(slices.Grow(dst, min(escapes, MaxValueBytes-len(dst))+4)[:start], '"')
	for _, c := range text {
		if overlong(dst) {
			break
		}
		if c == '"' && double {
			dst = append(dst, c)
		} else if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

// literal reads the text of an array or struct.
type literal struct {
	what       string
	text, rest []byte
	zone       *time.Location
	zeros      zeroCount
}

func (l *literal) malformed(detail string) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "malformed %s literal: %s", l.what, quoted(l.text)).
		WithDetail("%s", detail)
}

// accept takes c if it comes next after any spaces.
func (l *literal) accept(c byte) bool {
	rest := skipSpace(l.rest)
	if !startsWith(rest, c) {
		return false
	}
	l.rest = rest[1:]
	return true
}

func parseArray(t Type, text []byte, zone *time.Location) ([]byte, error) {
	l := literal{what: "array", text: text, rest: text, zone: zone}
	lengths, err := l.readBounds()
	if err != nil {
		return nil, err
	}
	encoded, err := l.readArray(t)
	if err != nil {
		return nil, err
	}
	if len(skipSpace(l.rest)) > 0 {
		return nil, l.malformed("Junk after closing right brace.")
	}
	if lengths != nil && !slices.Equal(lengths, ArrayLengths(t, encoded)) {
		return nil, l.malformed("Specified array dimensions do not match array contents.")
	}
	return encoded, nil
}

var errLowerBound = sqlerr.Unsupported("an array whose lower bound is not 1")

// readBounds reads a prefix such as "[1:2][1:3]=".
func (l *literal) readBounds() (lengths []int, err error) {
	for l.accept('[') {
		bounds, rest, _ := bytes.Cut(l.rest, []byte("]"))
		if lower, upper, ok := bytes.Cut(bounds, []byte(":")); ok {
			bounds = upper
			if string(lower) != "1" {
				return nil, errLowerBound
			}
		}
		length, width, junk := cutNumber(bounds)
		if width == 0 || len(junk) > 0 {
			return nil, l.malformed(`"[" must introduce explicitly-specified array dimensions.`)
		}
		lengths = append(lengths, int(length))
		l.rest = rest
	}
	if lengths != nil && !l.accept('=') {
		return nil, l.malformed(`Missing "=" after array dimensions.`)
	}
	return lengths, nil
}

func (l *literal) readArray(t Type) ([]byte, error) {
	if !l.accept('{') {
		return nil, l.malformed(`Array value must start with "{" or dimension information.`)
	}
	var values []Datum
	for !l.accept('}') {
		if len(values) > 0 && !l.accept(',') {
			return nil, l.malformed(`Expected "," or "}".`)
		}
		value, err := l.readElement(*t.Elem)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
		if len(values) > MaxArrayLength {
			return nil, ErrArrayTooLong
		}
	}
	return AppendMembers(nil, t, values), nil
}

func (l *literal) readElement(t Type) (Datum, error) {
	l.rest = skipSpace(l.rest)
	if startsWith(l.rest, '{') {
		if t.Kind != KindArray {
			return Datum{}, l.malformed("The value has more dimensions than its type.")
		}
		encoded, err := l.readArray(t)
		return Datum{Bytes: encoded}, err
	}
	text, plain, ok := l.elementText()
	switch {
	case !ok || plain && len(text) == 0:
		return Datum{}, l.malformed("An element is missing or wrongly quoted.")
	case plain && equalFold(text, "null"):
		return Null, nil
	case t.Kind == KindNumeric:
		if err := l.zeros.add(text); err != nil {
			return Datum{}, err
		}
	}
	return ParseText(t, text, l.zone)
}

// elementText reads one element, and reports whether it had no quotes or backslashes.
func (l *literal) elementText() (text []byte, plain, ok bool) {
	inQuotes := l.accept('"')
	escaped := 0 // how much of the text ends in an escape, and so keeps its spaces
	for s := l.rest; len(s) > 0; s = s[1:] {
		switch c := s[0]; {
		case c == '\\' && len(s) > 1:
			s = s[1:]
			text = append(text, s[0])
			escaped = len(text)
		case c == '"' || c == '{' && !inQuotes:
			l.rest = s[1:]
			return text, false, inQuotes
		case (c == ',' || c == '}') && !inQuotes:
			l.rest = s
			return text[:max(escaped, len(bytes.TrimRight(text, spaces)))], escaped == 0, true
		default:
			text = append(text, c)
		}
	}
	return nil, false, false
}

func parseStruct(t Type, text []byte, zone *time.Location) ([]byte, error) {
	l := literal{what: "record", text: text, rest: text, zone: zone}
	if !l.accept('(') {
		return nil, l.malformed("Missing left parenthesis.")
	}
	values := make([]Datum, len(t.Fields))
	for i, field := range t.Fields {
		if i > 0 && !l.accept(',') {
			return nil, l.malformed("Too few columns.")
		}
		var err error
		values[i], err = l.readField(field.Type)
		if err != nil {
			return nil, err
		}
	}
	if !l.accept(')') {
		return nil, l.malformed("Too many columns.")
	}
	if len(skipSpace(l.rest)) > 0 {
		return nil, l.malformed("Junk after right parenthesis.")
	}
	return AppendMembers(nil, t, values), nil
}

func (l *literal) readField(t Type) (Datum, error) {
	var text []byte
	inQuotes := false
	for s := l.rest; len(s) > 0; s = s[1:] {
		switch c := s[0]; {
		case c == '\\' && len(s) > 1 || c == '"' && inQuotes && startsWith(s[1:], '"'):
			s = s[1:]
			text = append(text, s[0])
		case c == '"':
			inQuotes = !inQuotes
		case inQuotes || c != ',' && c != ')':
			text = append(text, c)
		case len(s) == len(l.rest):
			return Null, nil
		default:
			l.rest = s
			return ParseText(t, text, l.zone)
		}
	}
	return Datum{}, l.malformed("Unexpected end of input.")
}
