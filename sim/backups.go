package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/backup"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/verify"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

const backupsAreWhole checker = "backups-are-whole"

// backups is the workload that copies the store amid the faults, slowly enough to race the collector.
// A copy that finishes must have all that was durable when it began, be sound when restored, and hold
// views that equal their queries.
type backups struct {
	*simulation
	// destination outlives a copy that fails, for the next to take up.
	destination *storage.MemoryBucket
}

func (*backups) schema() []string { return nil }

func (b *backups) activities() []activity {
	return []activity{{"archivist", 8 * time.Second, func(*client) error { return b.take(true) }}}
}

func (b *backups) verify(*client) error { return b.take(false) }

// slowBucket rests before each write.
type slowBucket struct {
	storage.Bucket
	rest func()
}

func (s slowBucket) Create(name string, data []byte) error {
	s.rest()
	return s.Bucket.Create(name, data)
}

// unpinnable is a bucket that its user may only read.
type unpinnable struct{ storage.Bucket }

func (unpinnable) Create(string, []byte) error { return errors.New("access denied") }

func (b *backups) take(roughly bool) error {
	if b.destination == nil {
		b.destination = storage.NewMemoryBucket()
	}
	process, durable := b.NewNode("archivist"), b.audit.log.Index()
	defer process.Kill(0)
	source, pace, patience := process.Bucket(), time.Duration(0), env.Forever
	if roughly {
		pace, patience = pick(b.World, 0, 300*time.Millisecond, 3*time.Second), pick(b.World, env.Forever, env.Forever, b.Between(0, 2*time.Second))
		if b.Chance(0.3) {
			source = unpinnable{source}
		}
	}
	destination := slowBucket{b.destination, func() { env.WaitAny(process, b.Between(0, pace), &b.over) }}
	var report *backup.Report
	var outcome env.Promise[error]
	process.Go("backup", func() {
		var err error
		report, err = backup.Copy(process, new(env.Cancel), source, destination)
		outcome.Set(err)
	})
	if env.WaitAny(b.driver, patience, &outcome) == env.TimedOut {
		b.driver.Probe("backup: killed")
		if begun, _ := storage.OpenCommitLog(b.destination, nil).Begun(); begun {
			b.destination = nil
		}
		return nil
	}
	err, _ := outcome.Get()
	switch {
	case roughly && (errors.Is(err, world.ErrBucketUnavailable) || errors.Is(err, storage.ErrTrimmed) || b.nemesis.corrupted && errors.Is(err, storage.ErrDamaged)):
		return nil
	case errors.Is(err, storage.ErrTrimmed):
		return fmt.Errorf("a backup has %w: %w", errBehind, err)
	case err != nil:
		return backupsAreWhole.violated("a backup failed: %w", err)
	case report.State.Index < durable:
		return backupsAreWhole.violated("a backup ends at log entry %d, though %d was durable when it began", report.State.Index, durable)
	}
	taken := b.destination
	b.destination = nil
	return b.check(taken)
}

func (b *backups) check(taken storage.Bucket) error {
	restored, cancel := storage.NewMemoryBucket(), new(env.Cancel)
	if _, err := backup.Copy(b.driver, cancel, taken, restored); err != nil {
		return backupsAreWhole.violated("a backup cannot be restored: %w", err)
	}
	report, err := verify.Store(b.driver, cancel, restored, 16<<20)
	if err != nil || !report.Sound() {
		return backupsAreWhole.violated("a restored store is not sound: %v, %+v", err, report)
	}
	for _, view := range report.Views {
		if view.Verdict == verify.Equal {
			b.driver.Probe("checker: a restored view equalled its query")
		}
	}
	return nil
}
