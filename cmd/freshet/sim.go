package main

import (
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/sim"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/script"
	"github.com/freshet-db/freshet/sim/workload"
)

// scriptSeeds is how many seeds a script gets if none is named.
const scriptSeeds = 20

// simFlags are a sweep, and the flags that must be parsed before they can join it.
type simFlags struct {
	sweep      sim.Sweep
	seeds      string
	only       string
	scriptPath string
}

func simCommand() *cobra.Command {
	var f simFlags
	command := &cobra.Command{
		Use:   "sim --seed N | --seeds A..B | --script FILE",
		Short: "Run a simulated cluster under faults, and check its promises",
		Example: example(
			"freshet sim --seeds 1..50",
			"# Replay one seed with its whole timeline, or cut its failure down.",
			"freshet sim --seed 7 --verbose",
			"freshet sim --seed 7 --shrink",
			"# Run your own SQL under faults.",
			"freshet sim --script pipeline.sql",
		),
		Args:    cobra.NoArgs,
		PreRunE: func(command *cobra.Command, _ []string) error { return f.parse(command) },
		RunE:    func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	flags := command.Flags()
	flags.Uint64Var(&f.sweep.First, "seed", 0, "the seed to run")
	flags.StringVar(&f.seeds, "seeds", "", "a range of seeds to run, such as 1..200")
	flags.StringSliceVar(&f.sweep.Workloads, "workload", nil, "run these workloads, not those that each seed draws: "+strings.Join(workload.Names(), ", "))
	flags.StringVar(&f.scriptPath, "script", "", "run this .sql or .slt file under faults, and check each view against its query")
	flags.BoolVar(&f.sweep.Shrink, "shrink", false, "cut a failure down to the fewest statements and faults")
	flags.StringVar(&f.only, "only", "", "take only these steps, as --shrink prints them")
	flags.Uint64Var(&f.sweep.Schedule, "schedule", 0, "another interleaving of the same seed")
	flags.BoolVar(&f.sweep.FailFast, "fail-fast", false, "stop at the first seed that fails")
	flags.BoolVarP(&f.sweep.Verbose, "verbose", "v", false, "print the whole timeline as it happens")
	command.MarkFlagsOneRequired("seed", "seeds", "script")
	command.MarkFlagsMutuallyExclusive("script", "workload")
	command.MarkFlagsMutuallyExclusive("seed", "seeds")
	return command
}

// parse works out which seeds and steps the sweep takes.
func (f *simFlags) parse(command *cobra.Command) (err error) {
	given := command.Flags().Changed
	switch {
	case given("seeds"):
		f.sweep.First, f.sweep.Last, err = parseSeedRange(f.seeds)
		if err != nil {
			return err
		}
	case given("seed"):
		f.sweep.Last = f.sweep.First
	default: // --script alone
		f.sweep.First, f.sweep.Last = 1, scriptSeeds
	}
	if given("only") {
		f.sweep.Only, err = harness.ParseSteps(f.only)
		if err != nil {
			return fmt.Errorf("--only: %w", err)
		}
	}
	return nil
}

func (f *simFlags) run(command *cobra.Command) (err error) {
	if command.Flags().Changed("script") {
		f.sweep.Script, err = script.Load(f.scriptPath)
		if err != nil {
			return err
		}
	}
	f.sweep.Results = command.OutOrStdout()
	f.sweep.Details = command.ErrOrStderr()
	debug.SetGCPercent(400) // A seed keeps little alive and makes much garbage.
	return f.sweep.Run()
}

func parseSeedRange(text string) (first, last uint64, err error) {
	from, to, _ := strings.Cut(text, "..")
	first, firstErr := strconv.ParseUint(from, 10, 64)
	last, lastErr := strconv.ParseUint(to, 10, 64)
	if firstErr != nil || lastErr != nil || first > last {
		return 0, 0, fmt.Errorf("--seeds takes a rising range such as 1..200, not %q", text)
	}
	return first, last, nil
}
