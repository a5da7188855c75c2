package schedule

import (
	"fmt"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
)

func (f *fixture) expectBusy(want ...string) {
	f.t.Helper()
	var names []string
	for _, job := range f.scheduler.Busy(f.Head()) {
		names = append(names, nameOf(f.Host, job.ID))
	}
	if !slices.Equal(names, want) {
		f.t.Fatalf("the agenda has %v, and not %v", names, want)
	}
}

func TestOnlyJobsWithWorkAreOnTheAgenda(t *testing.T) {
	f := newFixture(t)
	f.view("v", "t")
	for i := range 50 {
		table := fmt.Sprint("idle", i)
		f.Alter(statetest.CreateTable(f.Head(), table))
		f.view(table+"_view", table)
	}
	node := f.compute("a")[0]
	f.expectBusy()
	f.write()
	f.expectBusy("t")
	f.report(node, "t")
	f.expectBusy("v")
	f.report(node, "v")
	f.expectBusy()
	f.Alter(statetest.CreateTable(f.Head(), "new"))
	f.expectBusy("new")
}

func TestAJobThatFollowsTheClockIsOffTheAgendaUntilItsMoment(t *testing.T) {
	f := newFixture(t)
	f.Given(state.Op{Alter: statetest.CreateView(f.Head(), "v", "t")})
	view := statetest.Job(f.Head(), "v")
	f.Given(state.Op{Commit: &state.Commit{Job: view.ID, Epoch: view.Start, WakeAt: 10}})
	f.compute("a")
	f.Given(state.Op{Cut: &state.Cut{Epoch: 9}})
	f.expectBusy()
	if wake := f.scheduler.NextWake(); wake != 10 {
		t.Fatalf("the next wake-up is at %d", wake)
	}
	f.Given(state.Op{Cut: &state.Cut{Epoch: 10}})
	f.expectBusy("v")
}
