package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A measurement is one system's run of one query, with the field names that flink.py prints.
type measurement struct {
	WallSeconds float64 `json:"wall_s"`
	CPUSeconds  float64 `json:"cpu_s"`
	PeakRSSMiB  float64 `json:"peak_rss_mb"`
}

func bench(ctx context.Context, w *workspace, peer flink, queries []string) error {
	if peer.enabled {
		if err := os.CopyFS(peer.dir(w), assets); err != nil {
			return err
		}
	}
	w.printf("%d events, parallelism %d, into a blackhole sink\n\n%s", w.events, parallelism, header(peer.enabled))
	var ours, theirs []measurement
	for i, query := range queries {
		m, err := measureFreshet(ctx, w, query)
		if ours = append(ours, m); err == nil && peer.enabled {
			m, err = peer.measure(ctx, w, query)
			theirs = append(theirs, m)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		w.printf("%s", line(query, w.events, ours[i:], theirs[min(i, len(theirs)):]))
	}
	w.printf("%s", line("geomean", w.events, ours, theirs))
	return nil
}

// measureFreshet times a foreground CREATE SINK, which returns once every row has been read and
// the state is durable. CPU time is that of the server's whole life.
func measureFreshet(ctx context.Context, w *workspace, query string) (m measurement, err error) {
	process, err := w.withServer(ctx, func(conn *pgconn.PgConn) error {
		start := time.Now()
		err := execute(ctx, conn, sinkStatement(query))
		m.WallSeconds = time.Since(start).Seconds()
		return err
	})
	if err != nil {
		return m, err
	}
	m.CPUSeconds = (process.UserTime() + process.SystemTime()).Seconds()
	if usage, ok := process.SysUsage().(*syscall.Rusage); ok {
		m.PeakRSSMiB = float64(usage.Maxrss) / 1024
		if runtime.GOOS == "darwin" {
			m.PeakRSSMiB /= 1024 // it counts bytes, not KiB
		}
	}
	return m, nil
}

// flink runs the peer through flink.py, which times a query on a JVM that has already run it once.
type flink struct {
	enabled         bool
	python, backend string
}

func (flink) dir(w *workspace) string { return filepath.Join(w.scratch, "flink") }

func (f flink) measure(ctx context.Context, w *workspace, query string) (m measurement, err error) {
	runner := exec.CommandContext(ctx, f.python, filepath.Join(f.dir(w), "flink.py"), w.data, query, "--backend", f.backend)
	runner.Stderr = os.Stderr
	// The runner starts a worker, which starts a JVM: they all end together.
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

func header(withPeer bool) string {
	const side = " | %10s %12s %8s"
	systems, units := fmt.Sprintf("%-7s | %-32s", "", "Freshet"), fmt.Sprintf("%-7s"+side, "query", "events/s", "events/CPU-s", "peak MiB")
	if withPeer {
		systems += fmt.Sprintf(" | %-32s | Freshet / Flink", "Flink")
		units += fmt.Sprintf(side+" | %6s %8s", "events/s", "events/CPU-s", "peak MiB", "wall", "per CPU")
	}
	return systems + "\n" + units + "\n"
}

// line shows the geometric means of both sides' measurements. The peer may have none.
func line(label string, events int64, ours, theirs []measurement) string {
	side := func(m measurement) string {
		return fmt.Sprintf(" | %10.0f %12.0f %8.0f", float64(events)/m.WallSeconds, float64(events)/m.CPUSeconds, m.PeakRSSMiB)
	}
	our := geometricMean(ours)
	text := fmt.Sprintf("%-7s", label) + side(our)
	if len(theirs) > 0 {
		their := geometricMean(theirs)
		text += side(their) + fmt.Sprintf(" | %5.2fx %7.2fx", their.WallSeconds/our.WallSeconds, their.CPUSeconds/our.CPUSeconds)
	}
	return text + "\n"
}

func geometricMean(all []measurement) measurement {
	mean, share := measurement{1, 1, 1}, 1/float64(len(all))
	for _, m := range all {
		mean.WallSeconds *= math.Pow(m.WallSeconds, share)
		mean.CPUSeconds *= math.Pow(m.CPUSeconds, share)
		mean.PeakRSSMiB *= math.Pow(m.PeakRSSMiB, share)
	}
	return mean
}
