package tochar

import (
	"math"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// numberKeywords are tried in order. D and G are the C locale's point and comma.
var numberKeywords = strings.Fields("EEEE FM MI PL PR RN SG TH 9 0 . , D G L S V B C")

// numberItem is a keyword of a number format, or literal text if it has none.
type numberItem struct{ keyword, text string }

// NumberFormat is a compiled template for numbers.
type NumberFormat struct {
	items []numberItem
	// before and after count the digits around the point, and shift those after V.
	before, after, shift int
	// The digits from firstZero on, and those before zerosEnd, are shown even if they are zeros.
	firstZero, zerosEnd int
	// signAfter says that S follows the digits.
	signAfter bool

	// Each of these says that the format has a keyword.
	point      bool // . or D
	shifted    bool // V
	trimmed    bool // FM
	roman      bool // RN
	scientific bool // EEEE
	sign       bool // S
	minus      bool // MI or SG
	plus       bool // PL
	angles     bool // PR
}

// CompileNumberFormat compiles a template such as 'FM9G990D00'.
func CompileNumberFormat(s string) (*NumberFormat, error) {
	f := &NumberFormat{firstZero: math.MaxInt}
	for s != "" {
		var item numberItem
		for _, keyword := range numberKeywords {
			if rest, ok := cutKeyword(s, keyword); ok {
				item = numberItem{keyword, s[:len(keyword)]}
				s = rest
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
func (f *NumberFormat) add(item numberItem) (problem string) {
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
		f.point = true
		item.keyword = "."
	case "G":
		item.keyword = ","
	case "S":
		if f.sign {
			return `cannot use "S" twice`
		}
		f.sign = true
		f.signAfter = f.before > 0 || f.point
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
	case types.Bit(f.sign)+types.Bit(f.minus)+types.Bit(f.angles) > 1:
		return `cannot use more than one of "S", "PR" and "MI"/"SG"`
	case f.scientific && (f.sign || f.minus || f.angles || f.trimmed || f.roman || f.shifted):
		return `"EEEE" is incompatible with other formats`
	}
	return ""
}

func (f *NumberFormat) addDigit(zero bool) {
	if zero && !f.point {
		f.firstZero = min(f.firstZero, f.before)
	}
	if f.point {
		f.after++
	} else {
		f.before++
		f.shift += int(types.Bit(f.shifted))
		f.signAfter = false
	}
	if zero {
		f.zerosEnd = f.before + f.after
	}
}
