package backup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/storage"
)

// ErrOccupied refuses to copy over a store.
var ErrOccupied = errors.New("it already holds a store or a backup")

// Report describes a finished copy.
type Report struct {
	// State is what the copy holds.
	State *state.State
	// Objects and Bytes count the data that this call copied.
	Objects int
	Bytes   int64
	// Detached lists the sinks and CDC sources that are paused in the copy until someone resumes them.
	Detached []*catalog.Relation
}

// Copy writes a store or a backup, as of one log entry, to a bucket that holds neither. It checks
// every checksum on the way, and so never copies damage.
func Copy(e env.Env, cancel *env.Cancel, from, to storage.Bucket) (*Report, error) {
	source, err := Open(e, cancel, from)
	if err != nil {
		return nil, fmt.Errorf("the source: %w", err)
	}
	defer source.Close()
	log := storage.OpenCommitLog(to, nil)
	var present []string
	var begun bool
	err = source.retry(func() (err error) {
		begun, err = log.Begun()
		if err == nil {
			present, err = to.List(storage.DataPrefix, "")
		}
		return err
	})
	if begun {
		err = ErrOccupied
	}
	if err != nil {
		return nil, fmt.Errorf("the destination: %w", err)
	}

	report := new(Report)
	// No name is ever used for two objects, so what an earlier attempt has left is good.
	copied := func(name string) bool {
		_, found := slices.BinarySearch(present, name)
		return found
	}
	err = source.Each(copied, func(name string, data []byte, trouble error) error {
		if trouble != nil {
			return fmt.Errorf("the source: %w", trouble)
		}
		report.Objects++
		report.Bytes += int64(len(data))
		err := source.retry(func() error { return to.Create(name, data) })
		if err != nil && !errors.Is(err, storage.ErrExists) {
			return fmt.Errorf("the destination: %w", err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	report.State, report.Detached = Detach(source.State())
	if err := source.retry(func() error { return log.BeginAt(report.State.Index, codec.Encode(report.State)) }); err != nil {
		return nil, fmt.Errorf("the destination: %w", err)
	}
	return report, nil
}

// Detach returns a state that a second cluster can start from without disturbing the first. It has no
// leader, and has paused whatever would write to another system or read a replication slot.
func Detach(original *state.State) (detached *state.State, paused []*catalog.Relation) {
	change := &catalog.Change{Base: original.Catalog.Version}
	for _, t := range original.Transfers {
		r := original.Catalog.Relation(t.ID)
		if r != nil && reachesOutside(r, t) {
			edited := *r
			edited.Job.Paused = true
			change.Relations = append(change.Relations, &edited)
		}
	}
	noLeader := &state.Leader{Term: original.Leader.Term, Resigned: true}
	detached = original.Apply(state.Op{Lead: noLeader}, state.Op{Alter: &state.Alter{Change: change}})
	// The slots of dropped sources are the first cluster's to remove.
	detached.Transfers = slices.DeleteFunc(slices.Clone(detached.Transfers), func(t *state.ConnectorProgress) bool { return t.Cleanup != nil })
	return detached, change.Relations
}

// reachesOutside reports whether running a connector would change something in another system.
func reachesOutside(r *catalog.Relation, progress *state.ConnectorProgress) bool {
	writesOutside := r.Delivery != nil && r.Delivery.Table == 0
	awaitsSnapshot := r.Mirror != nil && progress.Position == 0
	return r.IsCDCSource() || writesOutside || awaitsSnapshot
}
