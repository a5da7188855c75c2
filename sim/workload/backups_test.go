package workload

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/backup"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/verify"
	"github.com/freshet-db/freshet/sim/drill"
	"github.com/freshet-db/freshet/storage"
)

// copyWhileDropping takes a backup whose first write lasts until the table has been dropped, and would long be collected.
func copyWhileDropping(d *drill.Drill, source storage.Bucket) *backup.Report {
	d.Expect("CREATE TABLE u AS SELECT * FROM t", "")
	d.Expect("SELECT count(*) FROM u", "100")
	d.Sim.Driver.Sleep(10 * time.Second)
	dropped := false
	taken := storage.NewMemoryBucket()
	report, err := backup.Copy(d.Sim.Driver, new(env.Cancel), source, slowBucket{taken, func() {
		if !dropped {
			dropped = true
			d.Expect("DROP TABLE t, u CASCADE", "")
			d.Sim.Driver.Sleep(3 * protocol.PinLifetime)
		}
	}})
	if err == nil {
		err = (&backups{sim: d.Sim}).check(taken)
	}
	if err != nil {
		d.T.Error(err)
		return &backup.Report{State: state.New()}
	}
	return report
}

func TestABackupKeepsItsObjectsFromTheCollector(t *testing.T) {
	drill.Run(t, func(d *drill.Drill) {
		if jobs := copyWhileDropping(d, d.Sim.Driver.Bucket()).State.Jobs(); len(jobs) != 3 {
			t.Errorf("the backup has %d jobs of the 3 that there were when it began", len(jobs))
		}
		if err := d.Sim.Audit.AwaitCollection(d.Sim.Driver); err != nil || len(d.Contents(protocol.PinPrefix)) > 0 {
			t.Errorf("afterwards: %v, pins %q", err, d.Contents(protocol.PinPrefix))
		}
	})
}

func TestABackupThatCannotPinMovesToANewerState(t *testing.T) {
	drill.Run(t, func(d *drill.Drill) {
		if jobs := copyWhileDropping(d, readOnlyBucket{d.Sim.Driver.Bucket()}).State.Jobs(); len(jobs) != 0 {
			t.Errorf("the backup has %d jobs that were dropped and collected", len(jobs))
		}
	})
}

func TestCopyRefusesToOverwriteOrToCopyNothing(t *testing.T) {
	drill.Run(t, func(d *drill.Drill) {
		if _, err := backup.Copy(d.Sim.Driver, new(env.Cancel), d.Objects, d.Objects); !errors.Is(err, backup.ErrOccupied) {
			t.Errorf("onto a store: %v", err)
		}
		if _, err := backup.Copy(d.Sim.Driver, new(env.Cancel), storage.NewMemoryBucket(), storage.NewMemoryBucket()); !errors.Is(err, backup.ErrNoStore) {
			t.Errorf("from an empty bucket: %v", err)
		}
	})
}

func TestVerifyAndBackupFindEveryFlippedByte(t *testing.T) {
	drill.Run(t, func(d *drill.Drill) {
		d.Sim.Driver.Sleep(time.Minute)
		d.Kill()
		data := d.Contents(storage.DataPrefix)
		d.Sim.Audit.Durable.Blobs(func(b storage.Blob) {
			object := []byte(data[b.Object])
			for at := b.Offset; b.Object != "" && at < b.Offset+b.Size; at++ {
				object[at] ^= 4
				if !errors.Is(b.Check(object), storage.ErrDamaged) {
					t.Errorf("byte %d of %s is not checked", at, b.Object)
				}
				object[at] ^= 4
			}
		})
		name := d.DamageTable()
		report, err := verify.Store(d.Sim.Driver, new(env.Cancel), d.Objects, 16<<20)
		if err != nil || report.Sound() || len(report.Damage) != 1 || !strings.Contains(report.Damage[0].Error(), name) {
			t.Errorf("with %s damaged, verify gave %+v, %v", name, report, err)
		}
		if _, err := backup.Copy(d.Sim.Driver, new(env.Cancel), d.Objects, storage.NewMemoryBucket()); !errors.Is(err, storage.ErrDamaged) {
			t.Errorf("backup gave %v", err)
		}
	})
}

func TestVerifyFindsAViewThatDiffersFromItsQuery(t *testing.T) {
	drill.Run(t, func(d *drill.Drill) {
		d.Expect("CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 1 AS id; SET search_path = other, public", "")
		d.Expect("CREATE MATERIALIZED VIEW namesakes AS SELECT t.id, p.v FROM t JOIN public.t p USING (id)", "")
		d.Expect("CREATE MATERIALIZED VIEW behind AS SELECT * FROM public.t; ALTER MATERIALIZED VIEW behind PAUSE", "")
		d.Expect("CREATE VIEW recent AS SELECT * FROM t WHERE to_timestamp(id) < now(); CREATE MATERIALIZED VIEW timely AS SELECT * FROM recent", "")
		d.Expect("DELETE FROM public.t WHERE id > 90", "")
		d.Expect("SELECT * FROM total", "90")
		d.Sim.Driver.Sleep(time.Minute)
		d.Kill()
		durable := d.Sim.Audit.Durable
		tampered := *durable.Catalog.Relations[1]
		tampered.Definition += " WHERE id > 1"
		log := storage.OpenCommitLog(d.Objects, d.Sim.Driver.Random)
		_, _, err := log.Load()
		change := &catalog.Change{Base: durable.Catalog.Version, Relations: []*catalog.Relation{&tampered}}
		if err := errors.Join(err, log.Append(codec.Encode([]state.Op{{Alter: &state.Alter{Change: change}}}))); err != nil {
			t.Error(err)
		}
		report, err := verify.Store(d.Sim.Driver, new(env.Cancel), d.Objects, 16<<20)
		want := []verify.View{
			{Name: "dev.public.total", Verdict: verify.Wrong, Reason: "it lacks 1 rows of its query, and has 1 others"},
			{Name: "dev.other.namesakes", Verdict: verify.Equal},
			{Name: "dev.other.behind", Verdict: verify.Equal},
			{Name: "dev.other.timely", Verdict: verify.Skipped, Reason: "it reads the clock or random numbers"},
		}
		if err != nil || report.Sound() || !slices.Equal(report.Views, want) {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}
