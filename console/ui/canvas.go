package ui

import (
	"cmp"
	"slices"
)

// The directions in which a wire leaves a cell.
const (
	up = 1 << iota
	down
	left
	right
)

// wireGlyphs is indexed by a set of directions.
var wireGlyphs = []rune(" │││─╯╮┤─╰╭├─┴┬┼")

// A Canvas is a window on a drawing of wires and labels. It stores nothing of what falls outside it.
type Canvas struct {
	x, y, width int
	wires       [][]wireCell
	labels      [][]label
}

type wireCell struct {
	directions uint8
	tone       Tone
	// net is the wire's owner. Wires of one net join where they meet, and others cross.
	net int
}

type label struct {
	x    int
	text Line
}

// NewCanvas returns a window whose top left corner is at x, y.
func NewCanvas(x, y, width, height int) *Canvas {
	c := &Canvas{x: x, y: y, width: max(width, 0), labels: make([][]label, max(height, 0))}
	for range height {
		c.wires = append(c.wires, make([]wireCell, c.width))
	}
	return c
}

// Label writes over the wires. Labels must not overlap.
func (c *Canvas) Label(x, y int, text Line) {
	if row := y - c.y; row >= 0 && row < len(c.labels) && x-c.x < c.width {
		c.labels[row] = append(c.labels[row], label{x - c.x, text})
	}
}

// Wire runs right from x0, y0 as far as turn, then up or down, then right again to x1, y1.
func (c *Canvas) Wire(net int, tone Tone, x0, y0, turn, x1, y1 int) {
	c.across(net, tone, x0, turn, y0)
	for y := max(min(y0, y1), c.y-1); y < min(max(y0, y1), c.y+len(c.wires)); y++ {
		c.mark(net, tone, turn, y, down)
		c.mark(net, tone, turn, y+1, up)
	}
	c.across(net, tone, turn, x1, y1)
}

func (c *Canvas) across(net int, tone Tone, from, to, y int) {
	for x := from; x < to; x++ {
		c.mark(net, tone, x, y, right)
		c.mark(net, tone, x+1, y, left)
	}
}

func (c *Canvas) mark(net int, tone Tone, x, y int, direction uint8) {
	x, y = x-c.x, y-c.y
	if y < 0 || y >= len(c.wires) || x < 0 || x >= c.width {
		return
	}
	switch cell := &c.wires[y][x]; {
	case cell.directions == 0 || cell.net == net:
		*cell = wireCell{cell.directions | direction, max(cell.tone, tone), net}
	case direction&(up|down) != 0: // the upright wire passes over
		*cell = wireCell{direction, tone, net}
	}
}

// Block returns what has been drawn.
func (c *Canvas) Block() (block Block) {
	for row, labels := range c.labels {
		slices.SortFunc(labels, func(a, b label) int { return cmp.Compare(a.x, b.x) })
		var line Line
		at := 0
		for _, l := range labels {
			if from, to := max(l.x, at), min(l.x+l.text.Width(), c.width); from < to {
				line = Join(line, wiresOf(c.wires[row][at:from]), l.text.Cut(from-l.x, to-l.x))
				at = to
			}
		}
		block = append(block, Join(line, wiresOf(c.wires[row][at:])))
	}
	return block
}

func wiresOf(cells []wireCell) (line Line) {
	var run []rune
	for i, cell := range cells {
		run = append(run, wireGlyphs[cell.directions])
		if i+1 == len(cells) || cells[i+1].tone != cell.tone {
			line = append(line, cell.tone.Text(string(run))...)
			run = nil
		}
	}
	return line
}
