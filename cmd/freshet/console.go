package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/console"
	"github.com/freshet-db/freshet/console/demo"
	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/replay"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/node/machine"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/sim"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/record"
	"github.com/freshet-db/freshet/storage"
)

// demoCores gives the demo the same plans on every machine.
const demoCores = 2

func urlOf(address string) string {
	return "postgres://" + catalog.RootUser + "@" + address + "/" + catalog.DefaultDatabase
}

func consoleCommand() *cobra.Command {
	var url, only string
	var once, readOnly, simulate bool
	var seed uint64
	var options sim.Options
	command := &cobra.Command{
		Use:   "console",
		Short: "Watch and steer a cluster, real or simulated, in the terminal",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if flags := command.Flags(); !simulate && (flags.Changed("workload") || flags.Changed("only") || flags.Changed("schedule")) {
				return errors.New("--workload, --only and --schedule need --sim")
			} else if flags.Changed("only") {
				options.Only, err = harness.ParseSteps(only)
				if err != nil {
					return fmt.Errorf("--only: %w", err)
				}
			}
			if !once && !hasTerminal() {
				return errors.New("the console needs a terminal; --once prints a server's state as plain text")
			} else if simulate {
				recording := record.Seed(seed, options)
				defer recording.Close()
				return console.Play(command.Context(), replay.New(recording))
			}
			server, err := monitor.NewServer(url)
			if err != nil {
				return err
			}
			defer server.Close()
			if once {
				return console.Once(command.Context(), server, command.OutOrStdout())
			}
			return console.Run(command.Context(), server, readOnly)
		},
	}
	flags := command.Flags()
	flags.StringVar(&url, "url", urlOf(defaultSQLAddress), "any frontend; a password may be in PGPASSWORD or ~/.pgpass")
	flags.BoolVar(&once, "once", false, "print one snapshot as plain text, and exit")
	flags.BoolVar(&readOnly, "read-only", false, "offer no key that changes anything")
	flags.BoolVar(&simulate, "sim", false, "play a simulated run in place of a server")
	flags.Uint64Var(&seed, "seed", 0, "the seed to simulate")
	flags.StringSliceVar(&options.Workloads, "workload", nil, "as for freshet sim")
	flags.StringVar(&only, "only", "", "as for freshet sim")
	flags.Uint64Var(&options.Schedule, "schedule", 0, "as for freshet sim")
	command.MarkFlagsRequiredTogether("sim", "seed")
	command.MarkFlagsMutuallyExclusive("sim", "url")
	command.MarkFlagsMutuallyExclusive("sim", "once")
	return command
}

func hasTerminal() bool { return term.IsTerminal(os.Stdin.Fd()) && term.IsTerminal(os.Stdout.Fd()) }

func demoCommand() *cobra.Command {
	var address string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run a throwaway server with a live pipeline, and open the console on it",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return runDemo(command.Context(), address) },
	}
	command.Flags().StringVar(&address, "listen", "127.0.0.1:0", "address for PostgreSQL clients; port 0 takes a free one")
	return command
}

func runDemo(ctx context.Context, address string) error {
	if !hasTerminal() {
		return errors.New("the demo needs a terminal")
	}
	fmt.Println("Starting a server in memory, and opening a shop on it…")
	config := node.Config{Roles: node.AllRoles, Bucket: storage.NewMemoryBucket(), Cores: demoCores, Version: version, Usage: machine.NewUsageMeter()}
	// The console has the terminal, and shows what the log would.
	running, err := process.Start(env.Real(slog.New(slog.DiscardHandler)), config, address)
	if err != nil {
		return err
	}
	defer running.Stop()

	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	url := urlOf(running.SQLAddress) + "?sslmode=disable"
	stopped, err := demo.Start(ctx, url)
	if err != nil {
		return err
	}
	defer func() {
		stop()
		<-stopped
	}()
	server, err := monitor.NewServer(url)
	if err != nil {
		return err
	}
	defer server.Close()
	return console.Run(ctx, server, false)
}
