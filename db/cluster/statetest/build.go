// Package statetest makes catalog changes and stored data for tests of the cluster's state, and
// describes ops and messages in a line each. Relations go by their names. The plans have little but
// their leaves and the data has only its metadata, which is all that the state and the meta leader look at.
package statetest

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/planversion"
	"github.com/freshet-db/freshet/storage"
)

// ID returns the id of a relation that exists.
func ID(s *state.State, name string) catalog.ID {
	i := slices.IndexFunc(s.Catalog.Relations, func(r *catalog.Relation) bool { return r.Name == name })
	if i < 0 {
		invariant.Failf("statetest: there is no relation %q", name)
	}
	return s.Catalog.Relations[i].ID
}

// Job returns a relation's job.
func Job(s *state.State, name string) *state.Job { return s.Job(ID(s, name)) }

// CreateTable returns the change that makes a table.
func CreateTable(s *state.State, name string) *state.Alter {
	return create(s, &catalog.Relation{Name: name, Kind: catalog.Table}, planOf())
}

// CreateSource returns the change that makes a source, which has no job.
func CreateSource(s *state.State, name string) *state.Alter {
	return create(s, &catalog.Relation{Name: name, Kind: catalog.Source, Connector: &catalog.Connector{Format: "plain"}}, nil)
}

// CreateView returns the change that makes a materialized view. Its inputs are plan nodes 1, 2 and so on.
func CreateView(s *state.State, name string, inputs ...string) *state.Alter {
	var leaves []*plan.Node
	for _, input := range inputs {
		id := ID(s, input)
		if s.Job(id) == nil {
			leaves = append(leaves, &plan.Node{Source: &plan.Source{Relation: id}})
		} else {
			leaves = append(leaves, scan(id))
		}
	}
	return create(s, &catalog.Relation{Name: name, Kind: catalog.MaterializedView}, planOf(leaves...))
}

// Subscribe returns the change that makes a subscription.
func Subscribe(s *state.State, name string, feed catalog.Feed) *state.Alter {
	return create(s, &catalog.Relation{Name: name, Kind: catalog.Subscription, Feed: &feed}, nil)
}

// ReplaceView returns the change that begins a replacement. It makes the jobs VIEW_next and VIEW_diff.
func ReplaceView(s *state.State, view string, inputs ...string) *state.Alter {
	alter := CreateView(s, view+"_next", inputs...)
	successor := alter.Change.Relations[0]
	successor.Replacement = &catalog.Replacement{View: ID(s, view), Successor: successor.ID, Difference: successor.ID + 1}
	difference := *successor
	difference.ID++
	difference.Name = view + "_diff"
	alter.Change.Relations = append(alter.Change.Relations, &difference)
	alter.Jobs = append(alter.Jobs, state.JobSpec{ID: difference.ID, Plan: planOf(scan(ID(s, view)), scan(successor.ID))})
	return alter
}

// Drop returns the change that drops a relation.
func Drop(s *state.State, name string) *state.Alter {
	return &state.Alter{Change: &catalog.Change{Base: s.Catalog.Version, Drop: []catalog.ID{ID(s, name)}}}
}

func create(s *state.State, r *catalog.Relation, job *plan.Job) *state.Alter {
	r.ID = s.Catalog.NextID
	alter := &state.Alter{Change: &catalog.Change{Base: s.Catalog.Version, Relations: []*catalog.Relation{r}}}
	if job != nil {
		alter.Jobs = []state.JobSpec{{ID: r.ID, Plan: job}}
	}
	return alter
}

func scan(id catalog.ID) *plan.Node { return &plan.Node{Scan: &plan.Scan{Relation: id}} }

func planOf(leaves ...*plan.Node) *plan.Job {
	for i, leaf := range leaves {
		leaf.ID = i + 1
	}
	root := &plan.Node{ID: len(leaves) + 1, Inputs: leaves, Union: &plan.Union{}}
	job := &plan.Job{Fragments: []*plan.Fragment{{Root: root}}}
	planversion.Stamp(job)
	return job
}

// Blob returns one byte of an object. With no name it is inline.
func Blob(object string) storage.Blob { return storage.Blob{Object: object, Size: 1} }

// Rows returns a write of one byte to a table.
func Rows(s *state.State, table, object string) []state.TableWrite {
	return []state.TableWrite{{Table: ID(s, table), Rows: Blob(object)}}
}

// Flush returns an SST of one entry, written to a job's table in an epoch. All have the same key.
func Flush(table state.TableID, object string, epoch state.Epoch) state.TableFlush {
	key := []byte("key")
	sst := storage.SST{Blob: Blob(object), Smallest: key, Largest: key, MinEpoch: epoch, MaxEpoch: epoch, Entries: 1}
	return state.TableFlush{Table: table, SSTs: []storage.SST{sst}}
}
