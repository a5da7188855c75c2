package sim

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/workload"
)

// shrinkRuns bounds the runs that one failure's shrinking may take.
const shrinkRuns = 600

// A shrinker leaves out workloads, actors and steps for as long as the same checker still fails.
type shrinker struct {
	run     func(Options) Result
	options Options
	result  Result
	// schedules is how many interleavings a candidate gets, since leaving a step out disturbs a race.
	schedules int
	runsLeft  int
}

// shrink returns the smallest variant of a failed run that it finds, and that variant's result.
func shrink(run func(Options) Result, o Options, failed Result) (Options, Result) {
	o.Log = nil
	o.Workloads = failed.Workloads
	o.Only = append(harness.Steps{}, failed.Steps...)
	s := &shrinker{run: run, options: o, result: failed, runsLeft: shrinkRuns}
	for _, s.schedules = range []int{1, 3, 10} {
		for size := -1; size != s.size(); {
			size = s.size()
			s.dropActors()
			s.dropWorkloads()
			s.dropSteps()
		}
	}
	return s.options, s.result
}

func (s *shrinker) size() int { return len(s.options.Only) + len(s.options.Workloads) }

func (s *shrinker) dropWorkloads() {
	for _, name := range workload.OptionalNames() {
		if i := slices.Index(s.options.Workloads, name); i >= 0 {
			candidate := s.options
			candidate.Workloads = slices.Delete(slices.Clone(candidate.Workloads), i, i+1)
			s.try(candidate)
		}
	}
}

func (s *shrinker) dropActors() {
	for _, actor := range s.options.Only.Actors() {
		s.tryOnly(slices.DeleteFunc(slices.Clone(s.options.Only), func(step harness.Step) bool {
			return step.Actor == actor
		}))
	}
}

// dropSteps tries to leave out runs of consecutive steps: halves first, then quarters, and so on.
func (s *shrinker) dropSteps() {
	for length := (len(s.options.Only) + 1) / 2; length > 0; length /= 2 {
		for from := 0; from < len(s.options.Only); {
			steps := slices.Clone(s.options.Only)
			if !s.tryOnly(slices.Delete(steps, from, min(from+length, len(steps)))) {
				from += length
			}
		}
	}
}

func (s *shrinker) tryOnly(steps harness.Steps) bool {
	candidate := s.options
	candidate.Only = steps
	return len(steps) < len(s.options.Only) && s.try(candidate)
}

// try adopts a candidate if the same checker fails in it, and drops any steps that it did not reach.
func (s *shrinker) try(candidate Options) bool {
	for range min(s.schedules, s.runsLeft) {
		s.runsLeft--
		if result := s.run(candidate); result.Err != nil && checkerOf(result.Err) == checkerOf(s.result.Err) {
			candidate.Only = append(harness.Steps{}, result.Steps...)
			s.options, s.result = candidate, result
			return true
		}
		candidate.Schedule++
	}
	return false
}

// checkerOf returns the checker that an error is from, or "" for a panic or a deadlock.
func checkerOf(err error) promise.Checker {
	c, _ := errors.AsType[promise.Checker](err)
	return c
}
