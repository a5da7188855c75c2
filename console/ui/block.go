package ui

// A Block is lines, top to bottom.
type Block []Line

// Fit pads or cuts a block to a height.
func (b Block) Fit(height int) Block {
	fitted := make(Block, max(height, 0))
	copy(fitted, b)
	return fitted
}

// Indent moves a block to the right.
func (b Block) Indent(by int) (indented Block) {
	for _, line := range b {
		indented = append(indented, Join(Space(by), line))
	}
	return indented
}

// Faded returns the block with all its emphasis gone.
func (b Block) Faded() (faded Block) {
	for _, line := range b {
		faded = append(faded, line.Faded())
	}
	return faded
}

// Beside sets blocks side by side, each in a column of the same width.
func Beside(columnWidth, gap int, blocks ...Block) (joined Block) {
	for column, block := range blocks {
		for row, line := range block {
			if row == len(joined) {
				joined = append(joined, nil)
			}
			joined[row] = Join(joined[row].Fit(column*(columnWidth+gap)), line.Clip(columnWidth))
		}
	}
	return joined
}

// Box draws a titled border around a block. The width includes it.
func Box(tone Tone, title string, inside Block, width int) Block {
	heading := Strong.Text(" " + title + " ").Clip(width - 4)
	box := Block{Join(tone.Text("╭─"), heading, tone.Repeat("─", width-3-heading.Width()), tone.Text("╮"))}
	for _, line := range inside {
		box = append(box, Join(tone.Text("│  "), line.Fit(width-6), tone.Text("  │")))
	}
	return append(box, Join(tone.Text("╰"), tone.Repeat("─", width-2), tone.Text("╯")))
}

// Overlay fades a block, and lays another over its middle.
func (b Block) Overlay(over Block, width int) Block {
	b = b.Faded()
	top := max(len(b)-len(over), 0) / 2
	for i, line := range over[:min(len(over), len(b))] {
		line = Join(Space(2), line, Space(2))
		left := max(width-line.Width(), 0) / 2
		b[top+i] = Join(b[top+i].Cut(0, left), line, b[top+i].Cut(left+line.Width(), width))
	}
	return b
}

// Heading is a band across a width, with a title at its left and a remark at its right.
func Heading(title string, remark Line, width int) Line {
	return Spread(Title.Text(" "+title), Join(remark, Space(1)), width).On(Band)
}
