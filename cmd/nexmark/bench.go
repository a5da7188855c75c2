package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// warmUpEvents is the most that Flink's JVM is warmed up on.
const warmUpEvents = 1_000_000

// bench prints a table of the queries' rates, and then the rate of only reading the events.
func bench(ctx context.Context, w *workspace, peer flink, queries []string) error {
	contenders := []contender{{"Freshet", w.measure}}
	if peer.enabled {
		peer.workspace = w
		if err := peer.prepare(); err != nil {
			return err
		}
		contenders = append(contenders, contender{"Flink, " + peer.backend, peer.measure})
	}
	w.printf("%d events, parallelism %d, into a blackhole sink\n\n", w.events, parallelism)
	if err := tabulate(ctx, w, queries, contenders...); err != nil {
		return err
	}
	var sinks []string
	for _, stream := range kindNames {
		sinks = append(sinks, fmt.Sprintf("CREATE SINK all_%s AS SELECT * FROM %[1]s WITH (connector = 'blackhole')", stream))
	}
	decoding, err := w.time(ctx, sinks...)
	if err == nil {
		w.printf("\nOnly decoding every column of all three streams:\n%s", line("decode", []measurement{decoding}))
	}
	return err
}

func (w *workspace) measure(ctx context.Context, query string) (measurement, error) {
	return w.time(ctx, sinkStatement(query))
}

// time measures foreground CREATE SINKs, each of which returns once every row has been read and
// the state is durable. CPU time is that of the server's whole life.
func (w *workspace) time(ctx context.Context, statements ...string) (m measurement, err error) {
	process, err := w.withServer(ctx, func(conn *pgconn.PgConn) error {
		start := time.Now()
		err := execute(ctx, conn, statements...)
		m.EventsPerSecond = float64(w.events) / time.Since(start).Seconds()
		return err
	})
	if err != nil {
		return m, err
	}
	m.EventsPerCPUSecond = float64(w.events) / (process.UserTime() + process.SystemTime()).Seconds()
	if usage, ok := process.SysUsage().(*syscall.Rusage); ok {
		m.PeakRSSMiB = float64(usage.Maxrss) / 1024
		if runtime.GOOS == "darwin" {
			m.PeakRSSMiB /= 1024 // macOS counts bytes, not KiB.
		}
	}
	return m, nil
}

// flink runs the peer through flink.py, which times a query on a JVM that has already run it once.
type flink struct {
	workspace *workspace
	enabled   bool
	python    string
	backend   string
}

func (f flink) path(name string) string { return filepath.Join(f.workspace.scratch, "flink", name) }

// prepare writes out flink.py, its queries and the events for warming up.
func (f flink) prepare() error {
	if err := os.CopyFS(f.path(""), assets); err != nil {
		return err
	}
	return generate(f.path("warm-up"), min(f.workspace.events, warmUpEvents), f.workspace.seed)
}

func (f flink) measure(ctx context.Context, query string) (m measurement, err error) {
	runner := exec.CommandContext(ctx, f.python, f.path("flink.py"), f.workspace.data, query, "--backend", f.backend, "--warm-up", f.path("warm-up"))
	runner.Stderr = os.Stderr
	// The runner starts a worker, which starts a JVM. A process group lets one signal end all three.
	runner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	runner.Cancel = func() error { return syscall.Kill(-runner.Process.Pid, syscall.SIGKILL) }
	output, err := runner.Output()
	if err != nil {
		return m, fmt.Errorf("flink.py: %w (it needs Java 17 and a --python with PyFlink 2.1; --flink=false skips it)", err)
	}
	if err := json.Unmarshal(output, &m); err != nil {
		return m, fmt.Errorf("flink.py printed %q: %w", output, err)
	}
	return m, nil
}
