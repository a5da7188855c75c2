package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/storage"
)

// steps is how far one run has been stepped.
type steps struct {
	// epoch and checkpoint are those of the newest step issued.
	epoch      state.Epoch
	checkpoint uint64
	// unfinished has the steps that some worker has yet to report, oldest first.
	unfinished []*step

	// wanted is the newest checkpoint that the run has asked for, and wantedAt is when it did.
	wanted   uint64
	wantedAt time.Duration
	// urgent is the newest checkpoint without which the run cannot go on.
	urgent uint64
	// backfillsThrough is the newest checkpoint that is known to be part of the backfill.
	backfillsThrough uint64
	// drained is the newest checkpoint in which an actor has read all that there was.
	drained uint64

	// lastTook is how long the last committed step took, and lastDoneMicros is when it ended.
	lastTook       time.Duration
	lastDoneMicros int64
}

// A step is one epoch's work of a run.
type step struct {
	epoch    state.Epoch
	issuedAt time.Duration
	// reports has a slot for each of the run's workers, which is nil until that one has reported.
	reports []*protocol.StepDone
}

// want notes that the run asks for a step that makes this checkpoint.
func (s *steps) want(checkpoint uint64, urgent bool, now time.Duration) {
	if checkpoint > s.wanted {
		s.wanted = checkpoint
		s.wantedAt = now
	}
	if urgent {
		s.urgent = max(s.urgent, checkpoint)
	}
}

// wantNext asks for one more step than has been issued.
func (s *steps) wantNext(urgent bool, now time.Duration) { s.want(s.checkpoint+1, urgent, now) }

// wantsMore reports whether the run has asked for a step that it has not been given.
func (s *steps) wantsMore() bool { return s.wanted > s.checkpoint }

// begin notes a step that is being sent to this many workers.
func (s *steps) begin(epoch state.Epoch, workers int, now time.Duration) {
	invariant.Check(epoch >= s.epoch, "schedule: a run was stepped back to an earlier epoch")
	s.epoch = epoch
	s.checkpoint++
	s.unfinished = append(s.unfinished, &step{epoch: epoch, issuedAt: now, reports: make([]*protocol.StepDone, workers)})
}

// report takes a worker's report of the oldest step that it has not reported. It returns the step
// if that completes it, and otherwise nil.
func (s *steps) report(worker int, done *protocol.StepDone) *step {
	invariant.Check(worker >= 0, "schedule: a node has reported a run that it has no part in")
	unreported := slices.IndexFunc(s.unfinished, func(other *step) bool { return other.reports[worker] == nil })
	invariant.Check(unreported >= 0, "schedule: a node has reported a step that was not issued")
	s.unfinished[unreported].reports[worker] = done

	// Workers report in order, so only the oldest step can have become complete.
	oldest := s.unfinished[0]
	if slices.Contains(oldest.reports, nil) {
		return nil
	}
	s.unfinished = s.unfinished[1:]
	return oldest
}

// merge joins the workers' reports into one commit. The job's last fragment has this many actors.
// The commit has a Backfill if any worker is still behind.
func (s *step) merge(job catalog.ID, actors int) *state.Commit {
	commit := &state.Commit{Job: job, Epoch: s.epoch}
	var early []state.TableFlush
	for _, report := range s.reports {
		early = append(early, report.Early...)
		commit.Errors += report.Errors
		commit.WakeAt = state.Sooner(commit.WakeAt, report.WakeAt)
		commit.Watermarks = commit.Watermarks.Greatest(report.Watermarks)
		for _, flush := range report.Tables {
			commit.Tables = addFlush(commit.Tables, flush)
		}
		for _, part := range report.Log {
			if commit.Log == nil {
				commit.Log = make([]storage.Blob, actors)
			}
			if part.Actor == protocol.AnyActor {
				commit.Log = append(commit.Log, part.Rows)
			} else {
				commit.Log[part.Actor] = part.Rows
			}
		}
		if report.Behind {
			if commit.Backfill == nil {
				commit.Backfill = &state.Backfill{}
			}
			commit.Backfill.Remaining = append(commit.Backfill.Remaining, report.Remaining...)
		}
	}
	commit.Tables = append(early, commit.Tables...)
	return commit
}

// addFlush adds one worker's flush to a list that has one element for each table.
func addFlush(tables []state.TableFlush, flush state.TableFlush) []state.TableFlush {
	i := slices.IndexFunc(tables, func(other state.TableFlush) bool { return other.Table == flush.Table })
	if i < 0 {
		i = len(tables)
		tables = append(tables, state.TableFlush{Table: flush.Table})
	}
	tables[i].SSTs = append(tables[i].SSTs, flush.SSTs...)
	tables[i].NeededFrom = cmp.Or(flush.NeededFrom, tables[i].NeededFrom)
	return tables
}

// progressAfter returns a backfill's progress once the step's rows are added to it.
func (s *step) progressAfter(before []state.LeafProgress) []state.LeafProgress {
	progress := slices.Clone(before)
	for _, report := range s.reports {
		for _, read := range report.Read {
			leaf := slices.IndexFunc(progress, func(p state.LeafProgress) bool { return p.Node == read.Node })
			if leaf < 0 { // an Exchange has begun to defer rows
				leaf = len(progress)
				progress = append(progress, state.LeafProgress{Node: read.Node})
			}
			progress[leaf].Done += read.Done
			progress[leaf].Total += read.Total
		}
	}
	return progress
}

// written returns what the step's workers wrote to tables.
func (s *step) written() []protocol.Write {
	var writes []protocol.Write
	for _, report := range s.reports {
		if len(report.Written.Writes) > 0 || len(report.Written.Keys) > 0 {
			writes = append(writes, report.Written)
		}
	}
	return writes
}

// blobs visits what the workers that have reported have uploaded.
func (s *step) blobs(visit func(storage.Blob)) {
	for _, report := range s.reports {
		if report == nil {
			continue
		}
		for _, flush := range slices.Concat(report.Early, report.Tables) {
			for _, sst := range flush.SSTs {
				visit(sst.Blob)
			}
		}
		for _, write := range report.Written.Writes {
			visit(write.Rows)
		}
		for _, part := range report.Log {
			visit(part.Rows)
		}
	}
}
