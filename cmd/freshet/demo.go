package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/console"
	"github.com/freshet-db/freshet/console/demo"
	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/node/machine"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/storage"
)

// demoCores gives the demo the same plans on every machine.
const demoCores = 2

func demoCommand() *cobra.Command {
	var address string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run a throwaway server with a live pipeline, and open the console on it",
		Example: example(
			"freshet demo",
			"# Choose its address, to use psql beside the console.",
			"freshet demo --listen 127.0.0.1:4566",
		),
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return runDemo(command.Context(), address) },
	}
	command.Flags().StringVar(&address, "listen", "127.0.0.1:0", "address for PostgreSQL clients; port 0 takes a free one")
	return command
}

func runDemo(ctx context.Context, address string) error {
	if !hasTerminal() {
		return errors.New("the demo needs a terminal")
	}
	fmt.Println("Starting a server in memory, and opening a shop on it…")
	config := node.Config{
		Roles:   node.AllRoles,
		Bucket:  storage.NewMemoryBucket(),
		Cores:   demoCores,
		Version: version,
		Usage:   machine.NewUsageMeter(),
	}
	// The log is discarded, since it would write over the console.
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
