package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// statefulQueries are those whose state grows the most with their input.
var statefulQueries = []string{"q9", "q18", "q20"}

func coresCommand() *cobra.Command {
	run := func(ctx context.Context, twoCores *workspace, queries []string) error {
		oneCore := *twoCores
		oneCore.oneCore = true
		return tabulate(ctx, twoCores, queries, contender{"two cores", twoCores.measure}, contender{"one core", oneCore.measure})
	}
	command := queryCommand("cores", "Time queries on two cores and on one (needs taskset)", defaultQueries, run)
	command.Example = "  nexmark cores q4 q20"
	return command
}

func growthCommand() *cobra.Command {
	var fewEvents int64
	run := func(ctx context.Context, many *workspace, queries []string) error {
		few, err := many.withEvents(fewEvents)
		if err != nil {
			return err
		}
		err = tabulate(ctx, many, queries,
			contender{fmt.Sprint(many.events, " events"), many.measure},
			contender{fmt.Sprint(few.events, " events"), few.measure})
		return errors.Join(err, few.close())
	}
	command := queryCommand("growth", "Time queries on many events and on few", defaultQueries, run)
	command.Example = "  nexmark growth --events 20000000 --few 2000000"
	command.Flags().Int64Var(&fewEvents, "few", 2_000_000, "number of events in the smaller run")
	return command
}

func memoryCommand() *cobra.Command {
	var tightMemory string
	run := func(ctx context.Context, ample *workspace, queries []string) error {
		tight := *ample
		tight.memory = tightMemory
		return tabulate(ctx, ample, queries,
			contender{"--memory " + tight.memory, tight.measure},
			contender{"--memory " + ample.memory, ample.measure})
	}
	command := queryCommand("memory", "Time queries with little memory and with much", statefulQueries, run)
	command.Example = "  nexmark memory --events 20000000 --tight 256MiB"
	command.Flags().StringVar(&tightMemory, "tight", "512MiB", "the smaller memory budget")
	return command
}
