package slt

import (
	"crypto/md5"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// value is a rendered value and the OID of its type.
type value struct {
	text string
	oid  uint32
}

// table is a result. Each row is compared with one expected line.
type table [][]value

var (
	hashLine      = regexp.MustCompile(`^\d+ values hashing to [0-9a-f]+$`)
	fractionZeros = regexp.MustCompile(`(?:\.0+|(\.\d*[1-9])0+)(\D|$)`)
	offsetMinutes = regexp.MustCompile(`(\d[+-]\d\d):00$`)
	notSupported  = regexp.MustCompile(`(?i)unsupported|unimplemented|not (yet )?(support|implemented)`)
)

func (d dialect) table(result *result, letters string) table {
	rows := make(table, len(result.rows))
	for i, raw := range result.rows {
		for j, oid := range result.oids {
			letter := byte('T')
			if j < len(letters) {
				letter = letters[j]
			}
			rows[i] = append(rows[i], value{d.render(raw[j], oid, letter), oid})
		}
	}
	return rows
}

// arrange sorts a result and gives it the shape of the expected lines.
func (d dialect) arrange(rows table, sort string) table {
	if sort == valueSort {
		rows = rows.oneValueEach()
	}
	if sort != noSort {
		rows = slices.Clone(rows)
		slices.SortStableFunc(rows, func(a, b []value) int {
			return slices.CompareFunc(a, b, func(a, b value) int { return strings.Compare(a.text, b.text) })
		})
	}
	if d == sqlite {
		return rows.oneValueEach()
	}
	return rows
}

func (t table) oneValueEach() table { return slices.Collect(slices.Chunk(slices.Concat(t...), 1)) }

func (t table) lines() []string {
	lines := make([]string, len(t))
	for i, row := range t {
		texts := make([]string, len(row))
		for j, v := range row {
			texts[j] = v.text
		}
		lines[i] = strings.Join(texts, " ")
	}
	return lines
}

func (t table) hash() string {
	var all []byte
	values := slices.Concat(t...)
	for _, v := range values {
		all = append(append(all, v.text...), '\n')
	}
	return fmt.Sprintf("%d values hashing to %x", len(values), md5.Sum(all))
}

// compare returns the arranged result as the file would have it, and whether it is as expected.
func (d dialect) compare(rows table, expected []string) (got []string, ok bool) {
	if len(expected) == 1 && hashLine.MatchString(expected[0]) {
		got = []string{rows.hash()}
		return got, got[0] == expected[0]
	}
	got = rows.lines()
	if d == sqlite {
		return got, slices.Equal(got, expected)
	}
	return got, slices.EqualFunc(rows, expected, rowMatches)
}

// rowMatches compares word by word, each in the manner of its column's type.
func rowMatches(row []value, line string) bool {
	var words []value
	for _, v := range row {
		for word := range strings.FieldsSeq(v.text) {
			words = append(words, value{word, v.oid})
		}
	}
	return slices.EqualFunc(words, strings.Fields(line), wordMatches)
}

func wordMatches(got value, expected string) bool {
	if got.text == expected {
		return true
	}
	switch got.oid {
	case pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		a, errA := strconv.ParseFloat(got.text, 64)
		b, errB := strconv.ParseFloat(expected, 64)
		return errA == nil && errB == nil && (a == b || math.Abs(a-b) <= 1e-12*min(math.Abs(a), math.Abs(b)))
	case pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.IntervalOID:
		expected = fractionZeros.ReplaceAllString(expected, "$1$2")
		return got.text == expected || got.text == offsetMinutes.ReplaceAllString(expected, "$1")
	default:
		return false
	}
}

// errorMatches accepts any error, but a missing feature or a fault only where one is expected.
func errorMatches(code string, expected []string) bool {
	return code != featureNotSupported && code != internalError || slices.ContainsFunc(expected, notSupported.MatchString)
}
