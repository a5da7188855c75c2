package upgrade_test

import (
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// TestTheKilledStoreHasUnfinishedWork holds that what its README lists is seen in the loaded state.
func TestTheKilledStoreHasUnfinishedWork(t *testing.T) {
	s := load(t, keptStoreNamed(t, killedStore).unpack(t))
	job := func(name string) *state.Job {
		i := slices.IndexFunc(s.Catalog.Relations, func(r *catalog.Relation) bool { return r.Name == name })
		if i < 0 {
			t.Fatalf("there is no relation %s", name)
		}
		return s.Job(s.Catalog.Relations[i].ID)
	}
	halfDone := func(j *state.Job) bool {
		return j.Backfill != nil && slices.ContainsFunc(j.Backfill.Progress, func(p state.LeafProgress) bool { return p.Done > 0 })
	}
	replacing := func(r *catalog.Relation) bool { return r.Replacement != nil && halfDone(s.Job(r.ID)) }
	dropped := func(p *state.ConnectorProgress) bool { return s.Catalog.Relation(p.ID) == nil }
	loading := job("half_loaded")

	for work, present := range map[string]bool{
		"a leader that did not resign": !s.Leader.Resigned,
		"unapplied writes":             len(job("first_wins").Writes) > 0,
		"a backfill":                   halfDone(job("half_filled")),
		"a table's first load":         loading.Loading && !loading.Tree(state.RelationTable).Empty(),
		"a replacement":                slices.ContainsFunc(s.Catalog.Relations, replacing),
		"a view's backlog":             job("wide").Log.Len() > 0,
		"a crash count":                job("homeless").Crashes.Count == 2,
		"a failing job":                job("swapped").Failure != nil,
		"a PostgreSQL sink's backlog":  job("to_totals").Log.Len() > 0,
		"a Kafka sink's backlog":       job("to_names").Log.Len() > 0,
		"a slot to drop":               slices.ContainsFunc(s.Transfers, dropped),
		"a TAIL":                       slices.ContainsFunc(s.Catalog.Relations, (*catalog.Relation).IsTransient),
	} {
		if !present {
			t.Errorf("the store lacks %s", work)
		}
	}
}
