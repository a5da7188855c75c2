package types

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// ParseJSON appends the value of a JSON text.
func ParseJSON(dst, text []byte) (JSON, error) {
	p := jsonParser{in: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))}
	p.out = slices.Grow(dst, len(text)+jsonHeaderBytes)
	err := p.readValue(0)
	if err == nil && len(bytes.TrimLeft(text[p.in.InputOffset():], " \t\r\n")) > 0 {
		err = errors.New("expected end of input")
	}
	if err == nil {
		return p.out, JSON(p.out[len(dst):]).CheckLimits()
	}
	if _, worded := errors.AsType[*sqlerr.Error](err); worded {
		return nil, err
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return nil, invalidText(Json, text).WithDetail("The input is not JSON: %v.", err)
}

type jsonParser struct {
	in  *jsontext.Decoder
	out []byte
	// unquoted is scratch space for one string.
	unquoted []byte
	zeros    zeroCount
}

func (p *jsonParser) readValue(depth int) error {
	switch p.in.PeekKind() {
	case '[':
		return p.readContainer(JSONArray, ']', depth)
	case '{':
		return p.readContainer(JSONObject, '}', depth)
	case '"':
		p.out = append(p.out, byte(JSONString))
		return p.readString()
	}
	token, err := p.in.ReadValue()
	if err != nil {
		return err
	}
	switch token[0] {
	case 'n':
		p.out = append(p.out, byte(JSONNull))
	case 'f':
		p.out = append(p.out, byte(JSONFalse))
	case 't':
		p.out = append(p.out, byte(JSONTrue))
	default:
		if err := p.zeros.add(token); err != nil {
			return err
		}
		var d Decimal
		d, err = ParseDecimal(token)
		p.out = AppendJSONNumber(p.out, d)
	}
	return err
}

func (p *jsonParser) readString() error {
	token, err := p.in.ReadValue()
	if err != nil {
		return err
	}
	p.unquoted, err = jsontext.AppendUnquote(p.unquoted[:0], token)
	if err != nil {
		return err
	}
	if bytes.IndexByte(p.unquoted, 0) >= 0 {
		return sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence").
			WithDetail(`\u0000 cannot be converted to text.`)
	}
	p.out = appendBytes(p.out, p.unquoted)
	return nil
}

func (p *jsonParser) readContainer(kind JSONKind, end jsontext.Kind, depth int) error {
	if depth == MaxJSONDepth {
		return errJSONDepth
	}
	if _, err := p.in.ReadToken(); err != nil {
		return err
	}
	start := len(p.out)
	count := 0
	p.out = beginJSONContainer(p.out, kind)
	for ; p.in.PeekKind() != end; count++ {
		if kind == JSONObject {
			if err := p.readString(); err != nil {
				return err
			}
		}
		if err := p.readValue(depth + 1); err != nil {
			return err
		}
		if len(p.out)-start > maxJSONBytes {
			return JSON(p.out[start:]).CheckLimits()
		}
	}
	endJSONContainer(p.out[start:], count)
	if kind == JSONObject && count > 1 {
		p.unquoted = append(p.unquoted[:0], p.out[start:]...)
		var buffer [16]JSONItem
		p.out = AppendJSONContainer(p.out[:start], kind, JSON(p.unquoted).AppendItems(buffer[:0]))
	}
	_, err := p.in.ReadToken()
	return err
}

// AppendItems appends what Items yields.
func (j JSON) AppendItems(items []JSONItem) []JSONItem {
	for key, value := range j.Items() {
		items = append(items, JSONItem{key, value})
	}
	return items
}

// AppendText appends the text form.
func (j JSON) AppendText(dst []byte) []byte { return j.appendText(dst, -1) }

// AppendPretty appends the text form with one item a line.
func (j JSON) AppendPretty(dst []byte) []byte { return j.appendText(dst, 0) }

// appendText keeps to one line if the depth is negative.
func (j JSON) appendText(dst []byte, depth int) []byte {
	brackets := "[]"
	switch j.Kind() {
	case JSONNull:
		return append(dst, "null"...)
	case JSONFalse, JSONTrue:
		return strconv.AppendBool(dst, j.Kind() == JSONTrue)
	case JSONString:
		return appendJSONQuoted(dst, j.Text())
	case JSONNumber:
		return j.Number().Append(dst)
	case JSONObject:
		brackets = "{}"
	}
	separator := ""
	inner := depth
	if depth >= 0 {
		inner++
	}
	dst = append(dst, brackets[0])
	for key, value := range j.Items() {
		if overlong(dst) {
			return dst
		}
		dst = appendIndent(append(dst, separator...), inner)
		if j.Kind() == JSONObject {
			dst = append(appendJSONQuoted(dst, key), ": "...)
		}
		dst = value.appendText(dst, inner)
		separator = ","
		if depth < 0 {
			separator = ", "
		}
	}
	return append(appendIndent(dst, depth), brackets[1])
}

func appendIndent(dst []byte, depth int) []byte {
	if depth >= 0 {
		dst = append(dst, '\n')
	}
	for range depth {
		dst = append(dst, "    "...)
	}
	return dst
}

func appendJSONQuoted(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, quotablePrefix(text)) // it fails only on invalid UTF-8, which it replaces
	return dst
}

// ToJSON appends a value or NULL as to_jsonb converts it. The caller checks the limits.
func ToJSON(dst []byte, t Type, d Datum, zone *time.Location) JSON {
	var buffer [48]byte
	switch {
	case d.Null:
		return append(dst, byte(JSONNull))
	case t.Kind == KindJsonb:
		return append(dst, d.Bytes...)
	case t.Kind == KindText || t.Kind == KindUnknown:
		return AppendJSONString(dst, d.Bytes)
	case t.Kind == KindBool:
		return append(dst, byte(JSONFalse)+byte(d.Int))
	case t.Kind == KindDate || t.Kind == KindTimestamp || t.Kind == KindTimestamptz:
		return AppendJSONString(dst, appendDatetime(buffer[:0], t.Kind, d.Int, zone, true))
	case t.Kind == KindArray || t.Kind == KindStruct:
		return membersToJSON(dst, t, d.Bytes, zone)
	}
	text := AppendText(buffer[:0], t, d, zone)
	if t.Kind >= KindInt16 && t.Kind <= KindNumeric && t.Alias == 0 {
		if number, err := ParseDecimal(text); err == nil && number.IsFinite() {
			return AppendJSONNumber(dst, number)
		}
	}
	return AppendJSONString(dst, text)
}

func membersToJSON(dst []byte, t Type, encoded []byte, zone *time.Location) JSON {
	kind := JSONArray
	items := make([]JSONItem, MemberCount(encoded))
	for i, d := range Members(t, encoded) {
		items[i].Value = ToJSON(nil, *t.member(i), d, zone)
	}
	if t.Kind == KindStruct {
		kind = JSONObject
		for i, field := range t.Fields {
			items[i].Key = []byte(field.Name)
			if field.Name == "" {
				items[i].Key = strconv.AppendInt([]byte("f"), int64(i+1), 10)
			}
		}
	}
	return AppendJSONContainer(dst, kind, items)
}
