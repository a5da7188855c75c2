// Package monitor reads the relations of schema freshet into snapshots, and works out what is wrong and why.
// It draws nothing. Server is the Source for a real cluster, and package replay has the one for a simulated
// run.
package monitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// MaxRejections is how many of the newest rejected rows a snapshot holds.
const MaxRejections = 500

// A Source is a cluster to watch.
type Source interface {
	// Read takes a snapshot. One call runs at a time.
	Read(ctx context.Context, want Want) (*Snapshot, error)
	// Tail follows the changes of a table or view from now on.
	Tail(job *Job) Feed
}

// Want names the parts of a snapshot that are read only for the screen that shows them.
type Want struct {
	// Job is the one whose fragments and actors to read, or 0.
	Job                              int
	Sessions, Watermarks, Rejections bool
}

// A Snapshot is the cluster at one moment. It is immutable once it has been handed out.
type Snapshot struct {
	// At is the cluster's time, and Database the one that Watermarks, Rejections and ViewErrors are of.
	At       time.Time
	Database string

	Nodes      []Node
	Jobs       []*Job
	Edges      []Edge
	Connectors []*Connector
	Events     []Event
	ViewErrors []ViewError

	Want       Want
	Fragments  []Fragment
	Actors     []Actor
	Sessions   []Session
	Watermarks []Watermark
	Rejections []Rejection
	// Refused holds the errors of the relations that a snapshot can do without, by name.
	Refused map[string]error

	// Trend is the recent history, oldest first, and Lost the nodes that have lately gone.
	Trend  []Sample
	Lost   []Loss
	Health Health

	byID      map[int]*Job
	sampledAt time.Time
}

// A Query reads one relation of schema freshet.
type Query struct {
	Relation string
	// Clauses spare the server from sending rows that would not be shown.
	Clauses string
}

// Take makes a snapshot, by calling ask for each relation that is wanted. It continues the history of the
// previous snapshot, which may be nil, and adds a sample if the last is at least interval old.
func Take(
	at time.Time, database string, want Want, ask func(Query) (Rows, error), previous *Snapshot, interval time.Duration,
) (*Snapshot, error) {
	s := &Snapshot{At: at, Database: database, Want: want, Refused: map[string]error{}}
	var jobs []Job
	var backfills []Backfill
	var splits []Split
	var transfers []Transfer
	ofJob := fmt.Sprint("WHERE job_id = ", want.Job)
	newest := fmt.Sprint("ORDER BY rejected_at DESC LIMIT ", MaxRejections)
	for _, part := range []struct {
		query            Query
		fill             func(Rows) error
		wanted, required bool
	}{
		{Query{Relation: "nodes"}, into(&s.Nodes), true, true},
		{Query{Relation: "jobs"}, into(&jobs), true, true},
		{Query{Relation: "job_inputs"}, into(&s.Edges), true, true},
		{Query{Relation: "backfills"}, into(&backfills), true, true},
		{Query{Relation: "events"}, into(&s.Events), true, false},
		{Query{Relation: "source_progress"}, into(&splits), true, false},
		{Query{Relation: "transfers"}, into(&transfers), true, false},
		{Query{Relation: "view_errors"}, into(&s.ViewErrors), true, false},
		{Query{Relation: "fragments", Clauses: ofJob}, into(&s.Fragments), want.Job != 0, false},
		{Query{Relation: "actors", Clauses: ofJob}, into(&s.Actors), want.Job != 0, false},
		{Query{Relation: "sessions"}, into(&s.Sessions), want.Sessions, false},
		{Query{Relation: "watermarks"}, into(&s.Watermarks), want.Watermarks, false},
		{Query{Relation: "rejected_rows", Clauses: newest}, into(&s.Rejections), want.Rejections, false},
	} {
		if !part.wanted {
			continue
		}
		rows, err := ask(part.query)
		if err == nil {
			err = part.fill(rows)
		}
		if err != nil && part.required {
			return nil, fmt.Errorf("freshet.%s: %w", part.query.Relation, err)
		} else if err != nil {
			s.Refused[part.query.Relation] = err
		}
	}
	slices.SortStableFunc(s.Rejections, func(a, b Rejection) int { return b.At.Compare(a.At) })
	s.link(jobs, backfills)
	s.linkConnectors(splits, transfers)
	previous = cmp.Or(previous, &Snapshot{})
	s.follow(previous, interval)
	s.followConnectors(previous)
	s.Health = s.diagnose()
	return s, nil
}

// link joins the relations. Each was read at its own instant, so a row may name a job that is missing.
func (s *Snapshot) link(jobs []Job, backfills []Backfill) {
	s.byID = make(map[int]*Job, len(jobs))
	namesakes := map[string]int{}
	for i := range jobs {
		job := &jobs[i]
		s.Jobs = append(s.Jobs, job)
		s.byID[job.ID] = job
		namesakes[job.Name]++
	}
	for _, job := range s.Jobs {
		job.Label = job.Name
		if job.Database != s.Database {
			job.Label = job.Database + "." + job.Schema + "." + job.Name
		} else if namesakes[job.Name] > 1 {
			job.Label = job.Schema + "." + job.Name
		}
	}
	s.Edges = slices.DeleteFunc(s.Edges, func(e Edge) bool {
		return s.Job(e.Job) == nil || e.InputKind != KindSource && e.InputKind != KindCDC && s.Job(e.Input) == nil
	})
	for i, edge := range s.Edges {
		job := s.Job(edge.Job)
		// A table does not wait for what writes to it, so these edges are only drawn.
		if edge.InputKind == KindSink {
			s.Edges[i].Rate = s.Job(edge.Input).RowsOut
			s.Edges[i].Backpressure = 0
			continue
		} else if edge.InputKind == KindCDC {
			s.Edges[i].Rate, s.Edges[i].Backpressure = job.RowsOut, 0
			continue
		}
		job.Inputs = append(job.Inputs, edge)
		if input := s.Job(edge.Input); input != nil {
			input.Outputs = append(input.Outputs, edge)
		}
	}
	for _, backfill := range backfills {
		if job := s.Job(backfill.Job); job != nil {
			job.Backfill = append(job.Backfill, backfill)
		}
	}
}

// Job returns the job with an id, or nil.
func (s *Snapshot) Job(id int) *Job { return s.byID[id] }

// Node returns the node with an id, or the zero Node.
func (s *Snapshot) Node(id int) Node {
	if i := slices.IndexFunc(s.Nodes, func(n Node) bool { return n.ID == id }); i >= 0 {
		return s.Nodes[i]
	}
	return Node{}
}

// Age returns how many seconds ago a moment was.
func (s *Snapshot) Age(moment time.Time) float64 { return max(s.At.Sub(moment).Seconds(), 0) }

// Downstream returns the jobs that read a job, however indirectly, nearest first.
func (s *Snapshot) Downstream(job *Job) []*Job {
	found := []*Job{job}
	seen := map[int]bool{}
	for i := 0; i < len(found); i++ {
		for _, edge := range found[i].Outputs {
			if !seen[edge.Job] {
				found = append(found, s.Job(edge.Job))
				seen[edge.Job] = true
			}
		}
	}
	return found[1:]
}

// Lag is the job's freshness, but 0 during its backfill, when nothing can be waiting for it.
func (j *Job) Lag() float64 {
	if j.Backfill != nil {
		return 0
	}
	return j.Freshness
}
