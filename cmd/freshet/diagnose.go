package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"
)

const diagnoseTimeout = 30 * time.Second

// diagnosis lists the sections of the report.
var diagnosis = []struct{ title, query string }{
	{"Nodes", `SELECT id, role, address, version, resource_group, parallelism, actors, round(cpu::numeric, 2) AS cpu,
		pg_size_pretty(memory_bytes) AS memory, date_trunc('second', started_at) AS started FROM freshet.nodes ORDER BY role, id`},
	{"Jobs", `SELECT id, database || '.' || schema || '.' || name AS name, kind, state, policy, parallelism, max_parallelism, resource_group,
		round(rows_in_per_second)::bigint AS rows_per_second, round(freshness_seconds::numeric, 3) AS seconds_behind,
		pg_size_pretty(state_bytes) AS state_size, waiting_for FROM freshet.jobs ORDER BY id`},
	{"Backfills", `SELECT job_id, job, upstream, rows_done, rows_total, round(rows_per_second)::bigint AS rows_per_second,
		round(seconds_left)::bigint AS seconds_left, rate_limit, waiting_for FROM freshet.backfills ORDER BY job_id, upstream_id`},
	{"Last errors", `SELECT id, name, date_trunc('second', last_error_at) AS at, last_error FROM freshet.jobs WHERE last_error IS NOT NULL ORDER BY id`},
	{"Recent events", `SELECT date_trunc('second', at) AS at, kind, message FROM (SELECT * FROM freshet.events ORDER BY id DESC LIMIT 20) recent ORDER BY id`},
}

func diagnoseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "diagnose",
		Short: "Print a cluster's nodes, jobs, policies and recent errors",
		Example: example(
			"freshet diagnose",
			"freshet diagnose --url postgres://root@db.example.com:4566/dev > report.txt",
		),
		Args: cobra.NoArgs,
	}
	url := command.Flags().String("url", urlOf(defaultSQLAddress), "a frontend of the cluster")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(command.Context(), diagnoseTimeout)
		defer cancel()
		return diagnose(ctx, *url, command.OutOrStdout())
	}
	return command
}

func diagnose(ctx context.Context, url string, out io.Writer) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // The report is complete by then.
	var report strings.Builder
	for _, section := range diagnosis {
		result := conn.ExecParams(ctx, section.query, nil, nil, nil, nil).Read()
		if result.Err != nil {
			return fmt.Errorf("%s: %w", section.title, result.Err)
		}
		report.WriteString(section.title + "\n" + tabulate(result) + "\n")
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, report.String()); err != nil {
		return err
	}
	return table.Flush()
}

// tabulate separates cells by tabs, and escapes the control characters within them.
func tabulate(result *pgconn.Result) string {
	if len(result.Rows) == 0 {
		return "  none\n"
	}
	var lines strings.Builder
	for _, field := range result.FieldDescriptions {
		lines.WriteString("\t" + field.Name)
	}
	for _, row := range result.Rows {
		lines.WriteString("\n")
		for _, value := range row {
			lines.WriteString("\t" + printable(string(value)))
		}
	}
	return lines.String() + "\n"
}
