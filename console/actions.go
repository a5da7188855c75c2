package console

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/units"
)

// namedDependants is how many of a job's dependants a dialog names.
const namedDependants = 3

// jobKeys returns the keys for a job that is chosen from among others. It may be nil.
func (m *model) jobKeys(job *monitor.Job) []binding {
	if job == nil {
		return nil
	}
	open := looking.key("enter", "open", func() tea.Cmd { return m.open(newFragments(m, job.ID)) })
	return append([]binding{open}, m.jobActions(job)...)
}

// jobActions returns what can be done to a job in its present state.
func (m *model) jobActions(job *monitor.Job) []binding {
	s, subject := m.snapshot, job.Label
	if job.Backfill != nil {
		subject = "the backfill of " + subject
	}
	keys := []binding{m.prompt("p", "parallelism", "Parallelism of "+subject,
		fmt.Sprintf("It has %s, and may have up to %d. Rescaling restarts them.\nGive a number, adaptive, bounded(8) or ratio(0.5).",
			units.Plural(job.Parallelism, "actor", "actors"), job.MaxParallelism),
		func(policy string) (monitor.Statement, error) { return s.Rescale(job, policy) })}
	if job.Backfill != nil || job.ReadsSource {
		keys = append(keys, m.prompt("r", "rate", "Rate limit of "+subject,
			"Give rows per second. 0 holds it, and default lifts the limit.",
			func(limit string) (monitor.Statement, error) { return s.Throttle(job, limit) }))
	}
	if job.State == monitor.Paused {
		keys = append(keys, m.confirm("R", "resume", "Resume "+job.Label, saying("It catches up from its last commit."),
			func() monitor.Statement { return s.Resume(job) }))
	} else {
		keys = append(keys, m.confirm("P", "pause", "Pause "+job.Label,
			func() string {
				return "It stops at its last commit, and reads that need anything newer fail." + dependants(s, job)
			},
			func() monitor.Statement { return s.Pause(job) }))
	}
	if job.Backfill != nil || job.Replaces != 0 {
		keys = append(keys, m.confirm("x", "cancel", "Cancel "+job.Label,
			saying(fmt.Sprintf("The unfinished %s %s is dropped, with all that it has read.", job.Kind, job.Label)),
			func() monitor.Statement { return monitor.CancelJob(job) }))
	}
	if canTail(job) {
		keys = append(keys, looking.key("t", "tail", func() tea.Cmd { return m.open(newTail(m, job)) }))
	}
	return keys
}

func saying(text string) func() string { return func() string { return text } }

func dependants(s *monitor.Snapshot, job *monitor.Job) string {
	all := s.Downstream(job)
	if len(all) == 0 {
		return ""
	}
	var names []string
	for _, dependant := range all[:min(len(all), namedDependants)] {
		names = append(names, dependant.Label)
	}
	if more := len(all) - len(names); more > 0 {
		names = append(names, fmt.Sprint("and ", more, " more"))
	}
	return "\nThat holds up " + strings.Join(names, ", ") + "."
}
