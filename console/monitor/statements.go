package monitor

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/freshet-db/freshet/db/sql/parse"
)

// A Statement is SQL that changes something, and the database to run it in.
type Statement struct {
	Database, SQL string
	// NoEffect, if set, is the error to show if the statement returns no row, or false.
	NoEffect string
}

// What a user types goes into a statement only if it has one of these forms.
var (
	jobPolicy      = regexp.MustCompile(`(?i)^(\d+|adaptive|default|bounded\(\d+\)|ratio\([\d.]+\))$`)
	fragmentPolicy = regexp.MustCompile(`(?i)^(\d+|adaptive|default)$`)
	rateLimit      = regexp.MustCompile(`(?i)^(\d+|default)$`)
)

func (j *Job) sqlName() string { return parse.QuoteIdent(j.Schema) + "." + parse.QuoteIdent(j.Name) }

// alter returns an ALTER statement for a job. A job that will replace a view has no name of its own, so the
// statement names that view.
func (s *Snapshot) alter(job *Job, change string) Statement {
	if view := s.Job(job.Replaces); view != nil {
		job = view
	}
	return Statement{
		Database: job.Database,
		SQL:      fmt.Sprintf("ALTER %s %s %s", strings.ToUpper(job.Kind), job.sqlName(), change),
	}
}

// Rescale sets a job's parallelism or, while it backfills, its backfill's.
func (s *Snapshot) Rescale(job *Job, policy string) (Statement, error) {
	if !jobPolicy.MatchString(policy) {
		return Statement{}, errors.New("give a number, adaptive, bounded(8) or ratio(0.5)")
	} else if job.Backfill != nil {
		return s.alter(job, "SET BACKFILL_PARALLELISM = "+policy), nil
	}
	return s.alter(job, "SET PARALLELISM = "+policy), nil
}

// RescaleFragment overrides a job's parallelism in one fragment.
func RescaleFragment(job *Job, fragment int, policy string) (Statement, error) {
	if !fragmentPolicy.MatchString(policy) {
		return Statement{}, errors.New("give a number, adaptive or default")
	}
	return Statement{
		Database: job.Database,
		SQL:      fmt.Sprintf("ALTER FRAGMENT %d SET PARALLELISM = %s", fragment, policy),
	}, nil
}

// Throttle limits the rate of a job's backfill or, after that, of its sources.
func (s *Snapshot) Throttle(job *Job, limit string) (Statement, error) {
	if !rateLimit.MatchString(limit) {
		return Statement{}, errors.New("give a whole number, or default")
	} else if job.Backfill != nil {
		return s.alter(job, "SET BACKFILL_RATE_LIMIT = "+limit), nil
	}
	return s.alter(job, "SET SOURCE_RATE_LIMIT = "+limit), nil
}

// Pause stops a job at its last commit.
func (s *Snapshot) Pause(job *Job) Statement { return s.alter(job, "PAUSE") }

// Resume lets a paused job catch up.
func (s *Snapshot) Resume(job *Job) Statement { return s.alter(job, "RESUME") }

// CancelJob drops a job that is still being created.
func CancelJob(job *Job) Statement {
	return Statement{job.Database, fmt.Sprint("CANCEL JOBS ", job.ID), "the job had already finished or gone"}
}

// CancelQuery interrupts a session's statement.
func (s *Snapshot) CancelQuery(session Session) Statement {
	return Statement{s.Database, fmt.Sprintf("SELECT pg_cancel_backend(%d)", session.PID), "the session had already ended"}
}

// EndSession closes a session.
func (s *Snapshot) EndSession(session Session) Statement {
	return Statement{
		s.Database,
		fmt.Sprintf("SELECT pg_terminate_backend(%d)", session.PID),
		"the session had already ended",
	}
}
