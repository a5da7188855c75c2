package console

import (
	"cmp"
	"math"
	"slices"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
)

// spacing is how much room a drawing takes.
type spacing struct {
	minBoxWidth, maxBoxWidth int
	// labelWidth is the room before each box for the rates of its inputs, and gap that between boxes and between wires.
	labelWidth, gap int
}

var (
	compact = spacing{minBoxWidth: 16, maxBoxWidth: 24, labelWidth: 10}
	roomy   = spacing{minBoxWidth: 20, maxBoxWidth: 34, labelWidth: 21, gap: 1}
)

// A vertex is a job, a source, or a place where an edge passes through a layer.
type vertex struct {
	id          int
	label, kind string
	// job is nil for a source.
	job     *monitor.Job
	passing bool
	inputs  []link
	outputs []*vertex

	layer, x, y, width int
	// turn is the column in which its outputs go up or down.
	turn int
}

type link struct {
	from *vertex
	monitor.Edge
}

func (v *vertex) height() int {
	if v.passing {
		return 1
	}
	return 2 + max(len(v.inputs), 1)
}

// port returns the row at which an input arrives. Outputs leave from the first.
func (v *vertex) port(input int) int {
	if v.passing {
		return v.y
	}
	return v.y + 1 + input
}

// layOut places the vertices that match a filter, and all up and downstream of them, in layers from left to
// right. Parts that are not connected go one below another.
func (sp spacing) layOut(s *monitor.Snapshot, filter string) (placed []*vertex) {
	top := 0
	for _, part := range connectedParts(vertices(s, filter)) {
		layers := intoLayers(part)
		bottom, x := top, 1
		for i, layer := range layers {
			var previous []*vertex
			if i > 0 {
				previous = layers[i-1]
			}
			bottom = max(bottom, sp.placeRows(layer, previous, top))
			if i > 0 {
				x = sp.placeTurns(previous, layer, x) + sp.labelWidth
			}
			x += sp.placeColumn(layer, x)
			placed = append(placed, layer...)
		}
		top = bottom
	}
	return placed
}

// vertices returns the jobs and sources that match a filter or are up or downstream of one that does, linked
// by their edges.
func vertices(s *monitor.Snapshot, filter string) (all []*vertex) {
	byID := map[int]*vertex{}
	add := func(v *vertex) {
		byID[v.id] = v
		all = append(all, v)
	}
	for _, job := range s.Jobs {
		add(&vertex{id: job.ID, label: job.Label, kind: job.Kind, job: job})
	}
	for _, edge := range s.Edges {
		if byID[edge.Input] == nil {
			add(&vertex{id: edge.Input, label: edge.InputName, kind: edge.InputKind})
		}
		from, to := byID[edge.Input], byID[edge.Job]
		from.outputs = append(from.outputs, to)
		to.inputs = append(to.inputs, link{from, edge})
	}
	matching := slices.DeleteFunc(slices.Clone(all), func(v *vertex) bool { return !ui.Matches(v.label, filter) })
	above := map[*vertex]bool{}
	below := map[*vertex]bool{}
	reach(matching, above, (*vertex).upstream)
	reach(matching, below, func(v *vertex) []*vertex { return v.outputs })
	hidden := func(v *vertex) bool { return !above[v] && !below[v] }
	all = slices.DeleteFunc(all, hidden)
	for _, v := range all {
		v.outputs = slices.DeleteFunc(v.outputs, hidden)
		v.inputs = slices.DeleteFunc(v.inputs, func(l link) bool { return hidden(l.from) })
	}
	return all
}

func (v *vertex) upstream() (from []*vertex) {
	for _, input := range v.inputs {
		from = append(from, input.from)
	}
	return from
}

// reach returns the vertices that can be reached from some, and have not been seen. Each comes after those
// that it leads to.
func reach(from []*vertex, seen map[*vertex]bool, next func(*vertex) []*vertex) (found []*vertex) {
	var visit func(*vertex)
	visit = func(v *vertex) {
		if !seen[v] {
			seen[v] = true
			for _, other := range next(v) {
				visit(other)
			}
			found = append(found, v)
		}
	}
	for _, v := range from {
		visit(v)
	}
	return found
}

// connectedParts puts the largest part first, and in each a vertex after its inputs.
func connectedParts(all []*vertex) (parts [][]*vertex) {
	grouped := map[*vertex]bool{}
	ordered := map[*vertex]bool{}
	neighbours := func(v *vertex) []*vertex { return append(v.upstream(), v.outputs...) }
	for _, v := range all {
		if part := reach([]*vertex{v}, grouped, neighbours); part != nil {
			slices.SortFunc(part, func(a, b *vertex) int { return cmp.Compare(a.id, b.id) })
			parts = append(parts, reach(part, ordered, (*vertex).upstream))
		}
	}
	slices.SortStableFunc(parts, func(a, b []*vertex) int { return cmp.Compare(len(b), len(a)) })
	return parts
}

// intoLayers adds passing vertices, so that every edge joins one layer to the next.
func intoLayers(part []*vertex) (layers [][]*vertex) {
	deepest := 0
	for _, v := range part {
		for _, input := range v.inputs {
			v.layer = max(v.layer, input.from.layer+1)
		}
		deepest = max(deepest, v.layer)
	}
	layers = make([][]*vertex, deepest+1)
	onward := map[*vertex]*vertex{}
	for _, v := range part {
		layers[v.layer] = append(layers[v.layer], v)
		for i := range v.inputs {
			for input := &v.inputs[i]; input.from.layer < v.layer-1; input.from = onward[input.from] {
				if from := input.from; onward[from] == nil {
					onward[from] = &vertex{id: from.id, passing: true, layer: from.layer + 1, inputs: []link{{from: from}}}
					layers[from.layer+1] = append(layers[from.layer+1], onward[from])
				}
			}
		}
	}
	return layers
}

// placeRows puts each vertex level with its first input if it can, and returns the row below the last.
func (sp spacing) placeRows(layer, previous []*vertex, top int) int {
	leaving := map[int]*vertex{}
	for _, v := range previous {
		leaving[v.port(0)] = v
	}
	wanted := func(v *vertex) int {
		if len(v.inputs) == 0 {
			return math.MinInt32
		}
		return v.inputs[0].from.port(0)
	}
	for _, v := range layer {
		slices.SortStableFunc(v.inputs, func(a, b link) int { return cmp.Compare(a.from.y, b.from.y) })
	}
	slices.SortStableFunc(layer, func(a, b *vertex) int { return cmp.Compare(wanted(a), wanted(b)) })
	for _, v := range layer {
		v.y = max(top, wanted(v)-v.port(0))
		for v.collides(leaving) {
			v.y++
		}
		top = v.y + v.height() + sp.gap
	}
	return top
}

// collides reports whether one of v's inputs would arrive on the row in which another vertex's output leaves,
// so that the two wires would look like one. That can happen only if the other vertex is above the input's
// own: the wire of one below turns off earlier.
func (v *vertex) collides(leaving map[int]*vertex) bool {
	for i, input := range v.inputs {
		if other := leaving[v.port(i)]; other != nil && other.y < input.from.y {
			return true
		}
	}
	return false
}

// placeTurns gives each vertex a column for the vertical part of its wires, from x on, and returns the next
// free column.
func (sp spacing) placeTurns(layer, next []*vertex, x int) int {
	spans := map[*vertex][2]int{}
	for _, v := range next {
		for i, input := range v.inputs {
			span, known := spans[input.from]
			if !known {
				span = [2]int{input.from.port(0), input.from.port(0)}
			}
			spans[input.from] = [2]int{min(span[0], v.port(i)), max(span[1], v.port(i))}
		}
	}
	// Wires mostly run downwards, so they cross least if the lowest turns first.
	free := x + 1
	highest := math.MaxInt
	for _, v := range slices.Backward(layer) {
		span, read := spans[v]
		if !read {
			continue
		}
		v.turn = x + 1
		if span[1] >= highest {
			v.turn = free
		}
		free = max(free, v.turn+1+sp.gap)
		highest = min(highest, span[0])
	}
	return free
}

// placeColumn lines a layer up at x, and returns its width.
func (sp spacing) placeColumn(layer []*vertex, x int) int {
	width := sp.minBoxWidth
	for _, v := range layer {
		width = max(width, min(ui.Plain.Text(v.label).Width()+4, sp.maxBoxWidth))
	}
	for _, v := range layer {
		v.x, v.width = x, width
	}
	return width
}
