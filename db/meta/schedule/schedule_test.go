package schedule

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/meta/term/termtest"
	"github.com/freshet-db/freshet/storage"
)

// A fixture is a scheduler over the table t. It stands in for the other parts of the leader itself.
type fixture struct {
	*termtest.Host
	t         *testing.T
	scheduler *Scheduler
	// written is set while a difference is being written.
	written func(*protocol.WrittenDifference)
}

func (f *fixture) Cut()                              { f.Propose(state.Op{Cut: &state.Cut{Epoch: f.Head().Epoch + 1}}) }
func (f *fixture) WriteForJob([]protocol.Write)      {}
func (f *fixture) HasRoom(int64) bool                { return true }
func (f *fixture) ShortOfSpace() bool                { return false }
func (f *fixture) RunStarted(*state.Job)             {}
func (f *fixture) WritingDifference(catalog.ID) bool { return f.written != nil }
func (f *fixture) DiscardMerges(catalog.ID)          { f.Notef("merges discarded") }

func (f *fixture) Alter(alter *state.Alter) {
	f.Propose(state.Op{Alter: alter})
	f.scheduler.CatalogChanged()
}

func (f *fixture) WriteDifference(task *protocol.Difference, written func(*protocol.WrittenDifference)) {
	f.Notef("write %s", task.Relation.Name)
	f.written = written
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Host: termtest.New(t), t: t}
	f.scheduler = New(f.Env(), f.Host, f, f)
	f.Given(state.Op{Cut: &state.Cut{Epoch: 1}}, state.Op{Alter: statetest.CreateTable(f.Head(), "t")})
	return f
}

// view makes a view that has finished its backfill.
func (f *fixture) view(name string, inputs ...string) {
	f.Given(state.Op{Alter: statetest.CreateView(f.Head(), name, inputs...)})
	f.finishBackfill(name)
}

func (f *fixture) finishBackfill(name string) {
	job := statetest.Job(f.Head(), name)
	f.Given(state.Op{Commit: &state.Commit{Job: job.ID, Epoch: job.Start}})
}

// compute adds compute nodes, and lets the scheduler settle on them.
func (f *fixture) compute(names ...string) (nodes term.Sessions) {
	for _, name := range names {
		s := f.Join(name, protocol.Compute)
		f.scheduler.SessionJoined(s)
		nodes = append(nodes, s)
	}
	f.after(settleTime)
	return nodes
}

func (f *fixture) lose(s *term.Session) {
	f.Leave(s)
	f.scheduler.SessionLeft(s)
}

// after lands what has been proposed, and takes a turn some time later.
func (f *fixture) after(d time.Duration) {
	f.Land()
	f.Clock += d
	f.scheduler.Drive()
}

// write logs a write to t in an epoch of its own.
func (f *fixture) write() {
	epoch := f.Head().Epoch + 1
	f.Given(
		state.Op{Transaction: &state.Transaction{Epoch: epoch, Writes: statetest.Rows(f.Head(), "t", "")}},
		state.Op{Cut: &state.Cut{Epoch: epoch}},
	)
	f.scheduler.Drive()
}

func (f *fixture) run(job string) protocol.Run {
	f.t.Helper()
	r := f.scheduler.runs.of(statetest.ID(f.Head(), job))
	if r == nil {
		f.t.Fatalf("%s does not run", job)
	}
	return r.id
}

// report finishes a node's oldest step of a job, with a change.
func (f *fixture) report(from *term.Session, job string) {
	part := protocol.LogPart{Rows: statetest.Blob("")}
	f.scheduler.HandleStepDone(from, &protocol.StepDone{Run: f.run(job), Log: []protocol.LogPart{part}})
	f.scheduler.Drive()
}

func TestActorsAreSpreadByCores(t *testing.T) {
	f := newFixture(t)
	f.Join("big", protocol.Compute).Cores = 3
	f.Join("small", protocol.Compute).Cores = 1
	f.Join("elsewhere", protocol.Compute).ResourceGroup = "other"
	actors := place(f.Host, statetest.Job(f.Head(), "t")).addresses()[0]
	slices.Sort(actors)
	if want := []string{"big", "big", "big", "small"}; !slices.Equal(actors, want) {
		t.Errorf("the actors are on %v", actors)
	}
}

func TestAJobStartsOnlyFromWhatIsDurable(t *testing.T) {
	f := newFixture(t)
	f.compute("a")
	f.Expect("a <- start t on [[a]]")
	f.Alter(statetest.CreateTable(f.Head(), "u"))
	f.scheduler.Drive()
	f.Expect("define u")
	f.after(0)
	f.Expect("a <- start u on [[a]]")
}

func TestAStepCommitsOnceEveryNodeHasReportedIt(t *testing.T) {
	f := newFixture(t)
	nodes := f.compute("a", "b")
	f.write()
	f.write()
	f.Skip()
	f.report(nodes[0], "t")
	f.report(nodes[0], "t")
	f.Expect()
	spared := 0
	f.scheduler.ReportedBlobs(func(storage.Blob) { spared++ })
	if spared != 2 {
		t.Errorf("%d uploads are spared from the collector", spared)
	}
	f.report(nodes[1], "t")
	f.Expect("commit t at 2 changed")
}

func TestOnlySoManyStepsAreUnfinished(t *testing.T) {
	f := newFixture(t)
	a := f.compute("a")[0]
	f.Skip()
	for range maxSteps + 1 {
		f.write()
	}
	f.Expect("a <- step t at 2 writes=1", "a <- step t at 3 writes=1", "a <- step t at 4 writes=1")
	f.report(a, "t")
	f.Expect("commit t at 2 changed", "a <- step t at 5 writes=1")
}

func TestAFailedRunRestartsFromItsLastCommitAndIsNoLongerHeard(t *testing.T) {
	f := newFixture(t)
	a := f.compute("a")[0]
	f.write()
	f.Skip()
	failed := f.run("t")
	f.scheduler.HandleFailed(&protocol.Failed{Run: failed})
	f.after(0)
	f.Expect("event JOB_FAILED", "a <- stop t")
	f.after(time.Second)
	f.scheduler.HandleStepDone(a, &protocol.StepDone{Run: failed})
	f.Expect("a <- start t on [[a]]", "a <- step t at 2 writes=1")
}

func TestOneStepMakesUpForEveryMissedWakeUp(t *testing.T) {
	f := newFixture(t)
	f.Given(state.Op{Commit: &state.Commit{Job: statetest.ID(f.Head(), "t"), Epoch: 1, WakeAt: 10}})
	f.compute("a")
	f.Skip()
	if got := f.scheduler.NextWake(); got != 10 {
		t.Errorf("the next wake-up is at %d", got)
	}
	f.Given(state.Op{Cut: &state.Cut{Epoch: 20}}, state.Op{Cut: &state.Cut{Epoch: 30}})
	f.after(0)
	f.after(0)
	f.Expect("a <- step t at 30")
}

func TestOnlyTheJobThatDiesOnProbationIsQuarantined(t *testing.T) {
	f := newFixture(t)
	f.Given(state.Op{Alter: statetest.Drop(f.Head(), "t")})
	f.Given(state.Op{Alter: statetest.CreateSource(f.Head(), "src")})
	f.view("calm", "src")
	f.view("deadly", "src")
	for range state.ProbationAfter {
		f.lose(f.compute("a")[0])
	}
	f.Skip()

	// Both are suspects. The first runs alone, and is cleared.
	a := f.compute("a")[0]
	f.Expect("crashes calm=2 probation")
	f.after(0)
	f.Expect("a <- start calm on [[a]]", "a <- list src")
	f.after(idleProbation)
	f.Expect("crashes calm=0", "crashes deadly=2 probation")
	f.Alter(statetest.Drop(f.Head(), "calm"))

	for range state.QuarantineAfter - state.ProbationAfter - 1 {
		f.after(0)
		f.lose(a)
		a = f.compute("a")[0]
	}
	f.after(0)
	f.Skip()
	f.lose(a)
	f.Expect("a <- stop listing for deadly", "a <- stop deadly", "crashes deadly=5", "fail deadly: XX000", "define deadly paused", "event JOB_FAILED")
	f.compute("a")
	f.Expect()
}

func TestAJobOnProbationStaysAloneWhileItRestarts(t *testing.T) {
	f := newFixture(t)
	f.view("v", "t")
	for _, name := range []string{"t", "v"} {
		crashes := state.Crashes{Count: state.ProbationAfter}
		f.Given(state.Op{SetCrashes: &state.SetCrashes{Job: statetest.ID(f.Head(), name), Crashes: crashes}})
	}
	f.compute("a")
	f.after(0)
	f.scheduler.HandleFailed(&protocol.Failed{Run: f.run("t")})
	f.after(0)
	if statetest.Job(f.Head(), "v").Crashes.OnProbation {
		t.Error("v has joined t, so that both would be charged with the next death")
	}
}

func TestACrashIsRetractedIfTheProcessWasAlive(t *testing.T) {
	f := newFixture(t)
	f.view("idle", "t")
	a := f.compute("a")[0]
	f.write()
	f.Skip()
	f.lose(a)
	f.Expect("a <- stop t", "a <- stop idle", "crashes t=1")
	f.scheduler.SessionJoined(f.Join("a", protocol.Compute)) // a restart
	f.Expect()
	f.scheduler.SessionJoined(a)
	f.Expect("crashes t=0")
}

func TestSplitsAreAssignedInTurnAndKeepTheirActors(t *testing.T) {
	f := newFixture(t)
	f.Given(state.Op{Alter: statetest.CreateSource(f.Head(), "src")})
	f.view("v", "src")
	f.compute("a", "b")
	f.Skip()
	actors := f.scheduler.runs.find(f.run("v")).placement[0]
	first, second := actors[0].Address, actors[1].Address
	list := func(splits ...connector.Split) {
		f.scheduler.HandleListed(&protocol.Listed{Run: f.run("v"), Node: 1, Splits: splits})
	}
	list(connector.Split{ID: "x"})
	f.Expect(first+" <- splits [x]", second+" <- splits []")
	list(connector.Split{ID: "y"}, connector.Split{ID: "z"})
	f.Expect(first+" <- splits [z]", second+" <- splits [y]")
	list(connector.Split{ID: "y", End: 9})
	f.Expect(second + " <- splits [y]")
}

func TestAFailedListingEndsOnlyABackfill(t *testing.T) {
	f := newFixture(t)
	f.Given(state.Op{Alter: statetest.CreateSource(f.Head(), "src")})
	f.view("old", "src")
	f.Given(state.Op{Alter: statetest.CreateView(f.Head(), "new", "src")})
	f.compute("a")
	f.Skip()
	fail := func(job string) {
		run := f.run(job)
		f.scheduler.HandleListed(&protocol.Listed{Run: run, Node: 1, Failed: &protocol.Failed{Run: run, Message: "no route"}})
	}
	shown := func() string { return f.scheduler.JobStatuses()[1].Sources[0].Splits[0].Error }
	fail("new")
	f.Expect("event JOB_FAILED", "a <- stop listing for new", "a <- stop new")
	fail("old")
	fail("old")
	f.Expect("event JOB_FAILED")
	during := shown()
	f.scheduler.HandleListed(&protocol.Listed{Run: f.run("old"), Node: 1})
	if during != "no route" || shown() != "" {
		t.Errorf("the status showed %q during the outage, and %q after it", during, shown())
	}
}

// beginSwitch returns once the switch of the view v has cut its epoch, 3.
func beginSwitch(t *testing.T) (*fixture, *term.Session) {
	f := newFixture(t)
	f.view("v", "t")
	f.Given(state.Op{Alter: statetest.ReplaceView(f.Head(), "v", "t")})
	f.finishBackfill("v_next")
	f.finishBackfill("v_diff")
	a := f.compute("a")[0]
	f.Skip()
	f.Join("compactor", protocol.Compactor)
	f.after(0)
	f.Expect("cut 2", "cut 3 ticks=v", "write v_diff")
	return f, a
}

func TestAViewIsHeldBackUntilItsSuccessorTakesItsPlace(t *testing.T) {
	f, a := beginSwitch(t)
	f.write()
	f.report(a, "t")
	f.Expect("a <- step t at 4 writes=1", "commit t at 4 changed")
	f.written(&protocol.WrittenDifference{})
	f.Expect("merges discarded", "replace v at 3", "event JOB_REPLACED", "a <- stop v", "a <- stop v_next", "a <- stop v_diff")
	f.after(0)
	f.Expect("a <- start v on [[a]]", "a <- step v at 4 changes=t")
}

func TestASwitchThatTakesTooLongLetsTheViewGoOn(t *testing.T) {
	f, _ := beginSwitch(t)
	f.written = nil // the task has failed
	f.after(switchPatience)
	f.Expect("a <- step v at 3")
}

func TestASourcesWatermarkIsItsSlowestSplitsAndNeverGoesBack(t *testing.T) {
	const none = math.MaxInt64
	for _, c := range []struct{ known, heldByA, heldByB, want int64 }{
		{known: 5, heldByA: 20, heldByB: 10, want: 10},
		{known: 15, heldByA: 20, heldByB: 10, want: 15},
		{known: 5, heldByA: none, heldByB: none, want: 40},
	} {
		got := sourceWatermark(state.SourceWatermark{Node: 1, Value: c.known}, []protocol.SourceReport{
			{Node: 1, Held: c.heldByA, Highest: 30},
			{Node: 1, Held: c.heldByB, Highest: 40},
			{Node: 2, Held: 0, Highest: 99},
		})
		if got.Value != c.want {
			t.Errorf("%+v: got %d", c, got.Value)
		}
	}
}
