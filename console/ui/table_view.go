package ui

import "slices"

const (
	columnGap = 2
	// margins are the cursor's cell at the left and the scroll bar's at the right.
	margins = 2
	// maxSnugWidth keeps one long value from crowding out the other columns.
	maxSnugWidth = 40
)

// View draws the heading and the rows around the cursor, in at most height lines.
func (t *Table[T]) View(width, height int) Block {
	t.widths = t.layOut(width - margins)
	t.pageRows = max(height-1, 1)
	t.top = max(min(t.top, t.cursor, len(t.rows)-t.pageRows), t.cursor-t.pageRows+1, 0)
	view := Block{Join(Space(1), t.heading()).Fit(width).On(Band)}
	if len(t.rows) == 0 && t.filter != "" {
		return append(view, Faint.Textf(" Nothing matches %q.", t.filter))
	} else if len(t.rows) == 0 {
		return append(view, Faint.Text(" "+t.Empty))
	}
	for i := t.top; i < min(t.top+t.pageRows, len(t.rows)); i++ {
		line := t.line(t.rows[i]).Fit(width - margins)
		if t.Key != nil && i == t.cursor {
			line = Join(Title.Text("▌"), line, t.scrollBar(i-t.top)).On(Selection)
		} else {
			line = Join(Space(1), line, t.scrollBar(i-t.top))
		}
		view = append(view, line)
	}
	return view
}

// Print draws every row and every column that has text, with nothing cut short.
func (t *Table[T]) Print() Block {
	printed := make(Block, 1+len(t.rows))
	for _, column := range t.Columns {
		if column.Cell == nil {
			continue
		}
		width := max(t.widest(column), len(column.Title))
		printed[0] = Join(printed[0], column.align(Plain.Text(column.Title), width), Space(columnGap))
		for i, row := range t.rows {
			printed[i+1] = Join(printed[i+1], column.align(column.Cell(row), width), Space(columnGap))
		}
	}
	for i, row := range t.rows {
		if note := t.note(row); note != nil {
			printed[i+1] = note
		}
	}
	return printed
}

func (t *Table[T]) note(row T) Line {
	if t.Note == nil {
		return nil
	}
	return t.Note(row)
}

func (t *Table[T]) scrollBar(line int) Line {
	if len(t.rows) <= t.pageRows {
		return Space(1)
	}
	length := max(t.pageRows*t.pageRows/len(t.rows), 1)
	if start := t.top * (t.pageRows - length) / (len(t.rows) - t.pageRows); line >= start && line < start+length {
		return Faint.Text("┃")
	}
	return Rule.Text("│")
}

func (t *Table[T]) heading() Line {
	return t.cells(func(i int, column Column[T]) Line {
		if i+1 != t.sortBy {
			return Title.Text(column.Title)
		}
		arrow := "↑"
		if (column.Number != nil) != t.reversed {
			arrow = "↓"
		}
		return Join(Strong.Text(column.Title).Cut(0, min(len(column.Title), t.widths[i]-1)), Strong.Text(arrow))
	})
}

func (t *Table[T]) line(row T) Line {
	if note := t.note(row); note != nil {
		return note
	}
	return t.cells(func(i int, column Column[T]) Line {
		if column.Draw != nil {
			return column.Draw(row, t.widths[i])
		}
		return column.Cell(row)
	})
}

func (t *Table[T]) cells(cell func(int, Column[T]) Line) (line Line) {
	for i, column := range t.Columns {
		if t.widths[i] > 0 {
			if line != nil {
				line = append(line, Space(columnGap)...)
			}
			line = append(line, column.align(cell(i, column), t.widths[i])...)
		}
	}
	return line
}

func (c Column[T]) align(cell Line, width int) Line {
	if c.Right {
		return cell.FitRight(width)
	}
	return cell.Fit(width)
}

func (t *Table[T]) widest(column Column[T]) (width int) {
	for _, row := range t.rows {
		if t.note(row) == nil {
			width = max(width, column.Cell(row).Width())
		}
	}
	return width
}

// layOut returns each column's width, which is 0 if it is left out.
func (t *Table[T]) layOut(width int) []int {
	widths := make([]int, len(t.Columns))
	spare := width + columnGap
	var optional, growing []int
	for i, column := range t.Columns {
		widths[i] = max(column.Width, len(column.Title), 1)
		spare -= widths[i] + columnGap
		if column.Optional > 0 {
			optional = append(optional, i)
		}
	}
	slices.SortStableFunc(optional, func(a, b int) int { return t.Columns[b].Optional - t.Columns[a].Optional })
	for _, i := range optional {
		if spare < 0 {
			spare = spare + widths[i] + columnGap
			widths[i] = 0
		}
	}
	for i, column := range t.Columns {
		if widths[i] > 0 && column.Snug {
			more := max(min(min(t.widest(column), maxSnugWidth)-widths[i], spare), 0)
			widths[i] += more
			spare -= more
		}
		if widths[i] > 0 && column.Grow {
			growing = append(growing, i)
		}
	}
	for n, i := range growing {
		more := max(spare, 0) / (len(growing) - n)
		widths[i] += more
		spare -= more
	}
	return widths
}
