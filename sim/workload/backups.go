package workload

import (
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/backup"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/verify"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

// The backups workload copies the store amid the faults, slowly enough to race the garbage collector. It
// checks that a backup which finishes is whole: it has all that was durable when it began, it is sound when
// restored, and its views equal their queries.

const backupsAreWhole promise.Checker = "backups-are-whole"

// backups has the bucket that the next backup goes to.
type backups struct {
	sim *harness.Simulation
	// destination outlives a copy that fails, for the next to take up.
	destination *storage.MemoryBucket
}

func newBackups(sim *harness.Simulation) harness.Workload { return &backups{sim: sim} }

func (*backups) Schema() []string { return nil }

func (b *backups) Activities() []harness.Activity {
	return []harness.Activity{{
		Name: "archivist",
		Pace: 8 * time.Second,
		Step: func(*harness.Client) error { return b.take(true) },
	}}
}

func (b *backups) Verify(*harness.Client) error { return b.take(false) }

// slowBucket rests before each write.
type slowBucket struct {
	storage.Bucket
	rest func()
}

func (s slowBucket) Create(name string, data []byte) error {
	s.rest()
	return s.Bucket.Create(name, data)
}

// readOnlyBucket is a bucket that its user may only read.
type readOnlyBucket struct{ storage.Bucket }

func (readOnlyBucket) Create(string, []byte) error { return errors.New("access denied") }

// take makes one backup and checks it. A hindered one may be slow, unable to pin its objects, or killed.
func (b *backups) take(hindered bool) error {
	if b.destination == nil {
		b.destination = storage.NewMemoryBucket()
	}
	process := b.sim.World.NewNode("archivist")
	durable := b.sim.Audit.Log.Index()
	defer process.Kill(0)
	source := process.Bucket()
	pace := time.Duration(0)
	timeout := env.Forever
	if hindered {
		pace = world.Pick(b.sim.World, 0, 300*time.Millisecond, 3*time.Second)
		timeout = world.Pick(b.sim.World, env.Forever, env.Forever, b.sim.World.Between(0, 2*time.Second))
		if b.sim.World.Chance(0.3) {
			source = readOnlyBucket{source}
		}
	}
	destination := slowBucket{b.destination, func() { env.WaitAny(process, b.sim.World.Between(0, pace), &b.sim.Done) }}
	var report *backup.Report
	var outcome env.Promise[error]
	process.Go("backup", func() {
		var err error
		report, err = backup.Copy(process, new(env.Cancel), source, destination)
		outcome.Set(err)
	})
	if env.WaitAny(b.sim.Driver, timeout, &outcome) == env.TimedOut {
		b.sim.Driver.Probe("backup: killed")
		if begun, _ := storage.OpenCommitLog(b.destination, nil).Begun(); begun {
			b.destination = nil
		}
		return nil
	}
	err, _ := outcome.Get()
	excused := errors.Is(err, world.ErrBucketUnavailable) || errors.Is(err, storage.ErrTrimmed) ||
		b.sim.Nemesis.Corrupted && errors.Is(err, storage.ErrDamaged)
	switch {
	case hindered && excused:
		return nil
	case errors.Is(err, storage.ErrTrimmed):
		return fmt.Errorf("a backup has %w: %w", promise.ErrBehind, err)
	case err != nil:
		return backupsAreWhole.Violated("a backup failed: %w", err)
	case report.State.Index < durable:
		return backupsAreWhole.Violated("a backup ends at log entry %d, though %d was durable when it began",
			report.State.Index, durable)
	}
	taken := b.destination
	b.destination = nil
	return b.check(taken)
}

func (b *backups) check(taken storage.Bucket) error {
	restored := storage.NewMemoryBucket()
	cancel := new(env.Cancel)
	if _, err := backup.Copy(b.sim.Driver, cancel, taken, restored); err != nil {
		return backupsAreWhole.Violated("a backup cannot be restored: %w", err)
	}
	report, err := verify.Store(b.sim.Driver, cancel, restored, 16<<20)
	if err != nil || !report.Sound() {
		return backupsAreWhole.Violated("a restored store is not sound: %v, %+v", err, report)
	}
	for _, view := range report.Views {
		if view.Verdict == verify.Equal {
			b.sim.Driver.Probe("checker: a restored view equalled its query")
		}
	}
	return nil
}
