package ui

import (
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"
)

// A Tone is a text's role, such as a warning, which the theme turns into a colour. Colour may be off, so the
// text alone must also carry the meaning.
type Tone uint8

// The tones. A badge is a word on a field of its colour.
const (
	Plain Tone = iota
	Strong
	Faint
	Rule
	Title
	Accent
	Good
	Warn
	Bad
	Current
	AccentBadge
	GoodBadge
	WarnBadge
	BadBadge
	tones
)

// A Backdrop is what lies behind some text.
type Backdrop uint8

// The backdrops.
const (
	_ Backdrop = iota
	Band
	Selection
	backdrops
)

// Background is what is known of the terminal's own colour.
type Background int

// The backgrounds. Some terminals never say which they have.
const (
	Unknown Background = iota
	Dark
	Light
)

type palette struct{ faint, rule, accent, good, warn, bad, band, selection string }

var palettes = [...]palette{
	Unknown: {faint: "#808891", rule: "#808891", accent: "#1f8fc4", good: "#2a9a4a", warn: "#b87d00", bad: "#e5484d"},
	Dark:    {"#8b949e", "#484f58", "#4cc2f1", "#56d364", "#e3b341", "#ff7b72", "#262c34", "#173a52"},
	Light:   {"#636c76", "#b6bec7", "#0969b8", "#1a7f37", "#9a6700", "#cf222e", "#e9edf1", "#d2eaff"},
}

// A Theme turns tones into styles.
type Theme [backdrops][tones]lipgloss.Style

// NewTheme returns the theme for a background.
func NewTheme(background Background) *Theme {
	p := palettes[background]
	plain := lipgloss.NewStyle()
	in := func(hex string) lipgloss.Style { return plain.Foreground(lipgloss.Color(hex)) }
	badge := func(hex string) lipgloss.Style { return in(hex).Bold(true).Reverse(true) }
	theme := &Theme{{
		Plain: plain, Strong: plain.Bold(true), Faint: in(p.faint), Rule: in(p.rule), Title: in(p.accent).Bold(true),
		Accent: in(p.accent), Good: in(p.good), Warn: in(p.warn), Bad: in(p.bad), Current: plain.Reverse(true),
		AccentBadge: badge(p.accent), GoodBadge: badge(p.good), WarnBadge: badge(p.warn), BadBadge: badge(p.bad),
	}}
	for tone, style := range theme[0] {
		theme[Band][tone] = style.Background(colorOf(p.band))
		theme[Selection][tone] = style.Background(colorOf(p.selection))
		if background == Unknown {
			theme[Selection][tone] = style.Bold(true)
		}
	}
	return theme
}

func colorOf(hex string) color.Color {
	if hex == "" {
		return lipgloss.NoColor{}
	}
	return lipgloss.Color(hex)
}

// Render returns a block with its escape sequences.
func (t *Theme) Render(b Block) string {
	var out strings.Builder
	for i, line := range b {
		if i > 0 {
			out.WriteByte('\n')
		}
		for n, s := range line {
			// Trailing blanks would be drawn by erasing, which some terminals do without their backdrop.
			if text, blank := strings.CutSuffix(s.text, " "); blank && s.backdrop != 0 && line[n+1:].String() == "" {
				s.text = text + "\u00a0"
			}
			if s.text == "" || s.tone == Plain && s.backdrop == 0 {
				out.WriteString(s.text)
			} else {
				out.WriteString(t[s.backdrop][s.tone].Render(s.text))
			}
		}
	}
	return out.String()
}

// String returns a block as plain text.
func (b Block) String() string {
	var out strings.Builder
	for _, line := range b {
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return out.String()
}
