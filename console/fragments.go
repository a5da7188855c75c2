package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/ui"
	"github.com/freshet-db/freshet/console/units"
)

// fragments is the screen of one job: its fragments, and the actors of the chosen one.
type fragments struct {
	m      *model
	job    int
	table  *ui.Table[monitor.Fragment]
	actors *ui.Table[monitor.Actor]
}

func newFragments(m *model, job int) *fragments {
	type fragment = monitor.Fragment
	type actor = monitor.Actor
	f := &fragments{m: m, job: job}
	f.table = &ui.Table[fragment]{
		Key: func(f fragment) string { return strconv.Itoa(f.ID) },
		Columns: []ui.Column[fragment]{
			words("FRAGMENT", 20, 0, ui.Plain, func(f fragment) string { return fmt.Sprint(f.ID, " ", f.Operators) }),
			words("READS", 5, 4, ui.Faint, func(f fragment) string { return strings.Trim(f.Upstream, "{}") }),
			words("POLICY", 11, 0, ui.Plain, policyOf),
			parallelism(func(f fragment) monitor.Scale { return f.Scale }),
			figure("IN/S", 5, 0, units.Count, func(f fragment) float64 { return f.RowsIn }),
			figure("OUT/S", 5, 2, units.Count, func(f fragment) float64 { return f.RowsOut }),
			gauge("BUSY", 4, 0, func(f fragment) float64 { return f.Busy }),
			gauge("BLOCKED", 7, 3, func(f fragment) float64 { return f.Backpressure }),
			figure("SKEW", 5, 0, skew, func(f fragment) float64 { return f.Skew }),
			figure("STORED", 7, 1, units.Bytes, func(f fragment) float64 { return f.Stored }),
			figure("CACHED", 7, 5, units.Bytes, func(f fragment) float64 { return f.Memory }),
			remark("ACTORS BY NODE", 30, 6, func(row fragment) ui.Line { return ui.Plain.Text(f.placement(row)) }),
		},
	}
	busy := gauge("BUSY", 12, 0, func(a actor) float64 { return a.Busy })
	blocked := gauge("BLOCKED", 12, 0, func(a actor) float64 { return a.Backpressure })
	busy.Grow, blocked.Grow = true, true
	f.actors = &ui.Table[actor]{Columns: []ui.Column[actor]{
		words("ACTOR", 5, 0, ui.Plain, func(a actor) string { return fmt.Sprint(a.Fragment, ".", a.Number) }),
		words("NODE", 14, 0, ui.Plain, func(a actor) string { return cmp.Or(m.snapshot.Node(a.Node).Address, "lost") }),
		figure("IN/S", 5, 0, units.Count, func(a actor) float64 { return a.RowsIn }),
		figure("OUT/S", 5, 1, units.Count, func(a actor) float64 { return a.RowsOut }),
		busy, blocked,
		figure("CACHED", 7, 2, units.Bytes, func(a actor) float64 { return a.Memory }),
	}}
	return f
}

func policyOf(f monitor.Fragment) string {
	if f.Distribution == "single" {
		return f.Distribution
	}
	return f.Policy
}

func skew(ratio float64) string {
	if math.IsNaN(ratio) {
		return units.None
	}
	return fmt.Sprintf("%.1f×", ratio)
}

func (f *fragments) want() monitor.Want { return monitor.Want{Job: f.job} }

func (f *fragments) refresh(filter string) {
	s := f.m.snapshot
	f.table.Empty = f.m.emptyText(s.Want.Job == f.job, "fragments", "")
	f.actors.Empty = f.m.emptyText(s.Want.Job == f.job, "actors", "None is running.")
	ofOtherJob := func(row monitor.Fragment) bool { return row.Job != f.job }
	f.table.SetRows(slices.DeleteFunc(slices.Clone(s.Fragments), ofOtherJob), filter)
}

func (f *fragments) actorsOf(fragment monitor.Fragment) []monitor.Actor {
	return slices.DeleteFunc(slices.Clone(f.m.snapshot.Actors), func(a monitor.Actor) bool {
		return a.Fragment != fragment.ID
	})
}

// placement counts a fragment's actors on each node.
func (f *fragments) placement(fragment monitor.Fragment) string {
	counts := map[int]int{}
	for _, a := range f.actorsOf(fragment) {
		counts[a.Node]++
	}
	var parts []string
	for _, node := range f.m.snapshot.Nodes {
		if counts[node.ID] > 0 {
			parts = append(parts, fmt.Sprint(counts[node.ID], " on ", node.Address))
		}
	}
	return strings.Join(parts, ", ")
}

func (f *fragments) view(width, height int) ui.Block {
	job := f.m.snapshot.Job(f.job)
	if job == nil {
		return ui.Block{ui.Faint.Text(" The job is gone.")}
	}
	view := append(f.summary(job, width), nil)
	room := height - len(view)
	view = append(view, f.table.View(width, max(room/2, room-6-job.Parallelism))...)
	if fragment, ok := f.table.Selected(); ok {
		f.actors.SetRows(f.actorsOf(fragment), "")
		view = append(view, nil,
			facts("fragment", fmt.Sprint(fragment.ID, ": ", fragment.Operators)),
			facts("actors", f.placement(fragment)))
		view = append(view, f.actors.View(width, height-len(view))...)
	}
	return view
}

func (f *fragments) summary(job *monitor.Job, width int) ui.Block {
	s, checkpoint := f.m.snapshot, "none yet"
	if !math.IsNaN(job.CheckpointAge) {
		checkpoint = units.Duration(job.CheckpointAge) + " ago, in " + units.Duration(job.CheckpointTook)
	}
	summary := ui.Block{
		ui.Join(ui.Title.Text(" "+job.Label), ui.Faint.Textf("  %s %d  ", job.Kind, job.ID), stateOf(job)),
		facts("policy", job.Policy, "parallelism", fmt.Sprint(job.Parallelism, " of at most ", job.MaxParallelism), "group", job.Group),
		facts("lag", units.Duration(job.Lag()), "checkpoint", checkpoint,
			"stored", units.Bytes(job.Stored), "cached", units.Bytes(job.Memory)),
	}
	if job.Backfill != nil {
		bar := progressBar(backfillRow{Backfill: job.Progress()}, min(width-11, 60))
		summary = append(summary, ui.Join(ui.Faint.Text(" backfill "), bar))
	}
	if trouble := troubleOf(s, job); trouble != nil && s.Why(job) != job.LastError {
		summary = append(summary, ui.Join(ui.Space(1), trouble))
	}
	if job.LastError != "" {
		const mostLines = 4
		failure := ui.Block(ui.Bad.Wrap("last error: "+job.LastError, width-2)).Indent(1)
		summary = append(summary, failure.Fit(min(len(failure), mostLines))...)
	}
	return summary
}

func (f *fragments) bindings() []binding {
	job := f.m.snapshot.Job(f.job)
	if job == nil {
		return nil
	}
	keys := f.m.jobActions(job)
	if fragment, ok := f.table.Selected(); ok && fragment.MaxParallelism > 1 {
		title := fmt.Sprint("Parallelism of fragment ", fragment.ID, " of ", job.Label)
		keys = slices.Insert(keys, 1, f.m.prompt("F", "rescale one", title,
			"Give a number or adaptive to override the job's policy, or default to follow it again.",
			func(policy string) (monitor.Statement, error) {
				return monitor.RescaleFragment(job, fragment.ID, policy)
			}))
	}
	return append(keys, f.m.listKeys(f.table)...)
}
