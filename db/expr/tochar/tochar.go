// Package tochar implements PostgreSQL's formatting templates, such as 'FM999.00' and 'YYYY-MM-DD',
// for to_char, to_number, to_date and to_timestamp. It follows the C locale.
//
// A template is compiled once, to a NumberFormat or a TimeFormat, which never changes afterwards and
// both writes and reads values. Bad templates and bad input give a *sqlerr.Error.
package tochar

import (
	"strings"
	"unicode/utf8"
)

// What the formats of numbers and of times share: keywords, literal text and letter case.

// cutKeyword removes a keyword from the start of s, where it may be in upper or in lower case.
func cutKeyword(s, upper string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(s, upper)
	if ok {
		return rest, true
	}
	return strings.CutPrefix(s, strings.ToLower(upper))
}

// cutFormatLiteral reads a quoted run, an escaped quote or one character.
func cutFormatLiteral(s string) (text, rest string, quoted bool) {
	if s[0] != '"' {
		if strings.HasPrefix(s, `\"`) {
			s = s[1:]
		}
		_, size := utf8.DecodeRuneInString(s)
		return s[:size], s[size:], false
	}
	var run []byte
	for s = s[1:]; s != "" && s[0] != '"'; s = s[1:] {
		if s[0] == '\\' && len(s) > 1 {
			s = s[1:]
		}
		run = append(run, s[0])
	}
	return string(run), strings.TrimPrefix(s, `"`), true
}

// appendOrdinalSuffix appends "st", "nd", "rd" or "th" in the case of the keyword, unless that is empty.
func appendOrdinalSuffix(dst []byte, n int64, keyword string) []byte {
	if keyword == "" {
		return dst
	}
	suffix := "th"
	n = max(n, -n) % 100
	if n%10 <= 3 && n/10 != 1 {
		suffix = [...]string{"th", "st", "nd", "rd"}[n%10]
	}
	return appendInCaseOf(dst, suffix, keyword)
}

// appendInCaseOf appends a word in lower or upper case if the keyword is so written, and else as it is.
func appendInCaseOf(dst []byte, word, keyword string) []byte {
	for _, c := range []byte(word) {
		switch {
		case c|0x20 < 'a' || c|0x20 > 'z': // not a letter
		case keyword[0] >= 'a': // as in "month"
			c |= 0x20
		case keyword[1] < 'a': // as in "MONTH", but not "Month"
			c &^= 0x20
		}
		dst = append(dst, c)
	}
	return dst
}
