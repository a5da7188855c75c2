package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// statefulQueries are those whose state grows with their input, by the most.
var statefulQueries = []string{"q9", "q18", "q20"}

func coresCommand() *cobra.Command {
	return new(options).queryCommand("cores", "Time queries on two cores and on one (needs taskset)", defaultQueries,
		func(ctx context.Context, two *workspace, queries []string) error {
			one := *two
			one.oneCore = true
			return compare(ctx, queries, side{"two cores", two}, side{"one core", &one})
		})
}

func growthCommand() *cobra.Command {
	var few int64
	command := new(options).queryCommand("growth", "Time queries on many events and on few", defaultQueries,
		func(ctx context.Context, many *workspace, queries []string) error {
			fewer := many.options
			fewer.events, fewer.data = few, ""
			w, err := openWorkspace(fewer, many.out)
			if err != nil {
				return err
			}
			err = compare(ctx, queries, side{fmt.Sprint(many.events, " events"), many}, side{fmt.Sprint(w.events, " events"), w})
			return errors.Join(err, w.close())
		})
	command.Flags().Int64Var(&few, "few", 2_000_000, "number of events in the smaller run")
	return command
}

func memoryCommand() *cobra.Command {
	var tight string
	command := new(options).queryCommand("memory", "Time queries with little memory and with much", statefulQueries,
		func(ctx context.Context, ample *workspace, queries []string) error {
			w := *ample
			w.memory = tight
			return compare(ctx, queries, side{"--memory " + tight, &w}, side{"--memory " + ample.memory, ample})
		})
	command.Flags().StringVar(&tight, "tight", "512MiB", "the smaller memory budget")
	return command
}

// A side is one way of running Freshet.
type side struct {
	name string
	*workspace
}

func compare(ctx context.Context, queries []string, first, second side) error {
	return tabulate(ctx, first.workspace, queries, contender{first.name, first.measure}, contender{second.name, second.measure})
}
