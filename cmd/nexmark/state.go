package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"
)

const (
	samplePeriod = 100 * time.Millisecond
	// restPeriod is how long a size must stay the same for compaction to be taken as done.
	restPeriod = 12 * time.Second
	// allowedGrowth is how much larger state may be after many events than after a few.
	allowedGrowth = 1.5
)

// windowedQueries are those whose state a watermark frees.
var windowedQueries = []string{"q5", "q7", "q8"}

func stateCommand() *cobra.Command {
	var times int64
	run := func(ctx context.Context, w *workspace, queries []string) error {
		return checkState(ctx, w, times, queries)
	}
	command := queryCommand("state", "Check that operator state stays flat as events grow", windowedQueries, run)
	command.Example = "  nexmark state --events 1000000 --times 5"
	command.Flags().Int64Var(&times, "times", 10, "how many times more events the second run has")
	return command
}

// A footprint is the size of a job's operator state.
type footprint struct{ storedBytes, memoryBytes int64 }

// checkState fails if a query's stored state, once compaction has come to rest, grows with its input.
// Memory and peaks are only shown: memory is a cache, and a peak depends on how much one checkpoint reads.
func checkState(ctx context.Context, few *workspace, times int64, queries []string) (err error) {
	if times < 2 {
		return errors.New("--times must be at least 2")
	}
	many, err := few.withEvents(few.events * times)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, many.close()) }()
	few.printf("KiB of operator state\n\n%-5s %10s %14s %14s %14s %14s\n", "query", "events", "stored at rest", "memory at rest", "peak stored", "peak memory")
	var grown []string
	for _, query := range queries {
		before, err := restingBytes(ctx, few, query)
		if err != nil {
			return err
		}
		after, err := restingBytes(ctx, many, query)
		if err != nil {
			return err
		}
		if float64(after) > allowedGrowth*float64(before) {
			grown = append(grown, query)
		}
	}
	if grown != nil {
		return fmt.Errorf("the state of %s grew more than %g times", strings.Join(grown, " "), allowedGrowth)
	}
	return nil
}

// restingBytes prints a query's line of the table, and returns its stored state at rest.
func restingBytes(ctx context.Context, w *workspace, query string) (int64, error) {
	var rest, peak footprint
	_, err := w.withServer(ctx, func(conn *pgconn.PgConn) (err error) {
		rest, peak, err = watchState(ctx, conn, query)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", query, err)
	}
	w.printf("%-5s %10d %14d %14d %14d %14d\n", query, w.events, rest.storedBytes>>10, rest.memoryBytes>>10, peak.storedBytes>>10, peak.memoryBytes>>10)
	return rest.storedBytes, nil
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
	creating := func() bool { return len(created) == 0 }
	changed := time.Now()
	for err == nil && (creating() || time.Since(changed) < restPeriod) {
		var current footprint
		var busy bool
		current, busy, err = footprintOf(ctx, watcher)
		if current != rest || busy || creating() {
			rest = current
			changed = time.Now()
		}
		peak.storedBytes = max(peak.storedBytes, current.storedBytes)
		peak.memoryBytes = max(peak.memoryBytes, current.memoryBytes)
		time.Sleep(samplePeriod)
	}
	return rest, peak, errors.Join(err, <-created)
}

// footprintOf also reports whether the server is using CPU, as it does during a compaction whose
// result does not show yet.
func footprintOf(ctx context.Context, conn *pgconn.PgConn) (f footprint, busy bool, err error) {
	numbers, err := queryNumbers(ctx, conn, `
		SELECT coalesce(max(state_bytes), 0), coalesce(max(memory_bytes), 0), (SELECT count(*) FROM freshet.nodes WHERE cpu > 0.1)
		FROM freshet.jobs`)
	if err != nil {
		return f, false, err
	}
	return footprint{numbers[0], numbers[1]}, numbers[2] > 0, nil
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
