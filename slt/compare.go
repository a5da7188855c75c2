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

// table renders an answer's rows. The letters are Record.Types; a column without one counts as text.
func (d dialect) table(a Answer, letters string) table {
	rows := make(table, len(a.Rows))
	for i, raw := range a.Rows {
		for j, oid := range a.OIDs {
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

// oneValueEach gives each value a row of its own.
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

// hash returns the line by which a file gives a long result.
func (t table) hash() string {
	var all []byte
	values := slices.Concat(t...)
	for _, v := range values {
		all = append(all, v.text...)
		all = append(all, '\n')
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

// rowMatches compares a row with an expected line word by word, so that spacing does not matter.
func rowMatches(row []value, line string) bool {
	var words []value
	for _, v := range row {
		for word := range strings.FieldsSeq(v.text) {
			words = append(words, value{word, v.oid})
		}
	}
	return slices.EqualFunc(words, strings.Fields(line), wordMatches)
}

// wordMatches allows for the ways in which RisingWave prints a value otherwise than PostgreSQL:
// numbers have other digits, and 10:00:00.5+00 is 10:00:00.500+00:00.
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

// errorMatches accepts any error, with one exception: "not supported" and internal errors count
// only where the record's text says that something is not supported.
func errorMatches(code string, expected []string) bool {
	if code == featureNotSupported || code == internalError {
		return slices.ContainsFunc(expected, notSupported.MatchString)
	}
	return true
}
