package builtin

// Functions of text, and their forms for bytea. Positions count from 1, in characters for text.

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var (
	stringNames = []string{"text", "bytea"}

	errNegativeLength = sqlerr.New(sqlerr.SubstringError, "negative substring length not allowed")
)

func defineStrings() {
	defineFor(stringNames, "length(T) int4", func(c *expr.CallSite) { unitsOf(c).countEach(c) }, expr.NeverFails)
	defineNames([]string{"char_length", "character_length"}, "(text) int4", characters.countEach, expr.NeverFails)
	defineFor([]string{"text", "bpchar", "bytea"}, "octet_length(T) int4", octets.countEach, expr.NeverFails)
	defineFor(stringNames, "bit_length(T) int4", expr.Lift1(func(c *expr.CallSite, s string) (int64, error) {
		return checkedInteger(c, 8*int64(len(s)), true)
	}))

	for _, name := range []string{"substr", "substring"} {
		defineFor(stringNames, name+"(T, int4) T", expr.Lift2(func(c *expr.CallSite, s string, from int64) (string, error) {
			return unitsOf(c).after(s, from-1), nil
		}), expr.NeverFails)
		defineFor(stringNames, name+"(T, int4, int4) T", expr.Lift3(substring))
		expr.DefineSafeWhen(name, hasSafeLength)
	}
	defineFor(stringNames, "overlay(T, T, int4, int4) T", expr.Lift4(overlay))
	defineFor(stringNames, "overlay(T, T, int4) T", expr.Lift3(func(c *expr.CallSite, s, with string, from int64) ([]byte, error) {
		return overlay(c, s, with, from, unitsOf(c).count(with))
	}))
	expr.Define("left(text, int4) text", expr.Pure2(leftOf), expr.NeverFails)
	expr.Define("right(text, int4) text", expr.Pure2(rightOf), expr.NeverFails)
	expr.Define("split_part(text, text, int4) text", expr.Lift3(splitPart))
	expr.DefineSafeWhen("split_part", func(e *expr.Expr) bool { return e.Args[2].Op == expr.OpConst && e.Args[2].Value.Int != 0 })

	defineFor(stringNames, "position(T, T) int4", expr.Lift2(positionOf), expr.NeverFails)
	expr.Define("strpos(text, text) int4", expr.Lift2(positionOf), expr.NeverFails)
	defineNames([]string{"starts_with", "^@"}, "(text, text) bool", expr.Pure2(strings.HasPrefix), expr.NeverFails)

	defineTrim("btrim", true, true)
	defineTrim("ltrim", true, false)
	defineTrim("rtrim", false, true)
	expr.DefineAlias("trim", "btrim")

	expr.Define("lower(text) text", expr.Lift1(func(c *expr.CallSite, s string) ([]byte, error) {
		return appendLower(c.Buffer(), s), nil
	}), expr.NeverFails)
	expr.Define("upper(text) text", expr.Lift1(func(c *expr.CallSite, s string) ([]byte, error) {
		return appendUpper(c.Buffer(), s), nil
	}), expr.NeverFails)
	expr.Define("initcap(text) text", expr.Lift1(capitalizeWords), expr.NeverFails)
	defineFor(stringNames, "reverse(T) T", expr.Lift1(reverseString), expr.NeverFails)
	expr.Define("ascii(text) int4", expr.Pure1(firstCodePoint), expr.NeverFails)
	expr.Define("chr(int4) text", expr.Lift1(characterOf))
}

// units says whether a string is measured in characters or in bytes.
type units bool

const (
	characters units = false
	octets     units = true
)

// unitsOf returns the units of the call's first argument.
func unitsOf(c *expr.CallSite) units { return c.Args[0].Type.Kind == types.KindBytea }

func (u units) count(s string) int64 {
	if u == octets {
		return int64(len(s))
	}
	return int64(utf8.RuneCountInString(s))
}

// countEach is the kernel of count. Where each byte of its argument is a unit, the vector's offsets give the lengths.
func (u units) countEach(c *expr.CallSite) {
	arg := c.Args[0]
	if arg.Len() != c.Rows || u == characters && !isASCII(arg.Data[arg.Offsets[0]:arg.Offsets[c.Rows]]) {
		expr.Pure1(u.count)(c)
		return
	}
	lengths := slices.Grow(c.Out.Ints, c.Rows)[:c.Rows]
	for i := range lengths {
		lengths[i] = int64(arg.Offsets[i+1] - arg.Offsets[i])
	}
	c.Out.Ints = lengths
}

func isASCII(text []byte) bool {
	const highBits = 0x8080808080808080
	var seen uint64
	for ; len(text) >= 16; text = text[16:] {
		seen |= binary.LittleEndian.Uint64(text) | binary.LittleEndian.Uint64(text[8:])
	}
	for _, b := range text {
		seen |= uint64(b)
	}
	return seen&highBits == 0
}

// offset returns the byte offset after n units, kept within s.
func (u units) offset(s string, n int64) int {
	if u == octets {
		return int(min(max(n, 0), int64(len(s))))
	}
	return byteOffset(s, n)
}

// byteOffset returns the offset of a character, counted from 0, or the length of a shorter text.
func byteOffset(s string, characters int64) int {
	if characters >= int64(len(s)) {
		return len(s)
	}
	for offset := range s {
		if characters <= 0 {
			return offset
		}
		characters--
	}
	return len(s)
}

func (u units) before(s string, n int64) string { return s[:u.offset(s, n)] }
func (u units) after(s string, n int64) string  { return s[u.offset(s, n):] }

// firstSize and lastSize return the bytes of a unit at one end of a string that is not empty.
func (u units) firstSize(s string) int { return u.offset(s, 1) }

func (u units) lastSize(s string) int {
	if u == octets {
		return 1
	}
	_, size := utf8.DecodeLastRuneInString(s)
	return size
}

func hasSafeLength(e *expr.Expr) bool {
	return len(e.Args) == 3 && e.Args[2].Type.IsInteger() && e.Args[2].Op == expr.OpConst && e.Args[2].Value.Int >= 0
}

func substring(c *expr.CallSite, s string, from, length int64) (string, error) {
	if length < 0 {
		return "", errNegativeLength
	}
	u := unitsOf(c)
	return u.before(u.after(s, from-1), length+min(from-1, 0)), nil
}

func overlay(c *expr.CallSite, s, with string, from, length int64) ([]byte, error) {
	if from <= 0 {
		return nil, errNegativeLength
	}
	if wrapInteger(from+length, 32) != from+length {
		return nil, integerOutOfRange(types.Int32)
	}
	u := unitsOf(c)
	out := append(c.Buffer(), u.before(s, from-1)...)
	out = append(out, with...)
	return append(out, u.after(s, from+length-1)...), nil
}

func leftOf(s string, n int64) string {
	if n < 0 {
		n += characters.count(s)
	}
	return characters.before(s, n)
}

func rightOf(s string, n int64) string {
	if n < 0 {
		return characters.after(s, -n)
	}
	return characters.after(s, characters.count(s)-n)
}

func splitPart(_ *expr.CallSite, s, delimiter string, n int64) (string, error) {
	switch {
	case n == 0:
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "field position must not be zero")
	case delimiter == "" && (n == 1 || n == -1):
		return s, nil
	case delimiter == "":
		return "", nil
	case n < 0:
		n += int64(strings.Count(s, delimiter)) + 2
	}
	for ; n > 0; n-- {
		field, rest, more := strings.Cut(s, delimiter)
		if n == 1 {
			return field, nil
		}
		if !more {
			break
		}
		s = rest
	}
	return "", nil
}

func positionOf(c *expr.CallSite, s, part string) (int64, error) {
	i := strings.Index(s, part)
	if i < 0 {
		return 0, nil
	}
	return unitsOf(c).count(s[:i]) + 1, nil
}

func defineTrim(name string, start, end bool) {
	trim := func(c *expr.CallSite, s, set string) (string, error) {
		u := unitsOf(c)
		for start && s != "" && strings.Contains(set, s[:u.firstSize(s)]) {
			s = s[u.firstSize(s):]
			c.Work(len(set))
		}
		for end && s != "" && strings.Contains(set, s[len(s)-u.lastSize(s):]) {
			s = s[:len(s)-u.lastSize(s)]
			c.Work(len(set))
		}
		return s, nil
	}
	defineFor(stringNames, name+"(T, T) T", expr.Lift2(trim), expr.NeverFails)
	expr.Define(name+"(text) text", expr.Lift1(func(c *expr.CallSite, s string) (string, error) {
		return trim(c, s, " ")
	}), expr.NeverFails)
}

// appendLower appends s in lower case.
func appendLower(dst []byte, s string) []byte { return appendRecased(dst, s, 'A', unicode.ToLower) }

// appendUpper appends s in upper case.
func appendUpper(dst []byte, s string) []byte { return appendRecased(dst, s, 'a', unicode.ToUpper) }

// appendRecased appends s with the 26 letters from firstLetter on changed to the other case. From the first
// character that is not ASCII, it uses mapping.
func appendRecased(dst []byte, s string, firstLetter byte, mapping func(rune) rune) []byte {
	start := len(dst)
	dst = append(dst, s...)
	for i, b := range dst[start:] {
		if b >= utf8.RuneSelf {
			return appendMapped(dst[:start+i], s[i:], mapping)
		}
		dst[start+i] = b ^ byte(types.Bit(b-firstLetter < 26))<<5 // the cases of a letter differ in bit 5
	}
	return dst
}

func appendMapped(dst []byte, s string, mapping func(rune) rune) []byte {
	for _, r := range s {
		dst = utf8.AppendRune(dst, mapping(r))
	}
	return dst
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func capitalizeWords(c *expr.CallSite, s string) ([]byte, error) {
	inWord := false
	return appendMapped(c.Buffer(), s, func(r rune) rune {
		continues := inWord
		inWord = isAlphanumeric(r)
		if continues {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}), nil
}

func reverseString(c *expr.CallSite, s string) ([]byte, error) {
	out := slices.Grow(c.Buffer(), len(s))
	u := unitsOf(c)
	for s != "" {
		start := len(s) - u.lastSize(s)
		out = append(out, s[start:]...)
		s = s[:start]
	}
	return out, nil
}

func firstCodePoint(s string) int64 {
	for _, r := range s {
		return int64(r)
	}
	return 0
}

func characterOf(c *expr.CallSite, code int64) ([]byte, error) {
	switch {
	case code < 0:
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "character number must be positive")
	case code == 0:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "null character not permitted")
	case !utf8.ValidRune(rune(code)):
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "requested character not valid for encoding: %d", code)
	}
	return utf8.AppendRune(c.Buffer(), rune(code)), nil
}
