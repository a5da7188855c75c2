package sim

import (
	"errors"
	"slices"
	"testing"
)

func TestARunReplaysFromItsListOfSteps(t *testing.T) {
	first := Run(3, Options{Workloads: []string{"registers"}})
	steps, err := ParseSteps(first.Steps.String())
	if err != nil {
		t.Fatal(err)
	}
	again := Run(3, Options{Workloads: first.Workloads, Only: steps})
	if len(steps) == 0 || !slices.Equal(again.Steps, first.Steps) || again.Statements != first.Statements {
		t.Errorf("%d steps and %d statements became %d and %d", len(first.Steps), first.Statements, len(again.Steps), again.Statements)
	}
}

func TestBadStepsAreRefused(t *testing.T) {
	for _, text := range []string{"", "a", "a@", "a@-1", "a@1,,2", "a@1/"} {
		if steps, err := ParseSteps(text); err == nil {
			t.Errorf("%q gave %v", text, steps)
		}
	}
}

// The bug needs two steps and, once others are left out, a lucky schedule. Without the write it is another bug.
func TestShrinkingKeepsOnlyWhatTheFailureNeeds(t *testing.T) {
	var all Steps
	for millis := range int64(40) {
		all = append(all, Step{"tables.writer", millis}, Step{"jobs.filler", millis}, Step{"fault.strike", millis})
	}
	write, crash := Step{"tables.writer", 7}, Step{"fault.strike", 31}
	run := func(o Options) Result {
		result := Result{Workloads: o.Workloads, Steps: o.Only}
		switch {
		case !slices.Contains(o.Only, crash) || len(o.Only) < 20 && o.Schedule%3 != 2:
		case slices.Contains(o.Only, write):
			result.Err = acknowledgedSurvives.violated("lost")
		default:
			result.Err = progress.violated("stuck")
		}
		return result
	}
	options, result := shrink(run, Options{}, run(Options{Workloads: []string{"tables", "views", "jobs"}, Only: all}))
	const want = " --workload tables,views --only 'tables.writer@7/fault.strike@31' --schedule 2"
	if options.flags() != want || !errors.Is(result.Err, acknowledgedSurvives) {
		t.Errorf("got%s, failing with %v", options.flags(), result.Err)
	}
}
