package console

import (
	"cmp"
	"math"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

// overview answers, from the top down: is it healthy, what is behind, and why?
type overview struct {
	m         *model
	findings  *ui.Table[monitor.Finding]
	backfills *ui.Table[backfillRow]
	nodes     *ui.Table[nodeRow]
	jobs      *ui.Table[*monitor.Job]
	events    *ui.Table[monitor.Event]
}

func newOverview(m *model) *overview {
	o := &overview{
		m:         m,
		findings:  findingTable(),
		backfills: backfillTable(m),
		nodes:     nodeTable(m),
		jobs:      jobTable(m),
		events:    eventTable(m),
	}
	o.backfills.Key, o.backfills.Children, o.events.Key = nil, nil, nil
	o.jobs.Log = true
	return o
}

func (o *overview) refresh(filter string) {
	s := o.m.snapshot
	o.findings.SetRows(s.Health.Findings, filter)
	o.backfills.SetRows(backfillRows(s, false), filter)
	o.nodes.SetRows(nodeRows(s), filter)
	o.events.SetRows(newestEvents(s), filter)
	// The cursor is among the problems if there are any, and otherwise among the jobs.
	o.jobs.Key = nil
	if o.findings.Len() == 0 {
		o.jobs.Key = jobKey
	}
	// Jobs that are behind come first, in the order of their creation, which puts causes before
	// effects. The rest must not shuffle with every reading, so they go by their mean rates.
	ranks := make(map[*monitor.Job]float64, len(s.Jobs))
	for _, job := range s.Jobs {
		for _, rate := range job.Rates {
			ranks[job] += rate / float64(len(job.Rates))
		}
		if job.Behind() {
			ranks[job] = math.Inf(1)
		}
	}
	byRank := func(a, b *monitor.Job) int { return cmp.Compare(ranks[b], ranks[a]) }
	o.jobs.SetRows(slices.SortedStableFunc(slices.Values(s.Jobs), byRank), filter)
}

func (o *overview) bindings() []binding {
	finding, ok := o.findings.Selected()
	if !ok {
		job, _ := o.jobs.Selected()
		return append(o.m.jobKeys(job), o.m.listKeys(o.jobs)...)
	}
	keys := o.m.jobKeys(finding.Job)
	if finding.Job == nil {
		keys = append(keys, looking.key("enter", "open", func() tea.Cmd {
			return o.m.open(&details{
				title:  finding.Subject,
				fields: []detail{{"What", finding.What}, {"Why", finding.Why}},
			})
		}))
	}
	return slices.Concat(keys, scrolling(o.findings.Move, o.findings.Page), []binding{o.m.filterKey()})
}

func (o *overview) view(width, height int) ui.Block {
	s := o.m.snapshot
	chartHeight := min(max(height/7, 1), 7)
	sections := []section{
		o.problems(width, height),
		{least: 3, most: chartHeight + 2, draw: func(height int) ui.Block { return trends(s, width, height) }},
		tableSection(o.backfills, width, 1),
		tableSection(o.nodes, width, 1),
		tableSection(o.jobs, width, 2),
	}
	if events := tableSection(o.events, width, 2); events.most > 0 {
		sections = append(sections, events)
	}
	return append(ui.Block{verdict(s.Health)}, stack(height-1, sections)...)
}

// problems is the table of findings. If the chosen one's reason is cut short there, it follows in full.
func (o *overview) problems(width, height int) section {
	const mostReasonLines = 2
	chosen, ok := o.findings.Selected()
	if !ok {
		return section{}
	}
	block := o.findings.View(width, 1+height/4)
	if reason := reasonOf(chosen).String(); !strings.Contains(block.String(), reason) {
		full := ui.Block(ui.Faint.Wrap("↳ "+reason, width-4)).Indent(3)
		block = append(block, full.Fit(min(len(full), mostReasonLines))...)
	}
	return section{len(block), len(block), func(int) ui.Block { return block }}
}

func reasonOf(f monitor.Finding) ui.Line {
	if f.HoldsUp > 0 {
		return ui.Join(ui.Plain.Text(f.Why), ui.Faint.Textf("; holds up %s", units.Plural(f.HoldsUp, "job", "jobs")))
	}
	return ui.Plain.Text(f.Why)
}

func verdict(h monitor.Health) ui.Line {
	badge := [...]ui.Tone{ui.GoodBadge, ui.WarnBadge, ui.BadBadge}[h.Severity]
	return ui.Join(ui.Space(1), badge.Text(" "+strings.ToUpper(h.Severity.String())+" "), ui.Strong.Text("  "+h.Summary))
}

// A section is a part of a screen that can be drawn at any height in a range. It is left out if most is 0.
type section struct {
	least, most int
	draw        func(height int) ui.Block
}

func tableSection[T any](t *ui.Table[T], width, leastRows int) section {
	if t.Len() == 0 {
		return section{}
	}
	return section{1 + min(leastRows, t.Len()), 1 + t.Len(), func(height int) ui.Block { return t.View(width, height) }}
}

// stack draws sections with a blank line above each. The first four get their least height first, so that none
// of them crowds out another. Then each section in turn gets as much as it can use.
func stack(height int, sections []section) (block ui.Block) {
	const essential = 4
	heights := make([]int, len(sections))
	admit := func(i int) {
		if s := sections[i]; s.most > 0 && heights[i] == 0 && s.least < height {
			heights[i] = s.least
			height = height - s.least - 1
		}
	}
	for i := range min(essential, len(sections)) {
		admit(i)
	}
	for i, s := range sections {
		admit(i)
		if heights[i] > 0 {
			more := min(s.most-heights[i], height)
			heights[i] += more
			height -= more
		}
	}
	for i, s := range sections {
		if heights[i] > 0 {
			block = slices.Concat(block, ui.Block{nil}, s.draw(heights[i]))
		}
	}
	return block
}

// trends draws four figures side by side, each above its history.
func trends(s *monitor.Snapshot, width, height int) ui.Block {
	const cards = 4
	gap := 2 + 2*min(width/wide, 1)
	now := s.Sample()
	cardWidth := (width - 2 - gap*(cards-1)) / cards
	card := func(
		title string, tone ui.Tone, floor float64, format func(float64) string, caption string,
		of func(monitor.Sample) float64,
	) ui.Block {
		history := make([]float64, 0, len(s.Trend))
		for _, sample := range s.Trend[max(len(s.Trend)-cardWidth, 0):] {
			history = append(history, zeroIfUnknown(of(sample)))
		}
		return slices.Concat(
			ui.Block{ui.Join(ui.Faint.Text(title+" "), ui.Strong.Text(format(of(now))))},
			ui.Chart(tone, history, floor, cardWidth, height-2),
			ui.Block{ui.Faint.Text(cmp.Or(caption, "peak "+format(slices.Max(append(history, 0)))))})
	}
	lagTone := ui.Good
	laggard := ""
	lastCheckpoint := "none yet"
	if job := s.Health.Bottleneck; job != nil && job.Behind() {
		lagTone = ui.Warn
		laggard = "at " + job.Label
	}
	if now.CheckpointAge >= 0 {
		lastCheckpoint = "last " + units.Duration(now.CheckpointAge) + " ago"
	}
	return ui.Beside(cardWidth, gap,
		card("Ingested", ui.Accent, 1, units.Rate, "", func(s monitor.Sample) float64 { return s.RowsIn }),
		card("Processed", ui.Accent, 1, units.Rate, "", func(s monitor.Sample) float64 { return s.RowsProcessed }),
		card("Worst lag", lagTone, monitor.BehindSeconds, units.Duration, laggard, func(s monitor.Sample) float64 {
			return s.Lag
		}),
		card("Checkpoint", ui.Accent, 0.1, units.Duration, lastCheckpoint, func(s monitor.Sample) float64 {
			return s.CheckpointTook
		}),
	).Indent(1)
}

func zeroIfUnknown(n float64) float64 {
	if n > 0 {
		return n
	}
	return 0
}

func findingTable() *ui.Table[monitor.Finding] {
	return &ui.Table[monitor.Finding]{
		Log: true,
		Key: func(f monitor.Finding) string { return f.Subject },
		Columns: []ui.Column[monitor.Finding]{
			{Title: "PROBLEM", Width: 12, Snug: true, Cell: func(f monitor.Finding) ui.Line {
				return ui.Join(mark(f.Severity), ui.Strong.Text(" "+f.Subject))
			}},
			{
				Title: "WHAT",
				Width: 8,
				Snug:  true,
				Cell:  func(f monitor.Finding) ui.Line { return severityTones[f.Severity].Text(f.What) },
			},
			remark("WHY", 24, 0, reasonOf),
		},
	}
}
