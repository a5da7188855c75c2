// Command freshet is the Freshet streaming database and its tools.
//
// Each subcommand has a file here that declares its flags and calls the package that does the work.
// Each has an Example, which a test parses with the command's real flags.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the Makefile.
var version = "0.1.0-dev"

func main() {
	if err := rootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "freshet:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "freshet",
		Short: "A streaming SQL database that speaks PostgreSQL's protocol",
		Example: example(
			"# Run a server on ./freshet-data. It prints the psql command that connects to it.",
			"freshet start",
			"# Watch a live pipeline on a throwaway server.",
			"freshet demo",
		),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(startCommand())
	root.AddCommand(roleCommands()...)
	root.AddCommand(consoleCommand(), demoCommand(), diagnoseCommand())
	root.AddCommand(dumpCommand(), backupCommand(), restoreCommand(), verifyCommand())
	root.AddCommand(sltCommand(), simCommand(), fuzzCommand())
	root.AddCommand(versionCommand())
	addBuiltInCommands(root)
	return root
}

// example lays out a command's examples: shell commands, and comments that start with #.
func example(lines ...string) string { return "  " + strings.Join(lines, "\n  ") }

// builtInExamples has the examples of the commands that cobra defines.
var builtInExamples = map[string]string{
	"help":                  "freshet help start",
	"completion":            "freshet completion bash > freshet.bash",
	"completion bash":       "freshet completion bash > ~/.local/share/bash-completion/completions/freshet",
	"completion fish":       "freshet completion fish > ~/.config/fish/completions/freshet.fish",
	"completion powershell": "freshet completion powershell > freshet.ps1",
	"completion zsh":        "freshet completion zsh > _freshet",
}

// addBuiltInCommands adds cobra's own commands now, not when root runs, so that they can get examples.
func addBuiltInCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for path, line := range builtInExamples {
		command, _, err := root.Find(strings.Fields(path))
		cobra.CheckErr(err)
		command.Example = example(line)
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: example("freshet version"),
		Args:    cobra.NoArgs,
		Run:     func(*cobra.Command, []string) { fmt.Println("freshet", version) },
	}
}
