// Command nexmark runs the Nexmark benchmark, which models an auction site as streams of people,
// auctions and bids. It times Freshet beside Apache Flink, and checks Freshet's answers against
// PostgreSQL's.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	root := &cobra.Command{Use: "nexmark", Short: "Run the Nexmark benchmark", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(generateCommand(), benchCommand(), verifyCommand(), stateCommand(), coresCommand(), growthCommand(), memoryCommand())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "nexmark:", err)
		os.Exit(1)
	}
}

// options are the flags that the commands share.
type options struct {
	events                        int64
	seed                          uint64
	data, freshet, listen, memory string
}

func (o *options) addEventFlags(command *cobra.Command) {
	command.Flags().Int64Var(&o.events, "events", 2_000_000, "number of events over all three streams")
	command.Flags().Uint64Var(&o.seed, "seed", 1, "random seed")
	command.PreRunE = func(*cobra.Command, []string) error {
		if o.events < roundEvents {
			return fmt.Errorf("--events must be at least %d", roundEvents)
		}
		return nil
	}
}

// queryCommand returns a command that calls run with its queries and a workspace.
func (o *options) queryCommand(name, short string, defaults []string, run func(context.Context, *workspace, []string) error) *cobra.Command {
	command := &cobra.Command{Use: name + " [query...]", Short: short}
	o.addEventFlags(command)
	flags := command.Flags()
	flags.StringVar(&o.data, "data", "", "directory of events to reuse; generated there if it does not exist (default: a temporary one)")
	flags.StringVar(&o.freshet, "freshet", "bin/freshet", "the server's executable")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:0", "the server's address; port 0 picks a free one")
	flags.StringVar(&o.memory, "memory", "8GiB", "the server's memory budget; Flink's heap is 8 GiB")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			args = defaults
		}
		queries, err := chooseQueries(args)
		if err != nil {
			return err
		}
		w, err := openWorkspace(*o, command.OutOrStdout())
		if err != nil {
			return err
		}
		return errors.Join(run(command.Context(), w, queries), w.close())
	}
	return command
}

func generateCommand() *cobra.Command {
	var o options
	command := &cobra.Command{Use: "generate DIR", Short: "Write events as JSON lines", Args: cobra.ExactArgs(1)}
	o.addEventFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error { return generate(args[0], o.events, o.seed) }
	return command
}

func benchCommand() *cobra.Command {
	var peer flink
	command := new(options).queryCommand("bench", "Time queries on Freshet and on Flink", defaultQueries, func(ctx context.Context, w *workspace, queries []string) error {
		return bench(ctx, w, peer, queries)
	})
	flags := command.Flags()
	flags.BoolVar(&peer.enabled, "flink", true, "run Flink too")
	flags.StringVar(&peer.python, "python", "python3", "a Python that has PyFlink 2.1")
	flags.StringVar(&peer.backend, "backend", "hashmap", "Flink's state backend: hashmap or rocksdb")
	return command
}

func verifyCommand() *cobra.Command {
	var postgres string
	command := new(options).queryCommand("verify", "Compare queries' materialized views with PostgreSQL's answers", defaultQueries, func(ctx context.Context, w *workspace, queries []string) error {
		return verify(ctx, w, postgres, queries)
	})
	command.Flags().StringVar(&postgres, "postgres", "", "URL of a PostgreSQL 14 or later, where only temporary tables are made (default: from PGHOST and its kin)")
	return command
}
