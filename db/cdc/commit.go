package cdc

import (
	"cmp"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/transfer"
)

func (r *reader) pendingBytes() (bytes int64) {
	for _, m := range r.mirrors {
		bytes += m.pending.bytes
	}
	return bytes
}

func (r *reader) hasChanges() bool { return r.spilled || r.pendingBytes() > 0 }

// spillIfFull stages the pending changes once the transaction that is being read has made them twice as
// many as are usually committed at a time. No position moves, so the next attempt would read them again.
func (r *reader) spillIfFull() error {
	if r.pendingBytes() < 2*r.batchBytes {
		return nil
	}
	if err := r.auditNewShapes(); err != nil {
		return err
	}
	r.attempt.Env.Probe("cdc.spilled")
	var batch client.PendingBatch
	for _, m := range r.mirrors {
		if m.pending.bytes == 0 {
			continue
		}
		if err := m.stagePending(&batch); err != nil {
			return err
		}
		if m.awaitsSwitch() { // the next attempt cannot tell these changes from the snapshot's
			m.editSnapshot(func(s *state.MirrorSnapshot) { s.Level = max(s.Level, r.transaction.Position+1) })
		}
		r.addProgress(&batch, m)
	}
	r.spilled = true
	if err := r.attempt.Commit(batch, r.attempt.Progress()); err != nil {
		return err
	}
	return r.confirmIfDue()
}

// addProgress adds a mirror's progress to a batch. If that does not commit, the attempt ends.
func (r *reader) addProgress(batch *client.PendingBatch, m *mirror) {
	next := m.progress
	if stored := r.attempt.Replica.Current().ProgressOf(next.ID); stored != nil && next.Followed != nil &&
		stored.Followed != nil && stored.Followed.Fingerprint == next.Followed.Fingerprint {
		next.Followed = nil // it is too large to repeat in each commit
	}
	batch.Progress = append(batch.Progress, next)
	m.progress.Version++
}

// commitIsDue is for between transactions. Silent says that the last wait brought no event.
func (r *reader) commitIsDue(silent bool) bool {
	now := r.attempt.Env.Monotonic()
	if r.hasChanges() {
		waitedEnough := (silent || now >= r.pendingSince+maxDelay) && r.restLeft() <= 0
		return waitedEnough || r.spilled || r.pendingBytes() >= r.batchBytes
	}
	committed := r.attempt.Progress()
	// A snapshot can be resumed after the upstream's restart only if the stored lineage reaches it.
	passedSnapshot := committed.Position < r.newestSnapshot && r.newestSnapshot <= r.through
	if r.heard && committed.Failure != nil || passedSnapshot {
		return true
	}
	if slices.ContainsFunc(r.mirrors, func(m *mirror) bool { return !m.progress.Current() && r.isLevel(m) }) {
		return true
	}
	stale := r.through > committed.Position || committed.Failure != nil || committed.LagMicros > 0
	return stale && now >= r.committedAt+idleInterval
}

// restLeft returns how much longer a small batch waits because the last commit was so recent.
func (r *reader) restLeft() time.Duration {
	if !r.attempt.Metered() {
		return 0
	}
	return r.committedAt + meteredRest - r.attempt.Env.Monotonic()
}

// isLevel reports whether the stream has reached both a mirror's snapshot and the source's position.
// From then on the mirror shows the same upstream moment as the source's other tables.
func (r *reader) isLevel(m *mirror) bool {
	level := max(m.progress.Position, r.attempt.Progress().Position)
	if snapshot := m.progress.Snapshot; snapshot != nil {
		level = max(level, snapshot.Level)
	}
	return r.through >= level
}

// commit writes the changes of all mirrors, with their progress and the source's, in one log entry.
func (r *reader) commit() error {
	invariant.Check(r.transaction == nil, "cdc: a commit would split an upstream transaction")
	if err := r.auditNewShapes(); err != nil {
		return err
	}
	a := r.attempt
	batch := client.PendingBatch{Spool: a.Cluster.NewSpool()}
	defer batch.Spool.Close()
	next := a.Progress()
	next.Rows = 0
	for _, m := range r.mirrors {
		if err := r.moveInto(&batch, m); err != nil {
			return err
		}
		next.Rows += m.progress.Rows
	}
	if r.through >= next.Position {
		next.Position = r.through
		next.Lineage = string(r.stream.Lineage())
	}
	nowMicros := a.Env.Now().UnixMicro()
	next.Failure = nil
	next.AsOfMicros = cmp.Or(r.lastCommitMicros, nowMicros)
	next.LagMicros = nowMicros - next.AsOfMicros
	r.lastCommitMicros = 0
	r.spilled = false
	r.committedAt = a.Env.Monotonic()
	if a.Env.Fault("cdc.fail_before_commit") {
		return transfer.ErrOutdated
	}
	return a.Commit(batch, next)
}

// moveInto adds a mirror's changes and progress to a batch. Until it is level with its snapshot, the changes
// only join that.
func (r *reader) moveInto(batch *client.PendingBatch, m *mirror) (err error) {
	level := r.isLevel(m)
	if m.awaitsSwitch() && !level {
		err = m.stagePending(batch)
	} else {
		err = m.publish(batch, r.confirmIfDue)
	}
	if level {
		m.progress.Ready = true
		m.progress.Snapshot = nil
		m.progress.AsOfMicros = 0
	}
	m.progress.Position = max(m.progress.Position, r.through)
	r.addProgress(batch, m)
	return err
}
