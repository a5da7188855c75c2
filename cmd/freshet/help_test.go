package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, command := range withSubcommands(rootCommand()) {
		t.Run(command.CommandPath(), func(t *testing.T) {
			lines := exampleCommands(command)
			if len(lines) == 0 {
				t.Fatal("it has no example")
			}
			for _, line := range lines {
				if !strings.HasPrefix(line+" ", command.CommandPath()+" ") {
					t.Errorf("%q is an example of another command", line)
				}
				if err := parseCommandLine(line); err != nil {
					t.Errorf("%q: %v", line, err)
				}
				if !strings.Contains(command.UsageString(), line) {
					t.Errorf("--help does not show %q", line)
				}
			}
		})
	}
}

func TestAMistakenExampleIsFound(t *testing.T) {
	for line, want := range map[string]string{
		"freshet begin":                     "unknown command",
		"freshet completion csh":            "unknown command",
		"freshet start --port 1":            "unknown flag",
		"freshet start here":                "unknown command",
		"freshet start --parallelism many":  "invalid argument",
		"freshet start --store 'two words'": "shell syntax",
		"freshet backup":                    "required flag",
		"freshet meta":                      "--store is required",
		"freshet sim --seeds 5":             "rising range",
		"freshet sim --seed 1 --seeds 1..2": "none of the others",
		"freshet slt > report.txt":          "at least 1 arg",
	} {
		if err := parseCommandLine(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func withSubcommands(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, subcommand := range command.Commands() {
		all = append(all, withSubcommands(subcommand)...)
	}
	return all
}

// exampleCommands returns the lines of a command's example that are not comments.
func exampleCommands(command *cobra.Command) (lines []string) {
	for line := range strings.Lines(command.Example) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines
}

// parseCommandLine does all that freshet would with a line, short of running the command.
func parseCommandLine(line string) error {
	line, _, _ = strings.Cut(line, " > ")
	if strings.ContainsAny(line, "'\"$`\\|&;<>()*?") {
		return fmt.Errorf("%q has shell syntax that this test cannot read", line)
	}
	command, arguments, err := rootCommand().Find(strings.Fields(line)[1:])
	if err != nil {
		return err
	}
	if err := command.ParseFlags(arguments); err != nil {
		return err
	}
	operands := command.Flags().Args()
	err = errors.Join(command.ValidateArgs(operands), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
	if err != nil || command.PreRunE == nil {
		return err
	}
	return command.PreRunE(command, operands)
}
