package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"
)

const (
	samplePeriod = 100 * time.Millisecond
	// restPeriod is how long a size must stay the same for compaction to be taken as done.
	restPeriod = 8 * time.Second
)

func stateCommand() *cobra.Command {
	return new(options).queryCommand("state", "Show the size of queries' operator state, at its peak and at rest", state)
}

// A footprint is the size of a job's operator state.
type footprint struct{ storedBytes, memoryBytes int64 }

func state(ctx context.Context, w *workspace, queries []string) error {
	w.printf("%d events; KiB of operator state\n\n%-5s %14s %14s %14s %14s\n", w.events, "query", "stored at rest", "memory at rest", "peak stored", "peak memory")
	for _, query := range queries {
		var rest, peak footprint
		_, err := w.withServer(ctx, func(conn *pgconn.PgConn) (err error) {
			rest, peak, err = watchState(ctx, conn, query)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		w.printf("%-5s %14d %14d %14d %14d\n", query, rest.storedBytes>>10, rest.memoryBytes>>10, peak.storedBytes>>10, peak.memoryBytes>>10)
	}
	return nil
}

// watchState runs a query into a sink, and samples its state until that has stopped changing.
func watchState(ctx context.Context, conn *pgconn.PgConn, query string) (rest, peak footprint, err error) {
	watcher, err := awaitServer(ctx, conn.Conn().RemoteAddr().String(), nil)
	if err != nil {
		return rest, peak, err
	}
	defer func() { err = errors.Join(err, watcher.Close(ctx)) }()
	created := make(chan error, 1)
	go func() { created <- execute(ctx, conn, sinkStatement(query)) }()
	for changed := time.Now(); err == nil && (len(created) == 0 || time.Since(changed) < restPeriod); time.Sleep(samplePeriod) {
		var now footprint
		if now, err = footprintOf(ctx, watcher); now != rest || len(created) == 0 {
			rest, changed = now, time.Now()
		}
		peak = footprint{max(peak.storedBytes, now.storedBytes), max(peak.memoryBytes, now.memoryBytes)}
	}
	return rest, peak, errors.Join(err, <-created)
}

func footprintOf(ctx context.Context, conn *pgconn.PgConn) (f footprint, err error) {
	numbers, err := queryNumbers(ctx, conn, "SELECT coalesce(max(state_bytes), 0), coalesce(max(memory_bytes), 0) FROM freshet.jobs")
	if err != nil {
		return f, err
	}
	return footprint{numbers[0], numbers[1]}, nil
}

// queryNumbers returns the only row of a query of integers.
func queryNumbers(ctx context.Context, conn *pgconn.PgConn, query string) (numbers []int64, err error) {
	results, err := conn.Exec(ctx, query).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, text := range results[0].Rows[0] {
		number, err := strconv.ParseInt(string(text), 10, 64)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}
