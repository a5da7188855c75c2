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
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "nexmark:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "nexmark",
		Short:         "Run the Nexmark benchmark",
		Example:       "  nexmark bench --flink=false",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(generateCommand(), benchCommand(), verifyCommand(), stateCommand(), coresCommand(), growthCommand(), memoryCommand())
	return root
}

// options are the flags that the commands share.
type options struct {
	events  int64
	seed    uint64
	data    string
	freshet string
	listen  string
	memory  string
	bucket  string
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

// A queryRunner is what a command does with the queries that it is given.
type queryRunner func(ctx context.Context, w *workspace, queries []string) error

// queryCommand returns a command that calls run with a workspace, and with the queries that its
// arguments name, or else the defaults.
func queryCommand(name, short string, defaults []string, run queryRunner) *cobra.Command {
	var o options
	command := &cobra.Command{Use: name + " [query...]", Short: short}
	o.addEventFlags(command)
	flags := command.Flags()
	flags.StringVar(&o.data, "data", "", "directory of events to reuse; generated there if it does not exist (default: a temporary one)")
	flags.StringVar(&o.freshet, "freshet", "bin/freshet", "the server's executable")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:0", "the server's address; port 0 picks a free one")
	flags.StringVar(&o.memory, "memory", "8GiB", "the server's memory budget; Flink's heap is 8 GiB")
	flags.StringVar(&o.bucket, "bucket", "", "URL under which each run leaves a store of its own (default: a temporary directory)")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			args = defaults
		}
		queries, err := chooseQueries(args)
		if err != nil {
			return err
		}
		w, err := openWorkspace(o, command.OutOrStdout())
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
	command.Example = "  nexmark generate --events 1000000 ./events"
	o.addEventFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error { return generate(args[0], o.events, o.seed) }
	return command
}

func benchCommand() *cobra.Command {
	var peer flink
	run := func(ctx context.Context, w *workspace, queries []string) error { return bench(ctx, w, peer, queries) }
	command := queryCommand("bench", "Time queries on Freshet and on Flink", defaultQueries, run)
	command.Example = "  nexmark bench --flink=false --events 1000000 q4 q5"
	flags := command.Flags()
	flags.BoolVar(&peer.enabled, "flink", true, "run Flink too")
	flags.StringVar(&peer.python, "python", "python3", "a Python that has PyFlink 2.1")
	flags.StringVar(&peer.backend, "backend", "hashmap", "Flink's state backend: hashmap or rocksdb")
	return command
}

func verifyCommand() *cobra.Command {
	var postgres string
	run := func(ctx context.Context, w *workspace, queries []string) error {
		return verify(ctx, w, postgres, queries)
	}
	command := queryCommand("verify", "Compare queries' materialized views with PostgreSQL's answers", defaultQueries, run)
	command.Example = "  nexmark verify --events 200000 --postgres postgres://postgres@127.0.0.1:5432/postgres"
	command.Flags().StringVar(&postgres, "postgres", "", "URL of a PostgreSQL 14 or later, where only temporary tables are made (default: from libpq's variables, such as PGHOST)")
	return command
}
