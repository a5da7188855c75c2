package system

import (
	"strings"

	"github.com/freshet-db/freshet/db/types"
)

// Short names for the values of a row.
var (
	null    = types.Null
	text    = types.TextDatum
	boolean = types.BoolDatum
	no      = boolean(false)
)

func integer[T ~int | ~int64 | ~uint32](v T) types.Datum { return types.IntDatum(int64(v)) }

// textOrNull gives NULL for the empty text.
func textOrNull(s string) types.Datum {
	if s == "" {
		return null
	}
	return text(s)
}

// integerOrNull gives NULL for 0.
func integerOrNull[T ~int64 | ~uint32](v T) types.Datum {
	if v == 0 {
		return null
	}
	return integer(v)
}

func limitOrNull(limit *int) types.Datum {
	if limit == nil {
		return null
	}
	return integer(*limit)
}

func float(v float64) types.Datum { return types.Datum{Float: v} }

func secondsOf(micros int64) types.Datum { return types.Datum{Float: float64(max(micros, 0)) / 1e6} }

func upper(s string) types.Datum { return textOrNull(strings.ToUpper(s)) }

func integerArray(values []int) types.Datum {
	elements := make([]types.Datum, len(values))
	for i, value := range values {
		elements[i] = integer(value)
	}
	return types.ArrayDatum(types.Int64, elements)
}

func textList(values []string) types.Datum {
	elements := make([]types.Datum, len(values))
	for i, value := range values {
		elements[i] = text(value)
	}
	return types.ArrayDatum(types.Text, elements)
}

// either returns the first text if the condition holds, and otherwise the second.
func either(condition bool, then, otherwise string) types.Datum {
	if condition {
		return text(then)
	}
	return text(otherwise)
}

func yesOrNo(condition bool) types.Datum { return either(condition, "YES", "NO") }
