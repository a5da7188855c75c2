package builtin

// The functions that build strings longer than their arguments, and so must mind the size limit.

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/textsize"
)

func defineStringBuilders() {
	defineFor(stringNames, "||(T, T) T", expr.Lift2(func(c *expr.CallSite, a, b []byte) ([]byte, error) {
		return append(append(c.Buffer(), a...), b...), nil
	}), expr.NeverFails)
	expr.Define("||(text, anynonarray) text", expr.Lift2(joinAsText), expr.NeverFails)
	expr.Define("||(anynonarray, text) text", expr.Lift2(joinAsText), expr.NeverFails)
	expr.DefineAlias("textcat", "||")
	expr.Define("concat(any...) text", expr.LiftDatums(func(c *expr.CallSite, args []types.Datum) ([]byte, error) {
		return joinOutputs(c, args, 0, nil)
	}), expr.NeverFails, expr.SeesNulls)
	expr.Define("concat_ws(text, any...) text", expr.LiftDatums(joinWithSeparator), expr.NeverFails, expr.SeesNulls)
	expr.Define("format(text) text", expr.LiftDatums(formatString), expr.SeesNulls)
	expr.Define("format(text, any...) text", expr.LiftDatums(formatString), expr.SeesNulls)

	expr.Define("repeat(text, int4) text", expr.Lift2(repeatString))
	definePad("lpad", true)
	definePad("rpad", false)
	expr.Define("replace(text, text, text) text", expr.Lift3(replaceString))
	expr.Define("translate(text, text, text) text", expr.Lift3(translateString), expr.NeverFails)

	expr.Define("quote_ident(text) text", expr.Pure1(types.QuoteIdentifier), expr.NeverFails)
	defineFor([]string{"text", "any"}, "quote_literal(T) text", expr.Lift1(quoteValue), expr.NeverFails)
	defineFor([]string{"text", "any"}, "quote_nullable(T) text", expr.Lift1(quoteValue), expr.NeverFails, expr.SeesNulls)
}

func joinAsText(c *expr.CallSite, a, b types.Datum) ([]byte, error) {
	out := expr.AppendAsText(c, c.Buffer(), c.ArgType(0), a)
	return expr.AppendAsText(c, out, c.ArgType(1), b), nil
}

func joinWithSeparator(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	if args[0].Null {
		return nil, expr.ErrNull
	}
	return joinOutputs(c, args, 1, args[0].Bytes)
}

// joinOutputs joins the text forms of args[first:], skipping NULLs.
func joinOutputs(c *expr.CallSite, args []types.Datum, first int, separator []byte) ([]byte, error) {
	c.ScratchForText(textsize.Plain, args...)
	out := c.Buffer()
	var between []byte
	for i := first; i < len(args); i++ {
		if args[i].Null {
			continue
		}
		out = types.AppendText(append(out, between...), c.ArgType(i), args[i], c.Context.Zone)
		between = separator
		if err := c.Reserve(int64(len(out))); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func repeatString(c *expr.CallSite, s string, count int64) ([]byte, error) {
	size := int64(len(s)) * max(count, 0)
	if err := c.Reserve(size); err != nil {
		return nil, err
	}
	return appendCycled(c.Buffer(), s, int(size)), nil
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
	expr.Define(name+"(text, int4) text", expr.Lift2(func(c *expr.CallSite, s string, length int64) ([]byte, error) {
		return appendPadded(c, c.Buffer(), characters.before(s, length), length, " ", before)
	}))
	expr.Define(name+"(text, int4, text) text", expr.Lift3(func(c *expr.CallSite, s string, length int64, fill string) ([]byte, error) {
		return appendPadded(c, c.Buffer(), characters.before(s, length), length, fill, before)
	}))
}

// appendPadded appends s, filled out on one side to at least length characters.
func appendPadded(c *expr.CallSite, dst []byte, s string, length int64, fill string, before bool) ([]byte, error) {
	missing := length - characters.count(s)
	cycle := characters.count(fill)
	if missing <= 0 || cycle == 0 {
		return append(dst, s...), c.Reserve(int64(len(dst) + len(s)))
	}
	size := missing/cycle*int64(len(fill)) + int64(byteOffset(fill, missing%cycle))
	if err := c.Reserve(size + int64(len(dst)+len(s))); err != nil {
		return nil, err
	}
	if before {
		return append(appendCycled(dst, fill, int(size)), s...), nil
	}
	return appendCycled(append(dst, s...), fill, int(size)), nil
}

func replaceString(c *expr.CallSite, s, old, replacement string) ([]byte, error) {
	out := c.Buffer()
	if old == "" {
		return append(out, s...), nil
	}
	if growth := int64(len(replacement) - len(old)); growth > 0 {
		if err := c.Reserve(int64(len(s)) + growth*int64(strings.Count(s, old))); err != nil {
			return nil, err
		}
	}
	for {
		before, rest, found := strings.Cut(s, old)
		out = append(out, before...)
		if !found {
			return out, nil
		}
		out = append(out, replacement...)
		s = rest
	}
}

// translation maps characters to others, or to -1 to drop them.
type translation map[rune]rune

func newTranslation(from, to string) (translation, error) {
	table := translation{}
	targets := []rune(to)
	for i, r := range []rune(from) {
		if _, seen := table[r]; !seen && i < len(targets) {
			table[r] = targets[i]
		} else if !seen {
			table[r] = -1
		}
	}
	return table, nil
}

func translateString(c *expr.CallSite, s, from, to string) ([]byte, error) {
	table, err := expr.PreparedWith(c, from, to, newTranslation)
	out := c.Buffer()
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

func quoteValue(c *expr.CallSite, d types.Datum) (string, error) {
	if d.Null {
		return "NULL", nil
	}
	return expr.QuoteLiteral(asString(expr.AppendAsText(c, nil, c.ArgType(0), d))), nil
}

// formatter reads format()'s template, whose specifiers are %[position$][-][width]type.
type formatter struct {
	c    *expr.CallSite
	rest string
	args []types.Datum
	// last is the argument used last.
	last int
}

func formatString(c *expr.CallSite, args []types.Datum) (out []byte, err error) {
	if args[0].Null {
		return nil, expr.ErrNull
	}
	c.ScratchForText(textsize.Plain, args...)
	f := formatter{c: c, rest: asString(args[0].Bytes), args: args}
	for out = c.Buffer(); err == nil; {
		literal, rest, found := strings.Cut(f.rest, "%")
		out = append(out, literal...)
		f.rest = rest
		c.Work(len(literal) + 64)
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

// number reads a number that is followed by the suffix. It returns -1 if there is none, and the greatest int32
// for one that is larger.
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
	return asString(types.AppendText(nil, f.c.ArgType(f.last), f.args[f.last], f.c.Context.Zone)), false, nil
}

func (f *formatter) width() (int64, error) {
	if !f.skip("*") {
		return max(f.number(""), 0), nil
	}
	text, null, err := f.argument(f.number("$"))
	if null || err != nil {
		return 0, err
	}
	width, err := types.ParseText(types.Int32, []byte(text), f.c.Context.Zone)
	return width.Int, err
}

func (f *formatter) appendSpecifier(dst []byte) ([]byte, error) {
	position := f.number("$")
	alignLeft := false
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
		text = expr.QuoteLiteral(text)
	}
	return appendPadded(f.c, dst, text, max(width, -width), " ", !alignLeft && width > 0)
}
