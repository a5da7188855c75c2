package expr

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	for _, name := range []string{"int4", "int8", "float4", "float8", "numeric"} {
		define("to_char("+name+", text) text", fn2(numberToChar))
	}
}

// numberKeywords are tried in order. D and G are the C locale's point and comma.
var numberKeywords = strings.Fields("EEEE FM MI PL PR RN SG TH 9 0 . , D G L S V B C")

// numberItem is a keyword of a number format, or literal text if it has none.
type numberItem struct{ keyword, text string }

type numberFormat struct {
	items []numberItem
	// before and after count the digits around the point, and shift those after V.
	before, after, shift int
	// The digits from firstZero on, and those before zerosEnd, are shown even if they are zeros.
	firstZero, zerosEnd int
	// signAfter says that S follows the digits.
	signAfter                                                             bool
	point, shifted, trimmed, roman, scientific, sign, minus, plus, angles bool
}

func compileNumberFormat(s string) (*numberFormat, error) {
	f := &numberFormat{firstZero: math.MaxInt}
	for s != "" {
		var item numberItem
		for _, keyword := range numberKeywords {
			if rest, ok := cutKeyword(s, keyword); ok {
				item, s = numberItem{keyword, s[:len(keyword)]}, rest
				break
			}
		}
		if item.keyword == "" {
			item.text, s, _ = cutFormatLiteral(s)
		}
		if problem := f.add(item); problem != "" {
			return nil, sqlerr.New(sqlerr.SyntaxError, "%s", problem)
		}
	}
	return f, nil
}

// add takes in the next item, and returns what is wrong with the format so far.
func (f *numberFormat) add(item numberItem) (problem string) {
	if f.scientific && item.keyword != "" {
		return `"EEEE" must be the last pattern used`
	}
	switch item.keyword {
	case "9", "0":
		if f.angles {
			return `digits must be ahead of "PR"`
		}
		f.addDigit(item.keyword == "0")
		item.keyword = "9"
	case ".", "D":
		if f.point {
			return "multiple decimal points"
		}
		f.point, item.keyword = true, "."
	case "G":
		item.keyword = ","
	case "S":
		if f.sign {
			return `cannot use "S" twice`
		}
		f.sign, f.signAfter = true, f.before > 0 || f.point
	case "MI", "SG":
		f.minus = true
	case "PL":
		f.plus = true
	case "PR":
		f.angles = true
	case "V":
		f.shifted = true
	case "FM":
		f.trimmed = true
	case "RN":
		f.roman = true
	case "EEEE":
		f.scientific = true
	}
	f.items = append(f.items, item)
	switch {
	case f.shifted && f.point:
		return `cannot use "V" and decimal point together`
	case bit(f.sign)+bit(f.minus)+bit(f.angles) > 1:
		return `cannot use more than one of "S", "PR" and "MI"/"SG"`
	case f.scientific && (f.sign || f.minus || f.angles || f.trimmed || f.roman || f.shifted):
		return `"EEEE" is incompatible with other formats`
	}
	return ""
}

func (f *numberFormat) addDigit(zero bool) {
	if zero && !f.point {
		f.firstZero = min(f.firstZero, f.before)
	}
	if f.point {
		f.after++
	} else {
		f.before++
		f.shift += int(bit(f.shifted))
		f.signAfter = false
	}
	if zero {
		f.zerosEnd = f.before + f.after
	}
}

func numberToChar(c *call, d types.Datum, format string) ([]byte, error) {
	f, err := prepared(c, format, compileNumberFormat)
	if err != nil || format == "" {
		return nil, err
	}
	n, scale := d.Decimal, f.after
	switch t := c.argType(0); t.Layout() {
	case types.LayoutInt:
		n = types.DecimalFromInt(d.Int)
	case types.LayoutFloat:
		n, scale, err = f.roundFloat(d.Float, t.Kind)
		if err != nil {
			return nil, err
		}
	}
	if f.scientific {
		return f.appendScientific(c.buffer(), n, n.Sign() == 0 && math.Signbit(d.Float))
	}
	for i := 0; i < f.shift && err == nil; i++ {
		n, err = n.Mul(types.DecimalFromInt(10))
	}
	if err == nil {
		n, err = n.Round(scale)
	}
	// A float keeps its sign even if it rounds to zero.
	return f.append(c.buffer(), n, n.Sign() < 0 || math.Signbit(d.Float) && !math.IsNaN(d.Float)), err
}

// roundFloat rounds a float's exact value, to no more digits than its type holds.
func (f *numberFormat) roundFloat(x float64, kind types.Kind) (n types.Decimal, scale int, err error) {
	digits := 15
	if kind == types.KindFloat32 {
		digits = 6
	}
	scale = min(f.after, max(digits-len(strconv.FormatFloat(math.Abs(x), 'f', 0, 64)), 0))
	text := strconv.AppendFloat(nil, x, 'f', scale+f.shift, 64)
	if f.scientific {
		text = strconv.AppendFloat(nil, x, 'e', f.after, 64)
	}
	n, err = types.ParseDecimal(text)
	return n, scale, err
}

func (f *numberFormat) appendScientific(dst []byte, n types.Decimal, negativeZero bool) ([]byte, error) {
	if !n.IsFinite() {
		return append(dst, " "+strings.Repeat("#", f.before)+"."+strings.Repeat("#", f.after+4)...), nil
	}
	exponent := int64(n.Digits()) - bit(n.Sign() != 0)
	unit, err := types.ParseDecimal(strconv.AppendInt([]byte("1e"), exponent, 10))
	if err == nil {
		n, err = n.DivAt(unit, f.after)
	}
	if n.Sign() >= 0 {
		dst = append(dst, " -"[bit(negativeZero)])
	}
	dst = append(n.Append(dst), 'e', "+-"[bit(exponent < 0)])
	return types.AppendPadded(dst, max(exponent, -exponent), 2), err
}

// numberWriter lays the digits of one number over a format.
type numberWriter struct {
	*numberFormat
	out      []byte
	negative bool
	// digits has a byte for each digit position: a space or 0 where nothing is to be shown.
	digits []byte
	next   int
	// started says that the sign and a digit or the point have been written.
	started bool
}

// layOut returns the digits of n for every position of the format.
func (f *numberFormat) layOut(n types.Decimal) []byte {
	whole, fraction, _ := bytes.Cut(n.Abs().Append(nil), []byte("."))
	if len(whole) > f.before {
		marks := bytes.Repeat([]byte("#"), f.before+f.after)
		if n.IsFinite() { // a large float has lost places
			clear(marks[f.before+len(fraction):])
		}
		return marks
	}
	if f.trimmed {
		kept := max(len(bytes.TrimRight(fraction, "0")), f.zerosEnd-f.before)
		fraction = fraction[:min(kept, len(fraction))]
	}
	if string(whole) == "0" && f.after > 0 && (len(fraction) > 0 || !f.trimmed) {
		whole = nil
	}
	digits := make([]byte, f.before+f.after)
	for i := range f.before - len(whole) {
		digits[i] = " 0"[bit(i >= f.firstZero)]
	}
	copy(digits[f.before-len(whole):], whole)
	copy(digits[f.before:], fraction)
	return digits
}

func (f *numberFormat) append(dst []byte, n types.Decimal, negative bool) []byte {
	w := numberWriter{numberFormat: f, out: dst, negative: negative, digits: f.layOut(n)}
	for _, item := range f.items {
		switch item.keyword {
		case "":
			w.out = append(w.out, item.text...)
		case "9":
			w.next++
			w.put(w.digits[w.next-1])
		case ".":
			if f.after > 0 && (n.IsFinite() || w.digits[0] == '#') {
				w.put('.')
			}
		case ",":
			w.either(w.started, ',')
		case "L":
			w.out = append(w.out, ' ')
		case "MI":
			w.either(w.negative, '-')
		case "PL":
			w.either(!w.negative, '+')
		case "SG":
			w.putSign()
		case "RN":
			w.putRoman(n, item.text)
		case "TH":
			if whole, ok := n.Int64(); ok && !w.negative && !f.point && !f.roman && !bytes.Contains(w.digits, []byte("#")) {
				w.out = appendOrdinalSuffix(w.out, whole, item.text)
			}
		}
	}
	return w.out
}

// either writes c if it is wanted, and otherwise a space that FM leaves out.
func (w *numberWriter) either(wanted bool, c byte) {
	if wanted {
		w.out = append(w.out, c)
	} else if !w.trimmed {
		w.out = append(w.out, ' ')
	}
}

func (w *numberWriter) putSign() { w.out = append(w.out, "+-"[bit(w.negative)]) }

// put writes a digit position or the point, with the signs that cling to the first and the last.
func (w *numberWriter) put(c byte) {
	if c != ' ' && !w.started {
		w.started = true
		switch {
		case w.angles:
			w.either(w.negative, '<')
		case w.sign && !w.signAfter:
			w.putSign()
		case !w.sign && !w.minus:
			w.either(w.negative, '-')
		}
	}
	if c != 0 {
		w.either(c != ' ', c)
	}
	if w.next == len(w.digits) {
		switch {
		case w.angles:
			w.either(w.negative, '>')
		case w.signAfter:
			w.putSign()
		}
	}
}

func (w *numberWriter) putRoman(n types.Decimal, keyword string) {
	const width = 15
	numeral := strings.Repeat("#", width)
	if whole, ok := n.Int64(); ok && whole >= 1 && whole <= 3999 {
		numeral = string(appendRoman(nil, whole))
	}
	for range width - len(numeral) {
		w.either(false, 0)
	}
	w.out = appendInCaseOf(w.out, numeral, keyword)
}

func appendRoman(dst []byte, n int64) []byte {
	numerals := [...]string{"M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"}
	for i, worth := range [...]int64{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1} {
		for ; n >= worth; n -= worth {
			dst = append(dst, numerals[i]...)
		}
	}
	return dst
}
