package monitor

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	maxSamples = 120
	// lossMemory is how long a node that has gone is reported as lost. After that, it was probably removed on
	// purpose.
	lossMemory = 5 * time.Minute
)

// A Sample sums up the cluster at one moment.
type Sample struct {
	// RowsIn is what tables and readers of sources take in, and RowsProcessed what all jobs do.
	RowsIn, RowsProcessed float64
	// Lag is the worst job's.
	Lag float64
	// CheckpointAge is that of the newest commit, and CheckpointTook the longest of the newest few.
	CheckpointAge, CheckpointTook float64
}

// A Loss is a node that has gone and not come back.
type Loss struct {
	Role, Address string
	At            time.Time
}

// Sample sums up the snapshot.
func (s *Snapshot) Sample() Sample {
	sample := Sample{CheckpointAge: math.NaN(), CheckpointTook: math.NaN()}
	for _, job := range s.Jobs {
		sample.RowsProcessed += job.RowsIn
		if job.Kind == KindTable {
			sample.RowsIn += job.RowsIn
		}
		sample.Lag = max(sample.Lag, job.Lag())
		// cmp.Less puts NaN first, so this finds the least age that is known.
		if cmp.Less(-sample.CheckpointAge, -job.CheckpointAge) {
			sample.CheckpointAge = job.CheckpointAge
		}
	}
	for _, job := range s.Jobs {
		if job.CheckpointAge <= sample.CheckpointAge+1 && cmp.Less(sample.CheckpointTook, job.CheckpointTook) {
			sample.CheckpointTook = job.CheckpointTook
		}
	}
	for _, edge := range s.Edges {
		if edge.InputKind == KindSource {
			sample.RowsIn += edge.Rate
		}
	}
	return sample
}

// follow works out what only a series of snapshots can tell: trends, the end of a backfill, and lost nodes.
func (s *Snapshot) follow(previous *Snapshot, interval time.Duration) {
	due := s.At.Sub(previous.sampledAt).Abs() >= interval
	s.Trend, s.sampledAt = previous.Trend, previous.sampledAt
	if due {
		s.Trend = extended(s.Trend, s.Sample())
		s.sampledAt = s.At
	}
	for _, job := range s.Jobs {
		if before := previous.Job(job.ID); before != nil {
			job.Rates, job.Backfilled = before.Rates, before.Backfilled
			if before.Backfill != nil && job.Backfill == nil {
				job.Backfilled = s.At
			}
		}
		if due {
			job.Rates = extended(job.Rates, job.RowsIn)
		}
	}
	for _, event := range slices.Backward(s.Events) {
		if event.Kind == NodeLost {
			s.noteIfLost(Loss{event.NodeRole, event.NodeAddress, event.At})
		}
	}
	// Not every loss has an event: a new leader has none for the leader before it, for example.
	for _, loss := range previous.Lost {
		s.noteIfLost(loss)
	}
	for _, node := range previous.Nodes {
		s.noteIfLost(Loss{node.Role, node.Address, s.At})
	}
}

// noteIfLost adds a node to Lost, unless it is present, already listed, or has been gone for long.
func (s *Snapshot) noteIfLost(loss Loss) {
	if s.At.Sub(loss.At) < lossMemory &&
		!slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.Role == loss.Role && n.Address == loss.Address }) &&
		!slices.ContainsFunc(s.Lost, func(l Loss) bool { return l.Role == loss.Role && l.Address == loss.Address }) {
		s.Lost = append(s.Lost, loss)
	}
}

// extended returns a copy of a history with one more value. Older snapshots still share the original.
func extended[T any](history []T, value T) []T {
	return append(slices.Clip(history[max(len(history)+1-maxSamples, 0):]), value)
}
