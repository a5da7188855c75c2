package main

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/db/backup"
)

func backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup",
		Short: "Copy a store as of one instant, even while it is in use",
		Example: example(
			"freshet backup --to ./backups/monday",
			"freshet backup --store s3://my-bucket/freshet --to s3://my-backups/monday",
		),
		Args: cobra.NoArgs,
	}
	from := addStoreFlag(command, "the store to copy")
	to := addBackupFlag(command, "to", "a new directory or URL for the backup")
	command.RunE = func(command *cobra.Command, _ []string) error { return copyStore(from, to, command.OutOrStdout()) }
	return command
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "restore",
		Short:   "Make a new store from a backup",
		Example: example("freshet restore --from ./backups/monday --store ./restored-data"),
		Args:    cobra.NoArgs,
	}
	from := addBackupFlag(command, "from", "the backup's directory or URL")
	to := addStoreFlag(command, "a new directory or URL for the store")
	command.RunE = func(command *cobra.Command, _ []string) error { return copyStore(from, to, command.OutOrStdout()) }
	return command
}

// copyStore does both backup and restore, since a backup is itself a store.
func copyStore(from, to *bucketFlag, out io.Writer) error {
	source, err := from.open()
	if err != nil {
		return err
	}
	destination, err := to.openOrCreate()
	if err != nil {
		return err
	}
	report, err := backup.Copy(quietEnv(), cancelOnSignal(), source, destination)
	if err != nil {
		return fmt.Errorf("copy %s to %s: %w", from.location, to.location, err)
	}
	newestEpoch := max(report.State.Epoch, report.State.Open)
	asOf := time.UnixMicro(int64(newestEpoch)).UTC().Format(time.RFC3339)
	size := humanize.IBytes(uint64(report.Bytes))
	lines := []string{
		fmt.Sprintf("%s holds the database as of %s: log entry %d and %d objects, %s", to.location, asOf, report.State.Index, report.Objects, size),
	}
	for _, relation := range report.Detached {
		lines = append(lines, fmt.Sprintf("%q reaches another system, so it is paused there until you resume it", relation.Name))
	}
	if len(report.State.Catalog.Secrets) > 0 {
		lines = append(lines, "Its secrets can be read only with the key file, which is not copied")
	}
	return printLines(out, lines)
}
