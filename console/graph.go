package console

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

// noticeable is the backpressure from which an edge shows it.
const noticeable = 0.05

// graph draws the dataflow from sources to sinks, and scrolls to keep the chosen box in view.
type graph struct {
	m *model
	spacing
	// boxes are in reading order, and all has the passing vertices too.
	all, boxes []*vertex
	chosen     *vertex
	x, y       int
	pageBoxes  int
}

func (g *graph) refresh(filter string) {
	s := g.m.snapshot
	// It takes more room only if it then still fits.
	for _, g.spacing = range []spacing{roomy, compact} {
		g.all = g.layOut(s, filter)
		if !slices.ContainsFunc(g.all, func(v *vertex) bool { return v.x+v.width >= g.m.width || v.y > g.m.height*2/3 }) {
			break
		}
	}
	g.boxes = slices.DeleteFunc(slices.Clone(g.all), func(v *vertex) bool { return v.passing })
	slices.SortStableFunc(g.boxes, func(a, b *vertex) int { return cmp.Compare(a.y, b.y) })
	before := g.chosen
	g.chosen = nil
	if len(g.boxes) > 0 {
		g.chosen = g.boxes[0]
	}
	if before != nil {
		g.choose(before.id)
	} else if s.Health.Bottleneck != nil {
		g.choose(s.Health.Bottleneck.ID)
	}
}

func (g *graph) choose(id int) {
	if i := slices.IndexFunc(g.boxes, func(v *vertex) bool { return v.id == id }); i >= 0 {
		g.chosen = g.boxes[i]
	}
}

// move goes down through the boxes of the chosen one's layer, and at their end to any that is lower.
func (g *graph) move(by int) {
	direction := cmp.Compare(by, 0)
	for range min(by*direction, len(g.boxes)) {
		var next *vertex
		rank := func(v *vertex) int {
			if v.layer != g.chosen.layer {
				return 1<<20 + (v.y-g.chosen.y)*direction
			}
			return (v.y - g.chosen.y) * direction
		}
		for _, v := range g.boxes {
			if (v.y-g.chosen.y)*direction > 0 && (next == nil || rank(v) < rank(next)) {
				next = v
			}
		}
		g.chosen = cmp.Or(next, g.chosen)
	}
}

// follow goes along an edge: upstream for -1 and downstream for 1.
func (g *graph) follow(direction int) {
	if v := g.chosen; direction < 0 && len(v.inputs) > 0 {
		g.choose(v.inputs[0].from.id)
	} else if direction > 0 && len(v.outputs) > 0 {
		g.chosen = slices.MinFunc(v.outputs, func(a, b *vertex) int { return cmp.Or(cmp.Compare(a.layer, b.layer), cmp.Compare(a.y, b.y)) })
	}
}

func (g *graph) bindings() []binding {
	if g.chosen == nil {
		return []binding{g.m.filterKey()}
	}
	keys := append([]binding{looking.pair("← →", "follow", g.follow, "left", "right", "h", "l")}, g.m.jobKeys(g.chosen.job)...)
	if bottleneck := g.m.snapshot.Health.Bottleneck; bottleneck != nil {
		keys = slices.Insert(keys, 1, looking.pair("b", "bottleneck", func(int) { g.choose(bottleneck.ID) }, "b"))
	}
	return slices.Concat(keys, []binding{g.m.filterKey()}, scrolling(g.move, func(pages int) { g.move(pages * g.pageBoxes) }))
}

func (g *graph) view(width, height int) ui.Block {
	if g.chosen == nil {
		return ui.Block{ui.Faint.Text(" There is no job to draw.")}
	}
	right, bottom := 0, 0
	for _, v := range g.boxes {
		right, bottom = max(right, v.x+v.width+1), max(bottom, v.y+v.height())
	}
	room := max(min(height-2-max(height/6, 3), bottom+1), 0)
	g.pageBoxes = max(room/3, 1)
	g.x = reveal(g.x, width, g.chosen.x-g.labelWidth-2, g.chosen.x+g.chosen.width+3, right)
	g.y = reveal(g.y, room, g.chosen.y-1, g.chosen.y+g.chosen.height()+1, bottom)
	canvas := ui.NewCanvas(g.x, g.y, width, room)
	for _, v := range g.all {
		g.draw(canvas, v, v.y+v.height() > g.y && v.y < g.y+room)
	}
	more := ""
	for i, hidden := range []bool{g.x > 0, g.y > 0, g.y+room < bottom, g.x+width < right-1} {
		if hidden {
			more = cmp.Or(more, "more ") + []string{"←", "↑", "↓", "→"}[i]
		}
	}
	return slices.Concat(ui.Block{g.bottleneck(), ui.Faint.Text(more).FitRight(width - 1)}, canvas.Block(), g.edges().View(width, height-2-room))
}

// reveal moves a window as little as shows a range, without passing the drawing's end.
func reveal(start, size, from, to, end int) int {
	return max(min(max(start, to-size), from, end-size), 0)
}

func (g *graph) bottleneck() ui.Line {
	s := g.m.snapshot
	if job := s.Health.Bottleneck; job != nil {
		return ui.Join(ui.Space(1), ui.WarnBadge.Text(" BOTTLENECK "), ui.Strong.Text("  "+job.Label+"  "), ui.Plain.Text(s.Why(job)))
	}
	busiest := s.Busiest()
	return ui.Join(ui.Good.Text(" No bottleneck."), ui.Faint.Textf(" The busiest job, %s, works %s of the time.", busiest.Label, units.Percent(busiest.Busy)))
}

func (g *graph) draw(c *ui.Canvas, v *vertex, inView bool) {
	for i, input := range v.inputs {
		from, y, tone := input.from, v.port(i), loadTone(input.Backpressure, ui.Rule)
		if tone == ui.Rule && (from.id == g.chosen.id || v == g.chosen) {
			tone = ui.Accent
		}
		end := v.x
		if v.passing {
			end += v.width - 1
		}
		c.Wire(from.id, tone, from.x+from.width-1, from.port(0), from.turn, end, y)
		if inView && !v.passing {
			label := ui.Join(g.edgeLabel(input.Edge), tone.Text("▶"))
			c.Label(v.x-label.Width(), y, label)
		}
	}
	if inView && !v.passing {
		for row, line := range g.box(v) {
			c.Label(v.x, v.y+row, line)
		}
	}
}

// edgeLabel gives the rate, and the backpressure if there is any to speak of.
func (g *graph) edgeLabel(e monitor.Edge) ui.Line {
	switch {
	case e.Backpressure >= noticeable && g.spacing == roomy:
		return ui.Join(ui.Plain.Text(" "+units.Rate(e.Rate)), loadTone(e.Backpressure, ui.Faint).Textf(" %s blocked ", units.Percent(min(e.Backpressure, 0.99))))
	case e.Backpressure >= noticeable:
		return ui.Join(ui.Plain.Text(units.Count(e.Rate)), loadTone(e.Backpressure, ui.Faint).Text(" "+units.Percent(min(e.Backpressure, 0.99))))
	case e.Rate == 0:
		return nil
	}
	return ui.Plain.Text(" " + units.Rate(e.Rate) + " ")
}

func (g *graph) box(v *vertex) ui.Block {
	border, name, status := ui.Rule, ui.Strong, ui.Line(nil)
	if job := v.job; job != nil {
		switch {
		case job.Behind() && job.State == monitor.Running:
			border, status = ui.Warn, lagOf(job.Lag())
		case job.State == monitor.Backfilling:
			status = ui.Accent.Text("⇣" + units.Percent(job.Progress().Share()))
		case job.State != monitor.Running:
			border, status = ui.Warn, stateOf(job)
		default:
			status = loadTone(job.Busy, ui.Faint).Text(units.Percent(job.Busy))
		}
		if job.State == monitor.Failed || job == g.m.snapshot.Health.Bottleneck {
			border = ui.Bad
		}
	}
	glyphs := []string{"╭", "─", "╮", "│", "╰", "╯", "├"}
	if v == g.chosen {
		name, glyphs = ui.Title, []string{"┏", "━", "┓", "┃", "┗", "┛", "┠"}
		if border == ui.Rule {
			border = ui.Accent
		}
	}
	kind := ui.Faint.Text(shortKind(v.kind))
	if v.job != nil && v.job.Parallelism > 0 {
		kind = ui.Faint.Textf("%s ×%d", shortKind(v.kind), v.job.Parallelism)
	}
	title, inside := ui.Join(ui.Space(1), name.Text(v.label).Clip(v.width-4), ui.Space(1)), ui.Spread(kind, status, v.width-4)
	box := ui.Block{ui.Join(border.Text(glyphs[0]), title, border.Repeat(glyphs[1], v.width-2-title.Width()), border.Text(glyphs[2]))}
	for row := range v.height() - 2 {
		side := glyphs[3]
		if row == 0 && len(v.outputs) > 0 {
			side = glyphs[6]
		}
		box, inside = append(box, ui.Join(border.Text(glyphs[3]+" "), inside.Fit(v.width-4), border.Text(" "+side))), nil
	}
	return append(box, ui.Join(border.Text(glyphs[4]), border.Repeat(glyphs[1], v.width-2), border.Text(glyphs[5])))
}

// edges lists the chosen box's inputs and outputs, and then the other edges on show.
func (g *graph) edges() *ui.Table[monitor.Edge] {
	type edge = monitor.Edge
	s := g.m.snapshot
	touches := func(e edge) bool { return e.Job == g.chosen.id || e.Input == g.chosen.id }
	table := &ui.Table[edge]{Empty: "No job reads another.", Columns: []ui.Column[edge]{
		{Title: "EDGE", Width: 28, Snug: true, Cell: func(e edge) ui.Line {
			if touches(e) {
				return ui.Accent.Text(e.InputName + " → " + s.Job(e.Job).Label)
			}
			return ui.Plain.Text(e.InputName + " → " + s.Job(e.Job).Label)
		}},
		figure("RATE", 7, 0, units.Rate, func(e edge) float64 { return e.Rate }),
		gauge("BACKPRESSURE", g.minBoxWidth+6, 0, func(e edge) float64 { return e.Backpressure }),
		{Title: "LAG", Width: 8, Right: true, Cell: func(e edge) ui.Line {
			if s.Job(e.Job).Backfill != nil {
				return ui.Faint.Text("backfill")
			}
			return lagOf(e.Lag)
		}},
	}}
	var near, far []edge
	for _, v := range g.boxes {
		for _, input := range v.inputs {
			if touches(input.Edge) {
				near = append(near, input.Edge)
			} else {
				far = append(far, input.Edge)
			}
		}
	}
	table.SetRows(append(near, far...), "")
	return table
}
