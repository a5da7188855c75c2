package state_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
	"github.com/freshet-db/freshet/db/codec"
)

func withTables(n int) *state.State {
	s := state.New()
	for i := range n {
		s = s.Apply(state.Op{Alter: statetest.CreateTable(s, fmt.Sprint("t", i))})
	}
	return s
}

// Edits of many jobs cross several folds. Each state keeps its own jobs, stores them, and tells which have changed.
func TestEditedJobsAreFoundStoredAndReported(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	states := []*state.State{withTables(80)}
	counts := [][]int{make([]int, 80)}
	for i := range 200 {
		last, edited := states[i], r.IntN(80)
		counts = append(counts, slices.Clone(counts[i]))
		counts[i+1][edited] = i + 1
		set := &state.SetCrashes{Job: last.Jobs()[edited].ID, Crashes: state.Crashes{Count: i + 1}}
		states = append(states, last.Apply(state.Op{SetCrashes: set}))
	}
	for i := 0; i < len(states); i += 7 {
		s, earlier := states[i], r.IntN(i+1)
		stored := codec.Clone(s)
		var changed []*state.Job
		for n, job := range s.Jobs() {
			if want := counts[i][n]; job.Crashes.Count != want || s.Job(job.ID) != job || stored.Job(job.ID).Crashes.Count != want {
				t.Fatalf("job %d of state %d does not have the count %d", n, i, want)
			}
			if counts[i][n] != counts[earlier][n] {
				changed = append(changed, job)
			}
		}
		if got := s.ChangedSince(states[earlier]); !slices.Equal(got, changed) {
			t.Fatalf("from state %d to %d, %d jobs are reported of the %d that changed", earlier, i, len(got), len(changed))
		}
	}
}

func TestAWriteCopiesNoIdleJobs(t *testing.T) {
	const writes = 200
	allocated := func(s *state.State) uint64 {
		id, rows := statetest.ID(s, "t0"), statetest.Rows(s, "t0", "")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for epoch := state.Epoch(1); epoch <= writes; epoch++ {
			s = s.Apply(state.Op{Transaction: &state.Transaction{Epoch: epoch, Writes: rows}})
			s = s.Apply(state.Op{Cut: &state.Cut{Epoch: epoch}})
			s = s.Apply(state.Op{Commit: &state.Commit{Job: id, Epoch: epoch}})
		}
		runtime.ReadMemStats(&after)
		return (after.TotalAlloc - before.TotalAlloc) / writes
	}
	if alone, crowded := allocated(withTables(1)), allocated(withTables(1000)); crowded > 2*alone {
		t.Errorf("a write allocates %d bytes alone, and %d beside idle tables", alone, crowded)
	}
}
