// Command freshet is the Freshet streaming database and its tools.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// version is set by the Makefile.
var version = "0.1.0-dev"

func main() {
	root := &cobra.Command{
		Use:           "freshet",
		Short:         "A streaming SQL database that speaks PostgreSQL's protocol",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(startCommand(), sltCommand(), simCommand(), fuzzCommand(), diagnoseCommand(), versionCommand())
	root.AddCommand(consoleCommand(), demoCommand())
	root.AddCommand(roleCommands()...)
	root.AddCommand(backupCommands()...)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "freshet:", err)
		os.Exit(1)
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println("freshet", version) },
	}
}
