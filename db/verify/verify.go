// Package verify checks a store, which may be in use: every checksum, and each view against its query.
package verify

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/backup"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/storage"
)

// Report is what was found in one state of a store.
type Report struct {
	Index   uint64
	Objects int
	Bytes   int64
	// Damage has an error for each object that is damaged or missing, which names it.
	Damage []error
	Views  []View
}

// Sound reports whether nothing was found wrong.
func (r *Report) Sound() bool {
	return len(r.Damage) == 0 && !slices.ContainsFunc(r.Views, func(v View) bool { return v.Verdict == Wrong })
}

// Store checks the newest state of a store. It writes nothing there except a pin, which keeps that state's
// objects from being deleted, and it connects to no external system.
func Store(e env.Env, cancel *env.Cancel, bucket storage.Bucket, memoryBytes int64) (*Report, error) {
	source, err := backup.Open(e, cancel, bucket)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	report := new(Report)
	err = source.Each(func(string) bool { return false }, func(_ string, data []byte, trouble error) error {
		report.Objects++
		report.Bytes += int64(len(data))
		if trouble != nil {
			report.Damage = append(report.Damage, trouble)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	report.Index = source.State().Index
	report.Views, err = compareViews(e, cancel, bucket, source.State(), memoryBytes)
	return report, err
}

// frozen is a bucket that reads data objects from the real store, and keeps its commit log and all writes in
// memory.
type frozen struct {
	*storage.MemoryBucket
	data storage.Bucket
}

func (f frozen) ReadAt(name string, offset int64, size int) ([]byte, error) {
	return f.data.ReadAt(name, offset, size)
}

// compareViews queries a private cluster that starts from a state. With no compute node, its
// relations stay as they were last committed.
func compareViews(e env.Env, cancel *env.Cancel, bucket storage.Bucket, at *state.State, memoryBytes int64) (views []View, err error) {
	private := frozen{storage.NewMemoryBucket(), bucket}
	detached, _ := backup.Detach(at)
	if err := storage.OpenCommitLog(private, nil).BeginAt(at.Index, codec.Encode(detached)); err != nil {
		return nil, err
	}
	n, err := node.Start(e, node.Config{Roles: []node.Role{node.Meta, node.Frontend}, Bucket: private, MemoryBytes: memoryBytes})
	if err != nil {
		return nil, err
	}
	defer n.Stop()
	sql := frontend.New(e, n.Cluster, frontend.Options{Memory: n.Memory, RootPassword: new(catalog.Verifier)})
	for _, r := range at.Catalog.Relations {
		if r.Kind != catalog.MaterializedView || r.IsTransient() || r.Replacement != nil || r.Replay != nil {
			continue
		}
		view, err := compare(cancel, sql, at, r)
		if err = errors.Join(cancel.Err(), err); err != nil {
			return nil, err
		}
		views = append(views, view)
	}
	return views, nil
}
