package main

import (
	"context"
	"fmt"
	"math"
)

// A measurement is one system's run of one query, with the field names that flink.py prints.
type measurement struct {
	EventsPerSecond    float64 `json:"events_per_s"`
	EventsPerCPUSecond float64 `json:"events_per_cpu_s"`
	PeakRSSMiB         float64 `json:"peak_rss_mb"`
}

// A contender is a named way to run a query.
type contender struct {
	name    string
	measure func(ctx context.Context, query string) (measurement, error)
}

// tabulate runs each query on one or two contenders in turn, and prints the first's ratio to the second.
func tabulate(ctx context.Context, w *workspace, queries []string, contenders ...contender) error {
	names := fmt.Sprintf("%-7s", "")
	units := fmt.Sprintf("%-7s", "query")
	for _, c := range contenders {
		names += fmt.Sprintf(" | %-32s", c.name)
		units += fmt.Sprintf(" | %10s %12s %8s", "events/s", "events/CPU-s", "peak MiB")
	}
	if len(contenders) > 1 {
		names += " | ratio"
		units += fmt.Sprintf(" | %6s %8s", "wall", "per CPU")
	}
	w.printf("%s\n%s\n", names, units)
	all := make([][]measurement, len(contenders))
	for _, query := range queries {
		latest := make([][]measurement, len(contenders))
		for i, c := range contenders {
			m, err := c.measure(ctx, query)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", query, c.name, err)
			}
			all[i] = append(all[i], m)
			latest[i] = []measurement{m}
		}
		w.printf("%s", line(query, latest...))
	}
	w.printf("%s", line("geomean", all...))
	return nil
}

// line shows the geometric means of one or two contenders' measurements.
func line(label string, sides ...[]measurement) string {
	text := fmt.Sprintf("%-7s", label)
	for _, side := range sides {
		m := geometricMean(side)
		text += fmt.Sprintf(" | %10.0f %12.0f %8.0f", m.EventsPerSecond, m.EventsPerCPUSecond, m.PeakRSSMiB)
	}
	if len(sides) > 1 {
		first, second := geometricMean(sides[0]), geometricMean(sides[1])
		text += fmt.Sprintf(" | %5.2fx %7.2fx", first.EventsPerSecond/second.EventsPerSecond, first.EventsPerCPUSecond/second.EventsPerCPUSecond)
	}
	return text + "\n"
}

func geometricMean(all []measurement) measurement {
	mean := measurement{1, 1, 1}
	exponent := 1 / float64(len(all))
	for _, m := range all {
		mean.EventsPerSecond *= math.Pow(m.EventsPerSecond, exponent)
		mean.EventsPerCPUSecond *= math.Pow(m.EventsPerCPUSecond, exponent)
		mean.PeakRSSMiB *= math.Pow(m.PeakRSSMiB, exponent)
	}
	return mean
}
