// Package units writes counts, sizes, shares and durations in a few characters, for people to read.
package units

import (
	"fmt"
	"math"
	"strconv"
)

// None stands for a figure that is unknown or does not apply. The formats give it for NaN.
const None = "–"

// Count writes a number in at most five cells, such as 7, 0.4, 950 or 12.3k.
func Count(n float64) string {
	if n > 0 && n < 0.95 {
		return strconv.FormatFloat(max(n, 0.1), 'f', 1, 64)
	}
	return scaled(n, 1000, "", "k", "M", "G", "T")
}

// Rate writes a number per second.
func Rate(n float64) string {
	if math.IsNaN(n) {
		return None
	}
	return Count(n) + "/s"
}

// Bytes writes a size.
func Bytes(n float64) string { return scaled(n, 1024, "B", "KiB", "MiB", "GiB", "TiB") }

func scaled(n, base float64, units ...string) string {
	if math.IsNaN(n) {
		return None
	}
	unit := 0
	for ; n >= 999.5 && unit < len(units)-1; unit++ {
		n /= base
	}
	decimals := 0
	if unit > 0 && n < 99.95 {
		decimals = 1
	}
	return strconv.FormatFloat(n, 'f', decimals, 64) + units[unit]
}

// Percent writes a share, rounded down so that 100% means all.
func Percent(share float64) string {
	if math.IsNaN(share) {
		return None
	}
	return fmt.Sprintf("%d%%", int(share*100+1e-9))
}

// Duration writes seconds in at most six cells.
func Duration(seconds float64) string {
	switch whole := int(seconds); {
	case math.IsNaN(seconds):
		return None
	case seconds <= 0:
		return "0s"
	case seconds < 1:
		return fmt.Sprintf("%dms", max(int(seconds*1000), 1))
	case seconds < 9.95:
		return fmt.Sprintf("%.1fs", seconds)
	case whole < 60:
		return fmt.Sprintf("%ds", max(whole, 10))
	case whole < 3600:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	case whole < 2*86400:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole%3600/60)
	default:
		return fmt.Sprintf("%dd", whole/86400)
	}
}

// Plural writes a number with the form of a phrase that suits it.
func Plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
