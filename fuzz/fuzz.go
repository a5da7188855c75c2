// Package fuzz generates schemas, queries and histories of changes, and checks after each change that a
// materialized view, the batch query and PostgreSQL give the same answer.
//
// A seed decides a whole case. Every query has one right answer: whatever cuts or numbers rows sorts
// them fully, and nothing looks at which of two equal values, such as 2.5 and 2.50, stands for both.
// Errors are compared by SQLSTATE. A disagreement is shrunk, and written as an .slt file.
package fuzz

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// DefaultSize spreads the cost of a cluster and of each commit over many queries.
var DefaultSize = Size{Queries: 40, Changes: 6}

// Options says what to run, and until when.
type Options struct {
	// Seed is that of the first case, and the others follow it.
	Seed int
	Size Size
	// Postgres is the URL of a server on which a database can be created, or empty.
	Postgres string
	// The run ends once Queries have agreed or there are so many Findings. Zero is no limit.
	Queries, Findings int
	// ShrinkTries bounds the runs spent on making one finding smaller.
	ShrinkTries int
	// Folder receives a file for each finding.
	Folder string
}

// Summary counts what a run did.
type Summary struct {
	Cases int
	// Agreed counts the queries that never disagreed, and whose answers were compared at least once.
	// Undecided counts those that never could be, since one way or another always failed.
	Agreed, Undecided int
	// Compared counts the answers that agreed, and Excused those where only some ways failed on the data.
	Compared, Excused int
	// Findings names the files written.
	Findings []string
}

func (s Summary) String() string {
	return fmt.Sprintf("%d cases: %d queries agreed on %d answers, %d were undecided, %d answers were excused, %d findings",
		s.Cases, s.Agreed, s.Compared, s.Undecided, s.Excused, len(s.Findings))
}

type run struct {
	Options
	postgres *session
	report   io.Writer
	summary  Summary
	// reported holds the templates that have a finding, since each would repeat it many times.
	reported map[string]bool
}

// Run tries one case after another, and reports a line on each. It finishes the one in hand when ctx ends.
func Run(ctx context.Context, o Options, report io.Writer) (_ Summary, err error) {
	r := &run{Options: o, report: report, reported: map[string]bool{}}
	if o.Postgres != "" {
		var drop func() error
		r.postgres, drop, err = openPostgres(o.Postgres)
		if err != nil {
			return r.summary, fmt.Errorf("PostgreSQL: %w", err)
		}
		defer func() { err = errors.Join(err, drop()) }()
	}
	cases := Cases(o.Size)
	for seed := o.Seed; ctx.Err() == nil && !reached(r.summary.Agreed, o.Queries) && !reached(len(r.summary.Findings), o.Findings); seed++ {
		if err := r.check(seed, cases.Example(seed)); err != nil {
			return r.summary, fmt.Errorf("seed %d: %w", seed, err)
		}
	}
	return r.summary, nil
}

func reached(count, limit int) bool { return limit > 0 && count >= limit }

func (r *run) check(seed int, c *Case) error {
	verdicts, err := try(c, r.postgres)
	if err != nil {
		return err
	}
	r.summary.Cases++
	result := "ok"
	for i, v := range verdicts {
		r.summary.Compared += v.compared
		r.summary.Excused += v.excused
		q := c.Queries[i]
		switch {
		case v.finding != nil:
			result = "fail"
			if err := r.record(seed, c, q, v.finding); err != nil {
				return err
			}
		case v.compared > 0:
			r.summary.Agreed++
		default:
			r.summary.Undecided++
		}
	}
	_, err = fmt.Fprintf(r.report, "seed=%d agreed=%d result=%s\n", seed, r.summary.Agreed, result)
	return err
}

func (r *run) record(seed int, c *Case, q *Query, f *finding) error {
	if r.reported[q.template] || reached(len(r.summary.Findings), r.Findings) {
		return nil
	}
	r.reported[q.template] = q.template != ""
	script := shrink(c, q, f, r.ShrinkTries, func(c *Case) *finding {
		verdicts, err := try(c, r.postgres)
		if err != nil { // the change has made the case invalid
			return nil
		}
		return verdicts[0].finding
	})
	path := filepath.Join(r.Folder, fmt.Sprintf("seed%d_%s.slt", seed, q.Name))
	if err := errors.Join(os.MkdirAll(r.Folder, 0o755), os.WriteFile(path, []byte(script), 0o644)); err != nil {
		return err
	}
	r.summary.Findings = append(r.summary.Findings, path)
	_, err := fmt.Fprintf(r.report, "%s: %s\n", path, f.kind)
	return err
}
