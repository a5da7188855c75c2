package monitor

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/freshet-db/freshet/console/units"
)

// bytesPerRow is a generous guess, with which to compare a backlog in bytes with a rate in rows.
const bytesPerRow = 1 << 10

// Split is how far a job has read one partition or file of a source. The source as a whole has one with no name.
type Split struct {
	Job       int     `sql:"job_id"`
	SourceID  int     `sql:"source_id"`
	Source    string  `sql:"source"`
	Connector string  `sql:"connector"`
	Name      string  `sql:"split"`
	Position  string  `sql:"position"`
	End       string  `sql:"end_position"`
	Lag       float64 `sql:"lag"`
	Error     string  `sql:"error"`
}

// Transfer is the sending of a sink's changes, or the taking in of another database's.
type Transfer struct {
	Job       int     `sql:"job_id"`
	Name      string  `sql:"name"`
	Kind      string  `sql:"kind"`
	Connector string  `sql:"connector"`
	State     string  `sql:"state"`
	Position  string  `sql:"position"`
	Backlog   float64 `sql:"backlog_bytes"`
	Lag       float64 `sql:"lag_seconds"`
	Error     string  `sql:"error"`
}

// A Connector is one job's traffic with one outside system.
type Connector struct {
	// ID is the source's or the sink's. Job is nil if the connector has no job of its own.
	ID               int
	Job              *Job
	Name, Kind, Type string
	Rate             float64
	// Backlog counts messages or bytes, and Lag seconds. Each is NaN if unknown.
	Backlog, Lag    float64
	Position, Error string
	Splits          []Split

	// backloggedSince is when its backlog grew beyond what it clears in BehindSeconds.
	backloggedSince time.Time
	Behind          bool
}

// Key identifies the connector among those of any snapshot.
func (c *Connector) Key() string { return fmt.Sprint(c.ID, " ", cmp.Or(c.Job, &Job{}).ID) }

func (c *Connector) countsMessages() bool { return c.Kind == KindSource && c.Type == "kafka" }

// Amount writes a backlog in the connector's unit.
func (c *Connector) Amount(backlog float64) string {
	if c.countsMessages() && !math.IsNaN(backlog) {
		return units.Count(backlog) + " msg"
	}
	return units.Bytes(backlog)
}

// LagText is the lag in time if that is known, and otherwise the backlog.
func (c *Connector) LagText() string {
	if math.IsNaN(c.Lag) {
		return c.Amount(c.Backlog)
	}
	return units.Duration(c.Lag)
}

// linkConnectors makes a Connector for each job's reading of each source, and for each transfer.
func (s *Snapshot) linkConnectors(splits []Split, transfers []Transfer) {
	readers := map[[2]int]*Connector{}
	reader := func(job *Job, source int, name string) *Connector {
		key := [2]int{job.ID, source}
		if readers[key] == nil {
			readers[key] = &Connector{
				ID:      source,
				Job:     job,
				Name:    name,
				Kind:    KindSource,
				Rate:    job.RowsIn,
				Backlog: math.NaN(),
				Lag:     math.NaN(),
			}
			s.Connectors = append(s.Connectors, readers[key])
			job.ReadsSource = true
		}
		return readers[key]
	}
	for _, edge := range s.Edges {
		if edge.InputKind == KindSource {
			reader(s.Job(edge.Job), edge.Input, edge.InputName).Rate = edge.Rate
		}
	}
	for _, split := range splits {
		if job := s.Job(split.Job); job != nil {
			reader(job, split.SourceID, split.Source).add(split)
		}
	}
	for _, t := range transfers {
		c := &Connector{
			ID: t.Job, Job: s.Job(t.Job), Name: t.Name, Kind: t.Kind, Type: t.Connector, Rate: math.NaN(),
			Backlog: t.Backlog, Lag: t.Lag, Position: t.Position, Error: t.Error,
		}
		s.Connectors = append(s.Connectors, c)
		if c.Job != nil {
			c.Rate = c.Job.RowsOut
		}
	}
}

func (c *Connector) add(split Split) {
	c.Type = split.Connector
	c.Error = cmp.Or(c.Error, split.Error)
	if math.IsNaN(c.Backlog) {
		c.Backlog = 0
	}
	if split.Name != "" {
		c.Splits = append(c.Splits, split)
		if split.Lag > 0 {
			c.Backlog += split.Lag
		}
	}
}

// followConnectors marks the connectors that are behind. A backlog counts only if it lasts, since any burst
// makes one.
func (s *Snapshot) followConnectors(previous *Snapshot) {
	since := map[string]time.Time{}
	for _, c := range previous.Connectors {
		since[c.Key()] = c.backloggedSince
	}
	for _, c := range s.Connectors {
		soonCleared := c.Rate * BehindSeconds
		if !c.countsMessages() {
			soonCleared *= bytesPerRow
		}
		if c.Job != nil && c.Job.Backfill != nil {
			continue
		} else if !math.IsNaN(c.Lag) {
			c.Behind = c.Lag >= BehindSeconds
		} else if c.Backlog > soonCleared {
			c.backloggedSince = cmp.Or(since[c.Key()], s.At)
			c.Behind = s.Age(c.backloggedSince) >= BehindSeconds
		}
	}
}

// examineConnectors returns findings about connectors, except those that a finding about a job already
// explains.
func (s *Snapshot) examineConnectors() (findings []Finding) {
	for _, c := range s.Connectors {
		f := Finding{Severity: Degraded, Subject: c.Kind + " " + c.Name, What: c.LagText() + " behind", Job: c.Job}
		switch job := c.Job; {
		case job != nil && (job.State == Failed || job.State == Paused):
			continue
		case c.Error != "":
			f.Severity = Failing
			f.What = "failing"
			f.Why = c.Error
		case !c.Behind || job != nil && (job.Behind() || job.State == Waiting):
			continue
		case job == nil || c.Kind != KindSource:
			f.Why = "its backlog is " + c.Amount(c.Backlog)
		case job.SourceLimit >= 0:
			f.Why = fmt.Sprintf("%s is limited to %s rows/s", job.Label, units.Count(job.SourceLimit))
		default:
			f.Why = job.Label + ": " + s.Why(job)
		}
		findings = append(findings, f)
	}
	return findings
}

// WatermarkOf returns the watermark of what a connector reads or sends, if it has one.
func (s *Snapshot) WatermarkOf(c *Connector) Watermark {
	for _, w := range s.Watermarks {
		if c.Job != nil && c.Job.Database == s.Database && w.Schema == c.Job.Schema && w.Job == c.Job.Name && w.Relation == c.Name {
			return w
		}
	}
	return Watermark{}
}

// RejectionsOf returns those of the snapshot's rejected rows that are a connector's.
func (s *Snapshot) RejectionsOf(c *Connector) (rejections []Rejection) {
	for _, r := range s.Rejections {
		if c.Job != nil && c.Job.Database == s.Database && r.Job == c.Job.Name && (r.Source == c.Name || r.Source == "") {
			rejections = append(rejections, r)
		}
	}
	return rejections
}
