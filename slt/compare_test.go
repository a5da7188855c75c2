package slt

import (
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
)

func TestValuesMatchByType(t *testing.T) {
	for _, c := range []struct {
		oid           uint32
		got, expected string
		match         bool
	}{
		{pgtype.TextOID, " a  b", "a\tb ", true},
		{pgtype.TextOID, "1.0", "1", false},
		{pgtype.NumericOID, "0.33333333333333333333", "0.3333333333333333333333333333", true},
		{pgtype.Float8OID, "1.00000000001", "1", false},
		{pgtype.Float8OID, "Infinity", "1", false},
		{pgtype.TimestamptzOID, "2024-01-01 10:00:00.5+00", "2024-01-01 10:00:00.500+00:00", true},
		{pgtype.TimestamptzOID, "2024-01-01 10:00:00+05", "2024-01-01 10:00:00+05:30", false},
		{pgtype.IntervalOID, "-01:00:00", "-01:00:00.000", true},
		{pgtype.TimeOID, "10:00:00.1", "10:00:00.101", false},
	} {
		if rowMatches([]value{{c.got, c.oid}}, c.expected) != c.match {
			t.Errorf("%+v", c)
		}
	}
}

func TestSQLiteRendering(t *testing.T) {
	for _, c := range []struct {
		letter    byte
		oid       uint32
		raw, want string
	}{
		{'I', pgtype.NumericOID, "-0.75", "0"},
		{'I', pgtype.NumericOID, "9007199254740993.5", "9007199254740993"},
		{'I', pgtype.Float8OID, "1.5e+15", "1500000000000000"},
		{'I', pgtype.BoolOID, "t", "1"},
		{'R', pgtype.Int4OID, "2", "2.000"},
		{'T', pgtype.TextOID, "a\tb", "a@b"},
		{'T', pgtype.TextOID, "", "(empty)"},
	} {
		if got := sqlite.render([]byte(c.raw), c.oid, c.letter); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
