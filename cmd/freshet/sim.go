package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/sim"
)

func simCommand() *cobra.Command {
	var seed uint64
	var seeds string
	var verbose bool
	var options sim.Options
	command := &cobra.Command{
		Use:   "sim --seed N | --seeds A..B",
		Short: "Run a simulated cluster under faults, and check its promises",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			sweep := sim.Sweep{First: seed, Last: seed, Options: options, Results: command.OutOrStdout(), Details: command.ErrOrStderr(), Verbose: verbose}
			if command.Flags().Changed("seeds") {
				if sweep.First, sweep.Last, err = parseSeedRange(seeds); err != nil {
					return err
				}
			}
			return sweep.Run()
		},
	}
	command.Flags().Uint64Var(&seed, "seed", 0, "the seed to run")
	command.Flags().StringVar(&seeds, "seeds", "", "a range of seeds to run, such as 1..200")
	command.Flags().StringSliceVar(&options.Workloads, "workload", nil, "run these workloads, not those that each seed draws: "+strings.Join(sim.WorkloadNames(), ", "))
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, "print the whole timeline as it happens")
	command.MarkFlagsOneRequired("seed", "seeds")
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
