package units

import (
	"math"
	"testing"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Count(0), "0"}, {Count(0.02), "0.1"}, {Count(999.4), "999"}, {Count(999.6), "1.0k"}, {Count(99_960), "100k"}, {Count(999_700), "1.0M"},
		{Bytes(1023), "1.0KiB"}, {Bytes(3 << 30), "3.0GiB"}, {Rate(math.NaN()), None},
		{Percent(0.29), "29%"}, {Percent(0.9999), "99%"},
		{Duration(0.0001), "1ms"}, {Duration(9.97), "10s"}, {Duration(59.9), "59s"}, {Duration(3599), "59m59s"}, {Duration(3 * 86400), "3d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
