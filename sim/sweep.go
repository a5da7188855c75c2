package sim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/freshet-db/freshet/sim/workload"
)

// timelineTail is how much of its timeline a failed seed shows, after the faults that came earlier.
const timelineTail = 60

// Sweep runs the seeds from First to Last.
type Sweep struct {
	First, Last uint64
	Options
	// Results gets a line for each seed. Details gets the failures, and the summary of a range.
	Results, Details io.Writer
	// Verbose sends each whole timeline to Details as it happens.
	Verbose bool
	// Shrink cuts each failure down before showing it. FailFast ends the sweep at the first.
	Shrink, FailFast bool
}

// tally adds up a sweep's results.
type tally struct {
	seeds, statements, faults int
	failed                    []uint64
	notes                     []string
	probes                    map[string]int
}

// Run returns an error if any seed fails.
func (s Sweep) Run() (err error) {
	if err := workload.CheckNames(s.Workloads); err != nil {
		return err
	}
	if s.Verbose {
		s.Log = s.Details
	}
	total := tally{probes: map[string]int{}}
	began := cpuTime()
	// The test for the end comes before the increment, since Last may be the largest seed.
	for seed, more := s.First, true; more; seed, more = seed+1, seed < s.Last {
		result := Run(seed, s.Options)
		total.add(seed, result)
		if err := s.report(seed, result); err != nil {
			return err
		}
		if result.Err != nil && s.FailFast {
			break
		}
	}
	summary := strings.Join(total.notes, "")
	if s.First < s.Last {
		if s.Script == nil {
			summary += describeProbes(total.probes, os.DirFS("."))
		}
		summary += total.describe(cpuTime() - began)
	}
	_, err = io.WriteString(s.Details, summary)
	if len(total.failed) > 0 {
		err = errors.Join(err, fmt.Errorf("these seeds failed: %v", total.failed))
	}
	return err
}

func (t *tally) add(seed uint64, result Result) {
	t.seeds++
	t.statements += result.Statements
	t.faults += result.Faults
	if result.Err != nil {
		t.failed = append(t.failed, seed)
	}
	for _, note := range result.Notes {
		if line := "note: " + note + "\n"; !slices.Contains(t.notes, line) {
			t.notes = append(t.notes, line)
		}
	}
	for name, count := range result.Probes { //determinism:unordered it only adds up
		t.probes[name] += count
	}
}

func (t *tally) describe(cpu time.Duration) string {
	seeds := float64(t.seeds)
	return fmt.Sprintf("%d seeds, %d failed; a seed averaged %.0f acknowledged statements, %.1f faults and %.2f CPU seconds\n",
		t.seeds, len(t.failed), float64(t.statements)/seeds, float64(t.faults)/seeds, cpu.Seconds()/seeds)
}

func (s Sweep) report(seed uint64, result Result) error {
	verdict := "ok"
	if result.Err != nil {
		verdict = "fail"
	}
	_, err := fmt.Fprintf(s.Results, "seed=%d trace=%016x result=%s\n", seed, result.Trace, verdict)
	if err == nil && result.Err != nil {
		_, err = io.WriteString(s.Details, s.describeFailure(seed, result))
	}
	return err
}

func (s Sweep) describeFailure(seed uint64, result Result) (text string) {
	options := s.Options
	if s.Shrink {
		before := result.Steps
		options, result = shrink(func(o Options) Result { return Run(seed, o) }, options, result)
		text = fmt.Sprintf("shrunk from %d client steps and %d faults to %d and %d\n",
			len(before)-before.Faults(), before.Faults(), len(result.Steps)-result.Steps.Faults(), result.Steps.Faults())
	}
	if s.Shrink || !s.Verbose {
		text = result.excerpt() + text
	}
	return text + fmt.Sprintf("seed %d failed: %v\nreplay: freshet sim --seed %[1]d%[3]s --verbose\n",
		seed, result.Err, options.flags())
}

// excerpt returns the end of the timeline, and every incident before that.
func (r Result) excerpt() string {
	cut := max(len(r.Timeline)-timelineTail, 0)
	tail := r.Timeline[cut:]
	lines := slices.DeleteFunc(slices.Clone(r.Incidents), func(line string) bool { return slices.Contains(tail, line) })
	if left := cut - len(lines); left > 0 {
		lines = append(lines, fmt.Sprintf("%11s %d lines of statements and logs are left out above", "...", left))
	}
	return strings.Join(append(lines, tail...), "\n") + "\n"
}

// flags returns the options as the command line spells them.
func (o Options) flags() (text string) {
	if o.Script != nil {
		text += " --script " + quoteForShell(o.Script.Path)
	} else if len(o.Workloads) > 0 {
		text += " --workload " + strings.Join(o.Workloads, ",")
	}
	if o.Only != nil {
		text += " --only " + quoteForShell(o.Only.String())
	}
	if o.Schedule != 0 {
		text += fmt.Sprint(" --schedule ", o.Schedule)
	}
	return text
}

func quoteForShell(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
