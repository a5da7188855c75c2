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

func simCommand() *cobra.Command {
	var sweep sim.Sweep
	var seeds, only, scriptPath string
	command := &cobra.Command{
		Use:   "sim --seed N | --seeds A..B | --script FILE",
		Short: "Run a simulated cluster under faults, and check its promises",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			sweep.Last, sweep.Results, sweep.Details = sweep.First, command.OutOrStdout(), command.ErrOrStderr()
			if command.Flags().Changed("seeds") {
				sweep.First, sweep.Last, err = parseSeedRange(seeds)
				if err != nil {
					return err
				}
			}
			if command.Flags().Changed("only") {
				sweep.Only, err = harness.ParseSteps(only)
				if err != nil {
					return fmt.Errorf("--only: %w", err)
				}
			}
			if command.Flags().Changed("script") {
				sweep.Script, err = script.Load(scriptPath)
				if err != nil {
					return err
				}
				if !command.Flags().Changed("seed") && !command.Flags().Changed("seeds") {
					sweep.First, sweep.Last = 1, scriptSeeds
				}
			}
			debug.SetGCPercent(400) // a seed keeps little alive, and makes much garbage
			return sweep.Run()
		},
	}
	flags := command.Flags()
	flags.Uint64Var(&sweep.First, "seed", 0, "the seed to run")
	flags.StringVar(&seeds, "seeds", "", "a range of seeds to run, such as 1..200")
	flags.StringSliceVar(&sweep.Workloads, "workload", nil, "run these workloads, not those that each seed draws: "+strings.Join(workload.Names(), ", "))
	flags.StringVar(&scriptPath, "script", "", "run this .sql or .slt file under faults, and check each view against its query")
	flags.BoolVar(&sweep.Shrink, "shrink", false, "cut a failure down to the fewest statements and faults")
	flags.StringVar(&only, "only", "", "take only these steps, as --shrink prints them")
	flags.Uint64Var(&sweep.Schedule, "schedule", 0, "another interleaving of the same seed")
	flags.BoolVar(&sweep.FailFast, "fail-fast", false, "stop at the first seed that fails")
	flags.BoolVarP(&sweep.Verbose, "verbose", "v", false, "print the whole timeline as it happens")
	command.MarkFlagsOneRequired("seed", "seeds", "script")
	command.MarkFlagsMutuallyExclusive("script", "workload")
	command.MarkFlagsMutuallyExclusive("seed", "seeds")
	return command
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
