//go:build integration

package main

import (
	"bufio"
	"bytes"
	"os"
	"strings"
	"testing"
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
