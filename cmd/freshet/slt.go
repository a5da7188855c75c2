package main

import (
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/slt"
)

type sltFlags struct {
	slt.Options
	jobs          int
	known, corpus string
}

func sltCommand() *cobra.Command {
	var f sltFlags
	command := &cobra.Command{
		Use:   "slt FILE|FOLDER|LIST.txt...",
		Short: "Run sqllogictest files, each in a new database",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			summary, err := f.run(names, command.OutOrStdout())
			if err == nil && summary.Failed > 0 {
				os.Exit(1) // The summary has said why, and stays the last line.
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.URL, "url", "", "the server to test (default: an embedded one for each file)")
	flags.BoolVar(&f.Views, "views", false, "also run each query as a materialized view")
	flags.BoolVar(&f.Wording, "wording", false, "require an error to contain the text that its record gives")
	flags.IntVar(&f.jobs, "jobs", 1, "how many files run at once")
	flags.BoolVar(&f.KeepGoing, "keep-going", false, "report every failing record, not only a file's first")
	flags.DurationVar(&f.Timeout, "timeout", time.Minute, "the longest that a statement may take")
	flags.StringVar(&f.known, "known", "", "a list of expected failures: `FILE` has lines of the form path[:line,...] reason")
	flags.StringVar(&f.corpus, "corpus", "", "also look for files and lists in `DIR`")
	return command
}

func (f *sltFlags) run(names []string, report io.Writer) (summary slt.Summary, err error) {
	paths, err := slt.Expand(names, f.corpus)
	if err != nil {
		return summary, err
	}
	if f.known != "" {
		text, err := os.ReadFile(f.known)
		if err != nil {
			return summary, err
		}
		f.Known, err = slt.ParseKnown(f.known, string(text))
		if err != nil {
			return summary, err
		}
	}
	if f.URL == "" {
		f.Start = startEmbedded
	}
	return slt.Run(f.Options, paths, f.jobs, report)
}
