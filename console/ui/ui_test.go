package ui

import "testing"

func TestWideCharactersKeepColumnsStraight(t *testing.T) {
	line := Join(Plain.Text("a日本"), Faint.Text("語b"))
	for width := range 10 {
		if fitted := line.Fit(width); fitted.Width() != width {
			t.Errorf("%q does not fit %d", fitted, width)
		}
		for from := range width {
			if cut := line.Cut(from, width); cut.Width() != width-from {
				t.Errorf("columns %d to %d are %q", from, width, cut)
			}
		}
	}
}
