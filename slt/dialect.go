package slt

import (
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// dialect is the conventions of a family of files.
type dialect uint8

const (
	risingWave dialect = iota
	sqlite
)

func dialectOf(path string) dialect {
	if filepath.Ext(path) == ".test" {
		return sqlite
	}
	return risingWave
}

// holds reports whether the label of an onlyif or skipif applies to the server.
func (d dialect) holds(label string) bool {
	if d == sqlite {
		return label == "postgresql"
	}
	return label == "postgres" || label == "serial"
}

func (d dialect) skips(r Record) bool {
	fails := func(label string) bool { return !d.holds(label) }
	return slices.ContainsFunc(r.SkipIf, d.holds) || slices.ContainsFunc(r.OnlyIf, fails)
}

// render returns a value as the files write it. The letter is the column's in Record.Types.
func (d dialect) render(raw []byte, oid uint32, letter byte) string {
	text := string(raw)
	switch {
	case raw == nil:
		return "NULL"
	case text == "":
		return "(empty)"
	case d == risingWave:
		return text
	case oid == pgtype.BoolOID && text == "t":
		text = "1"
	case oid == pgtype.BoolOID:
		text = "0"
	}
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err == nil && letter == 'R':
		return strconv.FormatFloat(number, 'f', 3, 64)
	case err == nil && letter == 'I':
		return truncated(text, number)
	default:
		return printable(text)
	}
}

// truncated drops a number's fraction. It works on the text if it can, since a float64 cannot hold every bigint.
func truncated(text string, number float64) string {
	if math.Abs(number) < 1 {
		return "0"
	}
	if strings.ContainsAny(text, "eE") {
		return strconv.FormatFloat(math.Trunc(number), 'f', 0, 64)
	}
	whole, _, _ := strings.Cut(text, ".")
	return whole
}

// printable replaces each byte outside printable ASCII by @, as SQLite's runner does.
func printable(text string) string {
	bytes := []byte(text)
	for i, b := range bytes {
		if b < ' ' || b > '~' {
			bytes[i] = '@'
		}
	}
	return string(bytes)
}
