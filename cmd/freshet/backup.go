package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/db/backup"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/verify"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/cloud"
)

// backupVariablePrefix marks the variables that hold for the backup's bucket alone.
const backupVariablePrefix = "FRESHET_BACKUP_"

// A place is where a store or a backup is, or is to be.
type place struct {
	location string
	getenv   func(string) string
}

func storePlace(command *cobra.Command, usage string) *place {
	p := &place{getenv: os.Getenv}
	command.Flags().StringVar(&p.location, "store", defaultStore, usage)
	return p
}

func backupPlace(command *cobra.Command, flag, usage string) *place {
	p := &place{getenv: func(name string) string {
		if value, set := os.LookupEnv(backupVariablePrefix + name); set {
			return value
		}
		return os.Getenv(name)
	}}
	command.Flags().StringVar(&p.location, flag, "", usage)
	cobra.CheckErr(command.MarkFlagRequired(flag))
	return p
}

func (p *place) open(mustExist bool) (storage.Bucket, error) {
	if strings.Contains(p.location, "://") {
		return cloud.Open(p.location, p.getenv)
	}
	if _, err := os.Stat(p.location); err != nil && (mustExist || p.location == "") {
		return nil, err
	}
	return storage.OpenDirectory(p.location)
}

func backupCommands() []*cobra.Command {
	save := &cobra.Command{Use: "backup", Short: "Copy a store as of one instant, even while it is in use", Args: cobra.NoArgs}
	copies(save, storePlace(save, "the store to copy"), backupPlace(save, "to", "a new directory or URL for the backup"))
	restore := &cobra.Command{Use: "restore", Short: "Make a new store from a backup", Args: cobra.NoArgs}
	copies(restore, backupPlace(restore, "from", "the backup's directory or URL"), storePlace(restore, "a new directory or URL for the store"))
	return []*cobra.Command{save, restore, verifyCommand()}
}

func copies(command *cobra.Command, from, to *place) {
	command.RunE = func(command *cobra.Command, _ []string) error {
		source, err := from.open(true)
		if err != nil {
			return err
		}
		destination, err := to.open(false)
		if err != nil {
			return err
		}
		report, err := backup.Copy(quietEnv(), cancelOnSignal(), source, destination)
		if err != nil {
			return fmt.Errorf("copy %s to %s: %w", from.location, to.location, err)
		}
		lines := []string{fmt.Sprintf("%s holds the database as of %s: log entry %d and %d objects, %s", to.location,
			time.UnixMicro(int64(max(report.State.Epoch, report.State.Open))).UTC().Format(time.RFC3339), report.State.Index, report.Objects, humanize.IBytes(uint64(report.Bytes)))}
		for _, r := range report.Detached {
			lines = append(lines, fmt.Sprintf("%q reaches another system, so it is paused there until you resume it", r.Name))
		}
		if len(report.State.Catalog.Secrets) > 0 {
			lines = append(lines, "Its secrets can be read only with the key file, which is not copied")
		}
		return printLines(command.OutOrStdout(), lines)
	}
}

func verifyCommand() *cobra.Command {
	command := &cobra.Command{Use: "verify", Short: "Check every checksum of a store or backup, and each view against its query", Args: cobra.NoArgs}
	store, memory := storePlace(command, "the store or backup to check"), command.Flags().String("memory", "2GiB", "memory budget")
	command.RunE = func(command *cobra.Command, _ []string) error {
		memoryBytes, sizeErr := parseSize("--memory", *memory)
		bucket, err := store.open(true)
		if err = cmp.Or(sizeErr, err); err != nil {
			return err
		}
		report, err := verify.Store(quietEnv(), cancelOnSignal(), bucket, memoryBytes)
		if err != nil {
			return fmt.Errorf("verify %s: %w", store.location, err)
		}
		lines := []string{fmt.Sprintf("log entry %d and %d objects, %s: %d damaged or missing", report.Index, report.Objects, humanize.IBytes(uint64(report.Bytes)), len(report.Damage))}
		for _, damage := range report.Damage {
			lines = append(lines, "DAMAGED "+damage.Error())
		}
		for _, view := range report.Views {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%-7s %s: %s", view.Verdict, view.Name, view.Reason), ": "))
		}
		if err := printLines(command.OutOrStdout(), lines); err != nil || report.Sound() {
			return err
		}
		return fmt.Errorf("%s is not sound", store.location)
	}
	return command
}

func printLines(out io.Writer, lines []string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(out, printable(line)); err != nil {
			return err
		}
	}
	return nil
}

// printable escapes the control characters in users' text.
func printable(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

func quietEnv() env.Env {
	return env.Real(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
}

// cancelOnSignal returns a token that the first SIGTERM or SIGINT fires.
func cancelOnSignal() *env.Cancel {
	cancel, signals := new(env.Cancel), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		<-signals
		signal.Reset()
		cancel.Fire(errors.New("interrupted"))
	}()
	return cancel
}
