package main

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/slt"
)

type sltFlags struct {
	options slt.Options
	jobs    int
	corpus  string
	known   string
	rewrite bool
}

func sltCommand() *cobra.Command {
	var f sltFlags
	command := &cobra.Command{
		Use:   "slt FILE|FOLDER|LIST.txt...",
		Short: "Run sqllogictest files, each in a new database",
		Example: example(
			"freshet slt --views slt/testdata",
			"# Test a server that is running.",
			"freshet slt --url postgres://root@127.0.0.1:4566/dev slt/testdata/clock.slt",
			"# Record the answers that a file's known failures now give.",
			"freshet slt --corpus ../corpus --known slt/known_failures.txt --rewrite-known batch/types/date.slt",
		),
		Args: cobra.MinimumNArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if f.rewrite && f.known == "" {
				return errors.New("--rewrite-known needs --known")
			}
			return nil
		},
		RunE: func(command *cobra.Command, names []string) error {
			summary, err := f.run(names, command.OutOrStdout())
			if err == nil && summary.Failed > 0 {
				os.Exit(1) // An error would be printed after the summary, which should stay the last line.
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.options.URL, "url", "", "the server to test (default: an embedded one for each file)")
	flags.BoolVar(&f.options.Views, "views", false, "also run each query as a materialized view")
	flags.BoolVar(&f.options.Wording, "wording", false, "require an error to contain the text that its record gives")
	flags.IntVar(&f.jobs, "jobs", 1, "how many files run at once")
	flags.BoolVar(&f.options.KeepGoing, "keep-going", false, "report every failing record, not only a file's first")
	flags.DurationVar(&f.options.Timeout, "timeout", time.Minute, "the longest that a statement may take")
	flags.StringVar(&f.known, "known", "", "excuse the failures in `FILE`: lines of the form path[:line,...] reason, each with its answers indented below")
	flags.BoolVar(&f.rewrite, "rewrite-known", false, "write the answers that the listed failures give into the --known file")
	flags.StringVar(&f.corpus, "corpus", "", "also look for files and lists in `DIR`")
	return command
}

func (f *sltFlags) run(names []string, report io.Writer) (summary slt.Summary, err error) {
	paths, err := slt.Expand(names, f.corpus)
	if err != nil {
		return summary, err
	}
	if f.known != "" {
		f.options.Known, err = readKnown(f.known)
		if err != nil {
			return summary, err
		}
	}
	if f.options.URL == "" {
		f.options.Start = func() (url string, stop func(), err error) { return process.StartScratch(version) }
	}
	f.options.ExcuseAnyAnswer = f.rewrite
	summary, err = slt.Run(f.options, paths, f.jobs, report)
	if err != nil || !f.rewrite {
		return summary, err
	}
	return summary, os.WriteFile(f.known, []byte(f.options.Known.Rewritten(summary.Observations)), 0o644)
}

func readKnown(path string) (*slt.Known, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return slt.ParseKnown(path, string(text))
}
