package sim

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"
)

// timelineTail is how much of its timeline a failed seed shows.
const timelineTail = 60

// Sweep runs the seeds from First to Last.
type Sweep struct {
	First, Last uint64
	Options
	// Results gets a line for each seed. Details gets the failures, and the probes of a range.
	Results, Details io.Writer
	// Verbose sends each whole timeline to Details as it happens.
	Verbose bool
}

// Run returns an error if any seed fails.
func (s Sweep) Run() error {
	if err := checkWorkloadNames(s.Workloads); err != nil {
		return err
	}
	if s.Verbose {
		s.Log = s.Details
	}
	var failed []uint64
	var statements, faults int
	began := cpuTime()
	probes := map[string]int{}
	for seed, more := s.First, true; more; seed, more = seed+1, seed < s.Last {
		result := Run(seed, s.Options)
		statements, faults = statements+result.Statements, faults+result.Faults
		if err := s.report(seed, result); err != nil {
			return err
		}
		if result.Err != nil {
			failed = append(failed, seed)
		}
		for name, count := range result.Probes { //determinism:unordered it only adds up
			probes[name] += count
		}
	}
	var err error
	if s.First < s.Last {
		seeds := float64(s.Last-s.First) + 1
		_, err = fmt.Fprintf(s.Details, "%s%.0f seeds, %d failed; a seed averaged %.0f acknowledged statements, %.1f faults and %.2f CPU seconds\n",
			describeProbes(probes), seeds, len(failed), float64(statements)/seeds, float64(faults)/seeds, (cpuTime()-began).Seconds()/seeds)
	}
	if len(failed) > 0 {
		err = errors.Join(err, fmt.Errorf("these seeds failed: %v", failed))
	}
	return err
}

func (s Sweep) report(seed uint64, result Result) error {
	verdict, details := "ok", ""
	if result.Err != nil {
		verdict = "fail"
		if !s.Verbose {
			details = strings.Join(result.Timeline[max(len(result.Timeline)-timelineTail, 0):], "\n") + "\n"
		}
		details += fmt.Sprintf("seed %d failed: %v\nreplay: freshet sim --seed %[1]d%[3]s --verbose\n", seed, result.Err, s.flags())
	}
	_, resultErr := fmt.Fprintf(s.Results, "seed=%d trace=%016x result=%s\n", seed, result.Trace, verdict)
	_, detailsErr := io.WriteString(s.Details, details)
	return errors.Join(resultErr, detailsErr)
}

func describeProbes(probes map[string]int) string {
	text := "probes reached:\n"
	for _, name := range slices.Sorted(maps.Keys(probes)) {
		text += fmt.Sprintf("%9d  %s\n", probes[name], name)
	}
	return text
}

// flags returns the options as the command line spells them.
func (o Options) flags() string {
	if len(o.Workloads) == 0 {
		return ""
	}
	return " --workload " + strings.Join(o.Workloads, ",")
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
