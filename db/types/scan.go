package types

import (
	"bytes"

	"github.com/freshet-db/freshet/db/sqlerr"
)

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isSpace(c byte) bool  { return c == ' ' || c-'\t' <= '\r'-'\t' }

func skipSpace(s []byte) []byte {
	for len(s) > 0 && isSpace(s[0]) {
		s = s[1:]
	}
	return s
}

func trimSpace(s []byte) []byte {
	for len(s) > 0 && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return skipSpace(s)
}

func cutSign(s []byte) (rest []byte, negative bool) {
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

// takeDigits appends the digits that start s. One underscore may stand between two of them.
func takeDigits(dst, s []byte) (digits, rest []byte) {
	for i, c := range s {
		switch {
		case isDigit(c):
			dst = append(dst, c)
		case c != '_' || i == 0 || i+1 == len(s) || !isDigit(s[i+1]):
			return dst, s[i:]
		}
	}
	return dst, nil
}

func equalFold(s []byte, word string) bool {
	return len(s) == len(word) && bytes.EqualFold(s, []byte(word))
}

// quoted returns input for an error message: valid UTF-8 without NUL, of bounded length.
func quoted(text []byte) string {
	const limit = 256
	ellipsis := ""
	if len(text) > limit {
		text, ellipsis = text[:limit], "..."
	}
	clean := bytes.ReplaceAll(bytes.ToValidUTF8(text, []byte("?")), []byte{0}, []byte("?"))
	return `"` + string(clean) + ellipsis + `"`
}

func invalidText(t Type, text []byte) *sqlerr.Error {
	t.Modifier = 0
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type %s: %s", t, quoted(text))
}
