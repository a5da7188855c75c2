package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/console/units"
)

const (
	// BehindSeconds is the lag from which a job counts as behind: three of the longest usual epochs.
	BehindSeconds = 3
	// Saturated is the share of its time from which an actor counts as a bottleneck.
	Saturated = 0.8
	// recentSeconds is how long a failure is still reported after the recovery from it.
	recentSeconds = 60
	// mergeFrom is how many findings with the same reason are reported as one.
	mergeFrom = 4
)

// Severity is how bad something is.
type Severity int

// The severities.
const (
	Healthy Severity = iota
	Degraded
	Failing
)

func (s Severity) String() string { return [...]string{"healthy", "degraded", "failing"}[s] }

// Health answers: is it healthy, what is behind, and why?
type Health struct {
	Severity Severity
	Summary  string
	// Findings are causes, worst first. A job that only waits for another is counted with that one.
	Findings []Finding
	// Bottleneck is the job that most holds the dataflow up, or nil.
	Bottleneck *Job
}

// A Finding is one thing that is wrong.
type Finding struct {
	Severity           Severity
	Subject, What, Why string
	// Job is nil for a finding about a node or the store.
	Job *Job
	// HoldsUp counts the jobs downstream that are behind too.
	HoldsUp int
}

// Behind reports whether a job's lag is more than usual.
func (j *Job) Behind() bool { return j.Lag() >= BehindSeconds }

// diagnose collects the findings about nodes, jobs, connectors and views, and sums them up.
func (s *Snapshot) diagnose() Health {
	var ofJobs []Finding
	for _, job := range s.Jobs {
		if f := s.examine(job); f.Severity != Healthy {
			f.Subject, f.Job = job.Label, job
			for _, dependant := range s.Downstream(job) {
				if dependant.Behind() {
					f.HoldsUp++
				}
			}
			ofJobs = append(ofJobs, f)
		}
	}
	slices.SortStableFunc(ofJobs, func(a, b Finding) int { return cmp.Compare(b.Job.Lag(), a.Job.Lag()) })
	h := Health{
		Findings:   slices.Concat(s.examineNodes(), merged(ofJobs), merged(s.examineConnectors()), s.examineViews()),
		Bottleneck: s.Busiest(),
	}
	slices.SortStableFunc(h.Findings, func(a, b Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	if len(h.Findings) > 0 {
		h.Severity = h.Findings[0].Severity
	}
	if len(ofJobs) > 0 && ofJobs[0].Job.Behind() {
		h.Bottleneck = ofJobs[0].Job
	} else if h.Bottleneck != nil && h.Bottleneck.Busy < Saturated {
		h.Bottleneck = nil
	}
	h.Summary = s.summary()
	return h
}

// Busiest returns the job whose busiest actor works the most, or nil if there are no jobs.
func (s *Snapshot) Busiest() *Job {
	if len(s.Jobs) == 0 {
		return nil
	}
	return slices.MaxFunc(s.Jobs, func(a, b *Job) int { return cmp.Compare(a.Busy, b.Busy) })
}

// examine returns what is wrong with a job itself. The finding is Healthy if nothing is, or if an input is the
// cause.
func (s *Snapshot) examine(job *Job) Finding {
	what := job.State
	if job.Behind() {
		what = units.Duration(job.Lag()) + " behind"
	}
	switch {
	case job.State == Failed:
		return Finding{Severity: Failing, What: Failed, Why: job.LastError}
	case job.State != Paused && s.Blocker(job) != nil:
		return Finding{}
	case job.State == Waiting && job.Behind():
		return Finding{Severity: Failing, What: what, Why: s.Why(job)}
	case job.State == Paused, job.State == Waiting, job.Behind():
		return Finding{Severity: Degraded, What: what, Why: s.Why(job)}
	case job.Backfill != nil && job.WaitingFor != "":
		return Finding{Severity: Degraded, What: "backfill held", Why: s.Why(job)}
	case s.failedLately(job):
		return Finding{
			Severity: Degraded,
			What:     "failed " + units.Duration(s.Age(job.LastErrorAt)) + " ago",
			Why:      job.LastError,
		}
	}
	return Finding{}
}

func (s *Snapshot) failedLately(job *Job) bool {
	return job.LastError != "" && s.Age(job.LastErrorAt) < recentSeconds
}

// Blocker returns the input that holds a job up, or nil. No input does if the job has a backlog of its own:
// changes that an input has committed, and it has not yet taken.
func (s *Snapshot) Blocker(job *Job) (blocker *Job) {
	for _, edge := range job.Inputs {
		if edge.Lag >= BehindSeconds && job.Backfill == nil {
			return nil
		}
		if input := s.Job(edge.Input); input != nil && input.Behind() && (job.Behind() || job.State == Waiting) {
			blocker = input
		}
	}
	return blocker
}

// Why gives the likeliest reason for a job not keeping up.
func (s *Snapshot) Why(job *Job) string {
	switch blocker := s.Blocker(job); {
	case job.State == Paused:
		return "paused, until someone resumes it"
	case job.State == Failed, s.failedLately(job):
		return job.LastError
	case blocker != nil:
		return fmt.Sprintf("waiting for %q", blocker.Label)
	case job.WaitingFor != "":
		return "waiting for " + job.WaitingFor
	case job.Busy >= Saturated:
		return fmt.Sprintf("saturated: %s busy on %s", units.Percent(job.Busy), units.Plural(job.Parallelism, "actor", "actors"))
	case job.CheckpointTook >= 1:
		return "its last checkpoint took " + units.Duration(job.CheckpointTook)
	case job.RowsIn > 0:
		return "catching up at " + units.Count(job.RowsIn) + " rows/s"
	}
	return "its actors are idle: a node or the store may be stalled"
}

// merged replaces many findings that have the same reason by the first of them, with a count of the rest.
func merged(findings []Finding) (kept []Finding) {
	alike := map[string]int{}
	told := map[string]bool{}
	for _, f := range findings {
		alike[f.Why]++
	}
	for _, f := range findings {
		if alike[f.Why] >= mergeFrom {
			if told[f.Why] {
				continue
			}
			told[f.Why] = true
			f.Subject = fmt.Sprintf("%s +%d more", f.Subject, alike[f.Why]-1)
			f.HoldsUp = 0
		}
		kept = append(kept, f)
	}
	return kept
}

func (s *Snapshot) examineNodes() (findings []Finding) {
	for _, loss := range s.Lost {
		f := Finding{
			Severity: Degraded,
			Subject:  loss.Role + " " + loss.Address,
			What:     "lost " + units.Duration(s.Age(loss.At)) + " ago",
		}
		left := 0
		for _, node := range s.Nodes {
			if node.Role == loss.Role {
				left++
			}
		}
		f.Why = units.Plural(left, loss.Role+" node is left", loss.Role+" nodes are left")
		if left == 0 {
			f.Severity = Failing
		}
		findings = append(findings, f)
	}
	for _, p := range s.Processes() {
		if p.Memory > p.MemoryLimit {
			findings = append(findings, Finding{
				Severity: Degraded, Subject: p.Role + " " + p.Address, What: "over budget",
				Why: fmt.Sprintf("it uses %s of memory, and was given %s", units.Bytes(p.Memory), units.Bytes(p.MemoryLimit)),
			})
		}
	}
	for _, event := range slices.Backward(s.Events) {
		if age := s.Age(event.At); event.Kind == StoreFailed && age < recentSeconds {
			return append(findings, Finding{
				Severity: Degraded,
				Subject:  "object store",
				What:     "failed " + units.Duration(age) + " ago",
				Why:      event.Message,
			})
		}
	}
	return findings
}

func (s *Snapshot) examineViews() (findings []Finding) {
	for _, e := range s.ViewErrors {
		for _, job := range s.Jobs {
			if job.Database == s.Database && job.Schema == e.Schema && job.Name == e.View {
				findings = append(findings, Finding{
					Severity: Degraded,
					Subject:  job.Label,
					What:     units.Plural(e.Rows, "row fails", "rows fail"),
					Why:      e.Message,
					Job:      job,
				})
			}
		}
	}
	return findings
}

func (s *Snapshot) summary() string {
	var behind, stopped, backfills, troubled int
	for _, c := range s.Connectors {
		if c.Behind || c.Error != "" {
			troubled++
		}
	}
	for _, job := range s.Jobs {
		switch {
		case job.Behind():
			behind++
		case job.State != Running && job.State != Backfilling:
			stopped++
		case job.Backfill != nil:
			backfills++
		}
	}
	var parts []string
	all := units.Plural(len(s.Jobs), "job", "jobs")
	switch {
	case len(s.Jobs) == 0:
		parts = append(parts, "No jobs yet")
	case behind > 0:
		parts = append(parts, fmt.Sprintf("%d of %s behind, by up to %s", behind, all, units.Duration(s.Sample().Lag)))
	default:
		parts = append(parts, all+", none behind")
	}
	for _, count := range []struct {
		n         int
		one, many string
	}{
		{stopped, "not running", "not running"}, {len(s.Lost), "node lost", "nodes lost"},
		{troubled, "connector in trouble", "connectors in trouble"}, {backfills, "backfill", "backfills"},
	} {
		if count.n > 0 {
			parts = append(parts, units.Plural(count.n, count.one, count.many))
		}
	}
	return strings.Join(parts, " · ")
}

// Processes returns the nodes by role, with the roles of a process that has several as one.
func (s *Snapshot) Processes() (processes []Node) {
	for _, node := range s.Nodes {
		i := slices.IndexFunc(processes, func(p Node) bool {
			return p.Address == node.Address && p.Started.Equal(node.Started)
		})
		if i < 0 {
			processes = append(processes, node)
			continue
		}
		p := &processes[i]
		p.Role = "all roles"
		p.Actors += node.Actors
		p.Cores += node.Cores
		p.Group = cmp.Or(p.Group, node.Group)
	}
	order := []string{"meta", "compute", "frontend", "compactor"}
	slices.SortStableFunc(processes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Role), slices.Index(order, b.Role)), cmp.Compare(a.Address, b.Address))
	})
	return processes
}
