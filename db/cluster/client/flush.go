package client

import (
	"errors"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
)

const (
	// A flush gives the jobs of other users briefWait before it asks the leader which of them are stuck.
	briefWait = 100 * time.Millisecond
	// It gives those that are not longWait more. One that is already so far behind counts as stuck.
	longWait = 3 * time.Second
)

var errOutOfPatience = errors.New("the wait has taken too long")

// Flush says what a flush waits for.
type Flush struct {
	Database catalog.ID
	// Tables are those whose writes must show. Nil stands for all the database's, and for the views that follow the clock.
	Tables []catalog.ID
	// Own reports whether a relation is the caller's.
	Own func(c *catalog.Catalog, relation catalog.ID) bool
}

// Flush waits until earlier writes show in all the caller's jobs that depend on them, and fails if one of those has stopped.
// It waits for the jobs of other users only while they keep up, so that nobody can block or fail another's flush.
func (c *Cluster) Flush(cancel *env.Cancel, f Flush) error {
	followsClock := func(job *state.Job) bool { return job.WakeAt != 0 }
	if f.Tables == nil && slices.ContainsFunc(c.Current().Jobs(), followsClock) {
		if err := c.CutEpoch(cancel); err != nil {
			return err
		}
	}
	latest, err := c.HoldLatest(cancel)
	if err != nil {
		return err
	}
	latest.Release()
	base := latest.State

	own := func(s *state.State, id catalog.ID) bool { return f.Own(s.Catalog, id) }
	if err := c.flushJobs(cancel, base, f, own); err != nil {
		return err
	}
	if !slices.ContainsFunc(base.Jobs(), func(job *state.Job) bool { return !own(base, job.ID) }) {
		return nil
	}
	return c.flushOthers(cancel, base, f)
}

// flushOthers waits for the jobs of other users, but not for those that are stuck.
func (c *Cluster) flushOthers(cancel *env.Cancel, base *state.State, f Flush) error {
	var stuck []catalog.ID
	isStuck := func(job *state.Job) bool { return slices.Contains(stuck, job.ID) }
	keepsUp := func(s *state.State, id catalog.ID) bool {
		job := []catalog.ID{id}
		return !f.Own(s.Catalog, id) && FailureUpstream(s, job) == nil && !slices.ContainsFunc(s.Upstream(job), isStuck)
	}
	flush := func(patience *env.Cancel) error { return c.flushJobs(patience, base, f, keepsUp) }

	if err := c.within(cancel, briefWait, flush); !errors.Is(err, errOutOfPatience) {
		return err
	}
	status, err := c.Status(cancel)
	if err != nil {
		return err
	}
	for _, job := range status.Jobs {
		if job.Waiting != "" || job.Lag > longWait {
			c.env.Probe("flush.passed_over")
			stuck = append(stuck, job.ID)
		}
	}
	if err := c.within(cancel, longWait, flush); !errors.Is(err, errOutOfPatience) {
		return err
	}
	return nil
}

// within runs a wait under a token that also fires, with errOutOfPatience, once some time has passed.
func (c *Cluster) within(cancel *env.Cancel, limit time.Duration, wait func(*env.Cancel) error) error {
	patience := cancel.Child()
	defer patience.Release()
	var ended env.Latch
	defer ended.Set(struct{}{})
	c.env.Go("limit a wait", func() {
		if env.WaitAny(c.env, limit, &ended) == env.TimedOut {
			patience.Fire(errOutOfPatience)
		}
	})
	return wait(patience)
}

// A jobFilter picks the jobs of a state that are waited for.
type jobFilter func(s *state.State, job catalog.ID) bool

// flushJobs waits until the writes that a state has show in some jobs.
func (c *Cluster) flushJobs(cancel *env.Cancel, base *state.State, f Flush, wanted jobFilter) error {
	base, tables, err := c.flushSinks(cancel, base, f, wanted)
	if err != nil {
		return err
	}
	targets, owed := flushTargets(base, f.Database, tables)
	hold, err := c.AwaitState(cancel, func(s *state.State) (awaited state.Epoch, _ error) {
		frontiers := s.Frontiers()
		targets = slices.DeleteFunc(targets, func(id catalog.ID) bool {
			job := s.Job(id)
			return job == nil || frontiers.Of(job) >= owed[id] || !wanted(s, id)
		})
		for _, id := range targets {
			awaited = max(awaited, owed[id])
		}
		return awaited, FailureUpstream(s, targets)
	})
	hold.Release()
	return err
}

// flushSinks waits until earlier writes to the flushed tables have come through the sinks on their way to some jobs.
// It returns a state that has what the sinks wrote, and the flushed tables together with those that they feed.
func (c *Cluster) flushSinks(cancel *env.Cancel, s *state.State, f Flush, wanted jobFilter) (*state.State, []catalog.ID, error) {
	tables := f.Tables
	flushed := func(job *state.Job) bool {
		return tables == nil && s.Catalog.Schema(s.Catalog.Relation(job.ID).Schema).Database == f.Database || slices.Contains(tables, job.ID)
	}
	var fed []catalog.ID
	sinks := sinksInto(s, s.Jobs())
	// A table that is fed may feed others, so go round until no more are found.
	for found := true; found; {
		found = false
		for _, sink := range sinks {
			table := s.Catalog.Relation(sink).Delivery.Table
			if !slices.Contains(fed, table) && slices.ContainsFunc(s.Upstream([]catalog.ID{sink}), flushed) {
				fed = append(fed, table)
				found = true
				if tables != nil {
					tables = append(slices.Clip(tables), table)
				}
			}
		}
	}
	if len(fed) == 0 {
		return s, tables, nil
	}
	var readers []catalog.ID
	for _, job := range s.Jobs() {
		if wanted(s, job.ID) {
			readers = append(readers, job.ID)
		}
	}
	read := s.Upstream(readers)
	fed = slices.DeleteFunc(fed, func(table catalog.ID) bool { return !slices.Contains(read, s.Job(table)) })
	s, err := c.AwaitSinks(cancel, s, fed)
	return s, tables, err
}

// flushTargets returns the jobs that a flush waits for, and the epoch that each must reach.
// That is the epoch of the newest write among the flushed tables upstream of it.
func flushTargets(base *state.State, database catalog.ID, tables []catalog.ID) (targets []catalog.ID, owed map[catalog.ID]state.Epoch) {
	owed = map[catalog.ID]state.Epoch{}
	for _, job := range base.InputsFirst() {
		schema := base.Catalog.Schema(base.Catalog.Relation(job.ID).Schema)
		if slices.Contains(tables, job.ID) || tables == nil && schema.Database == database {
			owed[job.ID] = job.LastWrite
			if job.WakeAt != 0 && job.WakeAt <= base.Epoch && FailureUpstream(base, []catalog.ID{job.ID}) == nil {
				owed[job.ID] = base.Epoch
			}
		}
		for _, input := range job.Inputs {
			owed[job.ID] = max(owed[job.ID], owed[input])
		}
		if owed[job.ID] > 0 && job.Backfill == nil && !base.Catalog.Relation(job.ID).IsTransient() {
			targets = append(targets, job.ID)
		}
	}
	return targets, owed
}
