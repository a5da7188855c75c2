package builtin

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func defineUnicodeFunctions() {
	expr.Define("normalize(text) text", expr.Lift1(func(c *expr.CallSite, s string) ([]byte, error) {
		return normalize(c, norm.NFC, s), nil
	}), expr.NeverFails)
	expr.Define("normalize(text, text) text", expr.Lift2(func(c *expr.CallSite, s, name string) ([]byte, error) {
		form, err := normalFormNamed(name)
		return normalize(c, form, s), err
	}))
	expr.Define("is_normalized(text) bool", expr.Pure1(norm.NFC.IsNormalString), expr.NeverFails)
	expr.Define("is_normalized(text, text) bool", expr.Lift2(func(_ *expr.CallSite, s, name string) (bool, error) {
		form, err := normalFormNamed(name)
		return form.IsNormalString(s), err
	}))
	expr.Define("unistr(text) text", expr.Lift1(unescapeUnicode))
}

// normalize works on a part of the text at a time, since one character can become eighteen.
func normalize(c *expr.CallSite, form norm.Form, s string) []byte {
	const partBytes, stepsPerByte = 16 << 10, 16
	out := c.Buffer()
	for s != "" && len(out) <= expr.MaxVectorBytes {
		end := len(s)
		if end > partBytes {
			start := partBytes
			for !utf8.RuneStart(s[start]) {
				start--
			}
			if boundary := form.FirstBoundaryInString(s[start:]); boundary >= 0 && form.PropertiesString(s[start+boundary:]).BoundaryBefore() {
				end = start + boundary
			}
		}
		out = append(out, form.String(s[:end])...)
		s = s[end:]
		c.Work(stepsPerByte * end)
		c.Scratch(2 * len(out))
	}
	return out
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func normalFormNamed(name string) (norm.Form, error) {
	form, ok := normalForms[strings.ToUpper(name)]
	if !ok {
		return form, sqlerr.New(sqlerr.InvalidParameterValue, "invalid normalization form: %s", name)
	}
	return form, nil
}

var errSurrogatePair = sqlerr.New(sqlerr.SyntaxError, "invalid Unicode surrogate pair")

func unescapeUnicode(c *expr.CallSite, s string) ([]byte, error) {
	text := c.Buffer()
	for {
		plain, rest, found := strings.Cut(s, `\`)
		text = append(text, plain...)
		if !found {
			return text, nil
		}
		r, rest, err := cutUnicodeEscape(rest)
		if err == nil && utf16.IsSurrogate(r) {
			r, rest, err = completeSurrogatePair(r, rest)
		}
		if err != nil {
			return nil, err
		}
		text = utf8.AppendRune(text, r)
		s = rest
	}
}

func completeSurrogatePair(first rune, s string) (r rune, rest string, err error) {
	s, escaped := strings.CutPrefix(s, `\`)
	if !escaped {
		return 0, "", errSurrogatePair
	}
	second, rest, err := cutUnicodeEscape(s)
	r = utf16.DecodeRune(first, second)
	if err == nil && r == unicode.ReplacementChar {
		err = errSurrogatePair
	}
	return r, rest, err
}

// cutUnicodeEscape reads what follows a backslash: another, XXXX, uXXXX, +XXXXXX or UXXXXXXXX.
func cutUnicodeEscape(s string) (r rune, rest string, err error) {
	digits := 4
	switch s[:min(len(s), 1)] {
	case `\`:
		return '\\', s[1:], nil
	case "u":
		s = s[1:]
	case "+":
		s, digits = s[1:], 6
	case "U":
		s, digits = s[1:], 8
	}
	code, err := strconv.ParseUint(s[:min(len(s), digits)], 16, 32)
	switch {
	case err != nil || len(s) < digits:
		return 0, "", sqlerr.New(sqlerr.SyntaxError, "invalid Unicode escape")
	case code == 0 || code > unicode.MaxRune:
		return 0, "", sqlerr.New(sqlerr.InvalidParameterValue, "invalid Unicode code point: %04X", code)
	}
	return rune(code), s[digits:], nil
}
