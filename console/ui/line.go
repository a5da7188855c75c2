// Package ui draws text, tables and charts for a terminal, and knows nothing of databases.
//
// Everything is made of Lines, and a Line can only be made through Tone.Text, which spells out
// whatever is not printable. So no name or value can send the terminal a command.
package ui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// A Line is text in several tones. It is immutable.
type Line []span

type span struct {
	text     string
	tone     Tone
	backdrop Backdrop
}

// Text returns text in this tone, on one line.
func (t Tone) Text(text string) Line { return Line{{text: printable(text), tone: t}} }

// Textf is Text with a format.
func (t Tone) Textf(format string, args ...any) Line { return t.Text(fmt.Sprintf(format, args...)) }

// Wrap breaks text into lines no wider than width, keeping its own line breaks.
func (t Tone) Wrap(text string, width int) (lines []Line) {
	for paragraph := range strings.SplitSeq(text, "\n") {
		for line := range strings.SplitSeq(ansi.Wrap(printable(paragraph), max(width, 2), ""), "\n") {
			lines = append(lines, t.Text(line))
		}
	}
	return lines
}

func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\n' || r == '\t':
			out.WriteByte(' ')
		case !unicode.IsGraphic(r) || r == utf8.RuneError && size == 1:
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// Space returns n blanks.
func Space(n int) Line { return Plain.Repeat(" ", n) }

// Repeat returns n copies of a text, or none if n is negative.
func (t Tone) Repeat(text string, n int) Line { return t.Text(strings.Repeat(text, max(n, 0))) }

// Join puts lines end to end.
func Join(parts ...Line) Line { return slices.Concat(parts...) }

// Spread puts one line at each end of a width. If they do not both fit, the left one is clipped.
func Spread(left, right Line, width int) Line {
	return Join(left.Fit(width-right.Width()-1), Space(1), right)
}

// String returns the text without its tones.
func (l Line) String() string {
	var text strings.Builder
	for _, s := range l {
		text.WriteString(s.text)
	}
	return text.String()
}

// Width returns how many cells the line takes.
func (l Line) Width() (width int) {
	for _, s := range l {
		width += ansi.StringWidth(s.text)
	}
	return width
}

// Cut returns the cells from one column up to another, padded to that width.
func (l Line) Cut(from, to int) (cut Line) {
	at := 0
	for _, s := range l {
		width := ansi.StringWidth(s.text)
		if at < to && at+width > from {
			if at < from || at+width > to {
				s.text = dropCells(ansi.Truncate(s.text, to-at, ""), from-at)
			}
			cut = append(cut, s)
		}
		at += width
	}
	return Join(cut, Space(to-from-cut.Width()))
}

// dropCells takes cells off the start of a text. What is left of a wide character becomes a blank.
func dropCells(text string, cells int) string {
	rest := ansi.TruncateLeft(text, cells, "")
	if cells > 0 && rest != "" && ansi.StringWidth(rest) > ansi.StringWidth(text)-cells {
		return " " + ansi.TruncateLeft(text, cells+1, "")
	}
	return rest
}

// Clip shortens a line that is wider than width, and marks that it has.
func (l Line) Clip(width int) Line {
	if width <= 0 {
		return nil
	} else if l.Width() <= width {
		return l
	}
	return Join(l.Cut(0, width-1), Faint.Text("…"))
}

// Fit pads or clips a line to a width.
func (l Line) Fit(width int) Line {
	l = l.Clip(width)
	return Join(l, Space(width-l.Width()))
}

// FitRight is Fit with the padding on the left.
func (l Line) FitRight(width int) Line { return Join(Space(width-l.Width()), l.Clip(width)) }

// On returns the line with a backdrop.
func (l Line) On(backdrop Backdrop) Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].backdrop = backdrop
	}
	return l
}

// Faded returns the line with all its emphasis gone.
func (l Line) Faded() Line { return Faint.Text(l.String()) }
