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
	// x and y are the drawing's cell at the top left of the window.
	x, y      int
	pageBoxes int
}

func (g *graph) refresh(filter string) {
	s := g.m.snapshot
	// Use the roomy layout if the drawing then fits the terminal, and otherwise the compact one.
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

// move chooses a box further down, or up if by is negative. It prefers the nearest in the same layer, and
// takes one of another layer if there is none.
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
		g.chosen = slices.MinFunc(v.outputs, func(a, b *vertex) int {
			return cmp.Or(cmp.Compare(a.layer, b.layer), cmp.Compare(a.y, b.y))
		})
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
	return slices.Concat(keys, []binding{g.m.filterKey()}, scrolling(g.move, func(pages int) {
		g.move(pages * g.pageBoxes)
	}))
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
	heading := ui.Block{g.bottleneck(), ui.Faint.Text(more).FitRight(width - 1)}
	return slices.Concat(heading, canvas.Block(), g.edges().View(width, height-2-room))
}

// reveal scrolls a window of some size as little as it takes to show the range from..to, and not past the
// drawing's end. It returns the window's new start.
func reveal(start, size, from, to, end int) int {
	return max(min(max(start, to-size), from, end-size), 0)
}

func (g *graph) bottleneck() ui.Line {
	s := g.m.snapshot
	if job := s.Health.Bottleneck; job != nil {
		return ui.Join(ui.Space(1), ui.WarnBadge.Text(" BOTTLENECK "), ui.Strong.Text("  "+job.Label+"  "), ui.Plain.Text(s.Why(job)))
	}
	busiest := s.Busiest()
	return ui.Join(ui.Good.Text(" No bottleneck."), ui.Faint.Textf(" The busiest job, %s, works %s of the time.",
		busiest.Label, units.Percent(busiest.Busy)))
}

func (g *graph) draw(c *ui.Canvas, v *vertex, inView bool) {
	for i, input := range v.inputs {
		from := input.from
		y := v.port(i)
		tone := loadTone(input.Backpressure, ui.Rule)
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
	tone := loadTone(e.Backpressure, ui.Faint)
	blocked := units.Percent(min(e.Backpressure, 0.99))
	switch {
	case e.Backpressure >= noticeable && g.spacing == roomy:
		return ui.Join(ui.Plain.Text(" "+units.Rate(e.Rate)), tone.Textf(" %s blocked ", blocked))
	case e.Backpressure >= noticeable:
		return ui.Join(ui.Plain.Text(units.Count(e.Rate)), tone.Text(" "+blocked))
	case e.Rate == 0:
		return nil
	}
	return ui.Plain.Text(" " + units.Rate(e.Rate) + " ")
}

// boxGlyphs are the pieces of a box's border. outlet is the right side where the outputs leave.
type boxGlyphs struct{ topLeft, horizontal, topRight, vertical, bottomLeft, bottomRight, outlet string }

var (
	thinBox  = boxGlyphs{"╭", "─", "╮", "│", "╰", "╯", "├"}
	thickBox = boxGlyphs{"┏", "━", "┓", "┃", "┗", "┛", "┠"}
)

// box draws a vertex, with its name in the top border and its kind and status inside.
func (g *graph) box(v *vertex) ui.Block {
	border := ui.Rule
	name := ui.Strong
	status := ui.Line(nil)
	if job := v.job; job != nil {
		switch {
		case job.Behind() && job.State == monitor.Running:
			border = ui.Warn
			status = lagOf(job.Lag())
		case job.State == monitor.Backfilling:
			status = ui.Accent.Text("⇣" + units.Percent(job.Progress().Share()))
		case job.State != monitor.Running:
			border = ui.Warn
			status = stateOf(job)
		default:
			status = loadTone(job.Busy, ui.Faint).Text(units.Percent(job.Busy))
		}
		if job.State == monitor.Failed || job == g.m.snapshot.Health.Bottleneck {
			border = ui.Bad
		}
	}
	glyphs := thinBox
	if v == g.chosen {
		name, glyphs = ui.Title, thickBox
		if border == ui.Rule {
			border = ui.Accent
		}
	}
	kind := ui.Faint.Text(shortKind(v.kind))
	if v.job != nil && v.job.Parallelism > 0 {
		kind = ui.Faint.Textf("%s ×%d", shortKind(v.kind), v.job.Parallelism)
	}
	title := ui.Join(ui.Space(1), name.Text(v.label).Clip(v.width-4), ui.Space(1))
	inside := ui.Spread(kind, status, v.width-4)
	rule := border.Repeat(glyphs.horizontal, v.width-2-title.Width())
	box := ui.Block{ui.Join(border.Text(glyphs.topLeft), title, rule, border.Text(glyphs.topRight))}
	for row := range v.height() - 2 {
		side := glyphs.vertical
		if row == 0 && len(v.outputs) > 0 {
			side = glyphs.outlet
		}
		box = append(box, ui.Join(border.Text(glyphs.vertical+" "), inside.Fit(v.width-4), border.Text(" "+side)))
		inside = nil
	}
	rule = border.Repeat(glyphs.horizontal, v.width-2)
	return append(box, ui.Join(border.Text(glyphs.bottomLeft), rule, border.Text(glyphs.bottomRight)))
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
