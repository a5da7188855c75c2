//go:build integration

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPsqlShowsATailUntilControlC(t *testing.T) {
	s := startServing(t)
	writer := connect(t, s.address)
	writer.run("CREATE TABLE bids (symbol text, price int); INSERT INTO bids VALUES ('Apple', 10)")
	writer.run("CREATE MATERIALIZED VIEW best AS SELECT symbol, max(price) FROM bids GROUP BY symbol")

	// stdbuf has psql write to the pipe by the line, as it does to a terminal.
	command := s.client(t, "stdbuf", "-oL", "psql", "--no-psqlrc", "--command", "COPY (TAIL best) TO stdout")
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.StdoutPipe()
	check(t, err)
	check(t, command.Start())
	lines := bufio.NewScanner(output)
	expect := func(want string) {
		t.Helper()
		lines.Scan()
		if _, got, _ := strings.Cut(lines.Text(), "\t"); got != want {
			t.Fatalf("psql showed %q, and not a timestamp and %q", lines.Text(), want)
		}
	}
	expect("1\tApple\t10")
	writer.run("INSERT INTO bids VALUES ('Apple', 12)")
	expect("-1\tApple\t10")
	expect("1\tApple\t12")

	check(t, command.Process.Signal(os.Interrupt))
	if err := command.Wait(); err == nil || !strings.Contains(complaints.String(), "canceling statement due to user request") {
		t.Fatalf("psql ended with %v:\n%s", err, &complaints)
	}
}

// BenchmarkWriteToSubscriber times an INSERT from when it is sent until a TAIL of a view shows it.
func BenchmarkWriteToSubscriber(b *testing.B) {
	s := startServer(b)
	writer, reader := connect(b, s.address), connect(b, s.address)
	writer.run("CREATE TABLE t (k int PRIMARY KEY); INSERT INTO t VALUES (0)")
	writer.run("CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM t GROUP BY k")
	stream := reader.ExecParams(context.Background(), "TAIL v", nil, nil, nil, nil)
	stream.NextRow()
	var took []time.Duration
	for b.Loop() {
		sent := time.Now()
		writer.run(fmt.Sprintf("INSERT INTO t VALUES (%d)", len(took)+1))
		if !stream.NextRow() {
			b.Fatal("the TAIL has ended")
		}
		took = append(took, time.Since(sent))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
}
