package main

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/db/verify"
)

func verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check every checksum of a store or backup, and each view against its query",
		Example: example(
			"freshet verify",
			"freshet verify --store s3://my-backups/monday --memory 8GiB",
		),
		Args: cobra.NoArgs,
	}
	store := addStoreFlag(command, "the store or backup to check")
	memory := command.Flags().String("memory", "2GiB", "memory budget")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return verifyStore(store, *memory, command.OutOrStdout())
	}
	return command
}

// verifyStore prints what it finds, and returns an error if the store is not sound.
func verifyStore(store *bucketFlag, memory string, out io.Writer) error {
	memoryBytes, err := parseSize("--memory", memory)
	if err != nil {
		return err
	}
	bucket, err := store.open()
	if err != nil {
		return err
	}
	report, err := verify.Store(quietEnv(), cancelOnSignal(), bucket, memoryBytes)
	if err != nil {
		return fmt.Errorf("verify %s: %w", store.location, err)
	}
	size := humanize.IBytes(uint64(report.Bytes))
	lines := []string{
		fmt.Sprintf("log entry %d and %d objects, %s: %d damaged or missing", report.Index, report.Objects, size, len(report.Damage)),
	}
	for _, damage := range report.Damage {
		lines = append(lines, "DAMAGED "+damage.Error())
	}
	for _, view := range report.Views {
		line := fmt.Sprintf("%-7s %s", view.Verdict, view.Name)
		if view.Reason != "" {
			line += ": " + view.Reason
		}
		lines = append(lines, line)
	}
	if err := printLines(out, lines); err != nil {
		return err
	}
	if !report.Sound() {
		return fmt.Errorf("%s is not sound", store.location)
	}
	return nil
}
