package console

import (
	"github.com/freshet-db/freshet/console/ui"
)

// maxDetailBytes is how much of one value is shown.
const maxDetailBytes = 16 << 10

// details shows one row with nothing cut short, as it was when it was opened.
type details struct {
	title  string
	fields []detail
	// top is the first line on show, and pageLines how many were.
	top, pageLines int
}

type detail struct{ name, value string }

func (*details) refresh(string) {}

func (d *details) view(width, height int) ui.Block {
	nameWidth := 0
	for _, field := range d.fields {
		nameWidth = max(nameWidth, min(ui.Plain.Text(field.name).Width()+3, width/3))
	}
	var lines ui.Block
	for _, field := range d.fields {
		name := ui.Faint.Text(" " + field.name)
		for _, line := range ui.Plain.Wrap(abridged(field.value, maxDetailBytes), width-nameWidth-1) {
			lines = append(lines, ui.Join(name.Fit(nameWidth), line))
			name = nil
		}
	}
	d.pageLines = height - 1
	d.top = max(min(d.top, len(lines)-d.pageLines), 0)
	return append(ui.Block{ui.Heading(d.title, nil, width)}, lines[d.top:]...)
}

func (d *details) bindings() []binding {
	move := func(lines int) { d.top = max(d.top+lines, 0) }
	return scrolling(move, func(pages int) { move(pages * d.pageLines) })
}

func abridged(text string, bytes int) string {
	if len(text) > bytes {
		return text[:bytes] + "…"
	}
	return text
}
