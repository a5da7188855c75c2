package sim

import (
	"errors"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
)

func TestARunReplaysFromItsListOfSteps(t *testing.T) {
	first := Run(3, Options{Workloads: []string{"registers"}})
	steps, err := harness.ParseSteps(first.Steps.String())
	if err != nil {
		t.Fatal(err)
	}
	again := Run(3, Options{Workloads: first.Workloads, Only: steps})
	if len(steps) == 0 || !slices.Equal(again.Steps, first.Steps) || again.Statements != first.Statements {
		t.Errorf("%d steps and %d statements became %d and %d",
			len(first.Steps), first.Statements, len(again.Steps), again.Statements)
	}
}

// The bug needs two steps and, once others are left out, a lucky schedule. Without the write it is another bug.
func TestShrinkingKeepsOnlyWhatTheFailureNeeds(t *testing.T) {
	var all harness.Steps
	for millis := range int64(40) {
		all = append(all, harness.Step{Actor: "tables.writer", Millis: millis}, harness.Step{Actor: "jobs.filler", Millis: millis}, harness.Step{Actor: "fault.strike", Millis: millis})
	}
	write := harness.Step{Actor: "tables.writer", Millis: 7}
	crash := harness.Step{Actor: "fault.strike", Millis: 31}
	run := func(o Options) Result {
		result := Result{Workloads: o.Workloads, Steps: o.Only}
		switch {
		case !slices.Contains(o.Only, crash) || len(o.Only) < 20 && o.Schedule%3 != 2:
		case slices.Contains(o.Only, write):
			result.Err = promise.AcknowledgedSurvives.Violated("lost")
		default:
			result.Err = promise.Progress.Violated("stuck")
		}
		return result
	}
	options, result := shrink(run, Options{}, run(Options{Workloads: []string{"tables", "views", "jobs"}, Only: all}))
	const want = " --workload tables,views --only 'tables.writer@7/fault.strike@31' --schedule 2"
	if options.flags() != want || !errors.Is(result.Err, promise.AcknowledgedSurvives) {
		t.Errorf("got%s, failing with %v", options.flags(), result.Err)
	}
}
