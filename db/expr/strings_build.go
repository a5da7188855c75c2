package expr

// The functions that build strings longer than their arguments, and so must mind the size limit.

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	defineFor(stringNames, "||(T, T) T", fn2(func(c *call, a, b []byte) ([]byte, error) { return append(append(c.buffer(), a...), b...), nil }), total)
	define("||(text, anynonarray) text", fn2(joinAsText), total)
	define("||(anynonarray, text) text", fn2(joinAsText), total)
	defineAlias("textcat", "||")
	define("concat(any...) text", datums(func(c *call, args []types.Datum) ([]byte, error) { return joinOutputs(c, args, 0, nil) }), total, seesNulls)
	define("concat_ws(text, any...) text", datums(joinWithSeparator), total, seesNulls)
	define("format(text) text", datums(formatString), seesNulls)
	define("format(text, any...) text", datums(formatString), seesNulls)

	define("repeat(text, int4) text", fn2(repeatString))
	definePad("lpad", true)
	definePad("rpad", false)
	define("replace(text, text, text) text", fn3(replaceString))
	define("translate(text, text, text) text", fn3(translateString), total)

	define("quote_ident(text) text", pure1(types.QuoteIdentifier), total)
	defineFor([]string{"text", "any"}, "quote_literal(T) text", fn1(quoteValue), total)
	defineFor([]string{"text", "any"}, "quote_nullable(T) text", fn1(quoteValue), total, seesNulls)
}

func joinAsText(c *call, a, b types.Datum) ([]byte, error) {
	return appendAsText(c, appendAsText(c, c.buffer(), c.argType(0), a), c.argType(1), b), nil
}

func joinWithSeparator(c *call, args []types.Datum) ([]byte, error) {
	if args[0].Null {
		return nil, errNull
	}
	return joinOutputs(c, args, 1, args[0].Bytes)
}

// joinOutputs joins the output forms of the arguments from the first on, skipping NULLs.
func joinOutputs(c *call, args []types.Datum, first int, separator []byte) ([]byte, error) {
	out := c.buffer()
	var between []byte
	for i := first; i < len(args); i++ {
		if args[i].Null {
			continue
		}
		out, between = types.AppendText(append(out, between...), c.argType(i), args[i], c.ctx.Zone), separator
		if err := c.reserve(int64(len(out))); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func repeatString(c *call, s string, count int64) ([]byte, error) {
	size := int64(len(s)) * max(count, 0)
	if err := c.reserve(size); err != nil {
		return nil, err
	}
	return appendCycled(c.buffer(), s, int(size)), nil
}

// appendCycled appends size bytes of s repeated, doubling what it has written.
func appendCycled(dst []byte, s string, size int) []byte {
	start := len(dst)
	dst = append(slices.Grow(dst, size), s[:min(len(s), size)]...)
	for written := len(dst) - start; written < size; written = len(dst) - start {
		dst = append(dst, dst[start:start+min(written, size-written)]...)
	}
	return dst
}

func definePad(name string, before bool) {
	define(name+"(text, int4) text", fn2(func(c *call, s string, length int64) ([]byte, error) {
		return appendPadded(c, c.buffer(), characters.before(s, length), length, " ", before)
	}))
	define(name+"(text, int4, text) text", fn3(func(c *call, s string, length int64, fill string) ([]byte, error) {
		return appendPadded(c, c.buffer(), characters.before(s, length), length, fill, before)
	}))
}

// appendPadded appends s, filled out on one side to at least length characters.
func appendPadded(c *call, dst []byte, s string, length int64, fill string, before bool) ([]byte, error) {
	missing, cycle := length-characters.count(s), characters.count(fill)
	if missing <= 0 || cycle == 0 {
		return append(dst, s...), c.reserve(int64(len(dst) + len(s)))
	}
	size := missing/cycle*int64(len(fill)) + int64(byteOffset(fill, missing%cycle))
	if err := c.reserve(size + int64(len(dst)+len(s))); err != nil {
		return nil, err
	}
	if before {
		return append(appendCycled(dst, fill, int(size)), s...), nil
	}
	return appendCycled(append(dst, s...), fill, int(size)), nil
}

func replaceString(c *call, s, old, replacement string) ([]byte, error) {
	out := c.buffer()
	if old == "" {
		return append(out, s...), nil
	}
	if growth := int64(len(replacement) - len(old)); growth > 0 {
		if err := c.reserve(int64(len(s)) + growth*int64(strings.Count(s, old))); err != nil {
			return nil, err
		}
	}
	for {
		before, rest, found := strings.Cut(s, old)
		out = append(out, before...)
		if !found {
			return out, nil
		}
		out, s = append(out, replacement...), rest
	}
}

// translation maps characters to others, or to -1 to drop them.
type translation map[rune]rune

func newTranslation(from, to string) (translation, error) {
	table, targets := translation{}, []rune(to)
	for i, r := range []rune(from) {
		if _, seen := table[r]; !seen && i < len(targets) {
			table[r] = targets[i]
		} else if !seen {
			table[r] = -1
		}
	}
	return table, nil
}

func translateString(c *call, s, from, to string) ([]byte, error) {
	table, err := preparedWith(c, from, to, newTranslation)
	out := c.buffer()
	for _, r := range s {
		if target, ok := table[r]; ok {
			r = target
		}
		if r >= 0 {
			out = utf8.AppendRune(out, r)
		}
	}
	return out, err
}

func quoteValue(c *call, d types.Datum) (string, error) {
	if d.Null {
		return "NULL", nil
	}
	return QuoteLiteral(asString(appendAsText(c, nil, c.argType(0), d))), nil
}

// formatter reads format()'s template, whose specifiers are %[position$][-][width]type.
type formatter struct {
	c    *call
	rest string
	args []types.Datum
	// last is the argument used last.
	last int
}

func formatString(c *call, args []types.Datum) (out []byte, err error) {
	if args[0].Null {
		return nil, errNull
	}
	f := formatter{c: c, rest: asString(args[0].Bytes), args: args}
	for out = c.buffer(); err == nil; {
		literal, rest, found := strings.Cut(f.rest, "%")
		out, f.rest = append(out, literal...), rest
		if !found {
			break
		}
		if f.skip("%") {
			out = append(out, '%')
		} else {
			out, err = f.appendSpecifier(out)
		}
	}
	return out, err
}

func (f *formatter) skip(prefix string) (found bool) {
	f.rest, found = strings.CutPrefix(f.rest, prefix)
	return found
}

// number reads digits that the suffix follows. It saturates, and is -1 if there are none.
func (f *formatter) number(suffix string) int64 {
	digits := f.rest[:len(f.rest)-len(strings.TrimLeft(f.rest, "0123456789"))]
	if digits == "" || !strings.HasPrefix(f.rest[len(digits):], suffix) {
		return -1
	}
	f.rest = f.rest[len(digits)+len(suffix):]
	n, _ := strconv.ParseInt(digits, 10, 32)
	return n
}

// argument returns the output form of the argument at a position, or of the next one for -1.
func (f *formatter) argument(position int64) (text string, null bool, err error) {
	f.last++
	if position >= 0 {
		f.last = int(position)
	}
	switch {
	case position == 0:
		return "", false, sqlerr.New(sqlerr.InvalidParameterValue, "format specifies argument 0, but arguments are numbered from 1")
	case f.last >= len(f.args):
		return "", false, sqlerr.New(sqlerr.InvalidParameterValue, "too few arguments for format()")
	case f.args[f.last].Null:
		return "", true, nil
	}
	return asString(types.AppendText(nil, f.c.argType(f.last), f.args[f.last], f.c.ctx.Zone)), false, nil
}

func (f *formatter) width() (int64, error) {
	if !f.skip("*") {
		return max(f.number(""), 0), nil
	}
	text, null, err := f.argument(f.number("$"))
	if null || err != nil {
		return 0, err
	}
	width, err := types.ParseText(types.Int32, []byte(text), f.c.ctx.Zone)
	return width.Int, err
}

func (f *formatter) appendSpecifier(dst []byte) ([]byte, error) {
	position, alignLeft := f.number("$"), false
	for f.skip("-") {
		alignLeft = true
	}
	width, err := f.width()
	if err != nil {
		return nil, err
	}
	const hint = `For a single "%%" use "%%%%".`
	kind := characters.before(f.rest, 1)
	if kind == "" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "unterminated format() type specifier").WithHint(hint)
	} else if !f.skip("s") && !f.skip("I") && !f.skip("L") {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized format() type specifier %q", kind).WithHint(hint)
	}
	text, null, err := f.argument(position)
	switch {
	case err != nil:
		return nil, err
	case kind == "I" && null:
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	case kind == "I":
		text = types.QuoteIdentifier(text)
	case kind == "L" && null:
		text = "NULL"
	case kind == "L":
		text = QuoteLiteral(text)
	}
	return appendPadded(f.c, dst, text, max(width, -width), " ", !alignLeft && width > 0)
}
