package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/fuzz"
)

func fuzzCommand() *cobra.Command {
	o := fuzz.Options{Size: fuzz.DefaultSize}
	var duration time.Duration
	command := &cobra.Command{
		Use:   "fuzz",
		Short: "Check generated queries as views, as one-shot queries and on PostgreSQL",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if duration <= 0 || min(o.Queries, o.Findings, o.ShrinkTries) < 0 {
				return errors.New("--duration must be positive, and no count can be negative")
			}
			if !command.Flags().Changed("seed") {
				o.Seed = int(rand.Int32())
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // a second signal ends the process at once
			if o.Queries == 0 || command.Flags().Changed("duration") {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, duration)
				defer cancel()
			}
			summary, err := fuzz.Run(ctx, o, command.OutOrStdout())
			if err != nil {
				return err
			}
			if _, err = fmt.Fprintln(command.OutOrStdout(), summary); err == nil && len(summary.Findings) > 0 {
				err = fmt.Errorf("the findings are in %s", o.Folder)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.DurationVar(&duration, "duration", time.Minute, "how long to run; with --queries, the default is no limit")
	flags.IntVar(&o.Queries, "queries", 0, "stop once `N` queries have agreed")
	flags.IntVar(&o.Seed, "seed", 0, "the seed of the first case (default: a random one)")
	flags.StringVar(&o.Postgres, "postgres", "", "also compare with the PostgreSQL at `URL`, in a database that is created and dropped")
	flags.IntVar(&o.Findings, "findings", 5, "stop after `N` findings; 0 is no limit")
	flags.IntVar(&o.ShrinkTries, "shrink", 400, "spend at most `N` runs on shrinking a finding")
	flags.StringVar(&o.Folder, "out", "fuzz-findings", "write the findings to `DIR`")
	return command
}
