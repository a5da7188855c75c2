package ui

import (
	"math"
	"slices"

	"github.com/freshet-db/freshet/console/units"
)

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// Bar draws a share from 0 to 1, to half a cell.
func Bar(tone Tone, share float64, width int) Line {
	halves := 0
	if share > 0 {
		halves = int(min(share, 1) * float64(2*width))
	}
	return Join(tone.Repeat("━", halves/2), tone.Repeat("╸", halves%2), Rule.Repeat("┄", width-(halves+1)/2))
}

// Gauge is a Bar followed by its percentage.
func Gauge(tone Tone, share float64, width int) Line {
	return Join(Bar(tone, share, width-5), Plain.Text(units.Percent(share)).FitRight(5))
}

// Sparkline is a Chart of one line, kept low so that those of neighbouring rows do not touch.
func Sparkline(tone Tone, values []float64, width int) Line {
	const headroom = 8.0 / 5
	values = values[len(values)-min(len(values), width):]
	return Chart(tone, values, headroom*slices.Max(append([]float64{1}, values...)), width, 1)[0]
}

// Chart draws the last values as columns, newest at the right. Its top is the largest of them, or
// floor if that is more, so that noise around zero stays flat.
func Chart(tone Tone, values []float64, floor float64, width, height int) Block {
	values = values[len(values)-min(len(values), max(width, 0)):]
	top := slices.Max(append([]float64{floor}, values...))
	chart := make(Block, height)
	for row := range chart {
		cells := make([]rune, len(values))
		below := 8 * (height - 1 - row)
		for i, value := range values {
			level := max(int(math.Round(value/top*float64(8*height))), 1)
			cells[i] = eighths[min(max(level-below, 0), 8)]
		}
		unknown := Space(width - len(values))
		if below == 0 {
			unknown = Rule.Repeat("▁", width-len(values))
		}
		chart[row] = Join(unknown, tone.Text(string(cells)))
	}
	return chart
}
