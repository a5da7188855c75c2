package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/console"
	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/console/replay"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/sim"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/record"
)

// urlOf returns the URL by which root reaches the default database at an address.
func urlOf(address string) string {
	return "postgres://" + catalog.RootUser + "@" + address + "/" + catalog.DefaultDatabase
}

type consoleFlags struct {
	url      string
	once     bool
	readOnly bool

	// The rest are for --sim.
	simulate   bool
	seed       uint64
	only       string
	simulation sim.Options
}

func consoleCommand() *cobra.Command {
	var f consoleFlags
	command := &cobra.Command{
		Use:   "console",
		Short: "Watch and steer a cluster, real or simulated, in the terminal",
		Example: example(
			"freshet console",
			"freshet console --url postgres://ada@db.example.com:4566/dev --read-only",
			"# Print one snapshot, for a script.",
			"freshet console --once",
			"# Watch a simulated cluster under faults.",
			"freshet console --sim --seed 7",
		),
		Args:    cobra.NoArgs,
		PreRunE: func(command *cobra.Command, _ []string) error { return f.parse(command) },
		RunE:    func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	flags := command.Flags()
	flags.StringVar(&f.url, "url", urlOf(defaultSQLAddress), "any frontend; a password may be in PGPASSWORD or ~/.pgpass")
	flags.BoolVar(&f.once, "once", false, "print one snapshot as plain text, and exit")
	flags.BoolVar(&f.readOnly, "read-only", false, "offer no key that changes anything")
	flags.BoolVar(&f.simulate, "sim", false, "play a simulated run in place of a server")
	flags.Uint64Var(&f.seed, "seed", 0, "the seed to simulate")
	flags.StringSliceVar(&f.simulation.Workloads, "workload", nil, "as for freshet sim")
	flags.StringVar(&f.only, "only", "", "as for freshet sim")
	flags.Uint64Var(&f.simulation.Schedule, "schedule", 0, "as for freshet sim")
	command.MarkFlagsRequiredTogether("sim", "seed")
	command.MarkFlagsMutuallyExclusive("sim", "url")
	command.MarkFlagsMutuallyExclusive("sim", "once")
	return command
}

// parse checks the flags that shape a simulation.
func (f *consoleFlags) parse(command *cobra.Command) (err error) {
	given := command.Flags().Changed
	if !f.simulate && (given("workload") || given("only") || given("schedule")) {
		return errors.New("--workload, --only and --schedule need --sim")
	}
	if given("only") {
		f.simulation.Only, err = harness.ParseSteps(f.only)
		if err != nil {
			return fmt.Errorf("--only: %w", err)
		}
	}
	return nil
}

func (f *consoleFlags) run(command *cobra.Command) error {
	if !f.once && !hasTerminal() {
		return errors.New("the console needs a terminal; --once prints a server's state as plain text")
	}
	if f.simulate {
		recording := record.Seed(f.seed, f.simulation)
		defer recording.Close()
		return console.Play(command.Context(), replay.New(recording))
	}
	server, err := monitor.NewServer(f.url)
	if err != nil {
		return err
	}
	defer server.Close()
	if f.once {
		return console.Once(command.Context(), server, command.OutOrStdout())
	}
	return console.Run(command.Context(), server, f.readOnly)
}
